from django.http import Http404, HttpResponseBase, StreamingHttpResponse
from drf_spectacular.utils import OpenApiParameter, extend_schema, extend_schema_view
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from jobs.api import JobBackedSerializer
from modeling import comparing
from modeling.actions import evaluate_run, require_trained, resume_run, start_run
from modeling.learn.run_files import SCORES, TURNS, WEIGHTS
from modeling.models import Run
from modeling.training import plain_log
from projects.api.base import PROJECT_FILTER, StaffViewSet
from projects.api.permissions import IsStaff
from releases.api import MemberReleaseField
from releases.downloads import content_type_of, file_download, zip_download
from releases.models import DIALOGS

RUNS = OpenApiParameter("runs", str, required=True, description="Their ids, joined by commas.")


class RunSerializer(JobBackedSerializer):
    release = MemberReleaseField()
    recipe = serializers.CharField(
        required=False,
        help_text="`fast` by default. Or `paper`; for dialogs, `guess`, `last-mentioned`, `mm-dst` or `video`.",
    )
    settings = serializers.DictField(required=False, help_text="Such as `encoder`, `epochs` and `seed`.")
    at_chance = serializers.ListField(
        child=serializers.CharField(), read_only=True, help_text="The `metrics` that cannot be told from chance."
    )
    warnings = serializers.ListField(child=serializers.CharField(), read_only=True)

    class Meta:
        model = Run
        fields = [
            *["id", "release", "task", "recipe", "settings", *JobBackedSerializer.JOB_FIELDS],
            *["at_chance", "warnings"],
            *["metrics", "curves", "details", "created_at", "losses", "expected_finish", "source", "grid"],
        ]
        read_only_fields = ["job", "metrics", "curves", "details", "losses", "expected_finish", "source", "grid"]


class EvaluationSerializer(serializers.Serializer[None]):
    release = MemberReleaseField()
    task = serializers.CharField(required=False, help_text="The run's own, by default.")


class RunLogSerializer(serializers.Serializer[None]):
    log = serializers.CharField()


class ComparedRunSerializer(serializers.Serializer[None]):
    run = RunSerializer()
    ahead = serializers.JSONField(help_text="By metric, the `mean` and `interval` of its lead over the first run.")


class ComparisonSerializer(serializers.Serializer[None]):
    runs = ComparedRunSerializer(many=True)


class TestQuestionSerializer(serializers.Serializer[None]):
    id = serializers.JSONField()
    utterance = serializers.CharField()
    response = serializers.CharField()
    negatives = serializers.ListField(child=serializers.CharField())
    image = serializers.CharField(allow_null=True)
    media = serializers.CharField(allow_null=True, help_text="The picture's path in the release.")
    eye = serializers.JSONField()
    gaze = serializers.JSONField()
    choices = serializers.JSONField(help_text="For each `run`: its `response`, whether `right`, and the `true_rank`.")


@extend_schema_view(list=extend_schema(parameters=[PROJECT_FILTER]))
class RunViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, StaffViewSet):
    queryset = Run.objects.select_related("job").defer("log").order_by("-id")
    serializer_class = RunSerializer
    permission_classes = [IsStaff]
    project_path = "release__project"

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

    @extend_schema(request=None, responses={202: RunSerializer})
    @action(["post"], detail=True)
    def resume(self, request: Request, pk: str) -> Response:
        """Start a failed or cancelled run again, from its checkpoint if it has one."""
        return Response(RunSerializer(resume_run(self.staff, self.get_object())).data, status=202)

    @extend_schema(responses=RunLogSerializer)
    @action(["get"], detail=True)
    def log(self, request: Request, pk: str) -> Response:
        """The end of what the trainer has printed so far."""
        return Response({"log": plain_log(self.get_object().log)})

    @extend_schema(parameters=[RUNS], responses=ComparisonSerializer)
    @action(["get"], detail=False)
    def compare(self, request: Request) -> Response:
        """Runs side by side. Those with the first run's test questions are compared with it question by question."""
        runs = comparing.chosen_runs(self.get_queryset(), request.query_params.getlist("runs"))
        pairs = zip(runs, comparing.differences(runs), strict=True)
        return Response({"runs": [{"run": RunSerializer(run).data, "ahead": ahead} for run, ahead in pairs]})

    @extend_schema(
        parameters=[RUNS, OpenApiParameter("show", str, description="Such as `gaze_helped`, `gaze_hurt` or `missed`.")],
        responses=TestQuestionSerializer(many=True),
    )
    @action(["get"], detail=False)
    def questions(self, request: Request) -> Response:
        """The test questions, with each run's choice."""
        runs = comparing.chosen_runs(self.get_queryset(), request.query_params.getlist("runs"))
        answered = comparing.answered_questions(runs, request.query_params.get("show") or "all")
        page = self.paginate_queryset(answered) or []
        rows = [comparing.described(row, runs, choices) for row, choices in page]
        return self.get_paginated_response(TestQuestionSerializer(rows, many=True).data)  # type: ignore[arg-type]

    @extend_schema(responses={(200, "application/zip"): bytes})
    def archive(self, request: Request, pk: int) -> StreamingHttpResponse:
        """The trained model and its test scores."""
        require_trained(run := self.get_object())
        return zip_download(sorted((run.model_files | run.files).items()), f"run-{pk}.zip")

    @extend_schema(responses={(200, "application/octet-stream"): bytes})
    def weights(self, request: Request, pk: int) -> HttpResponseBase:
        """The weights alone, as safetensors."""
        return self._file(WEIGHTS, f"run-{pk}.safetensors")

    @extend_schema(responses={(200, "application/x-ndjson"): bytes})
    def predictions(self, request: Request, pk: int) -> HttpResponseBase:
        """Each test question's candidates and their scores, or each test dialog's turns."""
        return self._file(TURNS if self.get_object().task == DIALOGS else SCORES, f"run-{pk}-predictions.jsonl")

    @extend_schema(responses={(200, "application/octet-stream"): bytes})
    def file(self, request: Request, pk: int, path: str) -> HttpResponseBase:
        """One file of its zip, such as `simmc_states.json` or `simmc_responses.json`."""
        return self._file(path, path.rpartition("/")[2])

    def _file(self, name: str, called: str) -> HttpResponseBase:
        require_trained(run := self.get_object())
        if name not in (files := run.model_files | run.files):
            raise Http404(f"This run's files are: {', '.join(sorted(files))}.")
        return file_download(files[name], called, content_type_of(called))
