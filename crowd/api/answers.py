"""REST routes to search answers and decide on one. Bulk decisions and audits take the same search."""

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from crowd.filters.editing import preview_rules, rule_against
from crowd.kinds import KINDS
from crowd.models import Answer, FilterHit, Verdict
from crowd.review import decisions
from crowd.review import search as review
from crowd.review.queue import next_in_queue
from crowd.review.search import ANSWER_STATUSES, MAX_TEXT_LENGTH, MAX_WORKER_NAME_LENGTH
from jobs.api import StartedJobSerializer
from projects.api.base import EtagField, MemberProjectField, StaffViewSet, id_field


class SearchSerializer(serializers.Serializer[None]):
    kind = serializers.CharField(required=False)
    batch = id_field(required=False)
    worker = id_field(required=False)
    worker_name = serializers.CharField(required=False, max_length=MAX_WORKER_NAME_LENGTH, help_text="Any part of it.")
    item = id_field(required=False)
    review = id_field(required=False, help_text="Only answers that this review was given to.")
    status = serializers.ChoiceField(list(ANSWER_STATUSES), required=False)
    unreviewed = serializers.BooleanField(required=False, help_text="Narrows any other status to the unreviewed.")
    rule = serializers.CharField(required=False, help_text="Only answers that the rule of this name hits.")
    text = serializers.CharField(
        required=False, max_length=MAX_TEXT_LENGTH, help_text="Any part; width and case are ignored."
    )
    up_to = id_field(required=False, help_text="No answer with a higher id.")

    def validate_kind(self, kind: str) -> str:
        if kind not in KINDS:
            raise serializers.ValidationError(f"Choose one of: {', '.join(KINDS)}.")
        return kind


class StrictSearchSerializer(SearchSerializer):
    """For a write, where a misspelt or empty condition would widen it to every answer."""

    def to_internal_value(self, data: Any) -> Any:
        if isinstance(data, dict) and (unknown := data.keys() - self.fields.keys()):
            reason = f"Unknown field. The fields are: {', '.join(self.fields)}."
            raise serializers.ValidationError({name: [reason] for name in unknown})
        return super().to_internal_value(data)


class AnswerSearchSerializer(SearchSerializer):
    project = MemberProjectField()


class HitSerializer(serializers.ModelSerializer[FilterHit]):
    turns = serializers.ListField(child=serializers.IntegerField(), help_text="The dialog turns that it hits, from 0.")

    class Meta:
        model = FilterHit
        fields = ["field", "rule", "turns"]


class AnswerSerializer(serializers.ModelSerializer[Answer]):
    answer = serializers.JSONField(source="data")
    verdict = serializers.SerializerMethodField(help_text="`accept` until a reviewer says otherwise, or `held`.")
    review = serializers.IntegerField(source="decision.review_id", allow_null=True, help_text="Null if unreviewed.")
    feedback = serializers.SerializerMethodField()
    comments = serializers.SerializerMethodField(help_text="The reviewer's, by turn.")
    revises = serializers.IntegerField(
        source="revision_of.returned_id", allow_null=True, help_text="A returned answer."
    )
    revision = serializers.IntegerField(
        source="revision.pk", allow_null=True, help_text="The answer that took its place."
    )
    replaced = serializers.SerializerMethodField(help_text="Its slot was reopened for another answer.")
    hits = HitSerializer(many=True, help_text="Under the current rules. A new answer gets them within seconds.")
    relevance = serializers.FloatField(
        source="relevance.score", allow_null=True, help_text="From 0 to 1, once a relevance check has scored it."
    )
    etag = EtagField(decisions.answer_facts)

    class Meta:
        model = Answer
        fields = [
            *["id", "project", "kind", "batch", "item", "worker", "origin", "answer"],
            *["verdict", "review", "feedback", "replaced", "hold", "hits", "seconds", "typed", "pasted", "created_at"],
            *["comments", "revises", "revision", "relevance", "etag"],
        ]

    def get_verdict(self, answer: Answer) -> str:
        return review.verdict_of(answer)

    def get_feedback(self, answer: Answer) -> str:
        return review.feedback_of(answer)

    def get_comments(self, answer: Answer) -> dict[str, str]:
        return review.comments_of(answer)

    def get_replaced(self, answer: Answer) -> bool:
        return review.is_replaced(answer)


class QueueSerializer(AnswerSearchSerializer):
    count = serializers.IntegerField(default=20, min_value=1, max_value=200)


class DecisionSerializer(serializers.Serializer[None]):
    verdict = serializers.ChoiceField(Verdict.choices, default="", help_text="Leave it out to only replace.")
    feedback = serializers.CharField(required=False, allow_blank=True, help_text="The worker sees this.")
    replace = serializers.BooleanField(required=False, help_text="Collect another answer in its place.")
    etag = EtagField()


class CommentedDecisionSerializer(DecisionSerializer):
    comments = serializers.DictField(
        child=serializers.CharField(allow_blank=True), required=False, help_text="On a dialog's turns, counted from 0."
    )


class RuleSourceSerializer(serializers.Serializer[None]):
    field = serializers.CharField(required=False, help_text="Needed if the answer has text in several.")
    part = serializers.CharField(required=False, help_text="Hit any text that contains this, not only the same text.")


class ProposedRuleSerializer(StartedJobSerializer):
    rules = serializers.JSONField(help_text="To apply them, post them to the project's `rules/`.")


class AnswerViewSet(StaffViewSet):
    queryset = Answer.objects.all()
    serializer_class = AnswerSerializer

    @extend_schema(parameters=[AnswerSearchSerializer])
    def list(self, request: Request) -> Response:
        search = self.read_query(AnswerSearchSerializer)
        ids = self.paginate_queryset(review.pageable_ids(review.matching_answers(**search)))
        page = review.answers_with_details(search["project"], ids or [])
        return self.get_paginated_response(AnswerSerializer(page, many=True).data)

    def retrieve(self, request: Request, pk: str) -> Response:
        return Response(AnswerSerializer(review.answers_with_details(self.get_object().project, [int(pk)])[0]).data)

    @extend_schema(parameters=[QueueSerializer], responses=AnswerSerializer(many=True))
    @action(["get"], detail=False, pagination_class=None)
    def queue(self, request: Request) -> Response:
        """The next unreviewed answers: worker by worker, the most suspect first."""
        search = self.read_query(QueueSerializer)
        project, count = search.pop("project"), search.pop("count")
        answers = review.answers_with_details(project, next_in_queue(project, search, count))
        return Response(AnswerSerializer(answers, many=True).data)

    @extend_schema(request=CommentedDecisionSerializer)
    @action(["post"], detail=True)
    def decision(self, request: Request, pk: str) -> Response:
        """Accept, pay but exclude, reject, or return. An utterance that is out takes its responses with it."""
        decisions.decide(self.staff, self.get_object(), **self.read_body(CommentedDecisionSerializer))
        return self.retrieve(request, pk)

    @extend_schema(request=RuleSourceSerializer, responses={202: ProposedRuleSerializer})
    @action(["post"], detail=True)
    def rule(self, request: Request, pk: str) -> Response:
        """Make a filter rule from this answer, and preview it. Nothing is applied."""
        answer = self.get_object()
        job = preview_rules(self.staff, answer.project, [rule_against(answer, **self.read_body(RuleSourceSerializer))])
        return Response({"job": job.pk, "rules": job.parameters["rules"]}, status=202)
