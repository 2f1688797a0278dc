"""REST routes for workers' review tallies, and for promoting a pilot's workers to a whitelist."""

from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import OpenApiParameter, extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from crowd.access import whitelists_seen_by
from crowd.models import Batch, Whitelist
from crowd.review import promotion
from projects.api.base import EtagField, MemberProjectField, ProjectActionsViewSet, StaffViewSet, id_field


@extend_schema_field(int)
class MemberBatchField(serializers.PrimaryKeyRelatedField[Batch]):
    def get_queryset(self) -> QuerySet[Batch]:
        return Batch.objects.filter(project__members=self.context["request"].user)


class TallySerializer(serializers.Serializer[Any]):
    worker = serializers.IntegerField(source="worker.pk")
    name = serializers.CharField(source="worker.name")
    answers = serializers.IntegerField()
    reviewed = serializers.IntegerField()
    accepted = serializers.IntegerField()
    excluded = serializers.IntegerField()
    rejected = serializers.IntegerField()
    acceptance = serializers.FloatField(
        source="rate", allow_null=True, help_text="Accepted, as a fraction of reviewed."
    )
    suspicion = serializers.FloatField()
    judged = serializers.IntegerField(allow_null=True, help_text="Null unless a promotion names `judged_in`.")
    approved = serializers.IntegerField(allow_null=True, help_text="Of `judged`: those that most judges approved.")


class PromotionRuleSerializer(serializers.Serializer[None]):
    project = MemberProjectField()
    batch = MemberBatchField(required=False, allow_null=True, help_text="Without one, the whole project counts.")
    min_reviewed = serializers.IntegerField(required=False, **promotion.MIN_REVIEWED_BOUNDS)
    min_accepted_percent = serializers.DecimalField(required=False, max_digits=5, **promotion.PERCENT_BOUNDS)
    judged_in = MemberBatchField(
        required=False, allow_null=True, help_text="A batch of judgments. Without one, the two above are required."
    )
    min_judged = serializers.IntegerField(required=False, help_text="By default 5.", **promotion.MIN_JUDGED_BOUNDS)
    min_approved_percent = serializers.DecimalField(
        required=False, max_digits=5, help_text="By default 80.", **promotion.PERCENT_BOUNDS
    )
    good = serializers.DictField(required=False, help_text="By question of `judged_in`, the answers that approve.")

    def validate(self, body: dict[str, Any]) -> dict[str, Any]:
        if body.get("judged_in") is None:
            if missing := [name for name in ("min_reviewed", "min_accepted_percent") if name not in body]:
                raise serializers.ValidationError(dict.fromkeys(missing, "This field is required."))
            if body.keys() & {"min_judged", "min_approved_percent", "good"}:
                raise serializers.ValidationError({"judged_in": "Name the batch of judgments that is to count."})
        elif body.get("min_reviewed") and "min_accepted_percent" not in body:
            raise serializers.ValidationError({"min_accepted_percent": "This is required with `min_reviewed`."})
        return body


class PromotionSerializer(PromotionRuleSerializer):
    only = serializers.ListField(child=id_field(), required=False, help_text="Add nobody but these, as from a preview.")
    etag = EtagField()


class PromotedSerializer(serializers.Serializer[Any]):
    workers = TallySerializer(many=True)


def _listing(found: list[promotion.WorkerTally]) -> Response:
    return Response(PromotedSerializer({"workers": found}).data)


@extend_schema(tags=["workers"])
class TallyViewSet(ProjectActionsViewSet):
    @extend_schema(parameters=[OpenApiParameter("batch", int)], responses=TallySerializer(many=True))
    @action(["get"], detail=True)
    def tallies(self, request: Request, pk: str) -> Response:
        """How each worker's answers have fared in review."""
        found = promotion.worker_tallies(self.get_object(), self.number_parameter("batch"))
        return self.paginated(found, TallySerializer)


class PromotionViewSet(StaffViewSet):
    queryset = Whitelist.objects.all()
    project_path = None

    def get_queryset(self) -> QuerySet[Whitelist]:
        return whitelists_seen_by(self.staff)

    @extend_schema(request=PromotionSerializer, responses=PromotedSerializer)
    @action(["post"], detail=True)
    def promote(self, request: Request, pk: str) -> Response:
        """Add those who meet the rule, and list them. Blocked workers never do."""
        whitelist, body = self.get_object(), self.read_body(PromotionSerializer)
        only, etag = body.pop("only", None), body.pop("etag", None)
        return _listing(promotion.promote(self.staff, whitelist, promotion.PromotionRule(**body), only, etag))

    @extend_schema(request=PromotionRuleSerializer, responses=PromotedSerializer)
    @action(["post"], detail=True, url_path="promote/preview")
    def preview(self, request: Request, pk: str) -> Response:
        """List those whom the rule would add, and change nothing."""
        return _listing(
            promotion.preview_promotion(
                self.get_object(), promotion.PromotionRule(**self.read_body(PromotionRuleSerializer))
            )
        )
