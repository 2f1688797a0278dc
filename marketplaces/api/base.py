from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import OpenApiParameter, extend_schema_field
from rest_framework import mixins, serializers
from rest_framework.fields import empty
from rest_framework.request import Request

from crowd.models import Batch
from marketplaces.effects import Effect
from marketplaces.models import Entrance
from projects.api.base import PROJECT_FILTER, EtagField, StaffViewSet

ENTRANCE_FILTERS = [PROJECT_FILTER, OpenApiParameter("entrance", int, description="Only those of this entrance.")]


def id_list(help_text: str, **options: Any) -> serializers.ListField:
    ids = serializers.IntegerField(min_value=1, max_value=2**62)
    return serializers.ListField(child=ids, max_length=20_000, help_text=help_text, **options)


class YesOrNo(serializers.BooleanField):
    """DRF reads a form that leaves it out as "no", which would close an entrance or free a payment to be sent again."""

    default_empty_html = empty


class VisitsPreviewSerializer(serializers.Serializer[Effect]):
    visits = serializers.ListField(child=serializers.IntegerField(), help_text="The visits that it will act on.")
    total = serializers.IntegerField(help_text="The sum of their rewards, in minor units.")
    currency = serializers.CharField()
    etag = EtagField(lambda effect: effect.facts)


def read_query(request: Request, serializer_class: type[serializers.Serializer[None]]) -> dict[str, Any]:
    query = serializer_class(data=request.query_params)
    query.is_valid(raise_exception=True)
    return dict(query.validated_data)


@extend_schema_field(int)
class MemberBatchField(serializers.PrimaryKeyRelatedField[Batch]):
    default_error_messages = {"does_not_exist": "None of your projects has a batch with the id {pk_value}."}

    def get_queryset(self) -> QuerySet[Batch]:
        return Batch.objects.filter(project__members=self.context["request"].user)


@extend_schema_field(int)
class MemberEntranceField(serializers.PrimaryKeyRelatedField[Entrance]):
    default_error_messages = {"does_not_exist": "None of your projects has an entrance with the id {pk_value}."}

    def get_queryset(self) -> QuerySet[Entrance]:
        return Entrance.objects.filter(batch__project__members=self.context["request"].user)


class OfEntranceViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, StaffViewSet):
    project_path = "entrance__batch__project"

    def get_queryset(self) -> QuerySet[Any]:
        rows, entrance = super().get_queryset(), self.number_parameter("entrance")
        return rows if entrance is None else rows.filter(entrance=entrance)
