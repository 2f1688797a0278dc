"""The REST routes for events, webhooks and their deliveries. All are for admins."""

from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from projects.api.base import (
    ETAG_PARAMETER,
    PROJECT_FILTER,
    EtagField,
    EtagSerializer,
    MemberProjectField,
    StaffViewSet,
    id_field,
)
from webhooks import actions
from webhooks.models import MAX_URL_LENGTH, SUBSCRIBABLE, Delivery, DeliveryState, Event, EventType, Webhook


class EventSerializer(serializers.ModelSerializer[Event]):
    message_id = serializers.CharField(help_text="The `webhook-id` under which it is sent.")

    class Meta:
        model = Event
        fields = ["id", "project", "type", "data", "message_id", "created_at"]


class EventQuerySerializer(serializers.Serializer[Any]):
    type = serializers.ChoiceField(EventType.choices, required=False)


class DeliverySerializer(serializers.ModelSerializer[Delivery]):
    event = EventSerializer()
    problem = serializers.SerializerMethodField(help_text="A code for why the last attempt failed.")
    error = serializers.SerializerMethodField(help_text="The same in a sentence.")

    class Meta:
        model = Delivery
        fields = ["id", "webhook", "event", "state", "attempts", "attempted_at", "next_attempt_at"]
        fields += ["status", "problem", "error"]

    def get_problem(self, delivery: Delivery) -> str | None:
        return delivery.problem or None

    def get_error(self, delivery: Delivery) -> str | None:
        return delivery.get_problem_display() or None


class DeliveryQuerySerializer(serializers.Serializer[Any]):
    webhook = id_field(required=False)
    event = id_field(required=False)
    state = serializers.ChoiceField(DeliveryState.choices, required=False)


class WebhookSettingsSerializer(serializers.Serializer[Any]):
    url = serializers.CharField(max_length=MAX_URL_LENGTH, help_text="On a host that the operator allows.")
    events = serializers.ListField(
        child=serializers.ChoiceField(SUBSCRIBABLE), required=False, help_text="A new webhook without it gets them all."
    )
    paused = serializers.BooleanField(required=False, help_text="Its deliveries wait until it is resumed.")


class NewWebhookSerializer(WebhookSettingsSerializer):
    project = MemberProjectField()


class WebhookChangeSerializer(WebhookSettingsSerializer):
    etag = EtagField()


class WebhookSerializer(serializers.ModelSerializer[Webhook]):
    events = serializers.ListField(child=serializers.ChoiceField(SUBSCRIBABLE))
    pending = serializers.IntegerField(help_text="Deliveries that are waiting or being sent.")
    failed = serializers.IntegerField(help_text="Deliveries that were given up.")
    etag = EtagField(actions.webhook_facts)

    class Meta:
        model = Webhook
        fields = ["id", "project", "url", "events", "paused", "pending", "failed", "created_at", "rotated_at", "etag"]


class WebhookWithSecretSerializer(WebhookSerializer):
    secret = serializers.SerializerMethodField(help_text="It is never shown again.")

    class Meta(WebhookSerializer.Meta):
        fields = [*WebhookSerializer.Meta.fields, "secret"]

    def get_secret(self, webhook: Webhook) -> str:
        return str(self.context["secret"])


class ResentSerializer(serializers.Serializer[Any]):
    deliveries = serializers.IntegerField(help_text="How many were queued again.")


@extend_schema_view(list=extend_schema(parameters=[PROJECT_FILTER, EventQuerySerializer]))
class EventViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, StaffViewSet):
    """What has happened in a project in the last 30 days, newest first."""

    queryset = Event.objects.order_by("-id")
    serializer_class = EventSerializer

    def filter_queryset(self, queryset: QuerySet[Any]) -> QuerySet[Any]:
        return queryset.filter(**self.read_query(EventQuerySerializer)) if self.action == "list" else queryset


@extend_schema_view(list=extend_schema(parameters=[PROJECT_FILTER, DeliveryQuerySerializer]))
class DeliveryViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, StaffViewSet):
    """The sending of one event to one webhook."""

    queryset = Delivery.objects.select_related("event").order_by("-id")
    serializer_class = DeliverySerializer
    project_path = "webhook__project"

    def filter_queryset(self, queryset: QuerySet[Any]) -> QuerySet[Any]:
        return queryset.filter(**self.read_query(DeliveryQuerySerializer)) if self.action == "list" else queryset

    @extend_schema(request=None)
    @action(["post"], detail=True)
    def resend(self, request: Request, pk: str) -> Response:
        """Send it again under the same `webhook-id`, with a fresh round of attempts."""
        actions.resend_delivery(self.staff, self.get_object())
        return self.retrieve(request)


@extend_schema_view(list=extend_schema(parameters=[PROJECT_FILTER]))
class WebhookViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, StaffViewSet):
    """A URL that is sent a project's events, signed as Standard Webhooks."""

    queryset = actions.with_counts(Webhook.objects.order_by("id"))
    serializer_class = WebhookSerializer

    @extend_schema(request=NewWebhookSerializer, responses={201: WebhookWithSecretSerializer})
    def create(self, request: Request) -> Response:
        return self._with_secret(*actions.create_webhook(self.staff, **self.read_body(NewWebhookSerializer)), 201)

    @extend_schema(request=WebhookChangeSerializer)
    def partial_update(self, request: Request, pk: str) -> Response:
        """Change its URL or its events, or pause or resume it."""
        actions.change_webhook(self.staff, self.get_object(), **self.read_body(WebhookChangeSerializer, partial=True))
        return self.retrieve(request)

    @extend_schema(parameters=[ETAG_PARAMETER])
    def destroy(self, request: Request, pk: str) -> Response:
        """Delete it with its deliveries. The project's events stay."""
        actions.delete_webhook(self.staff, self.get_object(), request.query_params.get("etag"))
        return Response(status=204)

    @extend_schema(request=EtagSerializer, responses=WebhookWithSecretSerializer)
    @action(["post"], detail=True)
    def secret(self, request: Request, pk: str) -> Response:
        """Replace its secret. For 24 hours, requests are signed with the old one too."""
        webhook = self.get_object()
        return self._with_secret(webhook, actions.rotate_secret(self.staff, webhook, **self.read_body(EtagSerializer)))

    @extend_schema(request=EtagSerializer, responses={201: DeliverySerializer})
    @action(["post"], detail=True)
    def test(self, request: Request, pk: str) -> Response:
        """Queue a `webhook.test` event, which is tried once. Read its delivery for the result."""
        delivery = actions.send_test(self.staff, self.get_object(), **self.read_body(EtagSerializer))
        return Response(DeliverySerializer(delivery).data, status=201)

    @extend_schema(request=EtagSerializer, responses=ResentSerializer)
    @action(["post"], detail=True)
    def resend(self, request: Request, pk: str) -> Response:
        """Queue again all of its deliveries that were given up."""
        count = actions.resend_failed(self.staff, self.get_object(), **self.read_body(EtagSerializer))
        return Response({"deliveries": count})

    def _with_secret(self, webhook: Webhook, secret: str, status: int = 200) -> Response:
        shown = WebhookWithSecretSerializer(self.get_queryset().get(pk=webhook.pk), context={"secret": secret})
        return Response(shown.data, status=status, headers={"Cache-Control": "no-store"})
