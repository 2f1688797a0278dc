"""Items, and workers' flags on them."""

from django.db.models import QuerySet
from django.http import HttpResponseBase
from drf_spectacular.utils import OpenApiParameter, extend_schema, extend_schema_view
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from crowd.api.media import file_response, media_response
from crowd.models import Flag, FlagState, Item
from crowd.review import flags
from projects.api.base import PROJECT_FILTER, EtagField, EtagSerializer, StaffViewSet
from projects.api.permissions import IsAdmin
from projects.errors import invalid


class ItemSerializer(serializers.ModelSerializer[Item]):
    etag = EtagField(flags.item_facts)

    class Meta:
        model = Item
        fields = ["id", "project", "kind", "batch", "source", "withdrawn", "removed", "etag"]


class ItemViewSet(mixins.RetrieveModelMixin, StaffViewSet):
    queryset = Item.objects.all()
    serializer_class = ItemSerializer
    permission_classes = [IsAdmin]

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
    permission_classes = [IsAdmin]
    project_path = "item__project"

    def get_queryset(self) -> QuerySet[Flag]:
        state = self.request.query_params.get("state")
        if state is not None and state not in FlagState.values:
            raise invalid("state", f"Choose one of: {', '.join(FlagState.values)}.")
        return super().get_queryset() if state is None else super().get_queryset().filter(state=state)
