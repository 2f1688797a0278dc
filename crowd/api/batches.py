from drf_spectacular.utils import extend_schema, extend_schema_field, extend_schema_view
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from crowd import batches
from crowd.models import Batch
from crowd.progress import BatchProgress, progress_of
from jobs.api import StartedJobSerializer, started
from projects.api.base import PROJECT_FILTER, MemberProjectField, StaffViewSet
from projects.api.permissions import IsAdmin

_SETTINGS = [
    "name",
    "instructions",
    "answers_per_item",
    "max_items",
    "lease_seconds",
    "whitelist",
    "follows",
    "options",
    "onboarding",
    "hold_for_review",
    "rate",
    "max_answers_per_worker",
    "max_answers_per_day",
    "max_minutes_per_day",
    "instalment_items",
    "instalment_minutes",
    "next_instalment_at",
]


class BatchSettingsSerializer(serializers.ModelSerializer[Batch]):
    class Meta:
        model = Batch
        fields = _SETTINGS
        extra_kwargs = {"instructions": {"required": False}, "answers_per_item": {"required": False}}


class BatchSerializer(BatchSettingsSerializer):
    project = MemberProjectField()

    class Meta(BatchSettingsSerializer.Meta):
        fields = ["id", "project", "kind", "state", *_SETTINGS, "created_at"]
        read_only_fields = ["state"]


class SlotCountsSerializer(serializers.Serializer[BatchProgress]):
    wanted = serializers.IntegerField()
    answered = serializers.IntegerField()
    leased = serializers.IntegerField()
    open = serializers.IntegerField()
    scheduled = serializers.IntegerField(help_text="Waiting for their instalment.")
    cancelled = serializers.IntegerField()
    complete = serializers.BooleanField()


class BatchDetailSerializer(BatchSerializer):
    items = serializers.IntegerField(source="items.count", read_only=True)
    slots = serializers.SerializerMethodField()

    class Meta(BatchSerializer.Meta):
        fields = [*BatchSerializer.Meta.fields, "items", "slots"]

    @extend_schema_field(SlotCountsSerializer)
    def get_slots(self, batch: Batch) -> dict[str, int]:
        return SlotCountsSerializer(progress_of(batch)).data


@extend_schema_view(list=extend_schema(parameters=[PROJECT_FILTER]))
class BatchViewSet(mixins.ListModelMixin, StaffViewSet):
    queryset = Batch.objects.order_by("id")
    serializer_class = BatchSerializer
    permission_classes = [IsAdmin]

    def create(self, request: Request) -> Response:
        batch = batches.create_batch(self.staff, **self.read_body(BatchSerializer))
        return Response(BatchSerializer(batch).data, status=201)

    @extend_schema(responses=BatchDetailSerializer)
    def retrieve(self, request: Request, pk: str) -> Response:
        return Response(BatchDetailSerializer(self.get_object()).data)

    @extend_schema(request=BatchSettingsSerializer)
    def partial_update(self, request: Request, pk: str) -> Response:
        batch = self.get_object()
        batch = batches.change_batch(self.staff, batch, **self.read_body(BatchSettingsSerializer, partial=True))
        return Response(BatchSerializer(batch).data)

    @extend_schema(request=None, responses={202: StartedJobSerializer})
    @action(["post"], detail=True)
    def open(self, request: Request, pk: str) -> Response:
        """Take the free items and open the batch. Call it again to resume, or to take items imported since."""
        return started(batches.open_batch(self.staff, self.get_object()))

    @extend_schema(request=None)
    @action(["post"], detail=True)
    def pause(self, request: Request, pk: str) -> Response:
        batches.pause_batch(self.staff, self.get_object())
        return Response(BatchSerializer(self.get_object()).data)

    @extend_schema(request=None)
    @action(["post"], detail=True)
    def close(self, request: Request, pk: str) -> Response:
        """Items that nobody answered become free for later batches."""
        batches.close_batch(self.staff, self.get_object())
        return Response(BatchSerializer(self.get_object()).data)
