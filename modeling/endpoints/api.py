"""REST routes for the endpoints to which a project's data may be sent, and for what a run would send."""

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from modeling.actions import complete_settings
from modeling.api import RunSerializer
from modeling.endpoints.permissions import (
    EndpointStatus,
    allow_endpoint,
    endpoint_status,
    endpoint_statuses,
    withdraw_endpoint,
)
from modeling.endpoints.planning import plan_requests, uses_endpoint
from projects.api.base import EtagField, ProjectActionsViewSet, StaffViewSet
from projects.api.permissions import AdminWritesStaffReads, IsStaff
from projects.etags import shown_facts


class EndpointSerializer(serializers.Serializer[Any]):
    label = serializers.CharField(source="endpoint.label")  # type: ignore[assignment]
    models = serializers.ListField(
        child=serializers.CharField(), source="endpoint.models", help_text="Those on offer. With none, name any."
    )
    max_requests = serializers.IntegerField(source="endpoint.max_requests", help_text="For one run.")
    allowed = serializers.SerializerMethodField()
    allowed_by = serializers.CharField(source="permission.created_by.name", allow_null=True)
    allowed_at = serializers.DateTimeField(source="permission.created_at", allow_null=True)
    facts = serializers.SerializerMethodField(help_text="What would be sent, and to whom, as the console shows it.")
    etag = EtagField()

    def get_allowed(self, status: EndpointStatus) -> bool:
        return status.permission is not None

    def get_facts(self, status: EndpointStatus) -> dict[str, Any]:
        return dict(shown_facts(status.facts))


class EndpointChoiceSerializer(serializers.Serializer[None]):
    endpoint = serializers.CharField(max_length=40, help_text="Its label.")


class EndpointAllowingSerializer(EndpointChoiceSerializer):
    etag = EtagField()


class EndpointViewSet(ProjectActionsViewSet):
    serializer_class = EndpointSerializer
    permission_classes = [AdminWritesStaffReads]

    @extend_schema(responses=EndpointSerializer(many=True))
    @action(["get"], detail=True)
    def endpoints(self, request: Request, pk: str) -> Response:
        """The endpoints that the operator has named, and whether this project's data may be sent to each."""
        return self.paginated(endpoint_statuses(self.get_object()), EndpointSerializer)

    @extend_schema(request=EndpointAllowingSerializer)
    @action(["post"], detail=True, url_path="endpoints/allow")
    def allow(self, request: Request, pk: str) -> Response:
        """Let the project's members send the test splits of its releases to an endpoint."""
        project, body = self.get_object(), self.read_body(EndpointAllowingSerializer)
        allow_endpoint(self.staff, project, **body)
        return Response(EndpointSerializer(endpoint_status(project, body["endpoint"])).data)

    @extend_schema(request=EndpointChoiceSerializer, responses={204: None})
    @action(["post"], detail=True, url_path="endpoints/withdraw")
    def withdraw(self, request: Request, pk: str) -> Response:
        """Take the permission back, which stops the queued and running runs that use the endpoint."""
        withdraw_endpoint(self.staff, self.get_object(), **self.read_body(EndpointChoiceSerializer))
        return Response(status=204)


class RunPreviewSerializer(serializers.Serializer[Any]):
    settings = serializers.DictField(help_text="With the defaults filled in, such as `max_requests`.")
    requests = serializers.IntegerField(help_text="How many it would make to its endpoint, if none failed.")


class RunPreviewViewSet(StaffViewSet):
    permission_classes = [IsStaff]

    @extend_schema(request=RunSerializer, responses=RunPreviewSerializer)
    def preview(self, request: Request) -> Response:
        """Check a run and count its requests, without starting it."""
        body = self.read_body(RunSerializer)
        settings = complete_settings(**body)
        plan = plan_requests(body["release"], settings) if uses_endpoint(settings) else None
        return Response(RunPreviewSerializer(plan or {"settings": settings, "requests": 0}).data)
