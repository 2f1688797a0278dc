"""The workers' routes for their own record."""

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from crowd.api.work import WorkerRoutes
from crowd.kinds import AnswerData
from crowd.models import Answer, Consent, LedgerEntry, Worker
from crowd.workers import own_record


class OwnEarningsSerializer(serializers.Serializer[own_record.Earnings]):
    project = serializers.IntegerField(source="project.pk")
    project_name = serializers.CharField(source="project.name")
    currency = serializers.CharField()
    earned = serializers.IntegerField(help_text="In minor units, with the rewards of finished marketplace visits.")
    awaiting_review = serializers.IntegerField()
    to_be_paid = serializers.IntegerField()
    paid = serializers.IntegerField()
    rejected = serializers.IntegerField(help_text="Already taken off for rejected answers.")
    owed = serializers.IntegerField(help_text="All that is not yet paid, including what awaits review.")
    rewards = serializers.IntegerField(help_text="The part of `owed` that marketplaces will pay.")
    overpaid = serializers.IntegerField(help_text="What comes off later earnings.")


class OwnConsentSerializer(serializers.ModelSerializer[Consent]):
    project = serializers.IntegerField(source="text.project_id")
    version = serializers.IntegerField(source="text.version")
    text = serializers.CharField(source="text.text")

    class Meta:
        model = Consent
        fields = ["project", "version", "text", "created_at"]


class OwnRecordSerializer(serializers.Serializer[dict[str, object]]):
    id = serializers.IntegerField()
    name = serializers.CharField()
    state = serializers.CharField(help_text="`active`, `blocked` or `withdrawn`.")
    earnings = OwnEarningsSerializer(many=True)
    consents = OwnConsentSerializer(many=True)


class OwnAdjustmentSerializer(serializers.ModelSerializer[LedgerEntry]):
    kind = serializers.CharField(help_text="`bonus`, `correction` or `repricing`.")
    amount = serializers.IntegerField(source="total", help_text="For a repricing, the sum over all its answers.")

    class Meta:
        model = LedgerEntry
        fields = ["project", "kind", "amount", "currency", "note", "created_at"]


class GivenAnswerField(serializers.JSONField):
    def get_attribute(self, instance: Answer) -> AnswerData:
        return own_record.as_given(instance)


class OwnFeedbackSerializer(serializers.ModelSerializer[Answer]):
    answer = GivenAnswerField(source="data")
    verdict = serializers.CharField(source="decision.verdict", help_text="`accept`, `exclude`, `reject` or `return`.")
    state = serializers.CharField(
        help_text="The work's present verdict, which after a revision is that of the latest one. `revised` until that "
        "has a verdict, and `not_revised` if it was returned and can no longer be revised."
    )
    feedback = serializers.CharField(source="decision.review.feedback")
    comments = serializers.JSONField(source="decision.review.comments", help_text="By turn.")

    class Meta:
        model = Answer
        fields = ["id", "project", "batch", "lease", "answer", "verdict", "state", "feedback", "comments", "created_at"]


@extend_schema(tags=["work"])
class OwnRecordViewSet(WorkerRoutes):
    @extend_schema(responses=OwnRecordSerializer)
    @action(["get"], detail=False)
    def record(self, request: Request) -> Response:
        """Your earnings in each project, and the consent that you gave."""
        own = Worker.objects.values("id", "name", "state").get(pk=self.worker.pk)
        more = {"earnings": own_record.earnings_of(self.worker.pk), "consents": own_record.consents_of(self.worker.pk)}
        return Response(OwnRecordSerializer({**own, **more}).data)

    @extend_schema(responses=OwnAdjustmentSerializer(many=True))
    @action(["get"], detail=False)
    def adjustments(self, request: Request) -> Response:
        """Your bonuses, corrections and repricings, newest first."""
        page = self.paginate_queryset(own_record.adjustments_of(self.worker.pk))
        return self.get_paginated_response(OwnAdjustmentSerializer(page, many=True).data)

    @extend_schema(responses=OwnFeedbackSerializer(many=True))
    @action(["get"], detail=False)
    def feedback(self, request: Request) -> Response:
        """Your answers that a reviewer wrote about or rejected, the latest review first."""
        page = self.paginate_queryset(own_record.answers_with_feedback(self.worker.pk))
        return self.get_paginated_response(OwnFeedbackSerializer(page, many=True).data)
