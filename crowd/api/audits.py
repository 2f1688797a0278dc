from dataclasses import asdict
from typing import Any

from django.shortcuts import get_object_or_404
from drf_spectacular.utils import OpenApiParameter, extend_schema, extend_schema_field, extend_schema_view
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from crowd.api.search import StrictSearchSerializer
from crowd.models import AuditEntry, QualityAudit
from crowd.review import audits
from projects.api.base import PROJECT_FILTER, EtagField, MemberProjectField, StaffViewSet
from projects.api.permissions import IsAdmin


class NewAuditSerializer(serializers.Serializer[None]):
    project = MemberProjectField()
    name = serializers.CharField(max_length=200)
    size = serializers.IntegerField(default=audits.DEFAULT_SIZE, min_value=1, max_value=audits.MAX_SIZE)
    seed = serializers.IntegerField(default=0, min_value=0, max_value=2**31 - 1)
    categories = serializers.ListField(child=serializers.CharField(), required=False)
    search = StrictSearchSerializer(required=False, help_text="What to draw from. Its `status` is `kept` by default.")


class AuditSerializer(serializers.ModelSerializer[QualityAudit]):
    class Meta:
        model = QualityAudit
        fields = ["id", "project", "name", "seed", "scope", "population", "categories", "created_at"]


class FaultRateSerializer(serializers.Serializer[audits.Rate]):
    category = serializers.CharField()
    count = serializers.IntegerField()
    rate = serializers.FloatField(allow_null=True)
    low = serializers.FloatField(allow_null=True, help_text="With `high`, the 95% Wilson interval.")
    high = serializers.FloatField(allow_null=True)


class AuditReportSerializer(serializers.Serializer[audits.AuditReport]):
    size = serializers.IntegerField()
    read = serializers.IntegerField()
    any_fault = FaultRateSerializer()
    rates = FaultRateSerializer(many=True)


class AuditDetailSerializer(AuditSerializer):
    report = serializers.SerializerMethodField()

    class Meta(AuditSerializer.Meta):
        fields = [*AuditSerializer.Meta.fields, "report"]

    @extend_schema_field(AuditReportSerializer)
    def get_report(self, sample: QualityAudit) -> dict[str, Any]:
        return asdict(audits.report_on(sample))


class AuditEntrySerializer(serializers.ModelSerializer[AuditEntry]):
    faults = serializers.ListField(child=serializers.CharField(), help_text="Empty for a sound answer.")
    read = serializers.SerializerMethodField()
    etag = EtagField(audits.entry_facts)

    class Meta:
        model = AuditEntry
        fields = ["position", "answer", "faults", "read", "etag"]
        read_only_fields = ["position", "answer"]

    def get_read(self, entry: AuditEntry) -> bool:
        return entry.reviewer_id is not None


@extend_schema_view(list=extend_schema(parameters=[PROJECT_FILTER]))
class AuditViewSet(mixins.ListModelMixin, StaffViewSet):
    queryset = QualityAudit.objects.order_by("id")
    serializer_class = AuditSerializer
    permission_classes = [IsAdmin]

    @extend_schema(request=NewAuditSerializer, responses={201: AuditDetailSerializer})
    def create(self, request: Request) -> Response:
        """Draw a sample. The same answers, size and seed give the same sample."""
        sample = audits.start_audit(self.staff, **self.read_body(NewAuditSerializer))
        return Response(AuditDetailSerializer(sample).data, status=201)

    @extend_schema(responses=AuditDetailSerializer)
    def retrieve(self, request: Request, pk: str) -> Response:
        return Response(AuditDetailSerializer(self.get_object()).data)

    @extend_schema(responses=AuditEntrySerializer(many=True))
    @action(["get"], detail=True)
    def entries(self, request: Request, pk: str) -> Response:
        page = self.paginate_queryset(self.get_object().entries.order_by("position"))
        return self.get_paginated_response(AuditEntrySerializer(page, many=True).data)

    @extend_schema(
        parameters=[OpenApiParameter("position", int, "path")],
        request=AuditEntrySerializer,
        responses=AuditEntrySerializer,
    )
    @action(["put"], detail=True, url_path=r"entries/(?P<position>[0-9]{1,9})")
    def record(self, request: Request, pk: str, position: str) -> Response:
        entry = get_object_or_404(self.get_object().entries, position=position)
        audits.record_faults(self.staff, entry, **self.read_body(AuditEntrySerializer))
        return Response(AuditEntrySerializer(entry).data)
