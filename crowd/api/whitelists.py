"""Staff routes for whitelists."""

from dataclasses import asdict

from django.db.models import Count, QuerySet
from django.http import HttpResponse
from drf_spectacular.utils import OpenApiParameter, extend_schema, extend_schema_field
from rest_framework import mixins, parsers, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from crowd.access import whitelists_seen_by
from crowd.models import MAX_REASON_LENGTH, Whitelist, WhitelistChange
from crowd.workers import whitelists
from formats.decoding import MAX_ENCODING_LENGTH
from jobs.api import DeletingViewSet
from projects.api.base import ETAG_PARAMETER, EtagField, RenamingViewSet, id_field
from projects.apps import ID_PATTERN
from projects.downloads import csv_attachment


@extend_schema_field(int)
class SeenWhitelistField(serializers.PrimaryKeyRelatedField[Whitelist]):
    default_error_messages = {"does_not_exist": "No whitelist has the id {pk_value}."}

    def get_queryset(self) -> QuerySet[Whitelist]:
        return whitelists_seen_by(self.context["request"].user)


class WhitelistSerializer(serializers.ModelSerializer[Whitelist]):
    size = serializers.IntegerField(read_only=True, default=0)
    etag = EtagField(whitelists.whitelist_facts, read_only=True)

    class Meta:
        model = Whitelist
        fields = ["id", "name", "size", "etag", "created_at"]


class WhyChangedSerializer(serializers.Serializer[None]):
    reason = serializers.CharField(default="", allow_blank=True, max_length=MAX_REASON_LENGTH)
    etag = EtagField()


class MembersSerializer(WhyChangedSerializer):
    workers = serializers.ListField(child=id_field(), max_length=whitelists.MAX_FILE_ROWS)


class WhitelistFileSerializer(WhyChangedSerializer):
    file = serializers.FileField()
    only_column = serializers.CharField(default="", help_text="For a bare list with no header: what it lists.")
    encoding = serializers.CharField(
        default="", allow_blank=True, max_length=MAX_ENCODING_LENGTH, help_text="Such as `cp932`. Default: detected."
    )


class ListProblemSerializer(serializers.Serializer[None]):
    line = serializers.IntegerField()
    cause = serializers.CharField()


class WhitelistImportSerializer(serializers.Serializer[None]):
    added = serializers.IntegerField()
    already_listed = serializers.IntegerField()
    problems = ListProblemSerializer(many=True)
    encoding = serializers.CharField(allow_null=True, help_text="The one that was read; null for a workbook.")


class WhitelistChangeSerializer(serializers.ModelSerializer[WhitelistChange]):
    by = serializers.CharField(source="actor.name", allow_null=True)

    class Meta:
        model = WhitelistChange
        fields = ["worker", "added", "by", "reason", "created_at"]


class WhitelistViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, RenamingViewSet, DeletingViewSet):
    queryset = Whitelist.objects.annotate(size=Count("workers")).order_by("id")
    serializer_class = WhitelistSerializer
    project_path = None
    rename = staticmethod(whitelists.rename_whitelist)
    deleter = whitelists.WHITELIST_DELETER

    def get_queryset(self) -> QuerySet[Whitelist]:
        return super().get_queryset().filter(pk__in=whitelists_seen_by(self.staff))

    def create(self, request: Request) -> Response:
        whitelist = whitelists.create_whitelist(self.staff, self.read_body(WhitelistSerializer)["name"])
        return Response(WhitelistSerializer(whitelist).data, status=201)

    @extend_schema(request=MembersSerializer)
    @action(["post"], detail=True)
    def members(self, request: Request, pk: str) -> Response:
        """Add workers. Those already listed stay."""
        whitelist, body = self.get_object(), self.read_body(MembersSerializer)
        whitelists.add_to_whitelist(self.staff, whitelist, body["workers"], body["reason"], body.get("etag"))
        return self.retrieve(request)

    @extend_schema(request=MembersSerializer)
    @action(["post"], detail=True, url_path="members/remove")
    def remove_members(self, request: Request, pk: str) -> Response:
        whitelist, body = self.get_object(), self.read_body(MembersSerializer)
        whitelists.remove_from_whitelist(self.staff, whitelist, body["workers"], body["reason"], body.get("etag"))
        return self.retrieve(request)

    @extend_schema(parameters=[OpenApiParameter("worker", int, "path"), ETAG_PARAMETER], responses={204: None})
    @action(["delete"], detail=True, url_path=f"members/(?P<worker>{ID_PATTERN})")
    def remove_member(self, request: Request, pk: str, worker: str) -> Response:
        whitelists.remove_from_whitelist(
            self.staff, self.get_object(), [int(worker)], etag=request.query_params.get("etag")
        )
        return Response(status=204)

    @extend_schema(responses=WhitelistChangeSerializer(many=True))
    @action(["get"], detail=True)
    def history(self, request: Request, pk: str) -> Response:
        """Who was added or removed, when, by whom and why; the latest first."""
        changes = whitelists.changes_seen_by(self.staff, self.get_object())
        return self.paginated(changes.order_by("-id"), WhitelistChangeSerializer)

    @extend_schema(responses={(200, "text/csv"): bytes})
    @action(["get"], detail=True)
    def export(self, request: Request, pk: str) -> HttpResponse:
        whitelist = self.get_object()
        return csv_attachment(f"whitelist-{whitelist.pk}.csv", whitelists.member_rows(self.staff, whitelist))

    @extend_schema(responses={(200, "text/csv"): bytes})
    @action(["get"], detail=True, url_path="history/export")
    def export_history(self, request: Request, pk: str) -> HttpResponse:
        whitelist = self.get_object()
        return csv_attachment(f"whitelist-{whitelist.pk}-history.csv", whitelists.history_rows(self.staff, whitelist))

    @extend_schema(request=WhitelistFileSerializer, responses=WhitelistImportSerializer)
    @action(["post"], detail=True, url_path="import", parser_classes=[parsers.MultiPartParser])
    def import_file(self, request: Request, pk: str) -> Response:
        """Add the workers of a CSV, TSV or xlsx file. Nobody is removed."""
        whitelist, body = self.get_object(), self.read_body(WhitelistFileSerializer)
        return Response(asdict(whitelists.import_members(self.staff, whitelist, **body)))
