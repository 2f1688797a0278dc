"""The REST routes for jobs, and what other routes use to report a job."""

from collections.abc import Sequence
from typing import Any, ClassVar

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import exceptions, mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from jobs.access import jobs_visible_to, may_cancel
from jobs.actions import cancel_job
from jobs.deletion import Deleter
from jobs.models import Job, JobState
from projects.api.base import ETAG_PARAMETER, PROJECT_FILTER, PreviewSerializer, StaffViewSet
from projects.api.permissions import IsAdmin, IsStaff


class JobSerializer(serializers.ModelSerializer[Job]):
    project = serializers.SerializerMethodField()
    error = serializers.SerializerMethodField()

    class Meta:
        model = Job
        fields = [
            *["id", "project", "type", "title", "state", "progress", "message", "result", "error"],
            *["attempt", "created_at", "started_at", "finished_at"],
        ]

    def get_project(self, job: Job) -> int:
        # A job that has deleted its project keeps the id among its parameters.
        return int(job.project_id or job.parameters["project"])

    def get_error(self, job: Job) -> str | None:
        return job.error or None


class JobBackedSerializer(serializers.ModelSerializer[Any]):
    """For a row that one job produces, and whose state is that job's."""

    JOB_FIELDS = ("job", "state", "progress", "error")

    state = serializers.ChoiceField(JobState.choices, source="job.state", read_only=True)
    progress = serializers.FloatField(source="job.progress", read_only=True)
    error = serializers.SerializerMethodField()

    def get_error(self, row: Any) -> str | None:
        return row.job.error or None


class StartedJobSerializer(serializers.Serializer[None]):
    job = serializers.IntegerField()


def job_response(job: Job) -> Response:
    return Response({"job": job.pk}, status=202)


class DeletionPreviewSerializer(PreviewSerializer):
    obstacles = serializers.ListField(child=serializers.CharField(), help_text="What still needs it, in sentences.")


# The base of routes whose rows can be deleted.
class DeletingViewSet(StaffViewSet):
    deleter: ClassVar[Deleter[Any]]

    def get_permissions(self) -> Sequence[Any]:
        return [IsAdmin()] if self.action in ("destroy", "deletion") else super().get_permissions()

    @extend_schema(parameters=[ETAG_PARAMETER], responses={202: StartedJobSerializer, 204: None})
    def destroy(self, request: Request, pk: str) -> Response:
        """Delete it for good. The etag is that of `deletion/`. If anything still needs it, 409 says what."""
        job = self.deleter.delete(self.staff, self.get_object(), request.query_params.get("etag"))
        return job_response(job) if job else Response(status=204)

    @extend_schema(responses=DeletionPreviewSerializer)
    @action(["get"], detail=True)
    def deletion(self, request: Request, pk: str) -> Response:
        """What deleting it would take away, and what stands in the way."""
        return Response(DeletionPreviewSerializer(vars(self.deleter.preview(self.staff, self.get_object()))).data)


@extend_schema_view(list=extend_schema(parameters=[PROJECT_FILTER]))
class JobViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, StaffViewSet):
    queryset = Job.objects.all()
    serializer_class = JobSerializer
    permission_classes = [IsStaff]

    def get_queryset(self) -> QuerySet[Job]:
        jobs = jobs_visible_to(self.staff)
        if self.action == "list" and (project := self.number_parameter("project")) is not None:
            return jobs.filter(project=project)
        return jobs

    @extend_schema(request=None)
    @action(["post"], detail=True)
    def cancel(self, request: Request, pk: str) -> Response:
        job = self.get_object()
        if not may_cancel(self.staff, job):
            raise exceptions.PermissionDenied("Researchers can cancel only their own jobs.")
        cancel_job(self.staff, job)
        return Response(JobSerializer(self.get_object()).data)
