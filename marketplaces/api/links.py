"""REST routes for link files, and for reconciling a marketplace's results."""

from django.http import HttpResponse
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from jobs.api import StartedJobSerializer, job_response
from marketplaces.api.entrances import ENTRANCE_FILTERS, MemberEntranceField, OfEntranceViewSet, VisitsPreviewSerializer
from marketplaces.link_files import link_file_download, make_links
from marketplaces.models import LinkFile, Reconciliation
from marketplaces.reconciliation import preview_recording, reconcile, report_download, start_recording
from projects.api.base import EtagField, EtagSerializer


class LinkFileSerializer(serializers.ModelSerializer[LinkFile]):
    entrance = MemberEntranceField()
    template = serializers.FileField(write_only=True, required=False, help_text="The marketplace's own template.")
    etag = EtagField(write_only=True)

    class Meta:
        model = LinkFile
        fields = [
            *["id", "entrance", "count", "template", "template_encoding", "format", "encoding", "header", "pattern"],
            *["created_at", "etag"],
        ]
        read_only_fields = ["header", "pattern"]
        extra_kwargs = {
            "format": {"required": False, "help_text": "`tsv`, the default, or `csv`."},
            "encoding": {"required": False, "help_text": "`utf-8`, the default, or `shift_jis`."},
        }


@extend_schema_view(list=extend_schema(parameters=ENTRANCE_FILTERS))
class LinkFileViewSet(OfEntranceViewSet):
    queryset = LinkFile.objects.order_by("id")
    serializer_class = LinkFileSerializer

    def create(self, request: Request) -> Response:
        """Make `count` single-use links."""
        return Response(LinkFileSerializer(make_links(self.staff, **self.read_body(LinkFileSerializer))).data, 201)

    @extend_schema(responses={(200, "text/tab-separated-values"): str, (200, "text/csv"): str})
    @action(["get"], detail=True)
    def download(self, request: Request, pk: str) -> HttpResponse:
        """The file to upload to the marketplace."""
        return link_file_download(self.get_object(), request)


class ReconciliationSerializer(serializers.ModelSerializer[Reconciliation]):
    entrance = MemberEntranceField()
    file = serializers.FileField(write_only=True, help_text="The results, as the marketplace returned them.")

    class Meta:
        model = Reconciliation
        fields = ["id", "entrance", "file", "file_name", "encoding", "counts", "job", "created_at"]
        read_only_fields = ["file_name", "counts", "job"]


class ReconciliationDetailSerializer(ReconciliationSerializer):
    class Meta(ReconciliationSerializer.Meta):
        fields = [*ReconciliationSerializer.Meta.fields, "rows"]


@extend_schema_view(list=extend_schema(parameters=ENTRANCE_FILTERS))
class ReconciliationViewSet(OfEntranceViewSet):
    queryset = Reconciliation.objects.defer("rows").order_by("id")

    def get_serializer_class(self) -> type[ReconciliationSerializer]:
        return ReconciliationSerializer if self.action == "list" else ReconciliationDetailSerializer

    @extend_schema(request=ReconciliationSerializer)
    def create(self, request: Request) -> Response:
        """Match a results file with the visits. The ledger is not touched."""
        body = self.read_body(ReconciliationSerializer)
        made = reconcile(self.staff, body["entrance"], body["file"], body["file"].name, body.get("encoding", ""))
        return Response(self.get_serializer(made).data, 201)

    @extend_schema(responses={(200, "text/csv"): str})
    @action(["get"], detail=True)
    def report(self, request: Request, pk: str) -> HttpResponse:
        return report_download(self.get_object())

    @extend_schema(request=EtagSerializer, responses={202: StartedJobSerializer})
    @action(["post"], detail=True)
    def record(self, request: Request, pk: str) -> Response:
        """Record that the marketplace has paid the matched and mistyped rows."""
        return job_response(start_recording(self.staff, self.get_object(), **self.read_body(EtagSerializer)))

    @extend_schema(responses=VisitsPreviewSerializer)
    @record.mapping.get
    def preview_record(self, request: Request, pk: str) -> Response:
        """The rewards that recording would mark as paid."""
        return Response(VisitsPreviewSerializer(preview_recording(self.get_object())).data)
