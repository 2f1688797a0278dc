"""Decisions on many answers, their history, and undo."""

from typing import Any

from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from crowd.api.answers import DecisionSerializer
from crowd.api.search import StrictSearchSerializer, id_field
from crowd.models import Review
from crowd.review.bulk import decide_search, preview_search, preview_undo, undo_review
from crowd.review.decisions import MOST_AT_ONCE, decide_many, preview_many
from crowd.review.effects import Effect
from crowd.review.history import with_sizes
from jobs.models import Job
from projects.api.base import PROJECT_FILTER, EtagField, EtagSerializer, MemberProjectField, StaffViewSet
from projects.api.permissions import IsAdmin
from projects.errors import invalid


class NewReviewSerializer(DecisionSerializer):
    project = MemberProjectField()
    answers = serializers.ListField(child=id_field(), required=False, help_text=f"Up to {MOST_AT_ONCE} ids.")
    search = StrictSearchSerializer(required=False, help_text="Instead of `answers`: all that this finds.")


class EffectSerializer(serializers.Serializer[Effect]):
    """Amounts are in minor units."""

    answers = serializers.IntegerField()
    overruled = serializers.IntegerField(help_text="Answers whose earlier verdict or feedback changes.")
    rejections_kept = serializers.IntegerField()
    taken_along = serializers.IntegerField(help_text="Later answers that go out with these, such as their responses.")
    taken_back = serializers.IntegerField(help_text="Pay.")
    restored = serializers.IntegerField(help_text="Pay for rejections that are lifted.")
    released = serializers.IntegerField(help_text="Held pay that becomes payable.")
    held_again = serializers.IntegerField()
    replacements = serializers.IntegerField()
    replacements_cost = serializers.IntegerField()
    surplus = serializers.IntegerField(help_text="Answers that count again beside their replacement.")
    surplus_cost = serializers.IntegerField()
    summary = serializers.SerializerMethodField(help_text="The same in words, a line for each figure.")
    etag = EtagField(Effect.facts)

    def get_summary(self, effect: Effect) -> list[str]:
        return [f"{label}: {value}" for label, value in effect.facts().items() if not isinstance(value, list)]


class ReviewSerializer(serializers.ModelSerializer[Review]):
    reviewer = serializers.CharField(source="reviewer.name")
    verdict = serializers.CharField(help_text="Empty if it only replaces.")
    size = serializers.IntegerField(help_text="How many answers it has been given to.")

    class Meta:
        model = Review
        fields = [
            *["id", "project", "verdict", "feedback", "comments", "replace", "size"],
            *["reviewer", "created_at", "undone_at"],
        ]


class ReviewOutcomeSerializer(ReviewSerializer):
    job = serializers.IntegerField(allow_null=True, help_text="Null if it is already done.")

    class Meta(ReviewSerializer.Meta):
        fields = [*ReviewSerializer.Meta.fields, "job"]


@extend_schema_view(list=extend_schema(parameters=[PROJECT_FILTER]))
class ReviewViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, StaffViewSet):
    queryset = with_sizes(Review.objects.order_by("-id"))
    serializer_class = ReviewSerializer
    permission_classes = [IsAdmin]

    @extend_schema(request=NewReviewSerializer, responses={201: ReviewOutcomeSerializer, 202: ReviewOutcomeSerializer})
    def create(self, request: Request) -> Response:
        """Give one verdict to many answers. A search that finds more than 1,000 is finished by a job."""
        body = self._read_decision()
        if "search" in body:
            return self._outcome(*decide_search(self.staff, **body), status_when_done=201)
        return self._outcome(decide_many(self.staff, answer_ids=body.pop("answers"), **body), None, 201)

    @extend_schema(request=NewReviewSerializer, responses=EffectSerializer)
    @action(["post"], detail=False)
    def preview(self, request: Request) -> Response:
        """What the same request to `reviews/` would do now. Send its `etag` there to get that, or a refusal."""
        body = self._read_decision()
        body.pop("etag", None)
        effect = preview_search(**body) if "search" in body else preview_many(answer_ids=body.pop("answers"), **body)
        return Response(EffectSerializer(effect).data)

    @extend_schema(request=EtagSerializer, responses={200: ReviewOutcomeSerializer, 202: ReviewOutcomeSerializer})
    @action(["post"], detail=True)
    def undo(self, request: Request, pk: str) -> Response:
        """Each answer goes back to its previous verdict, and its pay and its slot go with it."""
        review = self.get_object()
        return self._outcome(review, undo_review(self.staff, review, **self.read_body(EtagSerializer)), 200)

    @extend_schema(responses=EffectSerializer)
    @undo.mapping.get
    def preview_undo(self, request: Request, pk: str) -> Response:
        """What undoing it would do now."""
        return Response(EffectSerializer(preview_undo(self.get_object())).data)

    def _read_decision(self) -> dict[str, Any]:
        body = self.read_body(NewReviewSerializer)
        if ("answers" in body) == ("search" in body):
            raise invalid("answers", "Give either `answers` or `search`.")
        return body

    def _outcome(self, review: Review, job: Job | None, status_when_done: int) -> Response:
        shown = ReviewSerializer(self.get_queryset().get(pk=review.pk)).data
        return Response({**shown, "job": job and job.pk}, status=202 if job else status_when_done)
