"""Staff routes for batches."""

from drf_spectacular.utils import extend_schema, extend_schema_field, extend_schema_view
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from crowd.api.whitelists import SeenWhitelistField
from crowd.batches import editing
from crowd.batches.opening import OpeningPreview, close_batch, open_batch, opening_facts, pause_batch, preview_opening
from crowd.batches.progress import BatchProgress, progress_of
from crowd.models import Batch
from jobs.api import StartedJobSerializer, job_response
from projects.api.base import PROJECT_FILTER, EtagField, EtagSerializer, MemberProjectField, StaffViewSet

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
    whitelist = SeenWhitelistField(required=False, allow_null=True)
    etag = EtagField()

    class Meta:
        model = Batch
        fields = [*_SETTINGS, "etag"]
        extra_kwargs = {"instructions": {"required": False}, "answers_per_item": {"required": False}}


class BatchSerializer(BatchSettingsSerializer):
    project = MemberProjectField()
    etag = EtagField(editing.batch_facts, read_only=True)

    class Meta(BatchSettingsSerializer.Meta):
        fields = ["id", "project", "kind", "state", *_SETTINGS, "created_at", "etag"]
        read_only_fields = ["state"]


class OpeningSerializer(EtagSerializer):
    items = serializers.IntegerField(required=False, min_value=0, help_text="Stop once the batch holds this many.")


class OpeningPreviewSerializer(serializers.Serializer[OpeningPreview]):
    items = serializers.IntegerField(help_text="How many the batch would then hold.")
    answers = serializers.IntegerField(
        help_text="For the items that it would take, and those that it would offer again."
    )
    cost = serializers.IntegerField(help_text="Of those answers, in minor units.")
    etag = EtagField(lambda opening: opening_facts(opening.batch))


class SlotCountsSerializer(serializers.Serializer[BatchProgress]):
    wanted = serializers.IntegerField()
    answered = serializers.IntegerField()
    leased = serializers.IntegerField()
    open = serializers.IntegerField()
    scheduled = serializers.IntegerField(help_text="Waiting for their instalment.")
    cancelled = serializers.IntegerField()
    surplus = serializers.IntegerField(help_text="Of the answered: those that count again beside their replacement.")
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
    queryset = Batch.objects.select_related("project", "follows", "whitelist", "onboarding").order_by("id")
    serializer_class = BatchSerializer

    def create(self, request: Request) -> Response:
        batch = editing.create_batch(self.staff, **self.read_body(BatchSerializer))
        return Response(BatchSerializer(batch).data, status=201)

    @extend_schema(responses=BatchDetailSerializer)
    def retrieve(self, request: Request, pk: str) -> Response:
        return Response(BatchDetailSerializer(self.get_object()).data)

    @extend_schema(request=BatchSettingsSerializer)
    def partial_update(self, request: Request, pk: str) -> Response:
        batch = self.get_object()
        batch = editing.change_batch(self.staff, batch, **self.read_body(BatchSettingsSerializer, partial=True))
        return Response(BatchSerializer(batch).data)

    @extend_schema(request=OpeningSerializer, responses={202: StartedJobSerializer})
    @action(["post"], detail=True)
    def open(self, request: Request, pk: str) -> Response:
        """Take the free items and open the batch. Call it again to resume, or to take items imported since."""
        return job_response(open_batch(self.staff, self.get_object(), **self.read_body(OpeningSerializer)))

    @extend_schema(responses=OpeningPreviewSerializer)
    @open.mapping.get
    def preview_opening(self, request: Request, pk: str) -> Response:
        """What opening it would ask for now. Post its `items` and `etag` to get no more than that."""
        return Response(OpeningPreviewSerializer(preview_opening(self.get_object())).data)

    @extend_schema(request=None)
    @action(["post"], detail=True)
    def pause(self, request: Request, pk: str) -> Response:
        pause_batch(self.staff, self.get_object())
        return Response(BatchSerializer(self.get_object()).data)

    @extend_schema(request=None)
    @action(["post"], detail=True)
    def close(self, request: Request, pk: str) -> Response:
        """Items that nobody answered become free for later batches."""
        close_batch(self.staff, self.get_object())
        return Response(BatchSerializer(self.get_object()).data)
