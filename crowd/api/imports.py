"""Staff routes for starting, listing, undoing and applying imports, and for listing a project's items."""

import json
from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response

from crowd.api.items import HeldItemSerializer
from crowd.imports.job import choose_columns, first_rows_of, imports_of, start_import
from crowd.imports.replacing import apply_replacement, replacement_facts, start_replacement
from crowd.imports.undo import undo_facts, undo_import, why_not_undoable
from crowd.kinds import KINDS
from crowd.models import Import, Item
from crowd.models.imports import ImportState
from crowd.review.removal import find_items
from formats.decoding import MAX_ENCODING_LENGTH
from jobs.api import StartedJobSerializer, job_response
from projects.api.base import EtagField, EtagSerializer, ProjectActionsViewSet, StaffViewSet
from projects.etags import Facts, etag_of, shown_facts


class ColumnsField(serializers.JSONField):
    """A JSON object, which a multipart request holds as text. It is passed on as text."""

    def to_internal_value(self, data: Any) -> Any:
        return json.dumps(super().to_internal_value(data))


class ColumnsSerializer(serializers.Serializer[None]):
    columns = ColumnsField(
        required=False,
        help_text="For `table`: a JSON object from our names to the file's, for any of `id`, `image`, `utterance`, "
        "`verbal`, `non_verbal`, `eye_x`, `eye_y`, `gaze_x`, `gaze_y` and `split`. Default: guessed.",
    )
    points = serializers.CharField(
        required=False, help_text="For `table`: its points are `fractions` or `pixels`. Default: as most rows show."
    )


class FirstRowsSerializer(serializers.Serializer[None]):
    header = serializers.ListField(child=serializers.CharField())
    first_rows = serializers.ListField(child=serializers.ListField(child=serializers.CharField()))
    columns = serializers.DictField(child=serializers.CharField(), help_text="The mapping that is guessed.")
    encoding = serializers.CharField(allow_null=True)


class ImportSerializer(ColumnsSerializer):
    format = serializers.CharField(
        help_text="`table`, `gazefollow`, `vfd`, `vfd-selection`, `photos`, `simmc` or `dialogs`."
    )
    file = serializers.FileField(
        required=False,
        help_text="The table. For `photos`, a zip or one photograph, unless `media` or `folder` is given.",
    )
    media = serializers.FileField(required=False, help_text="A zip of whatever the file refers to.")
    folder = serializers.CharField(required=False, help_text="In place of `media`: a folder within DEIXIS_IMPORT_DIRS.")
    encoding = serializers.CharField(
        required=False,
        allow_blank=True,
        max_length=MAX_ENCODING_LENGTH,
        help_text="Of the file's text, such as `cp932` or `mac-roman`. Default: detected.",
    )
    name_encoding = serializers.CharField(
        required=False,
        allow_blank=True,
        max_length=MAX_ENCODING_LENGTH,
        help_text="Of the file names in a zip or folder, such as `cp850`. Default: detected.",
    )
    text = serializers.CharField(
        required=False, help_text="Dialogs' text counts as `finished`, or only as a `template`."
    )
    replace = serializers.BooleanField(
        required=False,
        help_text="The file corrects an earlier one. The job only lists the differences, for `imports/{id}/apply/`.",
    )
    preview = serializers.BooleanField(
        required=False,
        help_text="For `table`: the job only reads the first rows, and the upload waits for `imports/{id}/columns/`.",
    )


class StartedImportSerializer(StartedJobSerializer):
    id = serializers.IntegerField()


class ImportRecordSerializer(serializers.ModelSerializer[Import]):
    format = serializers.CharField(help_text="As it was given, or `simulation`.")
    title = serializers.CharField(source="job.title")
    state = serializers.ChoiceField(ImportState.choices)
    created_by = serializers.IntegerField(source="job.created_by_id")
    created_at = serializers.DateTimeField(source="job.created_at")
    why_not_undoable = serializers.SerializerMethodField()

    class Meta:
        model = Import
        fields = [
            *["id", "project", "format", "title", "state", "replaces", "job", "apply_job", "undo_job", "review"],
            *["why_not_undoable", "created_by", "created_at", "undone_at"],
        ]

    def get_why_not_undoable(self, record: Import) -> str | None:
        refusal = why_not_undoable(record)
        return refusal.message if refusal else None


class ImportPreviewSerializer(serializers.Serializer[None]):
    facts = serializers.DictField(help_text="What the action would touch, by label.")
    etag = EtagField()


class ApplySerializer(EtagSerializer):
    collect_again = serializers.BooleanField(
        required=False, help_text="Pay but exclude the answers that were written for what changes, and replace them."
    )


def _preview_response(facts: Facts) -> Response:
    return Response({"facts": shown_facts(facts), "etag": etag_of(facts)})


@extend_schema(tags=["imports"])
class ImportRecordViewSet(mixins.RetrieveModelMixin, StaffViewSet):
    queryset = Import.objects.all()
    serializer_class = ImportRecordSerializer

    @extend_schema(responses=ImportPreviewSerializer)
    @action(["get"], detail=True, url_path="undo")
    def preview_undo(self, request: Request, pk: str) -> Response:
        """What undoing the import would delete, and what would stay."""
        return _preview_response(undo_facts(self.get_object()))

    @extend_schema(request=EtagSerializer, responses={202: StartedJobSerializer})
    @preview_undo.mapping.post
    def undo(self, request: Request, pk: str) -> Response:
        """Delete what only this import brought. What has paid answers, or must stay otherwise, is left out instead."""
        return job_response(undo_import(self.staff, self.get_object(), **self.read_body(EtagSerializer)))

    @extend_schema(responses=FirstRowsSerializer)
    @action(["get"], detail=True, url_path="columns")
    def first_rows(self, request: Request, pk: str) -> Response:
        """The header, the first rows and the guessed columns of a table that was uploaded with `preview`."""
        return Response(first_rows_of(self.get_object()))

    @extend_schema(request=ColumnsSerializer, responses={202: StartedJobSerializer})
    @first_rows.mapping.post
    def columns(self, request: Request, pk: str) -> Response:
        """Import that table with these columns or, if it is a corrected file, list its differences."""
        return job_response(choose_columns(self.staff, self.get_object(), **self.read_body(ColumnsSerializer)))

    @extend_schema(responses=ImportPreviewSerializer)
    @action(["get"], detail=True, url_path="apply")
    def preview_apply(self, request: Request, pk: str) -> Response:
        """What a corrected file would change. The result of the import's `job` lists the differences."""
        return _preview_response(replacement_facts(self.get_object()))

    @extend_schema(request=ApplySerializer, responses={202: StartedJobSerializer})
    @preview_apply.mapping.post
    def apply(self, request: Request, pk: str) -> Response:
        """Apply a corrected file. The job fails, and changes nothing, if it finds other differences than were shown."""
        return job_response(apply_replacement(self.staff, self.get_object(), **self.read_body(ApplySerializer)))


class ItemSearchSerializer(serializers.Serializer[None]):
    kind = serializers.CharField(help_text="`utterance`, `response`, `gaze` or `paraphrase`.")

    def validate_kind(self, name: str) -> str:
        if name not in KINDS:
            raise serializers.ValidationError(f"Choose one of: {', '.join(KINDS)}.")
        return name


class ProjectItemSerializer(HeldItemSerializer):
    item = serializers.JSONField(
        source="shown", help_text="What it shows. A `gaze` item also has its `marks` and merged `speakers`."
    )

    class Meta:
        model = Item
        fields = ["id", "batch", "batches", "item"]


class ImportViewSet(ProjectActionsViewSet):
    @extend_schema(tags=["imports"], request=ImportSerializer, responses={202: StartedImportSerializer})
    @action(["post"], detail=True, parser_classes=[MultiPartParser])
    def imports(self, request: Request, pk: str) -> Response:
        """The job's result holds the counts, the encodings read, and the line and cause of each bad row."""
        project, given = self.get_object(), self.read_body(ImportSerializer)
        start = start_replacement if given.pop("replace", False) else start_import
        job = start(self.staff, project, **given)
        return Response({"id": Import.objects.get(job=job).pk, "job": job.pk}, status=202)

    @extend_schema(tags=["imports"], responses=ImportRecordSerializer(many=True))
    @imports.mapping.get
    def list_imports(self, request: Request, pk: str) -> Response:
        """The project's imports, newest first."""
        return self.paginated(imports_of(self.get_object()), ImportRecordSerializer)

    @extend_schema(tags=["imports"], parameters=[ItemSearchSerializer], responses=ProjectItemSerializer(many=True))
    @action(["get"], detail=True)
    def items(self, request: Request, pk: str) -> Response:
        """The project's items of one kind, oldest first, without those that are withdrawn."""
        project = self.get_object()
        kind = KINDS[self.read_query(ItemSearchSerializer)["kind"]]
        ids = self.paginate_queryset(find_items(project, kind.name, show="in_use")) or []
        page: list[Any] = list(Item.objects.filter(pk__in=ids).order_by("id").prefetch_related("batch_links"))
        shown = kind.present_to_staff([item.pk for item in page])
        for item in page:
            item.shown = shown[item.pk]
        return self.get_paginated_response(ProjectItemSerializer(page, many=True).data)
