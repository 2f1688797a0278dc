"""Staff routes for workers."""

from django.db.models import QuerySet
from drf_spectacular.utils import OpenApiParameter, extend_schema, extend_schema_view
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from crowd import workers
from crowd.blocking import block_worker, unblock_worker
from crowd.models import Worker
from projects.api.base import StaffViewSet
from projects.api.permissions import IsAdmin
from projects.links import public_url

_DAYS = "How long the link works. Without it, until it is replaced or revoked."


class WorkerSerializer(serializers.ModelSerializer[Worker]):
    class Meta:
        model = Worker
        read_only_fields = ["invited", "state", "state_reason", "state_changed_at", "link_expires_at"]
        fields = ["id", "name", "generated", *read_only_fields, "created_at"]


class LinkSerializer(serializers.Serializer[None]):
    days = serializers.FloatField(required=False, allow_null=True, help_text=_DAYS)


class NewWorkerSerializer(WorkerSerializer):
    days = serializers.FloatField(required=False, allow_null=True, help_text=_DAYS)

    class Meta(WorkerSerializer.Meta):
        fields = [*WorkerSerializer.Meta.fields, "days"]


class InvitationSerializer(WorkerSerializer):
    token = serializers.CharField(read_only=True, help_text="Shown only now.")
    link = serializers.URLField(read_only=True, help_text="Shown only now.")

    class Meta(WorkerSerializer.Meta):
        fields = [*WorkerSerializer.Meta.fields, "token", "link"]


class BlockSerializer(serializers.Serializer[None]):
    reason = serializers.CharField(required=False, allow_blank=True, max_length=300, help_text="For staff only.")
    exclude_answers = serializers.BooleanField(required=False, help_text="In your projects. They stay paid.")
    reopen_slots = serializers.BooleanField(required=False, help_text="Collect others in place of those excluded.")


class BlockedSerializer(WorkerSerializer):
    reviews = serializers.ListField(child=serializers.IntegerField(), help_text="Undo these to restore the answers.")
    jobs = serializers.ListField(child=serializers.IntegerField(), help_text="Where there are over 1,000 answers.")

    class Meta(WorkerSerializer.Meta):
        fields = [*WorkerSerializer.Meta.fields, "reviews", "jobs"]


@extend_schema_view(list=extend_schema(parameters=[OpenApiParameter("whitelist", int)]))
class WorkerViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, StaffViewSet):
    queryset = Worker.objects.order_by("id")
    serializer_class = WorkerSerializer
    permission_classes = [IsAdmin]
    project_path = None

    def get_queryset(self) -> QuerySet[Worker]:
        whitelist = self.number_parameter("whitelist")
        return super().get_queryset() if whitelist is None else super().get_queryset().filter(whitelists=whitelist)

    @extend_schema(request=NewWorkerSerializer, responses={201: InvitationSerializer})
    def create(self, request: Request) -> Response:
        return self._invitation(*workers.invite_worker(self.staff, **self.read_body(NewWorkerSerializer)), status=201)

    @extend_schema(request=LinkSerializer, responses=InvitationSerializer)
    @action(["post"], detail=True)
    def link(self, request: Request, pk: str) -> Response:
        """Replace the worker's token and link."""
        worker = self.get_object()
        token = workers.replace_worker_token(self.staff, worker, **self.read_body(LinkSerializer))
        return self._invitation(worker, token, status=200)

    @extend_schema(request=None, responses={204: None})
    @link.mapping.delete
    def revoke_link(self, request: Request, pk: str) -> Response:
        """End the worker's token and link. Their work and pay stay."""
        workers.revoke_worker_token(self.staff, self.get_object())
        return Response(status=204)

    @extend_schema(request=BlockSerializer, responses=BlockedSerializer)
    @action(["post"], detail=True)
    def block(self, request: Request, pk: str) -> Response:
        """End the worker's leases at once, and bar them from every project."""
        worker = self.get_object()
        blocking = block_worker(self.staff, worker, **self.read_body(BlockSerializer))
        started = {"reviews": [review.pk for review in blocking.reviews], "jobs": [job.pk for job in blocking.jobs]}
        return Response({**WorkerSerializer(worker).data, **started})

    @extend_schema(request=None)
    @action(["post"], detail=True)
    def unblock(self, request: Request, pk: str) -> Response:
        unblock_worker(self.staff, self.get_object())
        return self.retrieve(request)

    def _invitation(self, worker: Worker, token: str, status: int) -> Response:
        link = public_url(workers.link_path(token), self.request)
        return Response({**WorkerSerializer(worker).data, "token": token, "link": link}, status=status)
