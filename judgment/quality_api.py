"""REST routes for a batch's gold items, and for turning its votes into verdicts."""

from typing import Any

from django.shortcuts import get_object_or_404
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from crowd.api.reviews import EffectSerializer, ReviewOutcomeSerializer, ReviewSerializer
from crowd.models import Batch, Review
from crowd.models.review import MAX_FEEDBACK_LENGTH
from crowd.review.promotion import PERCENT_BOUNDS
from crowd.review.undo import with_review_sizes
from judgment import gold, votes
from judgment.gold_requests import add_gold, preview_gold
from judgment.models import KIND, Gold
from projects.api.base import EtagField, EtagSerializer, StaffViewSet, id_field

_PASSING = "By question, a list of the answers that {}. Only in `rate`. The ready sets have defaults."


class NewGoldSerializer(EtagSerializer):
    """Give one of `answers`, `verdict` and `candidates`."""

    answers = serializers.ListField(
        child=id_field(), required=False, max_length=gold.MAX_ADDED_AT_ONCE, help_text="Reviewed answers."
    )
    verdict = serializers.CharField(required=False, help_text="Draw answers that are `accept`, `exclude` or `reject`.")
    count = serializers.IntegerField(
        required=False, min_value=1, max_value=gold.MAX_ADDED_AT_ONCE, help_text="How many to draw. By default 10."
    )
    candidates = serializers.ListField(
        child=serializers.CharField(), required=False, help_text="The texts of one written item, the right one first."
    )
    actions = serializers.ListField(
        child=serializers.CharField(allow_blank=True), required=False, help_text="What is done beside each text."
    )
    utterance = serializers.CharField(required=False, help_text="What the written candidates respond to.")
    beside = id_field(required=False, help_text="The answer whose picture and dialogue the written item shows.")
    turn = serializers.IntegerField(required=False, help_text="Which turn of that answer's dialog, from 1.")
    expected = serializers.DictField(required=False, help_text=_PASSING.format("pass"))


class FrequencySerializer(EtagSerializer):
    every = serializers.IntegerField(help_text="One of each this many of a judge's items is gold.", **gold.EVERY_BOUNDS)


class GoldPreviewSerializer(serializers.Serializer[gold.GoldPreview]):
    facts = serializers.DictField(source="readable", help_text="By label, as the console shows them.")
    etag = EtagField(lambda preview: preview.guarded)


class GoldSummarySerializer(serializers.Serializer[Any]):
    items = serializers.IntegerField()
    every = serializers.IntegerField()
    judgments = serializers.IntegerField()
    missed = serializers.IntegerField()


class GoldSerializer(serializers.Serializer[Any]):
    item = serializers.IntegerField(source="gold.pk")
    answer = serializers.IntegerField(source="gold.source_id", allow_null=True, help_text="Null if it is written.")
    utterance = serializers.CharField(source="gold.judged.context.utterance", allow_null=True)
    candidates = serializers.SerializerMethodField()
    right = serializers.IntegerField(source="gold.judged.right", allow_null=True, help_text="A place in `candidates`.")
    expected = serializers.DictField(source="gold.expected")
    judgments = serializers.IntegerField()
    missed = serializers.IntegerField()
    problem = serializers.CharField(help_text="Why it tests nobody at present, or else an empty text.")

    def get_candidates(self, record: gold.GoldRecord) -> list[str]:
        return [candidate["text"] for candidate in record.gold.judged.candidates]


class AddedGoldSerializer(serializers.Serializer[Any]):
    results = GoldSerializer(many=True)


class VoteRuleSerializer(EtagSerializer):
    good = serializers.DictField(required=False, help_text=_PASSING.format("approve"))
    min_votes = serializers.IntegerField(required=False, help_text="By default up to 3.", **votes.MIN_VOTES_BOUNDS)
    accept_percent = serializers.DecimalField(5, required=False, help_text="By default 75.", **PERCENT_BOUNDS)
    fail_percent = serializers.DecimalField(5, required=False, help_text="By default 25.", **PERCENT_BOUNDS)
    verdict = serializers.CharField(required=False, help_text="For those that fail: `exclude`, or else `reject`.")
    feedback = serializers.CharField(required=False, allow_blank=True, max_length=MAX_FEEDBACK_LENGTH)
    replace = serializers.BooleanField(required=False, help_text="Collect another answer for each that fails.")


class VoteEffectSerializer(EffectSerializer):
    summary = etag = None  # type: ignore[assignment]


class VoteOutcomeSerializer(serializers.Serializer[votes.VoteOutcome]):
    rule = serializers.CharField(help_text="In words.")
    accepted = serializers.ListField(child=serializers.IntegerField())
    failed = serializers.ListField(child=serializers.IntegerField())
    close = serializers.ListField(child=serializers.IntegerField(), help_text="They go to the queue.")
    already_decided = serializers.IntegerField(help_text="They have a verdict, which stands.")
    too_few_votes = serializers.IntegerField()
    left_for_next = serializers.IntegerField(help_text=f"One review decides at most {votes.MAX_DECIDED:,} answers.")
    effect = VoteEffectSerializer()
    etag = EtagField(votes.VoteOutcome.facts)


class QualityViewSet(StaffViewSet):
    queryset = Batch.objects.filter(kind=KIND).select_related("project")

    def _read_unguarded(self, serializer_class: type[EtagSerializer]) -> dict[str, Any]:
        return {name: value for name, value in self.read_body(serializer_class).items() if name != "etag"}

    @extend_schema(responses=GoldSerializer(many=True))
    @action(["get"], detail=True, url_path="gold")
    def list_gold(self, request: Request, pk: str) -> Response:
        """The batch's gold items, with how often each was missed."""
        batch = self.get_object()
        records = gold.gold_records(batch, self.paginate_queryset(gold.listed_gold(batch)) or [])
        return self.get_paginated_response(GoldSerializer(records, many=True).data)

    @extend_schema(request=NewGoldSerializer, responses={201: AddedGoldSerializer})
    @list_gold.mapping.post
    def add_gold(self, request: Request, pk: str) -> Response:
        """Add gold items, from reviewed answers or as written."""
        batch = self.get_object()
        added = add_gold(self.staff, batch, **self.read_body(NewGoldSerializer))
        records = gold.gold_records(batch, gold.listed_gold(batch).filter(pk__in=[one.pk for one in added]))
        return Response(AddedGoldSerializer({"results": records}).data, status=201)

    @extend_schema(request=NewGoldSerializer, responses=GoldPreviewSerializer)
    @action(["post"], detail=True, url_path="gold/preview")
    def preview_gold(self, request: Request, pk: str) -> Response:
        """What the same request to `gold/` would add and cost."""
        preview = preview_gold(self.get_object(), **self._read_unguarded(NewGoldSerializer))
        return Response(GoldPreviewSerializer(preview).data)

    @extend_schema(parameters=[OpenApiParameter("item", int, "path")], responses={204: None})
    @action(["delete"], detail=True, url_path=r"gold/(?P<item>[0-9]{1,18})")
    def retire_gold(self, request: Request, pk: str, item: str) -> Response:
        """Stop offering a gold item. Its misses then count against nobody."""
        batch = self.get_object()
        gold.retire_gold(self.staff, batch, get_object_or_404(Gold, pk=item, judged__batch=batch).pk)
        return Response(status=204)

    @extend_schema(responses=GoldSummarySerializer)
    @action(["get"], detail=True, url_path="gold/frequency")
    def frequency(self, request: Request, pk: str) -> Response:
        """How often a judge gets gold, and how the judges have done."""
        return Response(gold.gold_summary(self.get_object()))

    @extend_schema(request=FrequencySerializer, responses=GoldSummarySerializer)
    @frequency.mapping.put
    def set_frequency(self, request: Request, pk: str) -> Response:
        batch = self.get_object()
        gold.set_frequency(self.staff, batch, **self.read_body(FrequencySerializer))
        return Response(gold.gold_summary(batch))

    @extend_schema(request=FrequencySerializer, responses=GoldPreviewSerializer)
    @action(["post"], detail=True, url_path="gold/frequency/preview")
    def preview_frequency(self, request: Request, pk: str) -> Response:
        """What gold would cost at this frequency."""
        preview = gold.preview_frequency(self.get_object(), **self._read_unguarded(FrequencySerializer))
        return Response(GoldPreviewSerializer(preview).data)

    @extend_schema(request=VoteRuleSerializer, responses={201: ReviewOutcomeSerializer, 202: ReviewOutcomeSerializer})
    @action(["post"], detail=True)
    def verdicts(self, request: Request, pk: str) -> Response:
        """Decide by the votes on the judged answers that have no verdict, as one review that can be undone."""
        batch, body = self.get_object(), self.read_body(VoteRuleSerializer)
        etag = body.pop("etag", None)
        review, job = votes.decide_by_votes(self.staff, votes.VoteRule(batch, **body), etag)
        shown = ReviewSerializer(with_review_sizes(Review.objects.filter(pk=review.pk)).get()).data
        return Response({**shown, "job": job and job.pk}, status=202 if job else 201)

    @extend_schema(request=VoteRuleSerializer, responses=VoteOutcomeSerializer)
    @action(["post"], detail=True, url_path="verdicts/preview")
    def preview_verdicts(self, request: Request, pk: str) -> Response:
        """What the same request to `verdicts/` would do now. Send its `etag` there to get that, or a refusal."""
        rule = votes.VoteRule(self.get_object(), **self._read_unguarded(VoteRuleSerializer))
        return Response(VoteOutcomeSerializer(votes.preview_votes(rule)).data)
