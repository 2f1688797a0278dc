"""Staff routes for starting an import and listing a project's items."""

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response

from crowd.imports.job import start_import
from crowd.kinds import KINDS
from formats.decoding import MAX_ENCODING_LENGTH
from jobs.api import StartedJobSerializer, job_response
from projects.api.base import ProjectActionsViewSet


class ImportSerializer(serializers.Serializer[None]):
    format = serializers.CharField(help_text="`gazefollow`, `vfd`, `vfd-selection`, `photos`, `simmc` or `dialogs`.")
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


class ItemSearchSerializer(serializers.Serializer[None]):
    kind = serializers.CharField(help_text="`utterance`, `response`, `gaze` or `paraphrase`.")

    def validate_kind(self, name: str) -> str:
        if name not in KINDS:
            raise serializers.ValidationError(f"Choose one of: {', '.join(KINDS)}.")
        return name


class ProjectItemSerializer(serializers.Serializer[None]):
    id = serializers.IntegerField()
    batch = serializers.IntegerField(allow_null=True)
    item = serializers.JSONField(help_text="What it shows. A `gaze` item also has its `marks` and merged `speakers`.")


class ImportViewSet(ProjectActionsViewSet):
    @extend_schema(tags=["imports"], request=ImportSerializer, responses={202: StartedJobSerializer})
    @action(["post"], detail=True, parser_classes=[MultiPartParser])
    def imports(self, request: Request, pk: str) -> Response:
        """The job's result holds the counts, the encodings read, and the line and cause of each bad row."""
        return job_response(start_import(self.staff, self.get_object(), **self.read_body(ImportSerializer)))

    @extend_schema(tags=["imports"], parameters=[ItemSearchSerializer], responses=ProjectItemSerializer(many=True))
    @action(["get"], detail=True)
    def items(self, request: Request, pk: str) -> Response:
        """The project's items of one kind, oldest first, without those that are withdrawn."""
        project = self.get_object()
        kind = KINDS[self.read_query(ItemSearchSerializer)["kind"]]
        items = project.item_set.filter(kind=kind.name, withdrawn=False).order_by("id")
        page = self.paginate_queryset(items.values("id", "batch")) or []
        shown = kind.present_to_staff([row["id"] for row in page])
        return self.get_paginated_response([{**row, "item": shown[row["id"]]} for row in page])
