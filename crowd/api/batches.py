"""Staff routes for batches."""

from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema, extend_schema_field, extend_schema_view
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from crowd.api.whitelists import SeenWhitelistField
from crowd.batches import editing
from crowd.batches.choice import SPLITS
from crowd.batches.deleting import BATCH_DELETER
from crowd.batches.opening import (
    OpeningPreview,
    archive_batch,
    batch_archiving_facts,
    close_batch,
    open_batch,
    opening_facts,
    pause_batch,
    preview_opening,
    unarchive_batch,
)
from crowd.batches.progress import BatchProgress, progress_of
from crowd.batches.raising import RaisingPreview, preview_raising
from crowd.models import Batch, Declaration, Item
from crowd.onboarding.declaration import declarations_in
from crowd.questions import questions_of
from crowd.work.preview import preview_items, try_answer
from jobs.api import DeletingViewSet, StartedJobSerializer, job_response
from projects.api.base import (
    ARCHIVED_FILTER,
    PROJECT_FILTER,
    EtagField,
    EtagSerializer,
    MemberProjectField,
    PreviewSerializer,
)
from projects.errors import invalid

_SETTINGS = [
    "name",
    "instructions",
    "answers_per_item",
    "max_items",
    "lease_seconds",
    "whitelist",
    "follows",
    "follows_imported",
    "max_turns",
    "max_branches",
    "allow_own_turns",
    "experiment",
    "condition",
    "judge",
    "options",
    "questions",
    "onboarding",
    "hold_for_review",
    "ask_declaration",
    "block_pasting",
    "count_tab_leaves",
    "hold_assistant_voice",
    "rate",
    "max_answers_per_worker",
    "max_answers_per_day",
    "max_minutes_per_day",
    "instalment_items",
    "instalment_minutes",
    "next_instalment_at",
]


@extend_schema_field(serializers.ListField(child=serializers.DictField()))
class QuestionsField(serializers.JSONField):
    """Takes a list for `clean_questions` to check, and shows the questions that are in force."""

    def get_attribute(self, instance: Batch) -> list[dict[str, Any]]:
        return [question.to_json() for question in questions_of(instance)]


class SelectionSerializer(serializers.Serializer[None]):
    """Which items a batch takes. `clean_selection` checks it, and this only describes it."""

    reuse = serializers.BooleanField(required=False, help_text="Also take items that other batches hold.")
    top_up = serializers.BooleanField(
        required=False, help_text="Count the usable answers that an item has towards `answers_per_item`."
    )
    metadata = serializers.DictField(required=False, help_text="By imported column, a value or a list of values.")
    split = serializers.ChoiceField(SPLITS, required=False, help_text="The imported split, or that of `release`.")
    release = serializers.JSONField(required=False, help_text="The id or the name of a frozen release.")
    sample = serializers.IntegerField(required=False, help_text="How many items to draw at random.")
    seed = serializers.IntegerField(required=False, help_text="Of the sample. By default, one is chosen and recorded.")


@extend_schema_field(SelectionSerializer)
class SelectionField(serializers.JSONField):
    pass


class BatchSettingsSerializer(serializers.ModelSerializer[Batch]):
    items = SelectionField(
        source="selection", write_only=True, required=False, allow_null=True, help_text="Which items it takes."
    )
    questions = QuestionsField(
        required=False,
        allow_null=True,
        help_text="Each has `name`, `type`, `label` and `required`. The list replaces the kind's; null restores that.",
    )
    whitelist = SeenWhitelistField(required=False, allow_null=True)
    etag = EtagField()

    class Meta:
        model = Batch
        fields = [*_SETTINGS, "items", "etag"]
        extra_kwargs = {"instructions": {"required": False}, "answers_per_item": {"required": False}}


class BatchSerializer(BatchSettingsSerializer):
    project = MemberProjectField()
    selection = SelectionField(read_only=True, help_text="What was given as `items`, with its seed and release.")
    etag = EtagField(editing.batch_facts, read_only=True)

    class Meta(BatchSettingsSerializer.Meta):
        fields = [
            "id",
            "project",
            "kind",
            "state",
            *_SETTINGS,
            "items",
            "selection",
            "wording",
            "created_at",
            "archived_at",
            "etag",
        ]
        read_only_fields = ["state"]


class CopySerializer(EtagSerializer):
    name = serializers.CharField(required=False, help_text="By default, “Copy of” and the original’s name.")


class NewConditionSerializer(EtagSerializer):
    condition = serializers.CharField(max_length=100, help_text="The new condition's label.")
    experiment = serializers.CharField(
        max_length=100, required=False, help_text="For a batch that is in none yet. By default, the batch's name."
    )
    own_condition = serializers.CharField(
        max_length=100, required=False, help_text="The label for a batch that is in none yet. By default, “control”."
    )


class OpeningSerializer(EtagSerializer):
    items = serializers.IntegerField(required=False, min_value=0, help_text="Stop once the batch holds this many.")


class OpeningPreviewSerializer(serializers.Serializer[OpeningPreview]):
    items = serializers.IntegerField(help_text="How many the batch would then hold.")
    answers = serializers.IntegerField(
        help_text="For the items that it would take, and those that it would offer again."
    )
    cost = serializers.IntegerField(help_text="Of those answers, in minor units.")
    later_answers = serializers.IntegerField(help_text="Of `answers`: the most that its own later turns can add.")
    gold_answers = serializers.IntegerField(help_text="Of `answers`: the most that go to gold items.")
    upstream_answers = serializers.IntegerField(help_text="For the items that the followed batch has yet to yield.")
    upstream_cost = serializers.IntegerField(help_text="Of those answers, in minor units.")
    missing = serializers.DictField(
        child=serializers.CharField(), help_text="A sentence for each of `consent`, `rate` and `workers` that it lacks."
    )
    why_empty = serializers.CharField(help_text="Why it would have no items, or else an empty text.")
    etag = EtagField(lambda opening: opening_facts(opening.batch))


class RaisingSerializer(serializers.Serializer[None]):
    answers_per_item = serializers.IntegerField(min_value=1)


class RaisingPreviewSerializer(serializers.Serializer[RaisingPreview]):
    items = serializers.IntegerField(help_text="Those of its items that are in use.")
    answers = serializers.IntegerField(help_text="How many more it would ask for to them.")
    cost = serializers.IntegerField(help_text="Of those answers, in minor units.")
    later_answers = serializers.IntegerField(help_text="At most: for items to come, and in the batches that follow it.")
    later_cost = serializers.IntegerField(help_text="Of those answers, in minor units.")
    shortage = serializers.CharField(
        source="shortage.describe", allow_null=True, help_text="Why it would have too few workers."
    )
    etag = EtagField(lambda raising: editing.batch_facts(raising.batch))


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
    items = serializers.IntegerField(source="items.count", read_only=True)  # type: ignore[assignment]
    slots = serializers.SerializerMethodField()

    class Meta(BatchSerializer.Meta):
        fields = [*BatchSerializer.Meta.fields, "slots"]

    @extend_schema_field(SlotCountsSerializer)
    def get_slots(self, batch: Batch) -> dict[str, int]:
        return SlotCountsSerializer(progress_of(batch)).data


class DeclarationSerializer(serializers.ModelSerializer[Declaration]):
    name = serializers.CharField(source="worker.name")

    class Meta:
        model = Declaration
        fields = ["worker", "name", "text", "created_at"]


class PreviewItemsSerializer(serializers.Serializer[None]):
    items = serializers.ListField(child=serializers.DictField(), help_text="Each as a claim would show it.")


class TriedAnswerSerializer(serializers.Serializer[None]):
    item = serializers.IntegerField(write_only=True, min_value=1, max_value=2**63 - 1)
    answer = serializers.DictField(help_text="A key for each question. The reply has it as it would be stored.")


@extend_schema_view(list=extend_schema(parameters=[PROJECT_FILTER, ARCHIVED_FILTER]))
class BatchViewSet(mixins.ListModelMixin, DeletingViewSet):
    queryset = Batch.objects.select_related("project", "follows", "whitelist", "onboarding").order_by("id")
    serializer_class = BatchSerializer
    deleter = BATCH_DELETER

    def get_queryset(self) -> QuerySet[Batch]:
        return self.archived_if_asked(super().get_queryset())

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

    @extend_schema(parameters=[RaisingSerializer], responses=RaisingPreviewSerializer)
    @action(["get"], detail=True, url_path="raise")
    def preview_raising(self, request: Request, pk: str) -> Response:
        """What more answers per item would cost. To ask for them, patch `answers_per_item` with this `etag`."""
        preview = preview_raising(self.get_object(), **self.read_query(RaisingSerializer))
        return Response(RaisingPreviewSerializer(preview).data)

    @extend_schema(request=TriedAnswerSerializer, responses=TriedAnswerSerializer)
    @action(["post"], detail=True)
    def preview(self, request: Request, pk: str) -> Response:
        """Check an answer as a worker's submit would. Nothing is stored."""
        batch, given = self.get_object(), self.read_body(TriedAnswerSerializer)
        if not Item.objects.filter(project=batch.project, kind=batch.kind, withdrawn=False, pk=given["item"]).exists():
            raise invalid("item", f"Give the id of one of the project's {batch.kind} items.")
        return Response({"answer": try_answer(batch.task_kind, questions_of(batch), given["item"], given["answer"])})

    @extend_schema(responses=PreviewItemsSerializer)
    @preview.mapping.get
    def items_to_preview(self, request: Request, pk: str) -> Response:
        """The first items that the batch holds or would take. None of them is leased."""
        return Response({"items": preview_items(self.get_object())})

    @extend_schema(responses=DeclarationSerializer(many=True))
    @action(["get"], detail=True)
    def declarations(self, request: Request, pk: str) -> Response:
        """Who declared that they would use no AI tool, in which words, and when."""
        return self.paginated(declarations_in(self.get_object()), DeclarationSerializer)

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

    @extend_schema(request=EtagSerializer)
    @action(["post"], detail=True)
    def archive(self, request: Request, pk: str) -> Response:
        """Close the batch, keep it from opening, and take it off the usual lists."""
        archive_batch(self.staff, self.get_object(), **self.read_body(EtagSerializer))
        return Response(BatchSerializer(self.get_object()).data)

    @extend_schema(responses=PreviewSerializer)
    @archive.mapping.get
    def preview_archiving(self, request: Request, pk: str) -> Response:
        return Response(PreviewSerializer({"facts": batch_archiving_facts(self.get_object())}).data)

    @extend_schema(request=None)
    @action(["post"], detail=True)
    def unarchive(self, request: Request, pk: str) -> Response:
        """The batch stays closed until it is opened."""
        unarchive_batch(self.staff, self.get_object())
        return Response(BatchSerializer(self.get_object()).data)

    @extend_schema(request=CopySerializer, responses={201: BatchSerializer})
    @action(["post"], detail=True)
    def copy(self, request: Request, pk: str) -> Response:
        """Make a draft with the same settings."""
        batch = self.get_object()
        given = {"name": editing.name_for_copy(batch.name), **self.read_body(CopySerializer)}
        return Response(BatchSerializer(editing.copy_batch(self.staff, batch, **given)).data, status=201)

    @extend_schema(responses=PreviewSerializer)
    @copy.mapping.get
    def preview_copy(self, request: Request, pk: str) -> Response:
        return Response(PreviewSerializer({"facts": editing.batch_copying_facts(self.get_object())}).data)

    @extend_schema(request=NewConditionSerializer, responses={201: BatchSerializer})
    @action(["post"], detail=True)
    def conditions(self, request: Request, pk: str) -> Response:
        """Copy the batch, and those that follow it, as drafts in a new condition of its experiment."""
        added = editing.add_condition(self.staff, self.get_object(), **self.read_body(NewConditionSerializer))
        return Response(BatchSerializer(added).data, status=201)

    @extend_schema(responses=PreviewSerializer)
    @conditions.mapping.get
    def preview_condition(self, request: Request, pk: str) -> Response:
        return Response(PreviewSerializer({"facts": editing.condition_facts(self.get_object())}).data)
