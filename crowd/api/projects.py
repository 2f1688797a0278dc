"""The routes of a project that reach its batches, rules or pay: its language, copying, archiving and deleting."""

from collections.abc import Sequence
from typing import Any

from django.db import transaction
from drf_spectacular.utils import OpenApiParameter, extend_schema, extend_schema_view
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from crowd import housekeeping, overrides
from crowd.api.batches import CopySerializer
from crowd.batches.editing import name_for_copy
from jobs.api import DeletingViewSet
from projects.actions import change_project
from projects.api.base import ARCHIVED_FILTER, EtagField, EtagSerializer, PreviewSerializer
from projects.api.permissions import IsAdmin
from projects.api.views import BaseProjectViewSet, ProjectSerializer, ProjectSettingsSerializer


class LanguageSerializer(EtagSerializer):
    language = serializers.CharField(help_text="A code such as en or ja.")


class StringSerializer(serializers.Serializer[overrides.WorkerString]):
    source = serializers.CharField(help_text="The string in English, by which it is known.")  # type: ignore[assignment]
    standard = serializers.JSONField(help_text="Deixis's own text. With a count, an object by plural category.")
    override = serializers.JSONField(allow_null=True, help_text="The project's text, in the same shape.")
    placeholders = serializers.ListField(child=serializers.CharField())
    etag = serializers.CharField()


class StringSearchSerializer(serializers.Serializer[None]):
    language = serializers.CharField(required=False, help_text="By default, the project's.")
    search = serializers.CharField(required=False, allow_blank=True, help_text="In the source, standard or override.")
    overridden = serializers.BooleanField(required=False, help_text="true lists only those with an override.")


class OverridesSerializer(serializers.Serializer[None]):
    language = serializers.CharField(required=False, help_text="By default, the project's.")
    overrides = serializers.DictField(
        help_text="By `source`: a text, an object by plural category, or null to remove the override."
    )
    etag = EtagField()


@extend_schema_view(list=extend_schema(parameters=[ARCHIVED_FILTER]))
class ProjectViewSet(BaseProjectViewSet, DeletingViewSet):
    deleter = housekeeping.PROJECT_DELETER

    def get_permissions(self) -> Sequence[Any]:
        return super().get_permissions() if self.action in ("list", "retrieve") else [IsAdmin()]

    @extend_schema(request=ProjectSettingsSerializer)
    def partial_update(self, request: Request, pk: str) -> Response:
        """The currency is fixed once a batch has a rate or the ledger an amount. For `language`, see `language/`."""
        project = self.get_object()
        settings = self.read_body(ProjectSettingsSerializer, partial=True)
        language = settings.pop("language", None)
        with transaction.atomic():
            project = change_project(self.staff, project, **settings)
            if language is not None:
                project = housekeeping.change_language(self.staff, project, language)
        return Response(ProjectSerializer(project).data)

    @extend_schema(request=LanguageSerializer)
    @action(["post"], detail=True)
    def language(self, request: Request, pk: str) -> Response:
        """Change the language, with the default filter rules and instructions that nobody has edited."""
        project = housekeeping.change_language(self.staff, self.get_object(), **self.read_body(LanguageSerializer))
        return Response(ProjectSerializer(project).data)

    @extend_schema(
        parameters=[OpenApiParameter("language", str, description="The new one.")], responses=PreviewSerializer
    )
    @language.mapping.get
    def preview_language(self, request: Request, pk: str) -> Response:
        project = self.get_object()
        change = housekeeping.preview_language(project, request.query_params.get("language", project.language))
        return Response(PreviewSerializer({"facts": change.facts}).data)

    @extend_schema(parameters=[StringSearchSerializer], responses=StringSerializer(many=True))
    @action(["get"], detail=True)
    def strings(self, request: Request, pk: str) -> Response:
        """The strings that workers see, with the project's overrides. Those not in English are model-translated."""
        found = overrides.list_strings(self.get_object(), **self.read_query(StringSearchSerializer))
        return self.paginated(found, StringSerializer)

    @extend_schema(request=OverridesSerializer, responses=StringSerializer(many=True))
    @strings.mapping.post
    def change_overrides(self, request: Request, pk: str) -> Response:
        """Set or remove overrides, and list those strings. For several, `etag` is theirs joined by dots, in order."""
        changed = overrides.change_overrides(self.staff, self.get_object(), **self.read_body(OverridesSerializer))
        return self.paginated(changed, StringSerializer)

    @extend_schema(request=CopySerializer, responses={201: ProjectSerializer})
    @action(["post"], detail=True)
    def copy(self, request: Request, pk: str) -> Response:
        """Make a project with the same set-up, and no data, entrances or other members."""
        project = self.get_object()
        given = {"name": name_for_copy(project.name), **self.read_body(CopySerializer)}
        return Response(ProjectSerializer(housekeeping.copy_project(self.staff, project, **given)).data, status=201)

    @extend_schema(responses=PreviewSerializer)
    @copy.mapping.get
    def preview_copy(self, request: Request, pk: str) -> Response:
        facts = housekeeping.project_copying_facts(self.staff, self.get_object())
        return Response(PreviewSerializer({"facts": facts}).data)

    @extend_schema(request=EtagSerializer)
    @action(["post"], detail=True)
    def archive(self, request: Request, pk: str) -> Response:
        """Close the project's batches, keep them from opening, and take it off the usual lists."""
        project = housekeeping.archive_project(self.staff, self.get_object(), **self.read_body(EtagSerializer))
        return Response(ProjectSerializer(project).data)

    @extend_schema(responses=PreviewSerializer)
    @archive.mapping.get
    def preview_archiving(self, request: Request, pk: str) -> Response:
        return Response(PreviewSerializer({"facts": housekeeping.project_archiving_facts(self.get_object())}).data)

    @extend_schema(request=None)
    @action(["post"], detail=True)
    def unarchive(self, request: Request, pk: str) -> Response:
        """Its batches stay closed until they are opened."""
        return Response(ProjectSerializer(housekeeping.unarchive_project(self.staff, self.get_object())).data)
