from typing import Any

from django.db import DatabaseError, connection
from django.shortcuts import get_object_or_404
from drf_spectacular.utils import OpenApiParameter, extend_schema, inline_serializer
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from projects import actions, members
from projects.api.base import ETAG_PARAMETER, EtagField, StaffViewSet
from projects.api.permissions import AdminWritesStaffReads
from projects.apps import ID_PATTERN
from projects.links import public_url
from projects.models import Project, Role, Staff


class HealthView(APIView):
    authentication_classes = []
    permission_classes = []

    @extend_schema(responses=inline_serializer("Health", {"status": serializers.CharField()}))
    def get(self, request: Request) -> Response:
        """200 once the server can reach its database."""
        try:
            with connection.cursor() as cursor:
                cursor.execute("SELECT 1 FROM projects_project LIMIT 1")
        except DatabaseError:
            return Response({"status": "The database is unreachable or not migrated."}, status=503)
        return Response({"status": "ok"})


class MemberSerializer(serializers.Serializer[Staff]):
    id = serializers.IntegerField(read_only=True)
    name = serializers.CharField(max_length=150)
    role = serializers.ChoiceField(Role.choices)


class InvitedMemberSerializer(MemberSerializer):
    link = serializers.URLField(allow_null=True, help_text="A sign-in link, if the account is new.")


class ProjectSettingsSerializer(serializers.ModelSerializer[Project]):
    etag = EtagField(actions.project_facts)

    class Meta:
        model = Project
        fields = ["name", "currency", "wage_floor", "time_zone", "etag"]


class ProjectSerializer(ProjectSettingsSerializer):
    etag = EtagField(actions.project_facts, read_only=True)
    members_etag = EtagField(members.member_facts, read_only=True)
    members = MemberSerializer(many=True, read_only=True)

    class Meta(ProjectSettingsSerializer.Meta):
        fields = ["id", *ProjectSettingsSerializer.Meta.fields, "language", "members", "members_etag", "created_at"]


class ProjectViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, StaffViewSet):
    queryset = Project.objects.prefetch_related("members").order_by("id")
    serializer_class = ProjectSerializer
    permission_classes = [AdminWritesStaffReads]
    project_path = "pk"

    def create(self, request: Request) -> Response:
        project = actions.create_project(self.staff, **self.read_body(ProjectSerializer))
        return Response(ProjectSerializer(project).data, status=201)

    @extend_schema(request=ProjectSettingsSerializer)
    def partial_update(self, request: Request, pk: str) -> Response:
        """The currency is fixed once a batch has a rate or the ledger an amount."""
        project = self.get_object()
        settings = self.read_body(ProjectSettingsSerializer, partial=True)
        return Response(ProjectSerializer(actions.change_project(self.staff, project, **settings)).data)

    @extend_schema(request=MemberSerializer, responses=InvitedMemberSerializer)
    @action(["post"], detail=True)
    def members(self, request: Request, pk: str) -> Response:
        """Add a member, creating the account if there is none of that name."""
        staff, path = members.invite_member(self.staff, self.get_object(), **self.read_body(MemberSerializer))
        reply: dict[str, Any] = {**MemberSerializer(staff).data, "link": path and public_url(path, request)}
        return Response(reply)

    @extend_schema(parameters=[OpenApiParameter("member", int, "path"), ETAG_PARAMETER], responses={204: None})
    @action(["delete"], detail=True, url_path=f"members/(?P<member>{ID_PATTERN})")
    def remove_member(self, request: Request, pk: str, member: str) -> Response:
        project = self.get_object()
        leaving = get_object_or_404(project.members, pk=member)
        members.remove_member(self.staff, project, leaving, request.query_params.get("etag"))
        return Response(status=204)

    @extend_schema(request=None, responses={204: None})
    @action(["post"], detail=True, url_path="share-workers")
    def share_workers(self, request: Request, pk: str) -> Response:
        """Make the workers whom you invite this project's too. Needed only if another admin added you to it."""
        members.share_workers(self.staff, self.get_object())
        return Response(status=204)
