"""The API of runs, grids and relevance checks."""

from typing import Any

from django.http import Http404, HttpResponse, HttpResponseBase, StreamingHttpResponse
from drf_spectacular.utils import OpenApiParameter, extend_schema, extend_schema_view
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from formats.charts.figures import as_latex
from jobs.api import DeletingViewSet, JobBackedSerializer
from modeling import comparison, grids, result_tables
from modeling.actions import (
    RUN_DELETER,
    ask_for_lost_replies,
    evaluate_run,
    require_model,
    require_predictions,
    require_trained,
    resume_run,
    runs_affected_by,
    start_run,
)
from modeling.learn.run_files import QUOTING_FILES, SCORES, TURNS, WEIGHTS
from modeling.learn.settings import DIALOGS
from modeling.models import Grid, RelevanceCheck, Run
from modeling.relevance.job import start_check
from modeling.training_job import plain_log
from projects.api.base import PROJECT_FILTER, EtagField, EtagSerializer, MemberProjectField, StaffViewSet
from projects.api.permissions import IsStaff
from projects.downloads import attachment, csv_attachment, file_download, zip_download
from releases.api import MemberReleaseField
from releases.downloads import content_type_of
from releases.holds import affected_backups, holds_on
from releases.models import Release

RUNS = OpenApiParameter("runs", str, required=True, description="Their ids, joined by commas.")


class RunSerializer(JobBackedSerializer):
    release = MemberReleaseField()
    recipe = serializers.CharField(
        required=False,
        help_text="`fast` (default), `zero-shot`, `paper`; for dialogs, `guess`, `last-mentioned`, `mm-dst`, `video`.",
    )
    settings = serializers.DictField(required=False, help_text="Such as `encoder`, `epochs` and `seed`.")
    at_chance = serializers.ListField(
        child=serializers.CharField(), read_only=True, help_text="The `metrics` that cannot be told from chance."
    )
    warnings = serializers.ListField(child=serializers.CharField(), read_only=True)

    class Meta:
        model = Run
        fields = [
            *["id", "release", "task", "recipe", "name", "settings", *JobBackedSerializer.JOB_FIELDS],
            *["at_chance", "warnings"],
            *["metrics", "curves", "details", "created_at", "losses", "expected_finish", "source", "grid"],
        ]
        read_only_fields = [
            "name",
            "job",
            "metrics",
            "curves",
            "details",
            "losses",
            "expected_finish",
            "source",
            "grid",
        ]


class EvaluationSerializer(serializers.Serializer[None]):
    release = MemberReleaseField()
    task = serializers.CharField(required=False, help_text="The run's own, by default.")


class ResumptionSerializer(serializers.Serializer[None]):
    max_requests = serializers.IntegerField(
        required=False, min_value=1, help_text="For a run through an endpoint: a new cap on all of its requests."
    )


class RunLogSerializer(serializers.Serializer[None]):
    log = serializers.CharField()


class ComparedRunSerializer(serializers.Serializer[None]):
    run = RunSerializer()
    ahead = serializers.JSONField(
        help_text="By metric, the `mean` and `interval` of its lead over the first run, on their shared `questions`."
    )


class HumanRowSerializer(serializers.Serializer[Any]):
    name = serializers.CharField()
    release = serializers.IntegerField()
    task = serializers.CharField()
    inputs = serializers.CharField(help_text="What the judges saw, such as `U+I+G`.")
    r10_at_1 = serializers.FloatField()
    interval = serializers.ListField(child=serializers.FloatField(), allow_null=True)
    questions = serializers.IntegerField(help_text="How many of the `test_questions` were judged.")
    test_questions = serializers.IntegerField()
    judgments = serializers.IntegerField()
    workers = serializers.IntegerField()
    batches = serializers.ListField(child=serializers.IntegerField())


class ComparisonSerializer(serializers.Serializer[None]):
    runs = ComparedRunSerializer(many=True)
    human = HumanRowSerializer(many=True, help_text="People's scores on the runs' test questions.")


class TestQuestionSerializer(serializers.Serializer[None]):
    id = serializers.JSONField()
    history = serializers.ListField(child=serializers.CharField(), help_text="The turns before the utterance.")
    utterance = serializers.CharField()
    response = serializers.CharField()
    negatives = serializers.ListField(child=serializers.CharField())
    references = serializers.ListField(
        child=serializers.CharField(), help_text="What generated responses were scored against, if a run has any."
    )
    image = serializers.CharField(allow_null=True)
    media = serializers.CharField(allow_null=True, help_text="The picture's path in the release.")
    eye = serializers.JSONField()
    gaze = serializers.JSONField()
    choices = serializers.JSONField(
        help_text="For each `run`: its `response`, whether `right`, and the `true_rank`. What it cannot give is null."
    )


@extend_schema_view(list=extend_schema(parameters=[PROJECT_FILTER]))
class RunViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, DeletingViewSet):
    queryset = Run.objects.select_related("job").defer("log").order_by("-id")
    serializer_class = RunSerializer
    permission_classes = [IsStaff]
    project_path = "release__project"
    deleter = RUN_DELETER

    @extend_schema(responses={202: RunSerializer})
    def create(self, request: Request) -> Response:
        """Train on one task of a release. To stop it, cancel its job."""
        return Response(RunSerializer(start_run(self.staff, **self.read_body(RunSerializer))).data, status=202)

    @extend_schema(request=EvaluationSerializer, responses={202: RunSerializer})
    @action(["post"], detail=True)
    def evaluate(self, request: Request, pk: str) -> Response:
        """Test this run's model on another release. The result is a new run."""
        run = evaluate_run(self.staff, self.get_object(), **self.read_body(EvaluationSerializer))
        return Response(RunSerializer(run).data, status=202)

    @extend_schema(request=ResumptionSerializer, responses={202: RunSerializer})
    @action(["post"], detail=True)
    def resume(self, request: Request, pk: str) -> Response:
        """Start a failed or cancelled run again, from its checkpoint if it has one."""
        run = resume_run(self.staff, self.get_object(), **self.read_body(ResumptionSerializer))
        return Response(RunSerializer(run).data, status=202)

    @extend_schema(request=ResumptionSerializer, responses={202: RunSerializer})
    @action(["post"], detail=True, url_path="ask-again")
    def ask_again(self, request: Request, pk: str) -> Response:
        """Ask the endpoint for a finished run's lost replies, which it may charge twice. The result is a new run."""
        run = ask_for_lost_replies(self.staff, self.get_object(), **self.read_body(ResumptionSerializer))
        return Response(RunSerializer(run).data, status=202)

    @extend_schema(responses=RunLogSerializer)
    @action(["get"], detail=True)
    def log(self, request: Request, pk: str) -> Response:
        """The end of what the trainer has printed so far."""
        return Response({"log": plain_log(self.get_object().log)})

    @extend_schema(parameters=[RUNS], responses=ComparisonSerializer)
    @action(["get"], detail=False)
    def compare(self, request: Request) -> Response:
        """Runs side by side. Those with the first run's test questions are compared with it question by question."""
        runs = comparison.chosen_runs(self.get_queryset(), request.query_params.getlist("runs"))
        pairs = zip(runs, comparison.leads_over_first(runs), strict=True)
        compared = [{"run": RunSerializer(run).data, "ahead": ahead} for run, ahead in pairs]
        return Response({"runs": compared, "human": HumanRowSerializer(result_tables.human_rows(runs), many=True).data})

    @extend_schema(
        parameters=[RUNS, OpenApiParameter("show", str, description="Such as `gaze_helped`, `gaze_hurt` or `missed`.")],
        responses=TestQuestionSerializer(many=True),
    )
    @action(["get"], detail=False)
    def questions(self, request: Request) -> Response:
        """The test questions, with each run's choice."""
        runs = comparison.chosen_runs(self.get_queryset(), request.query_params.getlist("runs"))
        answered = comparison.answered_questions(runs, request.query_params.get("show") or "all")
        page = self.paginate_queryset(answered) or []
        rows = comparison.describe_questions(runs, page)
        return self.get_paginated_response(TestQuestionSerializer(rows, many=True).data)  # type: ignore[arg-type]

    @extend_schema(operation_id="runs_table_csv", parameters=[RUNS], responses={(200, "text/csv"): bytes})
    def sheet(self, request: Request) -> HttpResponse:
        """Any runs' results as one table, with the ends of their 95% intervals."""
        runs = comparison.chosen_runs(self.get_queryset(), request.query_params.getlist("runs"))
        return csv_attachment("runs.csv", result_tables.result_csv_rows(runs))

    @extend_schema(operation_id="runs_table_latex", parameters=[RUNS], responses={(200, "text/plain"): bytes})
    def latex(self, request: Request) -> HttpResponse:
        """The same as LaTeX, a table for each test. It needs the package booktabs."""
        runs = comparison.chosen_runs(self.get_queryset(), request.query_params.getlist("runs"))
        return _latex_attachment("runs.tex", runs)

    @extend_schema(responses={(200, "application/zip"): bytes})
    def archive(self, request: Request, pk: int) -> StreamingHttpResponse:
        """The trained model and its test scores."""
        run = self.get_object()
        require_model(run)
        require_predictions(run)
        return zip_download(sorted((run.model_files | run.files).items()), f"run-{pk}.zip")

    @extend_schema(responses={(200, "application/octet-stream"): bytes})
    def weights(self, request: Request, pk: int) -> HttpResponseBase:
        """The weights alone, as safetensors."""
        require_model(self.get_object())
        return self._file(WEIGHTS, f"run-{pk}.safetensors")

    @extend_schema(responses={(200, "application/x-ndjson"): bytes})
    def predictions(self, request: Request, pk: int) -> HttpResponseBase:
        """Each test question's candidates and its prediction, or each test dialog's turns."""
        return self._file(TURNS if self.get_object().task == DIALOGS else SCORES, f"run-{pk}-predictions.jsonl")

    @extend_schema(responses={(200, "application/octet-stream"): bytes})
    def file(self, request: Request, pk: int, path: str) -> HttpResponseBase:
        """One file of its zip, such as `simmc_states.json` or `simmc_responses.json`."""
        return self._file(path, path.rpartition("/")[2])

    def _file(self, name: str, filename: str) -> HttpResponseBase:
        run = self.get_object()
        if name in QUOTING_FILES:
            require_predictions(run)
        require_trained(run)
        files = run.model_files | run.files
        if name not in files:
            raise Http404(f"This run's files are: {', '.join(sorted(files))}.")
        return file_download(files[name], filename, content_type_of(filename))


class HoldsSerializer(serializers.Serializer[dict[str, Any]]):
    needs_reissue = serializers.BooleanField()
    reason = serializers.CharField()
    can_be_kept = serializers.BooleanField(help_text="Only withdrawals hold it back.")
    workers = serializers.ListField(child=serializers.IntegerField(), help_text="Those who withdrew.")
    erasures = serializers.ListField(child=serializers.IntegerField())
    runs = serializers.ListField(child=serializers.IntegerField(), help_text="Trained or tested on it.")
    backups = serializers.ListField(child=serializers.DateTimeField(), help_text="When those that may hold it began.")


class ReleaseHoldsViewSet(StaffViewSet):
    """A release's route that lies here because its reply lists runs."""

    queryset = Release.objects.all()
    permission_classes = [IsStaff]

    @extend_schema(responses=HoldsSerializer)
    def holds(self, request: Request, pk: int) -> Response:
        """The erased or withdrawn material in a release, and the runs and backups that it has reached."""
        release = self.get_object()
        holds = holds_on(release)
        shown = {
            "needs_reissue": bool(holds),
            "reason": holds.reason,
            "can_be_kept": holds.can_be_kept,
            "workers": holds.workers,
            "erasures": [erasure.pk for erasure in holds.erasures],
            "runs": [run.pk for run in runs_affected_by(release)] if holds else [],
            "backups": affected_backups(release, holds),
        }
        return Response(HoldsSerializer(shown).data)


class GridSerializer(serializers.ModelSerializer[Grid]):
    release = MemberReleaseField()
    recipe = serializers.CharField(required=False, help_text="`paper`, the default, or `fast`.")
    tasks = serializers.ListField(
        child=serializers.CharField(),
        required=False,
        write_only=True,
        help_text="By default, those of response selection that have rows, or else `dialogs`.",
    )
    settings = serializers.DictField(
        required=False, help_text="For each of its runs. A name such as `video.minutes` is for that recipe's alone."
    )
    state = serializers.SerializerMethodField(help_text="`done` once every run is.")
    runs = RunSerializer(many=True, read_only=True)
    etag = EtagField(lambda grid: grids.cancelling_facts(grid.runs.all()), read_only=True)

    class Meta:
        model = Grid
        fields = ["id", "release", "recipe", "tasks", "settings", "state", "runs", "created_at", "etag"]

    def get_state(self, grid: Grid) -> str:
        return grids.grid_state(list(grid.runs.all()))


@extend_schema_view(list=extend_schema(parameters=[PROJECT_FILTER]))
class GridViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, StaffViewSet):
    queryset = grids.with_runs(Grid.objects.order_by("-id"))
    serializer_class = GridSerializer
    permission_classes = [IsStaff]
    project_path = "release__project"

    @extend_schema(responses={202: GridSerializer})
    def create(self, request: Request) -> Response:
        """Train every baseline of a recipe on a release."""
        grid = grids.start_grid(self.staff, **self.read_body(GridSerializer))
        return Response(GridSerializer(self.get_queryset().get(pk=grid.pk)).data, status=202)

    @extend_schema(request=EtagSerializer)
    @action(["post"], detail=True)
    def cancel(self, request: Request, pk: str) -> Response:
        """Cancel its unfinished runs."""
        grids.cancel_grid(self.staff, self.get_object(), **self.read_body(EtagSerializer))
        return Response(GridSerializer(self.get_object()).data)

    @extend_schema(operation_id="grids_table_csv", responses={(200, "text/csv"): bytes})
    def sheet(self, request: Request, pk: int) -> HttpResponse:
        """The results so far, with the ends of their 95% intervals."""
        return csv_attachment(f"grid-{pk}.csv", result_tables.result_csv_rows(grids.runs_of(self.get_object())))

    @extend_schema(operation_id="grids_table_latex", responses={(200, "text/plain"): bytes})
    def latex(self, request: Request, pk: int) -> HttpResponse:
        """The same as LaTeX, a table for each task. It needs the package booktabs."""
        return _latex_attachment(f"grid-{pk}.tex", grids.runs_of(self.get_object()))


def _latex_attachment(name: str, runs: list[Run]) -> HttpResponse:
    text = "\n".join(as_latex(table, is_wide=True) for table in result_tables.result_tables(runs))
    return attachment(name, text.encode(), "text/plain; charset=utf-8")


class RelevanceCheckSerializer(JobBackedSerializer):
    project = MemberProjectField()
    settings = serializers.DictField(required=False, help_text="Of the recipe `fast`, such as `encoder`.")
    result = serializers.JSONField(read_only=True, help_text="`scored`, `off_topic`, `models`, `batches`, `warnings`.")

    class Meta:
        model = RelevanceCheck
        fields = ["id", "project", "settings", *JobBackedSerializer.JOB_FIELDS, "result", "created_at"]
        read_only_fields = ["job"]


@extend_schema_view(list=extend_schema(parameters=[PROJECT_FILTER]))
class RelevanceCheckViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, StaffViewSet):
    queryset = RelevanceCheck.objects.select_related("job").order_by("-id")
    serializer_class = RelevanceCheckSerializer

    @extend_schema(responses={202: RelevanceCheckSerializer})
    def create(self, request: Request) -> Response:
        """Score the project's responses with models that did not train on them."""
        check = start_check(self.staff, **self.read_body(RelevanceCheckSerializer))
        return Response(RelevanceCheckSerializer(check).data, status=202)
