"""Staff routes for consent texts and onboardings."""

from typing import Any

from drf_spectacular.utils import OpenApiParameter, extend_schema, extend_schema_field, extend_schema_view
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.routers import SimpleRouter

from crowd.api.own_gates import OwnGatesViewSet
from crowd.api.own_record import OwnRecordViewSet
from crowd.api.search import id_field
from crowd.gates import check, consent, onboarding
from crowd.gates.material import MAX_CHOICES
from crowd.models import Consent, ConsentText, Onboarding, OnboardingResult
from projects.api.base import PROJECT_FILTER, EtagField, MemberProjectField, StaffViewSet
from projects.api.permissions import IsAdmin
from projects.models import Project


class ConsentTextSerializer(serializers.ModelSerializer[ConsentText]):
    agreed = serializers.IntegerField(read_only=True, default=0, help_text="How many workers did.")
    etag = EtagField(consent.consent_facts)

    class Meta:
        model = ConsentText
        fields = ["version", "text", "agreed", "created_at", "etag"]
        read_only_fields = ["version"]


class AgreementSerializer(serializers.ModelSerializer[Consent]):
    name = serializers.CharField(source="worker.name")
    version = serializers.IntegerField(source="text.version")

    class Meta:
        model = Consent
        fields = ["worker", "name", "version", "created_at"]


@extend_schema(tags=["consent"])
class ConsentViewSet(StaffViewSet):
    queryset = Project.objects.all()
    permission_classes = [IsAdmin]
    project_path = "pk"

    @extend_schema(responses=ConsentTextSerializer(many=True))
    @action(["get"], detail=True)
    def consent(self, request: Request, pk: str) -> Response:
        """The versions of the consent text. The first is the current one."""
        page = self.paginate_queryset(consent.versions(self.get_object()))
        return self.get_paginated_response(ConsentTextSerializer(page, many=True).data)

    @extend_schema(request=ConsentTextSerializer, responses={201: ConsentTextSerializer})
    @consent.mapping.post
    def add_version(self, request: Request, pk: str) -> Response:
        """Every worker is asked to agree to it before their next item. 409 if it is the current text."""
        added = consent.add_consent_text(self.staff, self.get_object(), **self.read_body(ConsentTextSerializer))
        return Response(ConsentTextSerializer(added).data, status=201)

    @extend_schema(
        parameters=[OpenApiParameter("version", int), OpenApiParameter("worker", int)],
        responses=AgreementSerializer(many=True),
    )
    @action(["get"], detail=True, url_path="consent/agreements")
    def agreements(self, request: Request, pk: str) -> Response:
        """Who agreed to which version, and when."""
        found = consent.agreements(self.get_object(), self.number_parameter("version"), self.number_parameter("worker"))
        return self.get_paginated_response(AgreementSerializer(self.paginate_queryset(found), many=True).data)


class _EntrySerializer(serializers.Serializer[None]):
    text = serializers.CharField()
    item = serializers.IntegerField(required=False, allow_null=True, help_text="An item of the project, to show.")


class OnboardingExampleSerializer(_EntrySerializer):
    good = serializers.BooleanField()
    reason = serializers.CharField()


class OnboardingQuestionSerializer(_EntrySerializer):
    choices = serializers.ListField(child=serializers.CharField(), min_length=2, max_length=MAX_CHOICES)
    right = serializers.IntegerField(help_text="The right choice's place, from 0.")


# Plain JSON, which crowd.gates.material checks: a nested serializer would drop a misspelt field without a word.
@extend_schema_field(OnboardingExampleSerializer(many=True))
class _ExamplesField(serializers.JSONField):
    pass


@extend_schema_field(OnboardingQuestionSerializer(many=True))
class _QuestionsField(serializers.JSONField):
    pass


class OnboardingChangeSerializer(serializers.ModelSerializer[Onboarding]):
    examples = _ExamplesField(required=False)
    questions = _QuestionsField(required=False)
    etag = EtagField(onboarding.onboarding_facts)

    class Meta:
        model = Onboarding
        fields = ["name", "examples", "questions", "etag"]


class OnboardingSerializer(OnboardingChangeSerializer):
    project = MemberProjectField()
    passed = serializers.IntegerField(read_only=True, default=0)
    failed = serializers.IntegerField(read_only=True, default=0)
    trying = serializers.IntegerField(read_only=True, default=0, help_text="Workers with an attempt left.")
    etag = EtagField(onboarding.onboarding_facts, read_only=True)
    deletion_etag = EtagField(onboarding.deletion_facts, read_only=True)

    class Meta(OnboardingChangeSerializer.Meta):
        fields = [
            "id",
            "project",
            *OnboardingChangeSerializer.Meta.fields,
            "passed",
            "failed",
            "trying",
            "created_at",
            "deletion_etag",
        ]


class CheckResultSerializer(serializers.ModelSerializer[OnboardingResult]):
    name = serializers.CharField(source="worker.name")
    outcome = serializers.SerializerMethodField(help_text="`passed`, `failed` or `trying`.")
    etag = EtagField(onboarding.result_facts)

    class Meta:
        model = OnboardingResult
        fields = ["worker", "name", "attempts", "outcome", "etag"]

    def get_outcome(self, result: OnboardingResult) -> str:
        return check.outcome_of(result)


class ResetCheckSerializer(serializers.Serializer[None]):
    worker = id_field()
    etag = EtagField()


@extend_schema_view(list=extend_schema(parameters=[PROJECT_FILTER]))
class OnboardingViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, StaffViewSet):
    queryset = onboarding.with_counts(Onboarding.objects.order_by("id"))
    serializer_class = OnboardingSerializer
    permission_classes = [IsAdmin]

    def create(self, request: Request) -> Response:
        """Give its id to a batch as `onboarding`."""
        created = onboarding.create_onboarding(self.staff, **self.read_body(OnboardingSerializer))
        return Response(OnboardingSerializer(created).data, status=201)

    @extend_schema(request=OnboardingChangeSerializer)
    def partial_update(self, request: Request, pk: str) -> Response:
        """A list that is given replaces the old one. Earlier results stand."""
        found = self.get_object()
        changes: dict[str, Any] = self.read_body(OnboardingChangeSerializer, partial=True)
        onboarding.change_onboarding(self.staff, found, **changes)
        return self.retrieve(request, pk)

    @extend_schema(parameters=[OpenApiParameter("etag", str, description="Its `deletion_etag`, as a guard.")])
    def destroy(self, request: Request, pk: str) -> Response:
        """With its results. 409 while a batch uses it."""
        onboarding.delete_onboarding(self.staff, self.get_object(), request.query_params.get("etag"))
        return Response(status=204)

    @extend_schema(responses=CheckResultSerializer(many=True))
    @action(["get"], detail=True)
    def results(self, request: Request, pk: str) -> Response:
        page = self.paginate_queryset(onboarding.results_of(self.get_object()))
        return self.get_paginated_response(CheckResultSerializer(page, many=True).data)

    @extend_schema(request=ResetCheckSerializer)
    @action(["post"], detail=True)
    def reset(self, request: Request, pk: str) -> Response:
        """Forget one worker's result, which gives them both attempts again."""
        found, body = self.get_object(), self.read_body(ResetCheckSerializer)
        onboarding.reset_result(self.staff, found, body["worker"], body.get("etag"))
        return self.retrieve(request, pk)


router = SimpleRouter()
router.register("projects", ConsentViewSet, "consent")
router.register("onboardings", OnboardingViewSet)
router.register("batches", OwnGatesViewSet, "own-gates")
router.register("me", OwnRecordViewSet, "own-record")
