"""REST routes to search answers and decide on one. Bulk decisions and audits take the same search."""

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from crowd.filters.editing import preview_rules, rule_against
from crowd.kinds import KINDS
from crowd.models import Answer, Correction, FilterHit, Verdict
from crowd.privacy.erasure import erasure_facts
from crowd.privacy.text_erasure import erase_text, text_scope
from crowd.review import corrections, decisions
from crowd.review import search as review
from crowd.review.listing import find_answers
from crowd.review.queue import next_in_queue
from crowd.review.search import ANSWER_STATUSES, MAX_TEXT_LENGTH, MAX_WORKER_NAME_LENGTH
from jobs.api import StartedJobSerializer, job_response
from projects.api.base import ETAG_PARAMETER, EtagField, MemberProjectField, StaffViewSet, id_field
from projects.errors import invalid
from projects.etags import etag_of, shown_facts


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
    question = serializers.CharField(required=False, help_text="Only those that answer this added question.")
    value = serializers.CharField(
        required=False,
        max_length=MAX_TEXT_LENGTH,
        help_text="With `question`: a choice, a step of a scale or a range such as `1..3`, or any part of a text.",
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
    corrected = serializers.SerializerMethodField(help_text="Its text differs from the original.")
    etag = EtagField(decisions.answer_facts)

    class Meta:
        model = Answer
        fields = [
            *["id", "project", "kind", "batch", "item", "worker", "origin", "answer"],
            *["verdict", "review", "feedback", "replaced", "hold", "hits", "seconds", "typed", "pasted", "created_at"],
            *["pastes_blocked", "tab_leaves", "assistant_voice"],
            *["comments", "revises", "revision", "relevance", "corrected", "erased", "wording", "etag"],
        ]

    def get_verdict(self, answer: Answer) -> str:
        return review.verdict_of(answer)

    def get_feedback(self, answer: Answer) -> str:
        return review.feedback_of(answer)

    def get_comments(self, answer: Answer) -> dict[str, str]:
        return review.comments_of(answer)

    def get_corrected(self, answer: Answer) -> bool:
        return bool(answer.corrected)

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


class CorrectionSerializer(serializers.ModelSerializer[Correction]):
    created_by = serializers.CharField(source="created_by.name")

    class Meta:
        model = Correction
        fields = ["before", "created_by", "created_at"]


class AnswerTextSerializer(serializers.Serializer[Any]):
    answer = serializers.JSONField()
    original = serializers.JSONField(help_text="As it was submitted or imported.")
    corrections = CorrectionSerializer(many=True, help_text="The oldest first, each with the text that it replaced.")
    responses = serializers.IntegerField(help_text="The answers to this one. They stay.")
    etag = EtagField()


class CorrectedTextSerializer(serializers.Serializer[None]):
    answer = serializers.JSONField(help_text="The fields to correct. Any other keeps its text.")
    etag = EtagField()


class PassageSerializer(serializers.Serializer[None]):
    field = serializers.CharField(required=False, help_text="Erase all of it. Needed if several fields have text.")
    passage = serializers.CharField(required=False, help_text="Erase only this part of the answer, or of its original.")
    everywhere = serializers.BooleanField(
        default=None,
        allow_null=True,
        help_text="From the whole project, or this answer alone. Needed if the passage is short or common.",
    )


class TextErasureSerializer(PassageSerializer):
    confirm = serializers.BooleanField(help_text="It must be true, as this cannot be undone.")
    etag = EtagField()


class TextErasurePreviewSerializer(serializers.Serializer[Any]):
    everywhere = serializers.BooleanField()
    doubtful = serializers.BooleanField(help_text="The passage is short or common, so erasing needs `everywhere`.")
    other_answers = serializers.ListField(child=serializers.IntegerField(), help_text="Those that hold it, to 1,000.")
    facts = serializers.DictField(help_text="What it would touch, by label.")
    etag = EtagField()


class AnswerViewSet(StaffViewSet):
    queryset = Answer.objects.all()
    serializer_class = AnswerSerializer

    @extend_schema(parameters=[AnswerSearchSerializer])
    def list(self, request: Request) -> Response:
        search = self.read_query(AnswerSearchSerializer)
        project = search.pop("project")
        page = review.answers_with_details(project, self.paginate_queryset(find_answers(project, search).ids) or [])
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

    @extend_schema(responses=AnswerTextSerializer)
    @action(["get"], detail=True)
    def correction(self, request: Request, pk: str) -> Response:
        """The answer's text, with its original and its corrections."""
        answer = self.get_object()
        shown = {
            "answer": answer.data,
            "original": corrections.versions_of(answer)[0],
            "corrections": answer.corrections.select_related("created_by").order_by("id"),
            "responses": corrections.count_responses(answer),
            "etag": etag_of(corrections.correction_facts(answer)),
        }
        return Response(AnswerTextSerializer(shown).data)

    @extend_schema(request=CorrectedTextSerializer)
    @correction.mapping.post
    def correct(self, request: Request, pk: str) -> Response:
        """Correct the answer's text. The original is kept, and its pay, verdict and responses stay."""
        answer, body = self.get_object(), self.read_body(CorrectedTextSerializer)
        corrections.correct_answer(self.staff, answer, body["answer"], body.get("etag"))
        return self.retrieve(request, pk)

    @extend_schema(parameters=[ETAG_PARAMETER], responses=AnswerSerializer)
    @correction.mapping.delete
    def revert(self, request: Request, pk: str) -> Response:
        """Go back to the original text."""
        corrections.restore_version(self.staff, self.get_object(), etag=request.query_params.get("etag"))
        return self.retrieve(request, pk)

    @extend_schema(parameters=[PassageSerializer], responses=TextErasurePreviewSerializer)
    @action(["get"], detail=True)
    def erase(self, request: Request, pk: str) -> Response:
        """What erasing a field of the answer, or a passage of it, would touch."""
        scope = text_scope(self.get_object(), **self.read_query(PassageSerializer))
        facts = erasure_facts(scope)
        preview = {"everywhere": scope.text.everywhere, "doubtful": scope.is_doubtful, "other_answers": scope.other_ids}
        preview |= {"facts": shown_facts(facts), "etag": etag_of(facts)}
        return Response(TextErasurePreviewSerializer(preview).data)

    @extend_schema(request=TextErasureSerializer, responses={202: StartedJobSerializer})
    @erase.mapping.post
    def start_erasing(self, request: Request, pk: str) -> Response:
        """Erase the text for good, wherever it was copied. The answers that hold it go out of use, and stay paid."""
        answer, body = self.get_object(), self.read_body(TextErasureSerializer)
        if not body.pop("confirm"):
            raise invalid("confirm", "Send true, as this cannot be undone.")
        return job_response(erase_text(self.staff, answer, **body).job)
