"""The REST routes for health, projects and their members, and staff accounts."""

from django.db import DatabaseError, connection
from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from drf_spectacular.utils import OpenApiParameter, extend_schema, inline_serializer
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from projects import actions, staff_members
from projects.api.base import ETAG_PARAMETER, EtagField, EtagSerializer, RenamingViewSet, StaffViewSet
from projects.api.permissions import AdminWritesStaffReads
from projects.apps import ID_PATTERN
from projects.credentials import public_url
from projects.models import MAX_STAFF_NAME_LENGTH, Project, Role, Staff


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
    name = serializers.CharField(max_length=MAX_STAFF_NAME_LENGTH)
    role = serializers.ChoiceField(Role.choices)


class InvitedMemberSerializer(MemberSerializer):
    link = serializers.URLField(allow_null=True, help_text="A sign-in link, if the account is new.")


class ProjectSettingsSerializer(serializers.ModelSerializer[Project]):
    etag = EtagField(actions.project_facts)

    class Meta:
        model = Project
        fields = ["name", "currency", "wage_floor", "time_zone", "etag", "language"]


class ProjectSerializer(ProjectSettingsSerializer):
    etag = EtagField(actions.project_facts, read_only=True)
    members_etag = EtagField(staff_members.member_facts, read_only=True)
    members = MemberSerializer(many=True, read_only=True)

    class Meta(ProjectSettingsSerializer.Meta):
        fields = [
            *["id", *ProjectSettingsSerializer.Meta.fields, "members", "members_etag"],
            *["created_at", "archived_at"],
        ]


# `crowd.api.projects` adds the routes that reach batches and pay.
class BaseProjectViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, StaffViewSet):
    queryset = Project.objects.prefetch_related("members").order_by("id")
    serializer_class = ProjectSerializer
    permission_classes = [AdminWritesStaffReads]
    project_path = "pk"

    def get_queryset(self) -> QuerySet[Project]:
        return self.archived_if_asked(super().get_queryset())

    def create(self, request: Request) -> Response:
        project = actions.create_project(self.staff, **self.read_body(ProjectSerializer))
        return Response(ProjectSerializer(project).data, status=201)

    @extend_schema(request=MemberSerializer, responses=InvitedMemberSerializer)
    @action(["post"], detail=True)
    def members(self, request: Request, pk: str) -> Response:
        """Add a member, creating the account if there is none of that name."""
        staff, path = staff_members.invite_member(self.staff, self.get_object(), **self.read_body(MemberSerializer))
        return Response({**MemberSerializer(staff).data, "link": public_url(path, request) if path else None})

    @extend_schema(parameters=[OpenApiParameter("member", int, "path"), ETAG_PARAMETER], responses={204: None})
    @action(["delete"], detail=True, url_path=f"members/(?P<member>{ID_PATTERN})")
    def remove_member(self, request: Request, pk: str, member: str) -> Response:
        project = self.get_object()
        leaving = get_object_or_404(project.members, pk=member)
        staff_members.remove_member(self.staff, project, leaving, request.query_params.get("etag"))
        return Response(status=204)

    @extend_schema(request=None, responses={204: None})
    @action(["post"], detail=True, url_path="share-workers")
    def share_workers(self, request: Request, pk: str) -> Response:
        """Make the workers whom you invite this project's too. Needed only if another admin added you to it."""
        staff_members.share_workers(self.staff, self.get_object())
        return Response(status=204)


class StaffAccountSerializer(serializers.ModelSerializer[Staff]):
    etag = EtagField(staff_members.account_facts, read_only=True)

    class Meta:
        model = Staff
        fields = ["id", "name", "role", "ended_at", "created_at", "etag"]


class RoleChangeSerializer(EtagSerializer):
    role = serializers.ChoiceField(Role.choices)


class SignInLinkSerializer(serializers.Serializer[None]):
    link = serializers.URLField(help_text="It works for a day, and is shown only now.")


class StaffAccountViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, RenamingViewSet):
    """The accounts of your projects. You can change those that were made for them and are in no other project."""

    queryset = Staff.objects.all()
    serializer_class = StaffAccountSerializer
    project_path = None
    rename = staticmethod(staff_members.rename_account)

    def get_queryset(self) -> QuerySet[Staff]:
        seen = staff_members.accounts_seen_by(self.staff)
        return seen.select_related("signinlink").prefetch_related("projects").order_by("id")

    @extend_schema(request=RoleChangeSerializer)
    @action(["post"], detail=True)
    def role(self, request: Request, pk: str) -> Response:
        """Change the account's role."""
        staff_members.change_role(self.staff, self.get_object(), **self.read_body(RoleChangeSerializer))
        return self.retrieve(request)

    @extend_schema(request=EtagSerializer, responses=SignInLinkSerializer)
    @action(["post"], detail=True)
    def link(self, request: Request, pk: str) -> Response:
        """Replace the account's password, tokens and sessions with a new sign-in link."""
        path = staff_members.reissue_link(self.staff, self.get_object(), **self.read_body(EtagSerializer))
        return Response({"link": public_url(path, request)})

    @extend_schema(request=EtagSerializer)
    @action(["post"], detail=True)
    def end(self, request: Request, pk: str) -> Response:
        """Take the account out of its projects, and end every way into it."""
        staff_members.end_account(self.staff, self.get_object(), **self.read_body(EtagSerializer))
        return self.retrieve(request)
