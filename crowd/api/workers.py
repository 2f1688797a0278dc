"""Staff routes for workers."""

from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from crowd.access import SeenWorker, as_seen_by, seen_worker, whitelists_seen_by, workers_seen_by
from crowd.api.reviews import EffectSerializer
from crowd.models import MAX_REASON_LENGTH, Worker
from crowd.workers import invitations
from crowd.workers.blocking import block_worker, preview_block, unblock_worker
from projects.api.base import ETAG_PARAMETER, EtagField, EtagSerializer, RenamingViewSet
from projects.credentials import public_url
from projects.etags import etag_of

_DAYS = "How long the link works. Without it, until it is replaced or revoked."


class WorkerSerializer(serializers.ModelSerializer[Worker]):
    class Meta:
        model = Worker
        read_only_fields = ["invited", "state", "state_reason", "state_changed_at", "link_expires_at"]
        fields = ["id", "name", "generated", *read_only_fields, "created_at"]


class SeenWorkerSerializer(WorkerSerializer):
    """Describes what `_described` returns."""

    shared = serializers.BooleanField(read_only=True, help_text="They are also in a project that you are no member of.")
    blocked_in = serializers.ListField(
        child=serializers.IntegerField(), read_only=True, help_text="Your projects that have blocked them on their own."
    )
    etag = EtagField(read_only=True)

    class Meta(WorkerSerializer.Meta):
        fields = [*WorkerSerializer.Meta.fields, "shared", "blocked_in", "etag"]


class LinkSerializer(EtagSerializer):
    days = serializers.FloatField(required=False, allow_null=True, help_text=_DAYS)


class NewWorkerSerializer(WorkerSerializer):
    days = serializers.FloatField(required=False, allow_null=True, help_text=_DAYS)

    class Meta(WorkerSerializer.Meta):
        fields = [*WorkerSerializer.Meta.fields, "days"]


class InvitationSerializer(SeenWorkerSerializer):
    token = serializers.CharField(read_only=True, help_text="Shown only now.")
    link = serializers.URLField(read_only=True, help_text="Shown only now.")

    class Meta(WorkerSerializer.Meta):
        fields = [*SeenWorkerSerializer.Meta.fields, "token", "link"]


class ExclusionSerializer(serializers.Serializer[None]):
    exclude_answers = serializers.BooleanField(required=False, help_text="In your projects. They stay paid.")
    reopen_slots = serializers.BooleanField(required=False, help_text="Collect others in place of those excluded.")


class BlockSerializer(ExclusionSerializer):
    reason = serializers.CharField(
        required=False, allow_blank=True, max_length=MAX_REASON_LENGTH, help_text="For staff only."
    )
    everywhere = serializers.BooleanField(default=True, help_text="If false, only in the projects that you are in.")
    etag = EtagField()


class ProjectEffectSerializer(serializers.Serializer[Any]):
    project = serializers.IntegerField()
    currency = serializers.CharField()
    effect = EffectSerializer()


class BlockPreviewSerializer(serializers.Serializer[Any]):
    projects = ProjectEffectSerializer(many=True)
    etag = EtagField()


class BlockedSerializer(SeenWorkerSerializer):
    reviews = serializers.ListField(child=serializers.IntegerField(), help_text="Undo these to restore the answers.")
    jobs = serializers.ListField(child=serializers.IntegerField(), help_text="Where there are over 1,000 answers.")

    class Meta(WorkerSerializer.Meta):
        fields = [*SeenWorkerSerializer.Meta.fields, "reviews", "jobs"]


def _described(seen: SeenWorker) -> dict[str, Any]:
    return {
        **WorkerSerializer(seen.worker).data,
        "state_reason": seen.state_reason,
        "shared": seen.shared,
        "blocked_in": [block.project_id for block in seen.blocks],
        "etag": etag_of(seen.facts()),
    }


class WorkerViewSet(RenamingViewSet):
    queryset = Worker.objects.all()
    serializer_class = SeenWorkerSerializer
    project_path = None
    rename = staticmethod(invitations.rename_worker)

    def get_queryset(self) -> QuerySet[Worker]:
        return workers_seen_by(self.staff).order_by("id")

    @extend_schema(parameters=[OpenApiParameter("whitelist", int)])
    def list(self, request: Request) -> Response:
        """Those whom you invited, those of your projects, and those on your whitelists."""
        found = self.get_queryset()
        if (whitelist := self.number_parameter("whitelist")) is not None:
            found = found.filter(whitelists__in=whitelists_seen_by(self.staff).filter(pk=whitelist))
        page = as_seen_by(self.staff, self.paginate_queryset(found) or [])
        return self.get_paginated_response([_described(seen) for seen in page])

    def retrieve(self, request: Request, pk: str) -> Response:
        return self._reply(self.get_object())

    @extend_schema(request=NewWorkerSerializer, responses={201: InvitationSerializer})
    def create(self, request: Request) -> Response:
        return self._invitation(
            *invitations.invite_worker(self.staff, **self.read_body(NewWorkerSerializer)), status=201
        )

    @extend_schema(request=LinkSerializer, responses=InvitationSerializer)
    @action(["post"], detail=True)
    def link(self, request: Request, pk: str) -> Response:
        """Replace the worker's token and link. You must be in all their projects."""
        worker = self.get_object()
        token = invitations.replace_worker_token(self.staff, worker, **self.read_body(LinkSerializer))
        return self._invitation(worker, token, status=200)

    @extend_schema(request=None, parameters=[ETAG_PARAMETER], responses={204: None})
    @link.mapping.delete
    def revoke_link(self, request: Request, pk: str) -> Response:
        """End the worker's token and link. Their work and pay stay. You must be in all their projects."""
        invitations.revoke_worker_token(self.staff, self.get_object(), request.query_params.get("etag"))
        return Response(status=204)

    @extend_schema(request=BlockSerializer, responses=BlockedSerializer)
    @action(["post"], detail=True)
    def block(self, request: Request, pk: str) -> Response:
        """End the worker's leases at once, and bar them from every project or from your own."""
        worker = self.get_object()
        blocking = block_worker(self.staff, worker, **self.read_body(BlockSerializer))
        reviews, jobs = [review.pk for review in blocking.reviews], [job.pk for job in blocking.jobs]
        return self._reply(worker, reviews=reviews, jobs=jobs)

    @extend_schema(request=ExclusionSerializer, responses=BlockPreviewSerializer)
    @action(["post"], detail=True, url_path="block/preview")
    def block_preview(self, request: Request, pk: str) -> Response:
        """How many answers and how much money such a block would move, and its etag. It changes nothing."""
        preview = preview_block(self.staff, self.get_object(), **self.read_body(ExclusionSerializer))
        projects = [
            {"project": project.pk, "currency": project.currency, "effect": effect}
            for project, effect in preview.effects.items()
        ]
        return Response(BlockPreviewSerializer({"projects": projects, "etag": etag_of(preview.facts())}).data)

    @extend_schema(request=EtagSerializer)
    @action(["post"], detail=True)
    def unblock(self, request: Request, pk: str) -> Response:
        worker = self.get_object()
        unblock_worker(self.staff, worker, **self.read_body(EtagSerializer))
        return self._reply(worker)

    def _invitation(self, worker: Worker, token: str, status: int) -> Response:
        return self._reply(worker, status, token=token, link=public_url(invitations.link_path(token), self.request))

    def _reply(self, worker: Worker, status: int = 200, **more: Any) -> Response:
        return Response({**_described(seen_worker(self.staff, worker.pk)), **more}, status=status)
