"""Admins' routes for a project's pictures."""

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from annotation.models import MAX_PATH_LENGTH, Picture
from crowd.review.removal import name_contains
from projects.api.base import ProjectActionsViewSet
from projects.models import Project


class PictureSerializer(serializers.ModelSerializer[Picture]):
    has_file = serializers.BooleanField(source="storage_name")

    class Meta:
        model = Picture
        fields = ["id", "project", "path", "has_file", "erased", "width", "height"]


class PictureSearchSerializer(serializers.Serializer[None]):
    path = serializers.CharField(
        required=False,
        allow_blank=True,
        max_length=MAX_PATH_LENGTH,
        help_text="Gives the picture with exactly this path or, if there is none, those whose path contains it.",
    )


def _find_pictures(project: Project, path: str = "") -> QuerySet[Picture]:
    # A script that asks for 1.jpg, in order to erase it, must not be given 11.jpg too.
    exact = project.pictures.filter(path=path)
    return (exact if exact.exists() else project.pictures.filter(name_contains("path", path))).order_by("id")


@extend_schema(tags=["items"])
class ProjectPictureViewSet(ProjectActionsViewSet):
    @extend_schema(parameters=[PictureSearchSerializer], responses=PictureSerializer(many=True))
    @action(["get"], detail=True)
    def pictures(self, request: Request, pk: str) -> Response:
        """The project's pictures, oldest first."""
        found = _find_pictures(self.get_object(), **self.read_query(PictureSearchSerializer))
        return self.paginated(found, PictureSerializer)
