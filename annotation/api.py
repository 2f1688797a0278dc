"""Admins' routes for a project's pictures."""

from django.db.models import QuerySet
from django.http import Http404, HttpResponseBase
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from annotation.erasing import MAX_AT_ONCE, erase_picture, preview_erasure
from annotation.models import MAX_PATH_LENGTH, Picture
from crowd.api.items import stored_file_response
from crowd.api.reviews import EraseSerializer, ErasurePreviewSerializer, erasure_preview
from crowd.review.removal import name_contains
from jobs.api import StartedJobSerializer, job_response
from projects.api.base import ProjectActionsViewSet, StaffViewSet, id_field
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


class OtherPicturesSerializer(serializers.Serializer[None]):
    also = serializers.ListField(
        child=id_field(), required=False, max_length=MAX_AT_ONCE, help_text="Other pictures, such as near-duplicates."
    )


class ErasePictureSerializer(EraseSerializer, OtherPicturesSerializer):
    pass


class PictureErasurePreviewSerializer(ErasurePreviewSerializer):
    pictures = PictureSerializer(many=True, help_text="Those that would go: the chosen, and any with the same pixels.")
    near_duplicates = PictureSerializer(many=True, help_text="They stay, unless they are named in `also`.")
    not_compared = serializers.IntegerField(help_text="Pictures that there was no time for. Ask again to go on.")


@extend_schema(tags=["items"])
class PictureViewSet(StaffViewSet):
    queryset = Picture.objects.all()

    @extend_schema(responses={(200, "image/jpeg"): bytes})
    @action(["get"], detail=True)
    def media(self, request: Request, pk: str) -> HttpResponseBase:
        if not (name := self.get_object().storage_name):
            raise Http404("This picture has no file.")
        return stored_file_response(name, "", "private, no-cache")

    @extend_schema(request=ErasePictureSerializer, responses={202: StartedJobSerializer})
    @action(["post"], detail=True)
    def erase(self, request: Request, pk: str) -> Response:
        """Destroy it for good, with every copy that the project has. Its answers stay paid."""
        picture, body = self.get_object(), self.read_body(ErasePictureSerializer)
        return job_response(erase_picture(self.staff, picture, body.get("also", ()), body.get("etag")).job)

    @extend_schema(parameters=[OtherPicturesSerializer], responses=PictureErasurePreviewSerializer)
    @erase.mapping.get
    def preview(self, request: Request, pk: str) -> Response:
        """What erasing it would touch, and its near-duplicates."""
        preview = preview_erasure(self.get_object(), **self.read_query(OtherPicturesSerializer))
        pictures = {
            "pictures": PictureSerializer(preview.pictures, many=True).data,
            "near_duplicates": PictureSerializer(preview.near_duplicates, many=True).data,
            "not_compared": preview.not_compared,
        }
        return Response(erasure_preview(preview.scope, preview.facts) | pictures)
