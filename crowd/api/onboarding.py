"""Routes for consent texts and onboardings: first those for staff, then those for workers."""

from django.http import Http404, HttpResponseBase
from drf_spectacular.utils import OpenApiParameter, extend_schema, extend_schema_field, extend_schema_view
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from crowd.api.items import media_response
from crowd.api.work import WorkerRoutes, with_media_url
from crowd.models import Batch, BatchState, Consent, ConsentText, Onboarding, OnboardingEntry, OnboardingResult
from crowd.onboarding import consent_form, declaration, editing
from crowd.onboarding.comprehension_check import (
    edition_of,
    items_shown_in,
    onboarding_for,
    questions_to_ask,
    result_for,
    shown_item,
    take_check,
)
from crowd.work.eligibility import RefusalReason
from crowd.work.worker_status import WorkerStatus
from crowd.workers.own_record import present_to_worker
from projects.api.base import (
    PROJECT_FILTER,
    EtagField,
    MemberProjectField,
    ProjectActionsViewSet,
    StaffViewSet,
    id_field,
)
from projects.apps import ID_PATTERN


class ConsentTextSerializer(serializers.ModelSerializer[ConsentText]):
    agreed = serializers.IntegerField(read_only=True, default=0, help_text="How many workers did.")
    etag = EtagField(consent_form.consent_facts)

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
class ConsentViewSet(ProjectActionsViewSet):
    @extend_schema(responses=ConsentTextSerializer(many=True))
    @action(["get"], detail=True)
    def consent(self, request: Request, pk: str) -> Response:
        """The versions of the consent text. The first is the current one."""
        return self.paginated(consent_form.consent_versions(self.get_object()), ConsentTextSerializer)

    @extend_schema(request=ConsentTextSerializer, responses={201: ConsentTextSerializer})
    @consent.mapping.post
    def add_version(self, request: Request, pk: str) -> Response:
        """Every worker is asked to agree to it before their next item. 409 if it is the current text."""
        added = consent_form.add_consent_text(self.staff, self.get_object(), **self.read_body(ConsentTextSerializer))
        return Response(ConsentTextSerializer(added).data, status=201)

    @extend_schema(
        parameters=[OpenApiParameter("version", int), OpenApiParameter("worker", int)],
        responses=AgreementSerializer(many=True),
    )
    @action(["get"], detail=True, url_path="consent/agreements")
    def agreements(self, request: Request, pk: str) -> Response:
        """Who agreed to which version, and when."""
        found = consent_form.find_agreements(
            self.get_object(), self.number_parameter("version"), self.number_parameter("worker")
        )
        return self.paginated(found, AgreementSerializer)


class _EntrySerializer(serializers.Serializer[None]):
    text = serializers.CharField()
    item = serializers.IntegerField(required=False, allow_null=True, help_text="An item of the project, to show.")


class OnboardingExampleSerializer(_EntrySerializer):
    good = serializers.BooleanField()
    reason = serializers.CharField()


class OnboardingQuestionSerializer(_EntrySerializer):
    choices = serializers.ListField(
        child=serializers.CharField(), min_length=editing.MIN_CHOICES, max_length=editing.MAX_CHOICES
    )
    right = serializers.IntegerField(help_text="The right choice's place, from 0.")


# crowd.onboarding.editing checks these as plain JSON, since a nested serializer would silently drop a misspelt field.
@extend_schema_field(OnboardingExampleSerializer(many=True))
class _ExamplesField(serializers.JSONField):
    pass


@extend_schema_field(OnboardingQuestionSerializer(many=True))
class _QuestionsField(serializers.JSONField):
    pass


class OnboardingChangeSerializer(serializers.ModelSerializer[Onboarding]):
    examples = _ExamplesField(required=False)
    questions = _QuestionsField(required=False)
    etag = EtagField(editing.onboarding_facts)

    class Meta:
        model = Onboarding
        fields = ["name", "examples", "questions", "etag"]


class OnboardingSerializer(OnboardingChangeSerializer):
    project = MemberProjectField()
    passed = serializers.IntegerField(read_only=True, default=0)
    failed = serializers.IntegerField(read_only=True, default=0)
    trying = serializers.IntegerField(read_only=True, default=0, help_text="Workers with an attempt left.")
    etag = EtagField(editing.onboarding_facts, read_only=True)
    deletion_etag = EtagField(editing.deletion_facts, read_only=True)

    class Meta(OnboardingChangeSerializer.Meta):
        fields = ["id", "project", *OnboardingChangeSerializer.Meta.fields]
        fields += ["passed", "failed", "trying", "created_at", "deletion_etag"]


class CheckResultSerializer(serializers.ModelSerializer[OnboardingResult]):
    name = serializers.CharField(source="worker.name")
    outcome = serializers.CharField(read_only=True, help_text="`passed`, `failed` or `trying`.")
    etag = EtagField(editing.result_facts)

    class Meta:
        model = OnboardingResult
        fields = ["worker", "name", "attempts", "outcome", "etag"]


class ResetCheckSerializer(serializers.Serializer[None]):
    worker = id_field()
    etag = EtagField()


@extend_schema_view(list=extend_schema(parameters=[PROJECT_FILTER]))
class OnboardingViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, StaffViewSet):
    queryset = editing.with_result_counts(Onboarding.objects.order_by("id"))
    serializer_class = OnboardingSerializer

    def create(self, request: Request) -> Response:
        """Give its id to a batch as `onboarding`."""
        created = editing.create_onboarding(self.staff, **self.read_body(OnboardingSerializer))
        return Response(OnboardingSerializer(created).data, status=201)

    @extend_schema(request=OnboardingChangeSerializer)
    def partial_update(self, request: Request, pk: str) -> Response:
        """A list that is given replaces the old one. Earlier results stand."""
        found, changes = self.get_object(), self.read_body(OnboardingChangeSerializer, partial=True)
        editing.change_onboarding(self.staff, found, **changes)
        return self.retrieve(request, pk)

    @extend_schema(parameters=[OpenApiParameter("etag", str, description="Its `deletion_etag`, as a guard.")])
    def destroy(self, request: Request, pk: str) -> Response:
        """With its results. 409 while a batch uses it."""
        editing.delete_onboarding(self.staff, self.get_object(), request.query_params.get("etag"))
        return Response(status=204)

    @extend_schema(responses=CheckResultSerializer(many=True))
    @action(["get"], detail=True)
    def results(self, request: Request, pk: str) -> Response:
        return self.paginated(editing.results_of(self.get_object()), CheckResultSerializer)

    @extend_schema(request=ResetCheckSerializer)
    @action(["post"], detail=True)
    def reset(self, request: Request, pk: str) -> Response:
        """Forget one worker's result, which gives them both attempts again."""
        found, body = self.get_object(), self.read_body(ResetCheckSerializer)
        editing.reset_result(self.staff, found, body["worker"], body.get("etag"))
        return self.retrieve(request, pk)


class ConsentFormSerializer(serializers.Serializer[None]):
    version = serializers.IntegerField(help_text="The one that the worker was shown.")
    text = serializers.CharField(read_only=True)
    agreed = serializers.BooleanField(read_only=True)


class DeclarationFormSerializer(serializers.Serializer[None]):
    text = serializers.CharField(allow_null=True, help_text="Null if the batch asks for no declaration.")
    agreed = serializers.BooleanField()
    notices = serializers.ListField(child=serializers.CharField(), help_text="What the batch counts and checks.")


class CheckStateSerializer(serializers.Serializer[OnboardingResult]):
    passed = serializers.BooleanField()
    attempts = serializers.IntegerField(help_text="Used so far.")
    attempts_left = serializers.IntegerField()


class IntroductionSerializer(CheckStateSerializer):
    instructions = serializers.CharField()
    examples = serializers.ListField(child=serializers.DictField(), help_text="`good`, `text`, `reason`, `item`.")
    questions = serializers.ListField(child=serializers.DictField(), help_text="`text`, `choices`, `item`.")
    edition = serializers.CharField(help_text="Changes when the questions do.")


class AttemptSerializer(serializers.Serializer[None]):
    attempt = serializers.IntegerField(min_value=1, help_text="`attempts` + 1. Sending it again is harmless.")
    edition = serializers.CharField()
    choices = serializers.ListField(child=serializers.IntegerField(), help_text="One a question: its place, from 0.")


@extend_schema(tags=["work"], parameters=[OpenApiParameter("id", int, "path", description="The batch's.")])
class OwnGatesViewSet(WorkerRoutes):
    @extend_schema(responses=ConsentFormSerializer)
    @action(["get"], detail=True)
    def consent(self, request: Request, pk: str) -> Response:
        """The current consent text of the batch's project. 404 if it has none."""
        status = self._admitted(pk)
        text = consent_form.current_consent_text(status.project_id)
        if text is None:
            raise Http404("This batch's project has no consent text.")
        return Response({"version": text.version, "text": text.text, "agreed": not status.needs_consent})

    @extend_schema(request=ConsentFormSerializer, responses=ConsentFormSerializer)
    @consent.mapping.post
    def agree(self, request: Request, pk: str) -> Response:
        """Agree to this version; 409 if it is not the current one. To decline, send nothing."""
        batch_id = self._admitted(pk).batch_id
        text = consent_form.record_consent(self.worker, batch_id, **self.read_body(ConsentFormSerializer)).text
        return Response({"version": text.version, "text": text.text, "agreed": True})

    @extend_schema(responses=DeclarationFormSerializer)
    @action(["get"], detail=True)
    def declaration(self, request: Request, pk: str) -> Response:
        """The batch's no-AI declaration, and the sentences that tell a worker what it counts."""
        batch = Batch.objects.get(pk=self._admitted(pk).batch_id)
        return Response(
            {
                "text": declaration.declaration_text() if batch.ask_declaration else None,
                "agreed": batch.declarations.filter(worker=self.worker).exists(),
                "notices": declaration.notices_for(batch),
            }
        )

    @extend_schema(request=None, responses=DeclarationFormSerializer)
    @declaration.mapping.post
    def declare(self, request: Request, pk: str) -> Response:
        """Make the declaration; 409 if the batch asks for none. To decline, send nothing."""
        declaration.record_declaration(self.worker, self._admitted(pk).batch_id)
        return self.declaration(request, pk)

    @extend_schema(responses=IntroductionSerializer)
    @action(["get"], detail=True)
    def onboarding(self, request: Request, pk: str) -> Response:
        """The instructions, examples and questions. 404 if the batch has no onboarding."""
        onboarding, batch = onboarding_for(self._admitted(pk)), Batch.objects.get(pk=pk)
        shown = present_to_worker(items_shown_in(onboarding), batch)

        def pictured(entry: OnboardingEntry) -> OnboardingEntry:
            item = shown.get(entry["item"])
            url = f"/api/v1/batches/{pk}/onboarding/media/{entry['item']}/"
            return {**entry, "item": with_media_url(item, url) if item else None}

        return Response(
            {
                **CheckStateSerializer(result_for(self.worker.pk, onboarding)).data,
                "instructions": batch.instructions,
                "examples": list(map(pictured, onboarding.examples)),
                "questions": list(map(pictured, questions_to_ask(onboarding))),
                "edition": edition_of(onboarding),
            }
        )

    @extend_schema(request=AttemptSerializer, responses=CheckStateSerializer)
    @onboarding.mapping.post
    def take_check(self, request: Request, pk: str) -> Response:
        """A 400 or a 409 uses no attempt."""
        batch_id = self._admitted(pk).batch_id
        result = take_check(self.worker, batch_id, **self.read_body(AttemptSerializer))
        return Response(CheckStateSerializer(result).data)

    @extend_schema(parameters=[OpenApiParameter("item", int, "path")], responses={(200, "image/jpeg"): bytes})
    @action(["get"], detail=True, url_path=f"onboarding/media/(?P<item>{ID_PATTERN})")
    def media(self, request: Request, pk: str, item: str) -> HttpResponseBase:
        pictured = shown_item(self._admitted(pk), int(item))
        return media_response(pictured.kind, pictured.pk)

    def _admitted(self, batch_id: str) -> WorkerStatus:
        status = self.admitted_status(int(batch_id))
        if status.batch_state == BatchState.DRAFT:
            raise Http404(RefusalReason.NOT_OPEN.message)
        return status
