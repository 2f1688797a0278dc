"""REST routes for entrances, their visits and their rewards."""

from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import OpenApiParameter, extend_schema, extend_schema_field, extend_schema_view
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.fields import empty
from rest_framework.request import Request
from rest_framework.response import Response

from crowd.api.promotion import MemberBatchField
from marketplaces import entrances
from marketplaces.link_files import count_links, link_facts
from marketplaces.models import Entrance, EntranceKind, Outcome, RewardState, Visit
from marketplaces.rewards import (
    VisitsPreview,
    preview_repricing,
    preview_settlement,
    reprice_visits,
    settle_rewards,
)
from marketplaces.visits import with_answer_counts
from projects.api.base import PROJECT_FILTER, EtagField, EtagSerializer, StaffViewSet

ENTRANCE_FILTERS = [PROJECT_FILTER, OpenApiParameter("entrance", int, description="Only those of this entrance.")]


def id_list_field(help_text: str, **options: Any) -> serializers.ListField:
    ids = serializers.IntegerField(min_value=1, max_value=2**62)
    return serializers.ListField(child=ids, max_length=20_000, help_text=help_text, **options)


class ExplicitBooleanField(serializers.BooleanField):
    """DRF reads a form that leaves it out as "no", which would close an entrance or free a payment to be sent again."""

    default_empty_html = empty


class VisitsPreviewSerializer(serializers.Serializer[VisitsPreview]):
    visits = serializers.ListField(child=serializers.IntegerField(), help_text="The visits that it will act on.")
    total = serializers.IntegerField(help_text="The sum of their rewards, in minor units.")
    currency = serializers.CharField()
    etag = EtagField(lambda effect: effect.facts)


class EntranceBatchField(MemberBatchField):
    default_error_messages = {"does_not_exist": "None of your projects has a batch with the id {pk_value}."}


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


_SETTINGS = list(dict.fromkeys(name for names in entrances.SETTINGS_BY_KIND.values() for name in names))


class EntranceSettingsSerializer(serializers.ModelSerializer[Entrance]):
    is_open = ExplicitBooleanField(required=False, help_text="Closing it stops new visits. Those under way go on.")

    class Meta:
        model = Entrance
        fields = _SETTINGS
        extra_kwargs = {"name": {"required": False}}


class EntranceChangeSerializer(EntranceSettingsSerializer):
    etag = EtagField()

    class Meta(EntranceSettingsSerializer.Meta):
        fields = [*_SETTINGS, "etag"]


class EntranceSerializer(EntranceSettingsSerializer):
    batch = EntranceBatchField()
    kind = serializers.CharField(help_text=f"One of: {', '.join(EntranceKind.values)}.")
    url = serializers.SerializerMethodField(help_text="The address to give out. Link and code has files instead.")
    arrivals = serializers.IntegerField(read_only=True, help_text="Visits, or sign-ups.")
    completed = serializers.IntegerField(read_only=True)
    etag = EtagField(entrances.entrance_facts, read_only=True)

    class Meta(EntranceSettingsSerializer.Meta):
        fields = ["id", "batch", "kind", "url", *_SETTINGS, "arrivals", "completed", "created_at", "etag"]

    def get_url(self, entrance: Entrance) -> str | None:
        return entrances.entry_url(entrance, self.context["request"])

    def to_representation(self, entrance: Entrance) -> dict[str, Any]:
        """Return an entrance without other kinds' settings, which would be refused if they were sent back."""
        foreign = set(_SETTINGS) - set(entrances.SETTINGS_BY_KIND[entrance.kind])
        return {name: value for name, value in super().to_representation(entrance).items() if name not in foreign}


class VisitSerializer(serializers.ModelSerializer[Visit]):
    answers = serializers.IntegerField()

    class Meta:
        model = Visit
        fields = [
            *["id", "worker", "assignment", "outcome", "answers", "wanted", "code", "reward", "reward_state"],
            *["status", "started_at", "ended_at"],
        ]


class VisitSearchSerializer(serializers.Serializer[None]):
    outcome = serializers.ChoiceField(Outcome.choices, required=False)
    reward_state = serializers.ChoiceField(RewardState.choices, required=False)


class RewardsChoiceSerializer(serializers.Serializer[None]):
    visits = id_list_field("Up to 200 visits' ids.")
    paid = ExplicitBooleanField(help_text="False says that the marketplace will not pay: their earnings are owed.")
    amount = serializers.IntegerField(
        min_value=1, max_value=100_000_000, required=False, help_text="What Prolific paid each partly approved visit."
    )


class RewardsSerializer(RewardsChoiceSerializer):
    etag = EtagField()


class ChangedVisitsSerializer(serializers.Serializer[None]):
    changed = serializers.IntegerField()


class LinksMadeSerializer(serializers.Serializer[Entrance]):
    count = serializers.SerializerMethodField()
    etag = EtagField(link_facts)

    def get_count(self, entrance: Entrance) -> int:
        return count_links(entrance)


@extend_schema_view(list=extend_schema(parameters=[PROJECT_FILTER, OpenApiParameter("batch", int)]))
class EntranceViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, StaffViewSet):
    queryset = entrances.with_arrival_counts(Entrance.objects.select_related("batch__project").order_by("id"))
    serializer_class = EntranceSerializer
    project_path = "batch__project"

    def get_queryset(self) -> QuerySet[Entrance]:
        rows, batch = super().get_queryset(), self.number_parameter("batch")
        return rows if batch is None else rows.filter(batch=batch)

    def create(self, request: Request) -> Response:
        """Without `reward`, a visit is taken to pay what its answers earn."""
        return self._reply(entrances.create_entrance(self.staff, **self.read_body(EntranceSerializer)), 201)

    @extend_schema(request=EntranceChangeSerializer)
    def partial_update(self, request: Request, pk: str) -> Response:
        entrance = self.get_object()
        return self._reply(
            entrances.change_entrance(self.staff, entrance, **self.read_body(EntranceChangeSerializer, True))
        )

    @extend_schema(parameters=[VisitSearchSerializer], responses=VisitSerializer(many=True))
    @action(["get"], detail=True)
    def visits(self, request: Request, pk: str) -> Response:
        entrance, search = self.get_object(), self.read_query(VisitSearchSerializer)
        visits = with_answer_counts(entrance.visits.filter(**search)).order_by("id")
        return self.paginated(visits, VisitSerializer)

    @extend_schema(request=RewardsSerializer, responses=ChangedVisitsSerializer)
    @action(["post"], detail=True)
    def rewards(self, request: Request, pk: str) -> Response:
        """Settle visits by hand. It tells the marketplace nothing, and a reward that is recorded as paid stays so."""
        entrance, body = self.get_object(), self.read_body(RewardsSerializer)
        changed = settle_rewards(
            self.staff, entrance, body["visits"], body["paid"], body.get("etag"), body.get("amount")
        )
        return Response({"changed": changed})

    @extend_schema(parameters=[RewardsChoiceSerializer], responses=VisitsPreviewSerializer)
    @rewards.mapping.get
    def preview_rewards(self, request: Request, pk: str) -> Response:
        """What settling these visits by hand would do."""
        entrance, query = self.get_object(), self.read_query(RewardsChoiceSerializer)
        preview = preview_settlement(entrance, query["visits"], query["paid"], query.get("amount"))
        return Response(VisitsPreviewSerializer(preview).data)

    @extend_schema(request=EtagSerializer, responses=ChangedVisitsSerializer)
    @action(["post"], detail=True)
    def reprice(self, request: Request, pk: str) -> Response:
        """After mending a mistyped `reward`: pending visits take it in place of the one that they began with."""
        return Response({"changed": reprice_visits(self.staff, self.get_object(), **self.read_body(EtagSerializer))})

    @extend_schema(responses=VisitsPreviewSerializer)
    @reprice.mapping.get
    def preview_reprice(self, request: Request, pk: str) -> Response:
        """The visits that repricing would change, with the rewards that they have now."""
        return Response(VisitsPreviewSerializer(preview_repricing(self.get_object())).data)

    @extend_schema(responses=LinksMadeSerializer)
    @action(["get"], detail=True)
    def links(self, request: Request, pk: str) -> Response:
        """How many links the entrance has, with the etag that guards making more."""
        return Response(LinksMadeSerializer(self.get_object()).data)

    def _reply(self, entrance: Entrance, status: int = 200) -> Response:
        return Response(self.get_serializer(self.get_queryset().get(pk=entrance.pk)).data, status)
