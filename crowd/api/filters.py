"""Staff routes for a project's filter rules."""

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from crowd.filters import editing
from crowd.filters.hits import current_rule_set, rule_facts
from crowd.filters.jobs import hit_counts
from crowd.models import RuleSet
from jobs.api import StartedJobSerializer, job_response
from jobs.models import Job
from projects.api.base import EtagField, EtagSerializer, ProjectActionsViewSet


class RuleSetSerializer(serializers.ModelSerializer[RuleSet]):
    class Meta:
        model = RuleSet
        fields = ["version", "note", "rules", "applied", "created_at"]


class CurrentRulesSerializer(RuleSetSerializer):
    hits = serializers.SerializerMethodField()
    etag = EtagField(rule_facts)

    class Meta(RuleSetSerializer.Meta):
        fields = [*RuleSetSerializer.Meta.fields, "hits", "etag"]

    def get_hits(self, rule_set: RuleSet) -> dict[str, int]:
        return hit_counts(rule_set)


class RulesSerializer(serializers.Serializer[None]):
    rules = serializers.JSONField(
        help_text="A list. Each rule has a `type` (exact, contains, pattern or length), then `values` or "
        "`min_length` and `max_length`, and optionally `name`, `fields`, `except_fields`, `unless` and "
        "`unless_word`."
    )


class RuleChangeSerializer(RulesSerializer):
    etag = EtagField()


class NewVersionSerializer(StartedJobSerializer):
    version = serializers.IntegerField()


def _new_version_reply(rule_set: RuleSet, job: Job) -> Response:
    return Response({"version": rule_set.version, "job": job.pk}, status=202)


@extend_schema(tags=["filters"])
class RulesViewSet(ProjectActionsViewSet):
    @extend_schema(responses=CurrentRulesSerializer)
    @action(["get"], detail=True)
    def rules(self, request: Request, pk: str) -> Response:
        """The current rules, and how many answers each one hits."""
        return Response(CurrentRulesSerializer(current_rule_set(self.get_object())).data)

    @extend_schema(request=RuleChangeSerializer, responses={202: NewVersionSerializer})
    @rules.mapping.post
    def add_rules(self, request: Request, pk: str) -> Response:
        """Add these rules to the current ones, as a new version."""
        return _new_version_reply(
            *editing.add_rules(self.staff, self.get_object(), **self.read_body(RuleChangeSerializer))
        )

    @extend_schema(request=RuleChangeSerializer, responses={202: NewVersionSerializer})
    @rules.mapping.put
    def replace_rules(self, request: Request, pk: str) -> Response:
        """Replace all rules, as a new version."""
        return _new_version_reply(
            *editing.replace_rules(self.staff, self.get_object(), **self.read_body(RuleChangeSerializer))
        )

    @extend_schema(request=RulesSerializer, responses={202: StartedJobSerializer})
    @action(["post"], detail=True, url_path="rules/preview")
    def preview(self, request: Request, pk: str) -> Response:
        """Change nothing; the job's result has each rule's hits, with examples, and the `etag` of the current rules."""
        return job_response(editing.preview_rules(self.staff, self.get_object(), **self.read_body(RulesSerializer)))

    @extend_schema(request=EtagSerializer, responses={202: NewVersionSerializer})
    @action(["post"], detail=True, url_path="rules/undo")
    def undo(self, request: Request, pk: str) -> Response:
        return _new_version_reply(*editing.undo_rules(self.staff, self.get_object(), **self.read_body(EtagSerializer)))

    @extend_schema(request=None, responses={202: StartedJobSerializer})
    @action(["post"], detail=True, url_path="rules/apply")
    def apply(self, request: Request, pk: str) -> Response:
        """Run the current rules over every answer again."""
        return job_response(editing.reapply_rules(self.staff, self.get_object()))

    @extend_schema(responses=RuleSetSerializer(many=True))
    @action(["get"], detail=True, url_path="rules/versions")
    def history(self, request: Request, pk: str) -> Response:
        rule_sets = current_rule_set(self.get_object()).project.rule_sets.order_by("-version")
        return self.paginated(rule_sets, RuleSetSerializer)
