"""Staff routes for items, their flags and the gallery, and the responses that send an item's files to anyone."""

import mimetypes
from typing import Any

from django.core.files.storage import default_storage
from django.db.models import QuerySet, prefetch_related_objects
from django.http import FileResponse, Http404, HttpResponseBase
from django.middleware.gzip import GZipMiddleware
from drf_spectacular.utils import OpenApiParameter, extend_schema, extend_schema_view
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from crowd.kinds import KINDS
from crowd.models import Flag, FlagState, Item
from crowd.review import flags, removal
from crowd.work.screening import CHUNK
from projects.api.base import PROJECT_FILTER, EtagField, EtagSerializer, ProjectActionsViewSet, StaffViewSet, id_field
from projects.downloads import seekable_download
from projects.errors import invalid


def media_response(kind: str, item_id: int, range_header: str = "") -> HttpResponseBase:
    name = KINDS[kind].media(item_id)
    if name is None:
        raise Http404("This item has no picture.")
    return stored_file_response(name, range_header, "private, max-age=3600")


def file_response(request: Request, kind: str, item_id: int, file_name: str) -> HttpResponseBase:
    name = KINDS[kind].file(item_id, file_name)
    if name is None:
        raise Http404("This item has no such file.")
    # A job may replace the file, so browsers must ask again.
    response = stored_file_response(name, request.headers.get("Range", ""), "private, no-cache")
    # A dialog's first turn waits for its boxes, which shrink to a fraction.
    if name.endswith((".json", ".jsonl")) and response.status_code == 200:
        return GZipMiddleware(lambda _: response).process_response(request, response)
    return response


def stored_file_response(name: str, range_header: str, caching: str) -> HttpResponseBase:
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


class HeldItemSerializer(serializers.ModelSerializer[Item]):
    """An item with the batches that hold it. Prefetch `batch_links` for a list."""

    batch = serializers.SerializerMethodField(help_text="The first of its `batches`.")
    batches = serializers.SerializerMethodField(help_text="The batches that hold it, in the order that they took it.")

    def get_batch(self, item: Item) -> int | None:
        return next(iter(self.get_batches(item)), None)

    def get_batches(self, item: Item) -> list[int]:
        return [link.batch_id for link in sorted(item.batch_links.all(), key=lambda link: link.pk)]


class ItemSerializer(HeldItemSerializer):
    etag = EtagField(flags.item_facts)

    class Meta:
        model = Item
        fields = ["id", "project", "kind", "batch", "batches", "source", "withdrawn", "removed", "etag"]


class ItemViewSet(mixins.RetrieveModelMixin, StaffViewSet):
    queryset = Item.objects.prefetch_related("batch_links")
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
        return file_response(request, item.kind, item.pk, name)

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


class GallerySearchSerializer(serializers.Serializer[None]):
    kind = serializers.CharField(help_text="A task kind, such as `utterance`.")
    name = serializers.CharField(
        required=False,
        allow_blank=True,
        max_length=removal.MAX_SEARCH_LENGTH,
        help_text="A part of the picture's path, or of the dialog's name.",
    )
    show = serializers.ChoiceField(list(removal.ITEM_FILTERS), required=False, help_text="By default, `all`.")

    def validate_kind(self, kind: str) -> str:
        if kind not in KINDS:
            raise serializers.ValidationError(f"Choose one of: {', '.join(KINDS)}.")
        return kind


class GalleryItemSerializer(HeldItemSerializer):
    name = serializers.CharField(help_text="Its picture's path, or its dialog's name.")
    picture = serializers.IntegerField(allow_null=True)
    gone = serializers.BooleanField(help_text="It was erased, or undone with its import, and cannot be restored.")

    class Meta:
        model = Item
        fields = ["id", "kind", "name", "picture", "batch", "batches", "withdrawn", "removed", "erased", "gone"]


class ItemChoiceSerializer(GallerySearchSerializer):
    kind = serializers.CharField(required=False, help_text="With `name` and `show`: the search of `everything`.")
    items = serializers.ListField(child=id_field(), required=False)
    pictures = serializers.ListField(child=id_field(), required=False, help_text="Every item on these pictures.")
    everything = serializers.BooleanField(required=False, help_text="All that the search finds.")
    whole_pictures = serializers.BooleanField(required=False, help_text="Also every other item on their pictures.")
    etag = EtagField()

    def validate(self, body: dict[str, Any]) -> dict[str, Any]:
        search: dict[str, str] = {name: body.pop(name) for name in ("kind", "name", "show") if name in body}
        everything, etag = body.pop("everything", False), body.pop("etag", None)
        is_consistent = "kind" in search if everything else not search
        if not is_consistent:
            raise serializers.ValidationError({"everything": "To choose all that a search finds, give it with `kind`."})
        return {"choice": removal.ItemChoice(search=search or None, **body), "etag": etag}


class RemovalEffectSerializer(serializers.Serializer[removal.RemovalEffect]):
    items = serializers.IntegerField(source="count", help_text="Those of the chosen that would change.")
    gone = serializers.IntegerField(help_text="Those of the chosen that cannot be restored.")
    later_items = serializers.IntegerField(help_text="Items made from their answers, which change with them.")
    slots = serializers.IntegerField(help_text="Open slots that are cancelled, or the most that reopen.")
    slots_cost = serializers.IntegerField(help_text="What answers in those slots would earn, in minor units.")
    answers = serializers.IntegerField(help_text="To the items, and to the later ones.")
    etag = EtagField(removal.RemovalEffect.facts)


class RemovedSerializer(serializers.Serializer[None]):
    items = serializers.IntegerField()
    job = serializers.IntegerField(allow_null=True, help_text=f"For more than {CHUNK} items.")


_CHANGE = extend_schema(request=ItemChoiceSerializer, responses={200: RemovedSerializer, 202: RemovedSerializer})
_PREVIEW = extend_schema(parameters=[ItemChoiceSerializer], responses=RemovalEffectSerializer)


@extend_schema(tags=["items"])
class GalleryViewSet(ProjectActionsViewSet):
    @extend_schema(parameters=[GallerySearchSerializer], responses=GalleryItemSerializer(many=True))
    @action(["get"], detail=True)
    def gallery(self, request: Request, pk: str) -> Response:
        """The project's items of one kind, oldest first, with their names and whether they are in use."""
        project, search = self.get_object(), self.read_query(GallerySearchSerializer)
        found = removal.find_items(project, **search)
        items = removal.items_with_names(KINDS[search["kind"]], self.paginate_queryset(found) or [])
        prefetch_related_objects(items, "batch_links")
        return self.get_paginated_response(GalleryItemSerializer(items, many=True).data)

    @_CHANGE
    @action(["post"], detail=True, url_path="items/remove")
    def remove(self, request: Request, pk: str) -> Response:
        """Offer the chosen items no more, and keep their answers out of later releases. They stay paid."""
        return self._change(restores=False)

    @_PREVIEW
    @remove.mapping.get
    def preview_removal(self, request: Request, pk: str) -> Response:
        return self._preview(restores=False)

    @_CHANGE
    @action(["post"], detail=True, url_path="items/restore")
    def restore(self, request: Request, pk: str) -> Response:
        """Bring back those of the chosen items that are removed, unless they were erased or undone."""
        return self._change(restores=True)

    @_PREVIEW
    @restore.mapping.get
    def preview_restoring(self, request: Request, pk: str) -> Response:
        return self._preview(restores=True)

    def _preview(self, restores: bool) -> Response:
        effect = removal.preview_removal(self.get_object(), self.read_query(ItemChoiceSerializer)["choice"], restores)
        return Response(RemovalEffectSerializer(effect).data)

    def _change(self, restores: bool) -> Response:
        project = self.get_object()
        count, job = removal.remove_or_restore(
            self.staff, project, restores=restores, **self.read_body(ItemChoiceSerializer)
        )
        return Response({"items": count, "job": job and job.pk}, status=202 if job else 200)
