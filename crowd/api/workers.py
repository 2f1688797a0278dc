"""Staff routes for workers and whitelists."""

from django.db.models import Count, QuerySet
from drf_spectacular.utils import OpenApiParameter, extend_schema, extend_schema_view
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from crowd import whitelists, workers
from crowd.models import Whitelist, Worker
from projects.api.base import StaffViewSet
from projects.api.permissions import IsAdmin
from projects.apps import ID_PATTERN
from projects.links import public_url


class WorkerSerializer(serializers.ModelSerializer[Worker]):
    class Meta:
        model = Worker
        fields = ["id", "name", "generated", "created_at"]


class InvitationSerializer(WorkerSerializer):
    token = serializers.CharField(read_only=True, help_text="Shown only now.")
    link = serializers.URLField(read_only=True, help_text="Shown only now.")

    class Meta(WorkerSerializer.Meta):
        fields = [*WorkerSerializer.Meta.fields, "token", "link"]


@extend_schema_view(list=extend_schema(parameters=[OpenApiParameter("whitelist", int)]))
class WorkerViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, StaffViewSet):
    queryset = Worker.objects.order_by("id")
    serializer_class = WorkerSerializer
    permission_classes = [IsAdmin]
    project_path = None

    def get_queryset(self) -> QuerySet[Worker]:
        whitelist = self.number_parameter("whitelist")
        return super().get_queryset() if whitelist is None else super().get_queryset().filter(whitelists=whitelist)

    @extend_schema(responses={201: InvitationSerializer})
    def create(self, request: Request) -> Response:
        return self._invitation(*workers.invite_worker(self.staff, **self.read_body(WorkerSerializer)), status=201)

    @extend_schema(request=None, responses=InvitationSerializer)
    @action(["post"], detail=True)
    def link(self, request: Request, pk: str) -> Response:
        """Replace the worker's token and link."""
        worker = self.get_object()
        return self._invitation(worker, workers.replace_worker_token(self.staff, worker), status=200)

    def _invitation(self, worker: Worker, token: str, status: int) -> Response:
        link = public_url(workers.link_path(token), self.request)
        return Response({**WorkerSerializer(worker).data, "token": token, "link": link}, status=status)


class WhitelistSerializer(serializers.ModelSerializer[Whitelist]):
    size = serializers.IntegerField(read_only=True, default=0)

    class Meta:
        model = Whitelist
        fields = ["id", "name", "size", "created_at"]


class MembersSerializer(serializers.Serializer[None]):
    workers = serializers.ListField(child=serializers.IntegerField(min_value=1, max_value=2**63 - 1), max_length=10_000)


class WhitelistViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, StaffViewSet):
    queryset = Whitelist.objects.annotate(size=Count("workers")).order_by("id")
    serializer_class = WhitelistSerializer
    permission_classes = [IsAdmin]
    project_path = None

    def create(self, request: Request) -> Response:
        whitelist = whitelists.create_whitelist(self.staff, self.read_body(WhitelistSerializer)["name"])
        return Response(WhitelistSerializer(whitelist).data, status=201)

    @extend_schema(request=MembersSerializer)
    @action(["post"], detail=True)
    def members(self, request: Request, pk: str) -> Response:
        """Add workers. Those already listed stay."""
        whitelists.add_to_whitelist(self.staff, self.get_object(), self.read_body(MembersSerializer)["workers"])
        return Response(WhitelistSerializer(self.get_object()).data)

    @extend_schema(parameters=[OpenApiParameter("worker", int, "path")], responses={204: None})
    @action(["delete"], detail=True, url_path=f"members/(?P<worker>{ID_PATTERN})")
    def remove_member(self, request: Request, pk: str, worker: str) -> Response:
        whitelists.remove_from_whitelist(self.staff, self.get_object(), [int(worker)])
        return Response(status=204)
