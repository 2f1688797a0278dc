"""REST routes for the figures of a batch, a project, and a worker in a project. Amounts are in minor units."""

from typing import Any

from django.shortcuts import get_object_or_404
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from crowd.access import workers_seen_by
from crowd.api.batches import SlotCountsSerializer
from crowd.api.pay import BalanceSerializer
from crowd.dashboard import figures
from crowd.dashboard.answer_stats import Period
from crowd.dashboard.comparison import Condition, Finding, Unit, compare_conditions
from crowd.dashboard.finish_estimate import Outlook
from crowd.dashboard.question_summary import WordingVersion, summarise_questions
from crowd.models import Batch
from crowd.pay.balances import balances_from_counter, sum_balances
from projects.api.base import ProjectActionsViewSet, StaffViewSet
from projects.apps import ID_PATTERN

Figures = serializers.Serializer[Any]


class PeriodSerializer(Figures):
    start = serializers.SerializerMethodField(help_text="With the offset of the project's time zone.")
    answers = serializers.IntegerField()

    def get_start(self, period: Period) -> str:
        return period.start.isoformat()


class TimelineSerializer(Figures):
    minutes = serializers.IntegerField(help_text="The length of a period.")
    periods = PeriodSerializer(many=True)


class TimeRangeSerializer(Figures):
    start = serializers.IntegerField()
    end = serializers.IntegerField(allow_null=True, help_text="Not included.")
    answers = serializers.IntegerField()


class TimesSerializer(Figures):
    median = serializers.FloatField(allow_null=True)
    histogram = TimeRangeSerializer(many=True)


class AcceptanceSerializer(Figures):
    accepted = serializers.IntegerField()
    excluded = serializers.IntegerField(help_text="Paid, but left out of releases.")
    rejected = serializers.IntegerField()
    unreviewed = serializers.IntegerField(help_text="Not reviewed, and not held.")
    held = serializers.IntegerField()
    rate = serializers.FloatField(allow_null=True, help_text="The accepted share of those reviewed.")


class ShortageSerializer(Figures):
    workers = serializers.IntegerField(help_text="Those who can work on it now.")
    cause = serializers.CharField()


class FinishSerializer(Figures):
    outlook = serializers.ChoiceField([outlook.value for outlook in Outlook])
    at = serializers.DateTimeField(allow_null=True, help_text="Only if `estimated` or `done`.")
    answers_per_hour = serializers.FloatField(allow_null=True)
    pace_since = serializers.DateTimeField(allow_null=True)
    last_instalment_at = serializers.DateTimeField(allow_null=True)
    idle_since = serializers.DateTimeField(allow_null=True, help_text="Only if `stalled`.")


class CostSerializer(Figures):
    so_far = serializers.IntegerField()
    to_finish = serializers.IntegerField()
    upstream = serializers.IntegerField(help_text="The part of `to_finish` for items that a followed batch may yield.")


class WageSerializer(Figures):
    hourly = serializers.IntegerField(allow_null=True, help_text="The median over the workers.")
    floor = serializers.IntegerField(allow_null=True)
    below_floor = serializers.BooleanField()
    workers = serializers.IntegerField()
    workers_below_floor = serializers.IntegerField()
    rate_for_floor = serializers.IntegerField(
        allow_null=True, help_text="The least pay an answer that meets the floor."
    )


class BatchPaySerializer(Figures):
    batch = serializers.IntegerField(source="batch.pk")
    rate = serializers.IntegerField(source="batch.rate")
    cost = CostSerializer()
    wage = WageSerializer()


class BatchDashboardSerializer(BatchPaySerializer):
    currency = serializers.CharField(source="batch.project.currency")
    progress = SlotCountsSerializer()
    finish = FinishSerializer()
    shortage = ShortageSerializer(allow_null=True, help_text="Null unless it cannot finish without more workers.")
    answers_over_time = TimelineSerializer(source="timeline")
    seconds_per_answer = TimesSerializer(source="times")
    acceptance = AcceptanceSerializer()


class WorkSerializer(Figures):
    answers = serializers.IntegerField(source="work.answers")
    seconds = serializers.FloatField(source="work.seconds")
    pay = serializers.IntegerField(source="work.pay")
    acceptance = AcceptanceSerializer()
    wage = WageSerializer()


class WorkInBatchSerializer(WorkSerializer):
    batch = serializers.IntegerField(source="batch.pk")


class WorkerDashboardSerializer(WorkSerializer):
    worker = serializers.IntegerField(source="worker.pk")
    state = serializers.CharField(source="worker.state")
    currency = serializers.CharField(source="project.currency")
    balance = BalanceSerializer()
    answers_over_time = TimelineSerializer(source="timeline")
    seconds_per_answer = TimesSerializer(source="times")
    batches = WorkInBatchSerializer(many=True)


class BalanceTotalsSerializer(Figures):
    earned = serializers.IntegerField(help_text="The sum of the others.")
    held = serializers.IntegerField()
    reserved = serializers.IntegerField()
    payable = serializers.IntegerField()
    in_payout = serializers.IntegerField()
    paid = serializers.IntegerField()
    carried_forward = serializers.IntegerField(help_text="The sum of the negative balances.")
    owed_to_erased = serializers.IntegerField()


class ProjectDashboardSerializer(Figures):
    currency = serializers.CharField(source="project.currency")
    cost = CostSerializer()
    wage = WageSerializer()
    balances = BalanceTotalsSerializer()
    batches = BatchPaySerializer(many=True, help_text="Without drafts.")


class IntervalSerializer(Figures):
    value = serializers.FloatField()
    low = serializers.FloatField(allow_null=True, help_text="Of the 95% interval. Null with too few workers.")
    high = serializers.FloatField(allow_null=True)


class ConditionResultSerializer(Figures):
    condition = serializers.CharField()
    workers = serializers.IntegerField()
    answers = serializers.IntegerField()
    estimate = IntervalSerializer(help_text="The mean of the workers' means. For a time, it is the geometric mean.")
    difference = IntervalSerializer(allow_null=True, help_text="From the baseline, if that has this measure.")
    finding = serializers.CharField(allow_null=True, help_text=f"One of: {', '.join(Finding)}.")
    established = serializers.BooleanField(help_text="The difference stands after allowing for the number of `tests`.")


class ComparedMeasureSerializer(Figures):
    kind = serializers.CharField(source="measure.kind")
    name = serializers.CharField(
        source="measure.name",
        help_text="`length`, `no_response`, `time`, `choice`, `scale`, `accepted`, `excluded`, `rejected`, `returned` "
        "or `filtered`.",
    )
    question = serializers.CharField(source="measure.question", allow_null=True)
    choice = serializers.CharField(source="measure.choice", allow_null=True)
    unit = serializers.CharField(source="measure.unit", help_text=f"One of: {', '.join(Unit)}.")
    label = serializers.CharField()  # type: ignore[assignment]
    results = ConditionResultSerializer(many=True, help_text="For each condition that has answers to measure.")


class ConditionSerializer(Figures):
    name = serializers.CharField()
    batches = serializers.SerializerMethodField()
    assigned = serializers.IntegerField(help_text="Workers, whether or not they have answered.")
    workers = serializers.IntegerField(help_text="Those with a usable answer.")
    answers = serializers.IntegerField(help_text="The usable ones.")

    def get_batches(self, condition: Condition) -> list[int]:
        return [batch.pk for batch in condition.batches]


class ConditionComparisonSerializer(Figures):
    experiment = serializers.CharField()
    baseline = serializers.CharField(help_text="This batch's condition.")
    conditions = ConditionSerializer(many=True)
    tests = serializers.IntegerField(help_text="How many differences have an interval.")
    measures = ComparedMeasureSerializer(many=True)


class ValueCountSerializer(Figures):
    value = serializers.JSONField(help_text="A choice, or a step of a scale.")
    answers = serializers.IntegerField()


class QuestionSummarySerializer(Figures):
    name = serializers.CharField(source="question.name")
    type = serializers.CharField(source="question.type")
    shown = serializers.IntegerField(help_text="The usable answers whose workers were asked it.")
    answered = serializers.IntegerField(help_text="Those of them that did not leave it empty, or give no response.")
    counts = ValueCountSerializer(many=True)
    mean = serializers.FloatField(allow_null=True, help_text="Of a scale.")


class WordingVersionSerializer(Figures):
    number = serializers.IntegerField(help_text="As in an answer's `wording`. 0 is the task kind's own questions.")
    questions = serializers.SerializerMethodField()
    answers = serializers.IntegerField(help_text="Whether or not they are usable.")

    def get_questions(self, version: WordingVersion) -> list[dict[str, Any]]:
        return [question.to_json() for question in version.questions]


class BatchSummarySerializer(Figures):
    answers = serializers.IntegerField(help_text="The usable ones.")
    questions = QuestionSummarySerializer(many=True)
    wordings = WordingVersionSerializer(many=True, help_text="The one in use, and each that has answers.")


@extend_schema(tags=["dashboards"])
class BatchDashboardViewSet(StaffViewSet):
    queryset = Batch.objects.select_related("project")

    @extend_schema(responses=BatchDashboardSerializer)
    @action(["get"], detail=True)
    def dashboard(self, request: Request, pk: str) -> Response:
        return Response(BatchDashboardSerializer(figures.batch_figures(self.get_object())).data)

    @extend_schema(responses=BatchSummarySerializer)
    @action(["get"], detail=True)
    def questions(self, request: Request, pk: str) -> Response:
        """How each question was answered, and the versions of their wording."""
        return Response(BatchSummarySerializer(summarise_questions(self.get_object())).data)

    @extend_schema(responses=ConditionComparisonSerializer)
    @action(["get"], detail=True)
    def comparison(self, request: Request, pk: str) -> Response:
        """Compare each condition of the batch's experiment with this batch's."""
        return Response(ConditionComparisonSerializer(compare_conditions(self.get_object())).data)


@extend_schema(tags=["dashboards"])
class ProjectDashboardViewSet(ProjectActionsViewSet):
    @extend_schema(responses=ProjectDashboardSerializer)
    @action(["get"], detail=True)
    def dashboard(self, request: Request, pk: str) -> Response:
        project = self.get_object()
        balances = sum_balances(balances_from_counter(project))
        shown = {**vars(figures.project_figures(project)), "balances": balances}
        return Response(ProjectDashboardSerializer(shown).data)

    @extend_schema(parameters=[OpenApiParameter("worker", int, "path")], responses=WorkerDashboardSerializer)
    @action(["get"], detail=True, url_path=f"workers/(?P<worker>{ID_PATTERN})/dashboard")
    def worker_dashboard(self, request: Request, pk: str, worker: str) -> Response:
        shown = figures.worker_figures(self.get_object(), get_object_or_404(workers_seen_by(self.staff), pk=worker))
        return Response(WorkerDashboardSerializer(shown).data)
