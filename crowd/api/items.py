"""Staff routes for items and their flags, and the responses that send an item's files to anyone."""

import mimetypes

from django.core.files.storage import default_storage
from django.db.models import QuerySet
from django.http import FileResponse, Http404, HttpResponseBase
from drf_spectacular.utils import OpenApiParameter, extend_schema, extend_schema_view
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from crowd.kinds import KINDS
from crowd.models import Flag, FlagState, Item
from crowd.review import flags
from projects.api.base import PROJECT_FILTER, EtagField, EtagSerializer, StaffViewSet
from projects.downloads import seekable_download
from projects.errors import invalid


def media_response(kind: str, item_id: int, range_header: str = "") -> HttpResponseBase:
    name = KINDS[kind].media(item_id)
    if name is None:
        raise Http404("This item has no picture.")
    return _stored_file_response(name, range_header, "private, max-age=3600")


def file_response(kind: str, item_id: int, file_name: str, range_header: str = "") -> HttpResponseBase:
    name = KINDS[kind].file(item_id, file_name)
    if name is None:
        raise Http404("This item has no such file.")
    # A job may replace the file, so browsers must ask again.
    return _stored_file_response(name, range_header, "private, no-cache")


def _stored_file_response(name: str, range_header: str, caching: str) -> HttpResponseBase:
    content_type = mimetypes.guess_type(name)[0] or "application/octet-stream"
    if range_header:
        response = seekable_download(name, default_storage.size(name), content_type, range_header)
    else:
        response = whole = FileResponse(default_storage.open(name), content_type=content_type)
        # Django's 4 kB blocks would cost a call into Python for each.
        whole.block_size = 1 << 18
    response["Accept-Ranges"] = "bytes"
    response["Cache-Control"] = caching
    response["Vary"] = "Authorization, Cookie"
    return response


class ItemSerializer(serializers.ModelSerializer[Item]):
    etag = EtagField(flags.item_facts)

    class Meta:
        model = Item
        fields = ["id", "project", "kind", "batch", "source", "withdrawn", "removed", "etag"]


class ItemViewSet(mixins.RetrieveModelMixin, StaffViewSet):
    queryset = Item.objects.all()
    serializer_class = ItemSerializer

    @extend_schema(responses={(200, "image/jpeg"): bytes, (200, "video/mp4"): bytes})
    @action(["get"], detail=True)
    def media(self, request: Request, pk: str) -> HttpResponseBase:
        """Its picture or video. Takes one `Range`."""
        item = self.get_object()
        return media_response(item.kind, item.pk, request.headers.get("Range", ""))

    @extend_schema(responses={(200, "application/octet-stream"): bytes})
    def file(self, request: Request, pk: int, name: str) -> HttpResponseBase:
        """One of the files that the item names."""
        item = self.get_object()
        return file_response(item.kind, item.pk, name, request.headers.get("Range", ""))

    @extend_schema(request=EtagSerializer)
    @action(["post"], detail=True)
    def remove(self, request: Request, pk: str) -> Response:
        """Uphold its flags: it is offered no more, and its answers stay out of later releases. They stay paid."""
        flags.remove_item(self.staff, self.get_object(), **self.read_body(EtagSerializer))
        return self.retrieve(request)

    @extend_schema(request=EtagSerializer)
    @action(["post"], detail=True)
    def keep(self, request: Request, pk: str) -> Response:
        """Dismiss its flags, and bring it back if it was removed."""
        flags.keep_item(self.staff, self.get_object(), **self.read_body(EtagSerializer))
        return self.retrieve(request)


class ItemFlagSerializer(serializers.ModelSerializer[Flag]):
    class Meta:
        model = Flag
        fields = ["id", "item", "worker", "reason", "state", "created_at"]


@extend_schema_view(list=extend_schema(parameters=[PROJECT_FILTER, OpenApiParameter("state", enum=FlagState.values)]))
class FlagViewSet(mixins.ListModelMixin, StaffViewSet):
    queryset = Flag.objects.order_by("id")
    serializer_class = ItemFlagSerializer
    project_path = "item__project"

    def get_queryset(self) -> QuerySet[Flag]:
        state = self.request.query_params.get("state")
        if state is not None and state not in FlagState.values:
            raise invalid("state", f"Choose one of: {', '.join(FlagState.values)}.")
        found = super().get_queryset()
        return found if state is None else found.filter(state=state)
