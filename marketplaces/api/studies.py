"""REST routes that plan, draft, check and publish a study on Prolific."""

from functools import partial

from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from crowd.models import Batch
from marketplaces.api.entrances import EntranceBatchField, EntranceSerializer
from marketplaces.entrances import study_url, with_arrival_counts
from marketplaces.models import Entrance, Publication, PublicationState, validate_prolific_id
from marketplaces.prolific import publishing
from marketplaces.prolific.checking import StudyCheck, check_study
from marketplaces.prolific.drafting import draft_study
from marketplaces.prolific.planning import MAX_MINUTES, MAX_PLACES, StudyPlan, plan_study
from projects.api.base import EtagField, StaffViewSet
from projects.etags import MAX_ETAG_LENGTH


def _optional_count(most: int, help_text: str) -> serializers.IntegerField:
    return serializers.IntegerField(min_value=1, max_value=most, required=False, help_text=help_text)


class StudyChoicesSerializer(serializers.Serializer[None]):
    answers_per_visit = serializers.IntegerField(min_value=1, max_value=10_000)
    pilot = EntranceBatchField(required=False, help_text="Default: this batch, or the latest answered one of its kind.")
    minutes = _optional_count(MAX_MINUTES, "Default: from the pilot's median time.")
    reward = _optional_count(100_000_000, "In minor units. Default: the minutes at the recommended wage.")
    places = _optional_count(MAX_PLACES, "Default: enough for the answers that the batch wants.")


class StudyDraftSerializer(StudyChoicesSerializer):
    name = serializers.CharField(max_length=200, help_text="Participants see it.")
    description = serializers.CharField(max_length=10_000, help_text="Plain text, which participants see.")
    prolific_project = serializers.CharField(required=False, validators=[validate_prolific_id])
    etag = EtagField()


class StudyPlanSerializer(serializers.Serializer[StudyPlan]):
    answers_per_visit = serializers.IntegerField()
    minutes = serializers.IntegerField()
    timing = serializers.CharField(help_text="How the minutes were found.")
    reward = serializers.IntegerField()
    places = serializers.IntegerField()
    currency = serializers.CharField(source="batch.project.currency")
    etag = EtagField(lambda plan: plan.facts)


class DraftViewSet(StaffViewSet):
    queryset = Batch.objects.select_related("project")

    @extend_schema(parameters=[StudyChoicesSerializer], responses=StudyPlanSerializer)
    @action(["get"], detail=True, url_path="prolific-study")
    def plan(self, request: Request, pk: str) -> Response:
        """The length, reward and places that a study of this batch would have. Prolific is not asked."""
        batch = self.get_object()
        return Response(StudyPlanSerializer(plan_study(batch, **self.read_query(StudyChoicesSerializer))).data)

    @extend_schema(request=StudyDraftSerializer, responses={201: EntranceSerializer})
    @plan.mapping.post
    def draft(self, request: Request, pk: str) -> Response:
        """Make a draft study on Prolific, and its entrance. It costs nothing until it is published."""
        batch, body = self.get_object(), self.read_body(StudyDraftSerializer)
        choices = {name: body.pop(name) for name in StudyChoicesSerializer().get_fields() if name in body}
        made = draft_study(self.staff, plan_study(batch, **choices), partial(study_url, request=request), **body)
        entrance = with_arrival_counts(Entrance.objects.all()).get(pk=made.pk)
        return Response(EntranceSerializer(entrance, context=self.get_serializer_context()).data, 201)


class PublicationSerializer(serializers.ModelSerializer[Publication]):
    state = serializers.CharField(help_text=f"One of: {', '.join(PublicationState.values)}.")

    class Meta:
        model = Publication
        fields = ["state", "places", "reward", "price", "sent_at", "problem"]


class StudyCheckSerializer(serializers.Serializer[StudyCheck]):
    name = serializers.CharField(source="study.name")
    status = serializers.CharField(source="study.status", help_text="As Prolific gives it.")
    places = serializers.IntegerField(source="study.places")
    minutes = serializers.IntegerField(source="study.minutes")
    reward = serializers.IntegerField(source="study.reward")
    price = serializers.IntegerField(help_text="Of all its places, with fees and tax, in minor units.")
    currency = serializers.CharField(source="study.currency")
    problems = serializers.ListField(child=serializers.CharField(), help_text="Where it differs from the entrance.")
    warnings = serializers.ListField(child=serializers.CharField())
    why_not_publishable = serializers.SerializerMethodField(help_text="Empty if it can be published.")
    publication = serializers.SerializerMethodField(help_text="The latest request to publish it.")
    etag = EtagField(publishing.publishing_facts)

    def get_why_not_publishable(self, check: StudyCheck) -> str:
        return publishing.why_not_publishable(check)

    @extend_schema_field(PublicationSerializer(allow_null=True))
    def get_publication(self, check: StudyCheck) -> object:
        latest = publishing.latest_publication(check.entrance)
        return latest and PublicationSerializer(latest).data


class PublishSerializer(serializers.Serializer[None]):
    etag = serializers.CharField(max_length=MAX_ETAG_LENGTH, help_text="Of the study and price that you confirm.")


class PublishingViewSet(StaffViewSet):
    queryset = Entrance.objects.select_related("batch__project")
    project_path = "batch__project"

    @extend_schema(responses=StudyCheckSerializer)
    @action(["get"], detail=True)
    def study(self, request: Request, pk: str) -> Response:
        """The study as Prolific has it now, with its price and its differences from the entrance."""
        entrance = self.get_object()
        return Response(StudyCheckSerializer(check_study(entrance, study_url(entrance, request))).data)

    @extend_schema(request=PublishSerializer, responses=PublicationSerializer)
    @action(["post"], detail=True)
    def publish(self, request: Request, pk: str) -> Response:
        """Publish the study, once. If Prolific gave no clear answer, the `state` is `unknown`."""
        entrance, body = self.get_object(), self.read_body(PublishSerializer)
        publication = publishing.publish_study(self.staff, entrance, study_url(entrance, request), body["etag"])
        return Response(PublicationSerializer(publication).data)

    @extend_schema(request=None, responses=PublicationSerializer)
    @action(["post"], detail=True, url_path="settle-publication")
    def settle_publication(self, request: Request, pk: str) -> Response:
        """Ask Prolific what became of an `unknown` request to publish. It publishes nothing."""
        return Response(PublicationSerializer(publishing.settle_publication(self.staff, self.get_object())).data)
