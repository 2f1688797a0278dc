"""The REST routes of exports and reports."""

from typing import Any

from django.db.models import QuerySet
from django.http import Http404, HttpResponseBase
from django.urls import reverse
from drf_spectacular.utils import OpenApiParameter, extend_schema, extend_schema_view
from rest_framework import exceptions, mixins, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from jobs.access import may_cancel
from jobs.api import JobBackedSerializer
from projects.api.base import PROJECT_FILTER, EtagField, EtagSerializer, StaffViewSet
from projects.api.permissions import IsStaff
from projects.credentials import public_url
from projects.downloads import attachment, resumable_download
from projects.errors import invalid
from releases import outputs
from releases.api import MemberReleaseField
from releases.downloads import content_type_of
from releases.exports.packing import EXPORT_ZIP
from releases.exports.responsible_ai import STATEMENTS
from releases.holds import holds_on
from releases.models import Output
from releases.outputs import EXPORTS, MAX_LENGTHS, REPORT_ZIP, REPORTS, OutputKind, output_facts

_FILTERS = [PROJECT_FILTER, OpenApiParameter("release", int, description="Only those of this release.")]
_SHARED = ["id", "release", *JobBackedSerializer.JOB_FIELDS, "options", "result", "created_at", "etag"]


def _text_option(name: str, help_text: str | None = None) -> serializers.CharField:
    return serializers.CharField(write_only=True, required=False, max_length=MAX_LENGTHS[name], help_text=help_text)


class ExportSerializer(JobBackedSerializer):
    release = MemberReleaseField()
    etag = EtagField(output_facts, read_only=True)
    format = serializers.CharField(
        source="kind", help_text="`huggingface`, `jsonl`, `vfd`, `selection`, `csv` or `simmc`."
    )
    media = serializers.BooleanField(write_only=True, default=True, help_text="false leaves pictures and videos out.")
    licence = _text_option("licence", "Default: the release's.")
    creator = _text_option("creator")
    url = _text_option("url", "Where it will be published.")
    responsible_ai = serializers.DictField(
        child=serializers.CharField(allow_blank=True),
        write_only=True,
        required=False,
        help_text=f"A text for any of {', '.join(STATEMENTS)}. Default: those of the release's latest export.",
    )
    sha256 = serializers.SerializerMethodField()
    bytes = serializers.SerializerMethodField()

    class Meta:
        model = Output
        fields = [*_SHARED, "format", "media", "licence", "creator", "url", "responsible_ai", "sha256", "bytes"]
        read_only_fields = ["job", "options", "result"]

    def get_sha256(self, export: Output) -> str | None:
        return export.files.get(EXPORT_ZIP, {}).get("sha256")

    def get_bytes(self, export: Output) -> int | None:
        return export.files.get(EXPORT_ZIP, {}).get("bytes")


class ReportSerializer(JobBackedSerializer):
    release = MemberReleaseField()
    etag = EtagField(output_facts, read_only=True)
    kind = serializers.CharField(help_text="`analysis`, `topics`, `leaks` or `comparison`.")
    other = MemberReleaseField(write_only=True, required=False, help_text="To compare with. Default: the parent.")
    clusters = serializers.IntegerField(write_only=True, required=False, help_text="Of topics. Default: 70.")
    encoder = _text_option("encoder", "For topics.")
    files = serializers.SerializerMethodField()

    class Meta:
        model = Output
        fields = [*_SHARED, "kind", "other", "clusters", "encoder", "files"]
        read_only_fields = ["job", "options", "result"]

    def get_files(self, report: Output) -> list[str]:
        return [] if report.result is None else sorted([*outputs.figure_files(report), *report.files, REPORT_ZIP])

    def to_representation(self, report: Output) -> dict[str, Any]:
        shown = super().to_representation(report)
        # A result quotes its releases' text.
        return shown | {"result": None, "files": []} if any(map(holds_on, outputs.releases_in(report))) else shown


class _OutputViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, StaffViewSet):
    queryset = Output.objects.select_related("job", "release").order_by("-id")
    permission_classes = [IsStaff]
    project_path = "release__project"
    kinds: dict[str, OutputKind]

    def get_queryset(self) -> QuerySet[Output]:
        rows = super().get_queryset().filter(kind__in=list(self.kinds))
        release = self.number_parameter("release") if self.action == "list" else None
        return rows if release is None else rows.filter(release=release)

    def destroy(self, request: Request, pk: str) -> Response:
        """Frees its files, and cancels its job if that is still running. The body may hold its `etag`."""
        output = self.get_object()
        if not may_cancel(self.staff, output.job):
            raise exceptions.PermissionDenied("Only an admin, or whoever asked for it, can delete it.")
        outputs.delete_output(self.staff, output, **self.read_body(EtagSerializer))
        return Response(status=204)

    def _start(self, field: str, body: dict[str, Any]) -> Response:
        if not (kind := self.kinds.get(body.pop("kind"))):
            raise invalid(field, f"Choose one of: {', '.join(self.kinds)}.")
        output = outputs.start_output(self.staff, body.pop("release"), kind, **body)
        return Response(self.get_serializer(output).data, status=202)


@extend_schema_view(list=extend_schema(parameters=_FILTERS))
class ExportViewSet(_OutputViewSet):
    serializer_class = ExportSerializer
    kinds = EXPORTS

    @extend_schema(responses={202: ExportSerializer})
    def create(self, request: Request) -> Response:
        """Pack a frozen release as a zip in one format, with a dataset card and checksums."""
        body = self.read_body(ExportSerializer)
        page = reverse("console:release", args=[body["release"].project_id, body["release"].pk])
        return self._start("format", {"url": public_url(page, request)} | body)

    @extend_schema(responses={(200, "application/zip"): bytes})
    def archive(self, request: Request, pk: int) -> HttpResponseBase:
        """Takes one `Range`, and `If-Range`. Its `ETag` is its SHA-256."""
        export = self.get_object()
        outputs.require_offered(export)
        outputs.require_result(export)
        file, name = export.files[EXPORT_ZIP], f"release-{export.release_id}-{export.kind}.zip"
        return resumable_download(request.headers, file["stored"], name, "application/zip", file["sha256"])


@extend_schema_view(list=extend_schema(parameters=_FILTERS))
class ReportViewSet(_OutputViewSet):
    serializer_class = ReportSerializer
    kinds = REPORTS

    @extend_schema(responses={202: ReportSerializer})
    def create(self, request: Request) -> Response:
        return self._start("kind", self.read_body(ReportSerializer))

    @extend_schema(
        parameters=[OpenApiParameter("show", str, description="The topics to colour, as in 1,5,7.")],
        responses={(200, "application/octet-stream"): bytes},
    )
    def file(self, request: Request, pk: int, name: str) -> HttpResponseBase:
        """One of its `files`: a chart as SVG, a table as LaTeX, its JSON, or a zip of all."""
        report, picked = self.get_object(), outputs.parse_picked(request.query_params.get("show", ""))
        outputs.require_offered(report)
        if file := report.files.get(name):
            return resumable_download(request.headers, file["stored"], name, content_type_of(name), file["sha256"])
        data = (
            outputs.zip_report(report, picked) if name == REPORT_ZIP else outputs.figure_files(report, picked).get(name)
        )
        if data is None:
            raise Http404("This report has no such file. Its `files` lists them.")
        return attachment(name, data, "image/svg+xml" if name.endswith(".svg") else content_type_of(name))
