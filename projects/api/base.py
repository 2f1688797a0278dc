"""What every REST route shares."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar, cast

from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django.http import Http404, QueryDict
from drf_spectacular.utils import OpenApiParameter, extend_schema, extend_schema_field
from rest_framework import exceptions, serializers, views, viewsets
from rest_framework.request import Request
from rest_framework.response import Response

from projects.actions import rename
from projects.apps import ID_PATTERN, MAX_NUMBER_DIGITS
from projects.errors import Conflict, invalid
from projects.etags import MAX_ETAG_LENGTH, Facts, StaleEtag, etag_of, shown_facts
from projects.models import Project, Staff

PROJECT_FILTER = OpenApiParameter("project", int, description="Only those of this project.")
ETAG_PARAMETER = OpenApiParameter("etag", str, description="The one that you read. If it is out of date, 409.")
ARCHIVED_FILTER = OpenApiParameter("archived", bool, description="true lists the archived ones instead.")
# These bound every list and text in a body. Most fields have a lower limit of their own.
MAX_LIST_LENGTH = 10_000
MAX_TEXT_LENGTH = 100_000
# Each related id is looked up by a query of its own.
MAX_RELATED_IDS = 200


def id_field(**options: Any) -> serializers.IntegerField:
    return serializers.IntegerField(min_value=1, max_value=2**63 - 1, **options)


@extend_schema_field(int)
class MemberProjectField(serializers.PrimaryKeyRelatedField[Project]):
    default_error_messages = {"does_not_exist": "You are not a member of a project with the id {pk_value}."}

    def get_queryset(self) -> QuerySet[Project]:
        return Project.objects.filter(members=self.context["request"].user)


class EtagField(serializers.CharField):
    """In a reply, the etag of the object's facts. In a request, the optional guard of a write."""

    def __init__(self, facts_of: Callable[[Any], Facts] | None = None, **options: Any) -> None:
        about = "Send back the one that you read: if anything it stands for has changed since, the reply is 409."
        super().__init__(required=False, max_length=MAX_ETAG_LENGTH, help_text=about, **options)
        self._facts_of = facts_of

    def get_attribute(self, instance: Any) -> Any:
        return etag_of(self._facts_of(instance)) if self._facts_of else super().get_attribute(instance)


class EtagSerializer(serializers.Serializer[Any]):
    """The body of an action that takes nothing but its guard."""

    etag = EtagField()


class RenamingSerializer(EtagSerializer):
    name = serializers.CharField()


class PreviewSerializer(serializers.Serializer[Any]):
    """What an action will touch."""

    facts = serializers.SerializerMethodField(help_text="By label, as the console shows them.")
    etag = EtagField(lambda preview: preview["facts"])

    def get_facts(self, preview: Mapping[str, Any]) -> dict[str, Any]:
        return dict(shown_facts(preview["facts"]))


class StaffViewSet(viewsets.GenericViewSet[Any]):
    """Shows a member only their own projects' rows, so that a stranger's id is a 404."""

    lookup_value_regex = ID_PATTERN
    # The lookup from the model to its project; None for what all projects share.
    project_path: ClassVar[str | None] = "project"

    @property
    def staff(self) -> Staff:
        return cast(Staff, self.request.user)

    def get_queryset(self) -> QuerySet[Any]:
        rows = super().get_queryset()
        if self.project_path is None:
            return rows
        rows = rows.filter(**{f"{self.project_path}__in": self.staff.projects.all()})
        if self.action == "list" and (project := self.number_parameter("project")) is not None:
            rows = rows.filter(**{self.project_path: project})
        return rows

    def number_parameter(self, name: str) -> int | None:
        value = self.request.query_params.get(name)
        if value is not None and not (value.isdecimal() and len(value) <= MAX_NUMBER_DIGITS):
            raise invalid(name, "Give a whole number.")
        return None if value is None else int(value)

    def archived_if_asked(self, rows: QuerySet[Any]) -> QuerySet[Any]:
        """Narrow a list to the rows that are not archived, or with `?archived=true` to those that are."""
        if self.action != "list":
            return rows
        asked = self.request.query_params.get("archived", "false").lower()
        if asked not in ("true", "false"):
            raise invalid("archived", "Give true or false.")
        return rows.filter(archived_at__isnull=asked == "false")

    def paginated(self, rows: Any, serializer_class: type[serializers.Serializer[Any]]) -> Response:
        return self.get_paginated_response(serializer_class(self.paginate_queryset(rows), many=True).data)

    def read_query(self, serializer_class: type[serializers.Serializer[Any]]) -> dict[str, Any]:
        query = serializer_class(data=self.request.query_params, context=self.get_serializer_context())
        query.is_valid(raise_exception=True)
        return dict(query.validated_data)

    def read_body(self, serializer_class: type[serializers.Serializer[Any]], partial: bool = False) -> dict[str, Any]:
        """Return the validated body. An unknown field is refused: a misspelt `whitelist` must not open a
        batch to all.
        """
        body = self.request.data
        serializer = serializer_class(data=body, partial=partial, context=self.get_serializer_context())
        if isinstance(body, Mapping):
            writable = {name: field for name, field in serializer.fields.items() if not field.read_only}
            _refuse_unknown_and_oversized(body, writable)
        serializer.is_valid(raise_exception=True)
        return dict(serializer.validated_data)


# The base of routes whose PATCH changes only the name. Each has a `retrieve`.
class RenamingViewSet(StaffViewSet):
    rename: Callable[..., object] = staticmethod(rename)

    @extend_schema(request=RenamingSerializer)
    def partial_update(self, request: Request, pk: str) -> Response:
        """Rename it."""
        self.rename(self.staff, self.get_object(), **self.read_body(RenamingSerializer))
        return cast(Response, self.retrieve(request, pk=pk))  # type: ignore[attr-defined]


# The base of routes under projects/{id}/. It has no docstring, which the API schema would show.
class ProjectActionsViewSet(StaffViewSet):
    queryset = Project.objects.all()
    project_path = "pk"


def _refuse_unknown_and_oversized(body: Mapping[str, Any], known: Mapping[str, Any]) -> None:
    if unknown := [name for name in body if name not in known]:
        if unknown[0].startswith("{"):
            raise exceptions.ParseError("This looks like JSON. Send it with Content-Type: application/json.")
        raise ValidationError({name: [f"Unknown field. The fields are: {', '.join(known)}."] for name in unknown})
    for name, value in body.items():
        # DRF would read it as null, so that a script's unset variable meant "no whitelist".
        if value == "" and isinstance(known[name], serializers.RelatedField):
            raise invalid(name, "Give an id or null, not an empty text.")
        longest = MAX_RELATED_IDS if isinstance(known[name], serializers.ManyRelatedField) else MAX_LIST_LENGTH
        _refuse_oversized(name, body.getlist(name) if isinstance(body, QueryDict) else value, longest)


def _refuse_oversized(name: str, value: object, longest: int = MAX_LIST_LENGTH) -> None:
    """Refuse a long text or list before DRF's own checks, which read every member of a list before they count them."""
    if isinstance(value, str) and len(value) > MAX_TEXT_LENGTH:
        raise invalid(name, f"A text has at most {MAX_TEXT_LENGTH:,} characters.")
    if isinstance(value, list | dict):
        if len(value) > longest:
            raise invalid(name, f"Give at most {longest:,}. These are {len(value):,}.")
        for member in value.values() if isinstance(value, dict) else value:
            _refuse_oversized(name, member)


def handle_exception(error: Exception, context: dict[str, Any]) -> Response | None:
    if isinstance(error, StaleEtag):
        return Response({"reason": error.reason, "detail": error.message, "etag": error.etag}, status=409)
    if isinstance(error, Conflict):
        return Response({"reason": error.reason, "detail": error.message}, status=409)
    if isinstance(error, ValidationError):
        error = exceptions.ValidationError(serializers.as_serializer_error(error))
    elif isinstance(error, exceptions.NotAuthenticated):
        error.detail = exceptions.ErrorDetail("Send the header Authorization: Token, a space, and your token.")
    elif isinstance(error, Http404) and str(error).endswith("matches the given query."):
        error = Http404("Nothing that is open to you has this id.")
    return views.exception_handler(error, context)
