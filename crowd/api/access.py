"""A serializer field that knows only the whitelists that the caller sees."""

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from crowd.access import whitelists_seen_by
from crowd.models import Whitelist


@extend_schema_field(int)
class SeenWhitelistField(serializers.PrimaryKeyRelatedField[Whitelist]):
    default_error_messages = {"does_not_exist": "No whitelist has the id {pk_value}."}

    def get_queryset(self) -> QuerySet[Whitelist]:
        return whitelists_seen_by(self.context["request"].user)
