"""The REST routes of simulations and their files."""

from pathlib import PurePosixPath

from django.http import Http404, HttpResponseBase, StreamingHttpResponse
from drf_spectacular.utils import OpenApiParameter, extend_schema, extend_schema_view
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from jobs.api import JobBackedSerializer, StartedJobSerializer, job_response
from projects.api.base import ETAG_PARAMETER, PROJECT_FILTER, EtagField, MemberProjectField, RenamingViewSet
from projects.api.permissions import AdminWritesStaffReads
from projects.downloads import seekable_download, zip_download
from simulations.actions import delete_files, deletion_facts, resume_simulation, start_simulation
from simulations.models import Simulation, SimulationFile
from simulations.reading import find_file, require_files
from simulator.output import DIALOGS
from simulator.settings import BUILT_IN_DOMAINS, DEFAULT_SIZE, MAX_DIALOGS_PER_FLOW, RENDERERS, SimulationSettings

# Never guessed from the name, so that no uploaded file is ever sent as a page.
_CONTENT_TYPES = {
    ".jsonl": "application/x-ndjson; charset=utf-8",
    ".json": "application/json; charset=utf-8",
    ".mp4": "video/mp4",
    ".glb": "model/gltf-binary",
}


class NewSimulationSerializer(serializers.Serializer[None]):
    project = MemberProjectField()
    dialogs = serializers.IntegerField()
    name = serializers.CharField(required=False)
    domain = serializers.CharField(required=False, help_text=f"One of: {', '.join(BUILT_IN_DOMAINS)}.")
    domain_zip = serializers.FileField(required=False, help_text="In place of `domain`: your own domain's folder.")
    catalogue = serializers.FileField(required=False, help_text="In place of the domain's own.")
    seed = serializers.IntegerField(required=False, help_text="0 by default.")
    dialogs_per_flow = serializers.IntegerField(
        required=False, help_text=f"1 to {MAX_DIALOGS_PER_FLOW}, and {SimulationSettings.dialogs_per_flow} by default."
    )
    video = serializers.BooleanField(default=True)
    size = serializers.CharField(required=False, help_text=f"16:9, and {DEFAULT_SIZE} by default.")
    renderer = serializers.CharField(required=False, help_text=f"One of: {', '.join(RENDERERS)}.")


class SimulationSerializer(JobBackedSerializer):
    etag = EtagField(deletion_facts)

    class Meta:
        model = Simulation
        fields = [
            *["id", "project", "name", "domain", "catalogue", "dialogs", "seed", "dialogs_per_flow"],
            *["video", "size", "renderer", *JobBackedSerializer.JOB_FIELDS, "manifest", "created_at", "deleted_at"],
            "etag",
        ]


class SimulationFileSerializer(serializers.ModelSerializer[SimulationFile]):
    class Meta:
        model = SimulationFile
        fields = ["path", "size"]


@extend_schema_view(list=extend_schema(parameters=[PROJECT_FILTER]))
class SimulationViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, RenamingViewSet):
    queryset = Simulation.objects.select_related("job").order_by("-id")
    serializer_class = SimulationSerializer
    permission_classes = [AdminWritesStaffReads]

    @extend_schema(request=NewSimulationSerializer, responses={202: SimulationSerializer})
    def create(self, request: Request) -> Response:
        """Simulate dialogs. Send multipart to upload a domain or a catalogue. To stop it, cancel its job."""
        simulation = start_simulation(self.staff, **self.read_body(NewSimulationSerializer))
        return Response(SimulationSerializer(simulation).data, status=202)

    @extend_schema(request=None, responses={202: SimulationSerializer})
    @action(["post"], detail=True)
    def resume(self, request: Request, pk: str) -> Response:
        """Go on with a cancelled or failed simulation, under a new job. Its finished parts are kept."""
        return Response(SimulationSerializer(resume_simulation(self.staff, self.get_object())).data, status=202)

    @extend_schema(responses=SimulationFileSerializer(many=True))
    @action(["get"], detail=True)
    def files(self, request: Request, pk: str) -> Response:
        return self.paginated(self._finished().files.order_by("path"), SimulationFileSerializer)

    @extend_schema(parameters=[ETAG_PARAMETER], responses={202: StartedJobSerializer})
    @files.mapping.delete
    def delete_files(self, request: Request, pk: str) -> Response:
        """Delete its files and uploads. Its settings and statistics stay."""
        return job_response(delete_files(self.staff, self.get_object(), request.query_params.get("etag")))

    @extend_schema(responses={(200, "application/octet-stream"): bytes, (206, "application/octet-stream"): bytes})
    def file(self, request: Request, pk: int, path: str) -> HttpResponseBase:
        """One file, by its path in the folder, as a dialog's `shop` and `media` give it. Takes a `Range` header."""
        try:
            file = find_file(self.get_object(), path)
        except FileNotFoundError:
            raise Http404(f"This simulation has no such file. simulations/{pk}/files/ lists them.") from None
        content_type = _CONTENT_TYPES.get(PurePosixPath(path).suffix, "application/octet-stream")
        return seekable_download(file.storage_name, file.size, content_type, request.headers.get("Range", ""))

    @extend_schema(responses={(200, "application/x-ndjson"): str})
    def dialogs(self, request: Request, pk: int) -> HttpResponseBase:
        """Every dialog, as UTF-8 JSON lines."""
        return self.file(request, pk, DIALOGS)

    @extend_schema(
        parameters=[OpenApiParameter("video", bool, description="false leaves the videos out.")],
        responses={(200, "application/zip"): bytes},
    )
    def archive(self, request: Request, pk: int) -> StreamingHttpResponse:
        """The whole folder, as `deixis simulate` writes it."""
        files = self._finished().files.order_by("path")
        if request.query_params.get("video", "true").lower() in ("false", "0", "no"):
            files = files.exclude(path__endswith=".mp4")
        return zip_download(list(files.values_list("path", "storage_name")), f"simulation-{pk}.zip")

    def _finished(self) -> Simulation:
        simulation: Simulation = self.get_object()
        require_files(simulation)
        return simulation
