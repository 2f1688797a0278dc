"""Routes for staff accounts."""

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from projects import accounts
from projects.api.base import EtagField, EtagSerializer, StaffViewSet
from projects.api.permissions import IsAdmin
from projects.links import public_url
from projects.models import Role, Staff


class StaffAccountSerializer(serializers.ModelSerializer[Staff]):
    etag = EtagField(accounts.account_facts, read_only=True)

    class Meta:
        model = Staff
        fields = ["id", "name", "role", "ended_at", "created_at", "etag"]


class RoleChangeSerializer(EtagSerializer):
    role = serializers.ChoiceField(Role.choices)


class SignInLinkSerializer(serializers.Serializer[None]):
    link = serializers.URLField(help_text="It works for a day, and is shown only now.")


class StaffAccountViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, StaffViewSet):
    """The accounts of your projects. You can change those that were made for them and are in no other project."""

    queryset = Staff.objects.all()
    serializer_class = StaffAccountSerializer
    permission_classes = [IsAdmin]
    project_path = None

    def get_queryset(self) -> QuerySet[Staff]:
        seen = accounts.accounts_seen_by(self.staff)
        return seen.select_related("signinlink").prefetch_related("projects").order_by("id")

    @extend_schema(request=RoleChangeSerializer)
    @action(["post"], detail=True)
    def role(self, request: Request, pk: str) -> Response:
        """Change the account's role."""
        accounts.change_role(self.staff, self.get_object(), **self.read_body(RoleChangeSerializer))
        return self.retrieve(request)

    @extend_schema(request=EtagSerializer, responses=SignInLinkSerializer)
    @action(["post"], detail=True)
    def link(self, request: Request, pk: str) -> Response:
        """Replace the account's password, tokens and sessions with a new sign-in link."""
        path = accounts.reissue_link(self.staff, self.get_object(), **self.read_body(EtagSerializer))
        return Response({"link": public_url(path, request)})

    @extend_schema(request=EtagSerializer)
    @action(["post"], detail=True)
    def end(self, request: Request, pk: str) -> Response:
        """Take the account out of its projects, and end every way into it."""
        accounts.end_account(self.staff, self.get_object(), **self.read_body(EtagSerializer))
        return self.retrieve(request)
