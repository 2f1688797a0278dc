"""The API of a batch's results, and the estimate of how many judgments a batch needs for them."""

from collections.abc import Callable
from math import comb
from statistics import NormalDist
from typing import Any

from django.http import Http404, HttpResponseBase, StreamingHttpResponse
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from crowd.models import Batch
from crowd.questions import Question, questions_of
from formats.charts.figures import as_latex
from formats.money import format_money
from formats.plurals import pluralise
from jobs.api import StartedJobSerializer, job_response
from jobs.models import Job
from judgment import result_tables
from judgment.models import KIND, Mode
from judgment.results import Results, current_results
from judgment.statistics.intervals import CONFIDENCE, MIN_CLUSTERS, POWER, judgments_needed
from projects.api.base import StaffViewSet
from projects.downloads import attachment
from projects.errors import Conflict, invalid

DEFAULT_WORKERS = 20
MAX_WORKERS = 100_000


def planned_questions(batch: Batch) -> list[Question]:
    """Return the questions on which a difference can be planned for. Only `rate` has any."""
    questions = questions_of(batch) if batch.judge["mode"] == Mode.RATE else ()
    return [question for question in questions if question.type in ("scale", "choice")]


def estimate_size(
    batch: Batch, difference: float | None = None, question: str = "", workers: int | None = None
) -> dict[str, Any]:
    """Return the items, judgments and cost with which the batch would establish a difference between its systems."""
    mode, kind = batch.judge["mode"], batch.task_kind
    asked = _planned_question(batch, question)
    is_scale = asked is not None and asked.type == "scale"
    span = asked.max - asked.min if asked and is_scale else 1
    difference = span / 10 if difference is None else difference
    largest = 0.5 if mode == Mode.COMPARE else span
    if not span / 100 <= difference <= largest:
        raise invalid("difference", f"Give a difference from {span / 100:g} to {largest:g}.")
    listed = batch.whitelist.workers.count() if batch.whitelist else 0
    workers = workers or max(listed or DEFAULT_WORKERS, batch.answers_per_item, MIN_CLUSTERS)
    if workers < batch.answers_per_item:
        raise invalid("workers", f"Each item needs {batch.answers_per_item} different workers.")

    systems = max(len(batch.judge.get("runs", ())) + batch.judge.get("human", False), 2)
    pairs, quantile = comb(systems, 2), NormalDist().inv_cdf
    # The results allow for the number of pairs, which is as hard as finding a smaller difference in one pair.
    lone, among = (quantile(1 - (1 - CONFIDENCE) / 2 / tests) + quantile(POWER) for tests in (1, pairs))
    # A plan expects ratings to vary by a quarter of their range, and a share varies by up to a half.
    scale = span if is_scale else 2
    per_item = kind.first_answers(batch) or batch.answers_per_item
    plan = judgments_needed(difference * lone / among, mode=mode, per_item=per_item, workers=workers, high=scale)

    available = batch.judged_items.filter(is_gold=False, is_identical=False).count() + kind.count_new(batch)  # type: ignore[attr-defined]
    estimate = {"difference": difference, "question": asked and asked.name, "systems": systems, "workers": workers}
    estimate |= {"least_workers": plan.least_workers, "available_items": available, "assumptions": plan.assumptions}
    if plan.items is None:
        summary = (
            f"No number of judgments by {pluralise(workers, 'worker')} would establish this difference, since workers "
            f"lean different ways. It takes at least {plan.least_workers:,}."
        )
        return estimate | {"items": None, "judgments": None, "cost": None, "summary": summary}
    items = plan.items // 2 * systems if mode == Mode.RATE else plan.items * pairs
    judgments = items * batch.answers_per_item
    judgments += kind.gold_answers(batch, judgments)
    cost, most = judgments * batch.rate, "at most " if judgments > items * per_item else ""
    summary = f"It takes about {items:,} items and {most}{judgments:,} judgments"
    summary += f", which cost {format_money(cost, batch.project.currency)}." if cost else ". The batch has no rate yet."
    if available < items:
        summary += f" The batch has only {pluralise(available, 'item')} now, so it may well miss the difference."
    return estimate | {"items": items, "judgments": judgments, "cost": cost, "summary": summary}


def _planned_question(batch: Batch, name: str) -> Question | None:
    questions = {question.name: question for question in planned_questions(batch)}
    if name and name not in questions:
        known = f"Give one of: {', '.join(questions)}." if questions else "This batch takes none."
        raise invalid("question", known)
    if batch.judge["mode"] == Mode.RATE and not questions:
        raise Conflict("nothing_measured", "The batch asks no scale and no choice, so it can show no difference.")
    return questions[name] if name else next(iter(questions.values()), None)


class PlanSerializer(serializers.Serializer[None]):
    difference = serializers.FloatField(
        required=False, help_text="In steps of a scale, or else as a fraction. By default, a tenth of the range."
    )
    question = serializers.CharField(required=False, help_text="For `rate`. By default, the first scale or choice.")
    workers = serializers.IntegerField(
        required=False, min_value=1, max_value=MAX_WORKERS, help_text="By default, those of its whitelist, or 20."
    )


class SizeEstimateSerializer(PlanSerializer):
    items = serializers.IntegerField(allow_null=True, help_text="Null if `workers` is below `least_workers`.")
    judgments = serializers.IntegerField(allow_null=True, help_text="The most that are paid for, with gold items.")
    cost = serializers.IntegerField(allow_null=True, help_text="In minor units.")
    systems = serializers.IntegerField()
    least_workers = serializers.IntegerField()
    available_items = serializers.IntegerField(help_text="At most: those that it holds, and those that it would take.")
    summary = serializers.CharField()
    assumptions = serializers.CharField()


class JudgmentResultsSerializer(serializers.Serializer[None]):
    """This only describes the reply, whose keys depend on the mode."""

    batch = serializers.IntegerField()
    mode = serializers.CharField()
    computed_at = serializers.DateTimeField()
    judgments = serializers.IntegerField(help_text="The usable ones, without those of gold items.")
    items = serializers.IntegerField()
    workers = serializers.IntegerField()
    generated_workers = serializers.IntegerField()
    counted_per_item = serializers.IntegerField(allow_null=True, help_text="Set if the batch stops early.")
    runs = serializers.JSONField(
        help_text="The `id` and `model` of each run that it judges, and its `coverage` if it left questions out."
    )
    r10_at_1 = serializers.FloatField(required=False, allow_null=True, help_text="In `select`, as a fraction.")
    interval = serializers.JSONField(required=False, help_text="The ends of its 95% interval, or null.")
    inputs = serializers.CharField(required=False, help_text="In `select`: what the judges saw, such as `U+I+G`.")
    systems = serializers.JSONField(required=False, help_text="In `compare`: each one's rank and win rate.")
    differences = serializers.JSONField(required=False, help_text="In `compare`: each pair's win rate and finding.")
    identical_pairs = serializers.IntegerField(required=False, help_text="In `compare`: ties that nobody was asked.")
    alpha = serializers.FloatField(required=False, allow_null=True, help_text="Of the choice in `compare` or `select`.")
    questions = serializers.JSONField(help_text="Each has `alpha`, `summary`, `counts`, and its means or shares.")
    judges = serializers.JSONField(help_text="Each has `worker`, `judgments`, and `reliability` by question.")


_CSV = {(200, "text/csv"): bytes}
_WAITING = {202: StartedJobSerializer}


class ResultsViewSet(StaffViewSet):
    queryset = Batch.objects.select_related("project")

    @extend_schema(operation_id="batches_results", responses={200: JudgmentResultsSerializer, **_WAITING})
    def results(self, request: Request, pk: int) -> HttpResponseBase:
        """What a batch's judgments show. A large batch may answer 202: wait for the job, and ask again."""
        return self._once_computed(Response)

    @extend_schema(operation_id="batches_results_latex", responses={(200, "text/plain"): bytes, **_WAITING})
    def latex(self, request: Request, pk: int) -> HttpResponseBase:
        """The same as LaTeX tables. They need the package booktabs."""

        def reply(results: Results) -> HttpResponseBase:
            parts = [f"% {sentence}\n" for sentence in result_tables.describe_basis(results)]
            parts += map(as_latex, result_tables.result_tables(results))
            return attachment(f"results-{pk}.tex", "".join(parts).encode(), "text/plain; charset=utf-8")

        return self._once_computed(reply)

    @extend_schema(operation_id="batches_results_summary", responses=_CSV | _WAITING)
    def summary(self, request: Request, pk: int) -> HttpResponseBase:
        """Every mean, win rate, difference and alpha, one in a row."""
        return self._once_computed(lambda results: self._csv("results", result_tables.summary_rows(results)))

    @extend_schema(operation_id="batches_results_workers", responses=_CSV | _WAITING)
    def workers(self, request: Request, pk: int) -> HttpResponseBase:
        """Each judge's reliability, under their pseudonym."""
        return self._once_computed(lambda results: self._csv("workers", result_tables.worker_rows(results)))

    @extend_schema(operation_id="batches_results_labels", responses=_CSV)
    def labels(self, request: Request, pk: int) -> HttpResponseBase:
        """Each item with its aggregated labels."""
        return self._csv("labels", result_tables.label_rows(self._batch()))

    @extend_schema(operation_id="batches_results_judgments", responses=_CSV)
    def judgments(self, request: Request, pk: int) -> HttpResponseBase:
        """Each usable judgment, under its worker's pseudonym."""
        return self._csv("judgments", result_tables.judgment_rows(self._batch()))

    @extend_schema(operation_id="batches_estimate", parameters=[PlanSerializer], responses=SizeEstimateSerializer)
    def estimate(self, request: Request, pk: int) -> Response:
        """How many judgments it takes to establish a difference, and what they cost."""
        return Response(estimate_size(self._batch(), **self.read_query(PlanSerializer)))

    def _batch(self) -> Batch:
        batch: Batch = self.get_object()
        if batch.kind != KIND:
            raise Http404(f"This is a batch of the kind {batch.kind}. Only a batch of judgments has this.")
        return batch

    def _once_computed(self, reply: Callable[[Results], HttpResponseBase]) -> HttpResponseBase:
        results = current_results(self.staff, self._batch())
        return job_response(results) if isinstance(results, Job) else reply(results)

    def _csv(self, name: str, rows: result_tables.Rows) -> StreamingHttpResponse:
        disposition = f'attachment; filename="{name}-{self.kwargs["pk"]}.csv"'
        headers = {"Content-Disposition": disposition, "Cache-Control": "no-store"}
        return StreamingHttpResponse(result_tables.as_csv(rows), "text/csv; charset=utf-8", headers=headers)
