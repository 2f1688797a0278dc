"""The REST routes that freeze releases and download their files, and the download of a project's current answers."""

from typing import Any

from django.db.models import QuerySet
from django.http import Http404, HttpResponseBase, StreamingHttpResponse
from django.shortcuts import get_object_or_404
from drf_spectacular.utils import OpenApiParameter, extend_schema, extend_schema_field, extend_schema_view
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from crowd.api.answers import SearchSerializer
from crowd.filters.hits import current_rule_set
from jobs.api import DeletingViewSet, JobBackedSerializer
from projects.actions import name_facts
from projects.api.base import PROJECT_FILTER, EtagField, MemberProjectField, ProjectActionsViewSet, RenamingViewSet
from projects.api.permissions import AdminWritesStaffReads, IsAdmin
from projects.downloads import zip_download
from projects.errors import invalid
from projects.etags import etag_of, shown_facts
from releases.actions import RELEASE_DELETER, create_release, freezing_facts, possible_parents
from releases.current_answers import answers_download
from releases.downloads import release_download, release_files
from releases.holds import MAX_CLAUSE_LENGTH, WITHDRAWN_WORKERS, holds_on, keep_release, keeping_facts, require_usable
from releases.manifest import quotes_own_rules, with_rules_withheld
from releases.models import MANIFEST, SPLITS, Keeping, Release, split_file
from releases.name_review import MAX_CLEARED_AT_ONCE, answers_to_review, clear_answers, review_facts
from releases.reissuing import reissue_release, reissuing_facts
from releases.split_items import parent_keeping_chosen_splits


@extend_schema_field(int)
class MemberReleaseField(serializers.PrimaryKeyRelatedField[Release]):
    default_error_messages = {"does_not_exist": "None of your projects has a release with the id {pk_value}."}

    def get_queryset(self) -> QuerySet[Release]:
        return Release.objects.filter(project__members=self.context["request"].user)


class KeepingSerializer(serializers.ModelSerializer[Keeping]):
    workers = serializers.ListField(child=serializers.IntegerField(), read_only=True, help_text="Whom it covers.")
    clause = serializers.CharField(max_length=MAX_CLAUSE_LENGTH, help_text="The consent clause that allows it.")
    created_by = serializers.CharField(source="created_by.name", read_only=True)
    etag = EtagField(write_only=True)

    class Meta:
        model = Keeping
        fields = ["workers", "clause", "created_by", "created_at", "etag"]


class KeepingPreviewSerializer(serializers.Serializer[dict[str, Any]]):
    workers = serializers.ListField(child=serializers.IntegerField(), help_text="Those who withdrew.")
    etag = EtagField()


class ReissueSerializer(serializers.Serializer[None]):
    name = serializers.CharField(max_length=200, required=False, help_text="By default, such as “v1, reissue 1”.")
    etag = EtagField()


class ReissuePreviewSerializer(serializers.Serializer[dict[str, Any]]):
    facts = serializers.DictField(child=serializers.IntegerField(), help_text="What would be left out, by label.")
    etag = EtagField()


class NamingAnswerSerializer(serializers.Serializer[dict[str, Any]]):
    id = serializers.IntegerField()
    text = serializers.CharField()
    etag = EtagField()


class ClearingSerializer(serializers.Serializer[dict[str, Any]]):
    answers = serializers.ListField(
        child=serializers.IntegerField(min_value=1, max_value=2**63 - 1),
        max_length=MAX_CLEARED_AT_ONCE,
        write_only=True,
        help_text="Those that name no worker.",
    )
    etag = EtagField(write_only=True)
    cleared = serializers.IntegerField(read_only=True)


class ReleaseSerializer(JobBackedSerializer):
    project = MemberProjectField()
    ratios = serializers.ListField(
        child=serializers.FloatField(), required=False, max_length=len(SPLITS), help_text="Train, validation, test."
    )
    held_out = serializers.DictField(
        child=serializers.IntegerField(),
        required=False,
        allow_null=True,
        help_text="By task, the least rows in each of validation and test.",
    )
    parent = MemberReleaseField(required=False, allow_null=True, help_text="Its splits are kept.")  # type: ignore[assignment]
    etag = EtagField(name_facts)
    group_near_duplicates = serializers.BooleanField(
        default=True, help_text="Resized, recompressed and mirrored copies of a picture share its split."
    )
    needs_reissue = serializers.BooleanField(
        default=False, read_only=True, help_text="It holds erased or withdrawn material, so using it gets 409."
    )
    hold_reason = serializers.CharField(default="", read_only=True)
    keepings = KeepingSerializer(many=True, read_only=True, help_text="When it was kept in spite of a withdrawal.")
    successor = serializers.IntegerField(
        source="successor.pk", read_only=True, allow_null=True, help_text="The release that reissues it."
    )

    class Meta:
        model = Release
        fields = [
            *["id", "project", "name", "seed", "ratios", "held_out", "split_by", "worker_disjoint", "parent"],
            *["licence", "group_near_duplicates", "etag", *JobBackedSerializer.JOB_FIELDS, "manifest", "created_at"],
            *["needs_reissue", "hold_reason", "keepings", "reissue_of", "successor"],
        ]
        read_only_fields = ["job", "manifest", "reissue_of"]

    def to_representation(self, release: Release) -> dict[str, Any]:
        holds = holds_on(release)
        shown = super().to_representation(release) | {"needs_reissue": bool(holds), "hold_reason": holds.reason}
        # Only admins may read a project's rules.
        request = self.context.get("request")
        if release.manifest and quotes_own_rules(release.manifest) and not (request and request.user.is_admin):
            shown["manifest"] = with_rules_withheld(release.manifest, release.rule_set)
        return shown


class FreezingSerializer(serializers.Serializer[dict[str, Any]]):
    rule_set_version = serializers.IntegerField(help_text="The filter rules that a release would be frozen under.")
    latest_release = serializers.IntegerField(allow_null=True, help_text="The latest frozen one, to give as `parent`.")
    etag = EtagField()


@extend_schema_view(list=extend_schema(parameters=[PROJECT_FILTER]))
class ReleaseViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, RenamingViewSet, DeletingViewSet):
    queryset = (
        Release.objects.select_related("job", "successor").prefetch_related("keepings__created_by").order_by("-id")
    )
    serializer_class = ReleaseSerializer
    permission_classes = [AdminWritesStaffReads]
    deleter = RELEASE_DELETER

    @extend_schema(responses={202: ReleaseSerializer})
    def create(self, request: Request) -> Response:
        """Freeze the project's responses and dialogs under its current rules."""
        given = self.read_body(ReleaseSerializer)
        if "parent" not in given:
            given["parent"] = parent_keeping_chosen_splits(given["project"])
        release = create_release(self.staff, **given)
        return Response(ReleaseSerializer(release).data, status=202)

    @extend_schema(parameters=[OpenApiParameter("project", int, required=True)], responses=FreezingSerializer)
    @action(["get"], detail=False)
    def preview(self, request: Request) -> Response:
        """What a release frozen now would start from. Send its `etag` to `releases/` to get that, or a refusal."""
        if (project_id := self.number_parameter("project")) is None:
            raise invalid("project", "Give the project's id.")
        project = get_object_or_404(self.staff.projects, pk=project_id)
        # The etag is taken first, so that a change while the rest is read is refused.
        etag = etag_of(freezing_facts(project))
        frozen = possible_parents(project).values_list("pk", flat=True)
        shown = {"rule_set_version": current_rule_set(project).version, "latest_release": frozen.first(), "etag": etag}
        return Response(FreezingSerializer(shown).data)

    @extend_schema(responses=KeepingPreviewSerializer)
    @action(["get"], detail=True, url_path="keep", permission_classes=[IsAdmin])
    def keeping(self, request: Request, pk: str) -> Response:
        """Whose withdrawal keeping this release would cover. The reply is 409 if it cannot be kept."""
        facts = keeping_facts(self.get_object())
        return Response({"workers": facts[WITHDRAWN_WORKERS], "etag": etag_of(facts)})

    @extend_schema(request=KeepingSerializer, responses=ReleaseSerializer)
    @keeping.mapping.post
    def keep(self, request: Request, pk: str) -> Response:
        """Keep a release in use in spite of a withdrawal, giving the consent clause that allows it."""
        keep_release(self.staff, self.get_object(), **self.read_body(KeepingSerializer))
        return Response(ReleaseSerializer(self.get_object()).data)

    @extend_schema(responses=ReissuePreviewSerializer)
    @action(["get"], detail=True, url_path="reissue", permission_classes=[IsAdmin])
    def reissuing(self, request: Request, pk: str) -> Response:
        """What a reissue would leave out. The reply is 409 if the release needs none."""
        facts = reissuing_facts(self.get_object())
        return Response({"facts": shown_facts(facts), "etag": etag_of(facts)})

    @extend_schema(request=ReissueSerializer, responses={202: ReleaseSerializer})
    @reissuing.mapping.post
    def reissue(self, request: Request, pk: str) -> Response:
        """Make a successor from this release's files, without what was erased or withdrawn. The reply describes it."""
        successor = reissue_release(self.staff, self.get_object(), **self.read_body(ReissueSerializer))
        return Response(ReleaseSerializer(successor).data, status=202)

    @extend_schema(responses=NamingAnswerSerializer(many=True))
    @action(["get"], detail=True, permission_classes=[IsAdmin])
    def names(self, request: Request, pk: str) -> Response:
        """The answers that this release left out for what may be a worker's name, and that are not cleared."""
        release = self.get_object()
        etag = etag_of(review_facts(release))
        listed = [{"id": one, "text": text, "etag": etag} for one, text in answers_to_review(release).items()]
        return self.paginated(listed, NamingAnswerSerializer)

    @extend_schema(request=ClearingSerializer, responses=ClearingSerializer)
    @names.mapping.post
    def clear_names(self, request: Request, pk: str) -> Response:
        """Say that these answers name no worker, so that later releases take them."""
        return Response({"cleared": clear_answers(self.staff, self.get_object(), **self.read_body(ClearingSerializer))})

    @extend_schema(responses={(200, "application/x-ndjson"): str})
    def split(self, request: Request, pk: int, task: str, split: str) -> HttpResponseBase:
        """One split's rows, as UTF-8 JSON lines. Takes one `Range`."""
        release = self._usable_release()
        if split_file(task, split) not in release.files:
            tasks = ", ".join(release.manifest["tasks"] if release.manifest else [])
            raise Http404(f"This release has the tasks {tasks}, each with the splits {', '.join(SPLITS)}.")
        return release_download(request.headers, release, split_file(task, split), f"{task}-{split}.jsonl")

    @extend_schema(responses={(200, "application/json"): dict})
    def manifest(self, request: Request, pk: int) -> HttpResponseBase:
        return release_download(request.headers, self._usable_release(), MANIFEST)

    @extend_schema(
        parameters=[OpenApiParameter("media", bool, description="false leaves the pictures out.")],
        responses={(200, "application/zip"): bytes},
    )
    def archive(self, request: Request, pk: int) -> StreamingHttpResponse:
        """The whole release: manifest, splits and pictures."""
        with_media = request.query_params.get("media", "true").lower() not in ("false", "0", "no")
        return zip_download(release_files(self._usable_release(), with_media), f"release-{pk}.zip")

    @extend_schema(responses={(200, "application/octet-stream"): bytes})
    def file(self, request: Request, pk: int, path: str) -> HttpResponseBase:
        """Any one file, by its path in the zip, such as `simmc/test.json` or a row's video. Takes one `Range`."""
        return release_download(request.headers, self._usable_release(), path)

    def _usable_release(self) -> Release:
        release: Release = self.get_object()
        require_usable(release)
        return release


@extend_schema(tags=["answers"], parameters=[SearchSerializer])
class CurrentAnswersViewSet(ProjectActionsViewSet):
    @extend_schema(operation_id="projects_answers_csv", responses={(200, "text/csv"): bytes})
    def sheet(self, request: Request, pk: int) -> StreamingHttpResponse:
        """The answers that a search finds, as they stand now, with their items and verdicts. It is for spreadsheets."""
        return answers_download(self.get_object(), self.read_query(SearchSerializer), "csv")

    @extend_schema(operation_id="projects_answers_jsonl", responses={(200, "application/x-ndjson"): str})
    def lines(self, request: Request, pk: int) -> StreamingHttpResponse:
        """The same as `answers.csv`, as UTF-8 JSON lines."""
        return answers_download(self.get_object(), self.read_query(SearchSerializer), "jsonl")
