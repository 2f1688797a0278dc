"""The ranking of a project's workers, pausing them, and the rule that does so."""

from django.shortcuts import get_object_or_404
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from crowd.access import workers_seen_by
from crowd.models import MAX_REASON_LENGTH, Participant, PauseRule, Worker
from crowd.quality.ranking import RANKING_FILTERS, ranking_of
from crowd.quality.refresh import start_refresh
from crowd.quality.signal_parameters import SIGNALS
from crowd.workers import pausing
from jobs.api import StartedJobSerializer, job_response
from projects.api.base import EtagField, EtagSerializer, ProjectActionsViewSet
from projects.apps import ID_PATTERN
from projects.errors import invalid
from projects.etags import etag_of, require_etag
from projects.models import Project

ONE_WORKER = f"ranking/(?P<worker>{ID_PATTERN})"
WORKER_ID = OpenApiParameter("worker", int, "path")


class SignalSerializer(serializers.Serializer[None]):
    kind = serializers.CharField(help_text="The task kind in which the signal is strongest.")
    check = serializers.CharField()
    count = serializers.IntegerField()
    out_of = serializers.IntegerField()
    usual = serializers.FloatField(help_text="The rate expected of an honest worker.")
    lately = serializers.BooleanField(help_text="It counts only their last ten answers.")
    stands_out = serializers.BooleanField()


class RankedWorkerSerializer(serializers.ModelSerializer[Participant]):
    name = serializers.CharField(source="worker.name")
    answers = serializers.IntegerField(source="scorecard.answers", allow_null=True, help_text="How many were judged.")
    scored_at = serializers.DateTimeField(source="scorecard.scored_at", allow_null=True)
    reasons = serializers.ListField(child=serializers.CharField())
    signals = serializers.DictField(
        child=SignalSerializer(), help_text=f"Those that could be judged, of: {', '.join(SIGNALS)}."
    )
    etag = EtagField(pausing.pause_facts)

    class Meta:
        model = Participant
        fields = ["worker", "name", "suspicion", "answers", "scored_at", "reasons", "signals"]
        fields += ["paused_at", "pause_reason", "etag"]


class PauseWorkerSerializer(serializers.Serializer[None]):
    reason = serializers.CharField(
        max_length=MAX_REASON_LENGTH, default="", allow_blank=True, help_text="For staff only."
    )
    etag = EtagField()


class PauseRuleSerializer(serializers.ModelSerializer[PauseRule]):
    etag = EtagField(pausing.pause_rule_facts)

    class Meta:
        model = PauseRule
        fields = ["enabled", "threshold", "least_answers", "etag"]


class PauseRuleChangeSerializer(PauseRuleSerializer):
    preview_etag = EtagField()

    class Meta(PauseRuleSerializer.Meta):
        fields = [*PauseRuleSerializer.Meta.fields, "preview_etag"]


class PauseRuleResultSerializer(PauseRuleChangeSerializer):
    workers = serializers.ListField(child=serializers.IntegerField(), help_text="Whom it paused, or would pause.")

    class Meta(PauseRuleChangeSerializer.Meta):
        fields = [*PauseRuleChangeSerializer.Meta.fields, "workers"]


@extend_schema(tags=["ranking"])
class RankingViewSet(ProjectActionsViewSet):
    @extend_schema(
        operation_id="projects_ranking_list",
        parameters=[OpenApiParameter("only", str, enum=list(RANKING_FILTERS))],
        responses=RankedWorkerSerializer(many=True),
    )
    @action(["get"], detail=True)
    def ranking(self, request: Request, pk: str) -> Response:
        """The project's workers, the most suspicious first."""
        project, group = self.get_object(), request.query_params.get("only", "")
        if group and group not in RANKING_FILTERS:
            raise invalid("only", f"Choose one of: {', '.join(RANKING_FILTERS)}.")
        return self.paginated(ranking_of(project, group), RankedWorkerSerializer)

    @extend_schema(request=None, responses={202: StartedJobSerializer})
    @action(["post"], detail=True, url_path="ranking/refresh")
    def refresh(self, request: Request, pk: str) -> Response:
        """Score every worker now. Otherwise each is scored some seconds after they answer."""
        return job_response(start_refresh(self.staff, self.get_object()))

    @extend_schema(parameters=[WORKER_ID], responses=RankedWorkerSerializer)
    @action(["get"], detail=True, url_path=ONE_WORKER)
    def ranked_worker(self, request: Request, pk: str, worker: str) -> Response:
        return _ranked_worker_reply(self.get_object(), self._worker(worker))

    @extend_schema(parameters=[WORKER_ID], request=PauseWorkerSerializer, responses=RankedWorkerSerializer)
    @action(["post"], detail=True, url_path=f"{ONE_WORKER}/pause")
    def pause(self, request: Request, pk: str, worker: str) -> Response:
        """They get no new items in this project. Their answers and pay stay as they are."""
        project, chosen = self.get_object(), self._worker(worker)
        pausing.pause_worker(self.staff, project, chosen.pk, **self.read_body(PauseWorkerSerializer))
        return _ranked_worker_reply(project, chosen)

    @extend_schema(parameters=[WORKER_ID], request=EtagSerializer, responses=RankedWorkerSerializer)
    @action(["post"], detail=True, url_path=f"{ONE_WORKER}/resume")
    def resume(self, request: Request, pk: str, worker: str) -> Response:
        """The pause rule will judge them only by the answers that they give from now on."""
        project, chosen = self.get_object(), self._worker(worker)
        pausing.resume_worker(self.staff, project, chosen.pk, **self.read_body(EtagSerializer))
        return _ranked_worker_reply(project, chosen)

    @extend_schema(responses=PauseRuleSerializer)
    @action(["get"], detail=True, url_path="pause-rule")
    def rule(self, request: Request, pk: str) -> Response:
        return Response(PauseRuleSerializer(pausing.pause_rule_of(self.get_object())).data)

    @extend_schema(request=PauseRuleChangeSerializer, responses=PauseRuleResultSerializer)
    @rule.mapping.patch
    def change_rule(self, request: Request, pk: str) -> Response:
        """A rule that is on acts at once."""
        project = self.get_object()
        changes = self.read_body(PauseRuleChangeSerializer, partial=True)
        rule, paused = pausing.set_pause_rule(self.staff, project, **changes)
        return Response({**PauseRuleSerializer(rule).data, "workers": paused})

    @extend_schema(request=PauseRuleSerializer, responses=PauseRuleResultSerializer)
    @action(["post"], detail=True, url_path="pause-rule/preview")
    def preview_rule(self, request: Request, pk: str) -> Response:
        """Whom the rule would pause now with these changes, were it on. Changes nothing."""
        project, changes = self.get_object(), self.read_body(PauseRuleSerializer, partial=True)
        stored = pausing.pause_rule_facts(pausing.pause_rule_of(project))
        require_etag(changes.pop("etag", None), stored)
        rule = pausing.proposed_rule(project, **changes)
        worker_ids = list(pausing.participants_to_pause(rule).values_list("worker", flat=True))
        etags = {"etag": etag_of(stored), "preview_etag": pausing.preview_etag_of(worker_ids)}
        return Response({**PauseRuleSerializer(rule).data, **etags, "workers": worker_ids})

    def _worker(self, worker_id: str) -> Worker:
        return get_object_or_404(workers_seen_by(self.staff), pk=worker_id)


def _ranked_worker_reply(project: Project, worker: Worker) -> Response:
    participant = project.participants.filter(worker=worker).first() or Participant(project=project, worker=worker)
    return Response(RankedWorkerSerializer(participant).data)
