"""The search that listing, bulk decisions, the queue and audits share."""

from typing import Any

from rest_framework import serializers

from crowd.kinds import KINDS
from crowd.review.search import STATUSES
from projects.api.base import MemberProjectField


def id_field(**options: Any) -> serializers.IntegerField:
    return serializers.IntegerField(min_value=1, max_value=2**63 - 1, **options)


class SearchSerializer(serializers.Serializer[None]):
    kind = serializers.CharField(required=False)
    batch = id_field(required=False)
    worker = id_field(required=False)
    worker_name = serializers.CharField(required=False, max_length=200, help_text="Any part of it.")
    item = id_field(required=False)
    review = id_field(required=False, help_text="Only answers that this review was given to.")
    status = serializers.ChoiceField(list(STATUSES), required=False)
    unreviewed = serializers.BooleanField(required=False, help_text="Narrows any other status to the unreviewed.")
    rule = serializers.CharField(required=False, help_text="Only answers that the rule of this name hits.")
    text = serializers.CharField(required=False, max_length=500, help_text="Any part; width and case are ignored.")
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
