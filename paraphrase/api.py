"""Admins' routes for dialogs, their scenes, their speech and their writers."""

from dataclasses import asdict
from typing import Any

from django.core.files.storage import default_storage
from django.db.models import QuerySet
from django.http import Http404, HttpResponseBase
from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from crowd.api.reviews import EraseSerializer, ErasurePreviewSerializer, erasure_preview
from crowd.models import Answer
from crowd.privacy.erasure import erasure_facts
from jobs.api import StartedJobSerializer, job_response
from paraphrase.author_stats import author_stats
from paraphrase.background.rendering import prepare_scenes
from paraphrase.background.speech import count_spoken, speak_project, speech_facts
from paraphrase.erasing import dialog_scope, erase_dialog_media
from paraphrase.importing.from_simulation import add_simulation
from paraphrase.importing.store import TEXT_CHOICES
from paraphrase.models import BOXES, CAPTIONS, KIND, POSES, VIDEO, Dialog
from projects.api.base import EtagField, ProjectActionsViewSet, StaffViewSet
from projects.downloads import seekable_download
from projects.errors import Conflict
from projects.etags import etag_of
from simulations.models import Simulation

_TYPES = {
    VIDEO: "video/mp4",
    CAPTIONS: "text/vtt; charset=utf-8",
    BOXES: "application/x-ndjson",
    POSES: "application/json",
}


@extend_schema_field(int)
class MemberSimulationField(serializers.PrimaryKeyRelatedField[Simulation]):
    default_error_messages = {"does_not_exist": "None of your projects has a simulation with the id {pk_value}."}

    def get_queryset(self) -> QuerySet[Simulation]:
        return Simulation.objects.filter(project__members=self.context["request"].user)


class SimulatedDialogsSerializer(serializers.Serializer[None]):
    simulation = MemberSimulationField()
    text = serializers.ChoiceField(TEXT_CHOICES, required=False, help_text="`finished` releases its templated text.")


class DialogSerializer(serializers.ModelSerializer[Dialog]):
    class Meta:
        model = Dialog
        fields = ["item", "name", "domain", "flow", "turn_count", "pictures", "awaits_scene", "scene_error"]


class SpeakSerializer(serializers.Serializer[None]):
    imported = serializers.BooleanField(required=False, help_text="Also imported text that nobody has accepted.")
    again = serializers.BooleanField(required=False, help_text="Also those that have been spoken, or timed.")
    etag = EtagField()


class SpeechCountsSerializer(serializers.Serializer[Any]):
    paraphrases = serializers.IntegerField()
    spoken = serializers.IntegerField()
    etag = EtagField()


class WriterSerializer(serializers.Serializer[None]):
    worker = serializers.IntegerField()
    name = serializers.CharField()
    dialogs = serializers.IntegerField()
    distance = serializers.FloatField(help_text="From the templates: 0 is the same words, 1 none in common.")
    barely_changed = serializers.FloatField(help_text="The share of their turns.")
    variety = serializers.FloatField(allow_null=True, help_text="The share of distinct ones among `pairs`.")
    pairs = serializers.IntegerField(help_text="Their latest pairs of words, up to 1,000.")


class SpeechSerializer(serializers.Serializer[None]):
    timing = serializers.CharField(allow_null=True, help_text="`speech` or `word_count`. Null until it is spoken.")
    error = serializers.CharField()
    note = serializers.CharField(required=False)
    voices = serializers.DictField(required=False)
    fps = serializers.FloatField(required=False)
    turns = serializers.ListField(child=serializers.DictField(), required=False, help_text="Their new frames.")
    files = serializers.ListField(child=serializers.CharField(), required=False)


@extend_schema(tags=["dialogs"])
class DialogViewSet(ProjectActionsViewSet):
    @extend_schema(responses=DialogSerializer(many=True))
    @action(["get"], detail=True)
    def dialogs(self, request: Request, pk: str) -> Response:
        return self.paginated(self.get_object().dialogs.defer("record_json").order_by("pk"), DialogSerializer)

    @extend_schema(request=SimulatedDialogsSerializer, responses={202: StartedJobSerializer})
    @dialogs.mapping.post
    def add_simulated(self, request: Request, pk: str) -> Response:
        """Take a finished simulation's dialogs as paraphrase items."""
        return job_response(add_simulation(self.staff, self.get_object(), **self.read_body(SimulatedDialogsSerializer)))

    @extend_schema(request=None, responses={202: StartedJobSerializer})
    @action(["post"], detail=True)
    def scenes(self, request: Request, pk: str) -> Response:
        """Render what is still missing, as after a cancelled or failed job."""
        if not (job := prepare_scenes(self.staff, self.get_object())):
            raise Conflict("nothing_to_render", "No dialog is waiting for its scene.")
        return job_response(job)

    @extend_schema(request=SpeakSerializer, responses={202: StartedJobSerializer})
    @action(["post"], detail=True)
    def speech(self, request: Request, pk: str) -> Response:
        """Speak the paraphrases that count, reviewed or not. Those that a reviewer accepts are spoken unasked."""
        return job_response(speak_project(self.staff, self.get_object(), **self.read_body(SpeakSerializer)))

    @extend_schema(responses=SpeechCountsSerializer)
    @speech.mapping.get
    def speech_counts(self, request: Request, pk: str) -> Response:
        """How many paraphrases there are, and how many of them are spoken."""
        project = self.get_object()
        return Response(count_spoken(project) | {"etag": etag_of(speech_facts(project))})

    @extend_schema(responses=WriterSerializer(many=True))
    @action(["get"], detail=True, pagination_class=None)
    def writers(self, request: Request, pk: str) -> Response:
        return Response([asdict(writer) for writer in author_stats(self.get_object())])


@extend_schema(tags=["dialogs"])
class SpeechViewSet(StaffViewSet):
    queryset = Answer.objects.filter(kind=KIND)

    @extend_schema(responses=SpeechSerializer)
    @action(["get"], detail=True)
    def speech(self, request: Request, pk: str) -> Response:
        paraphrase = self.get_object().paraphrase
        speech: dict[str, Any] = paraphrase.speech or {"timing": None, "files": {}}
        return Response({**speech, "files": sorted(speech["files"]), "error": paraphrase.speech_error})

    @extend_schema(operation_id="answers_speech_file", responses={(200, "application/octet-stream"): bytes})
    def file(self, request: Request, pk: int, name: str) -> HttpResponseBase:
        """`video`, `captions`, `boxes` or `poses`. Takes one `Range`."""
        if not (stored := (self.get_object().paraphrase.speech or {"files": {}})["files"].get(name)):
            raise Http404("This paraphrase has not been spoken, or has no such file.")
        return seekable_download(stored, default_storage.size(stored), _TYPES[name], request.headers.get("Range", ""))


@extend_schema(tags=["dialogs"])
class DialogErasureViewSet(StaffViewSet):
    queryset = Dialog.objects.all()

    @extend_schema(request=EraseSerializer, responses={202: StartedJobSerializer})
    @action(["post"], detail=True)
    def erase(self, request: Request, pk: str) -> Response:
        """Destroy its video or stills for good, wherever the project shows them. The id is that of its item."""
        dialog = self.get_object()
        return job_response(erase_dialog_media(self.staff, dialog, self.read_body(EraseSerializer).get("etag")).job)

    @extend_schema(responses=ErasurePreviewSerializer)
    @erase.mapping.get
    def preview(self, request: Request, pk: str) -> Response:
        """What erasing its media would touch."""
        scope = dialog_scope(self.get_object())
        return Response(erasure_preview(scope, erasure_facts(scope)))
