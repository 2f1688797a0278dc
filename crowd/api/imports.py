from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response

from crowd.imports import start_import
from jobs.api import StartedJobSerializer, started
from projects.api.base import StaffViewSet
from projects.api.permissions import IsAdmin
from projects.models import Project


class ImportSerializer(serializers.Serializer[None]):
    format = serializers.CharField(help_text="`gazefollow` or `vfd`.")
    file = serializers.FileField()
    media = serializers.FileField(required=False, help_text="A zip of whatever the file refers to.")
    folder = serializers.CharField(required=False, help_text="In place of `media`: a folder within DEIXIS_IMPORT_DIRS.")


class ImportViewSet(StaffViewSet):
    queryset = Project.objects.all()
    permission_classes = [IsAdmin]
    project_path = "pk"

    @extend_schema(tags=["imports"], request=ImportSerializer, responses={202: StartedJobSerializer})
    @action(["post"], detail=True, parser_classes=[MultiPartParser])
    def imports(self, request: Request, pk: str) -> Response:
        """The job's result holds the counts, and the line and cause of each bad row."""
        return started(start_import(self.staff, self.get_object(), **self.read_body(ImportSerializer)))
