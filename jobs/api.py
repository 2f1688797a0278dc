"""The REST routes for jobs, and what other routes use to report a job."""

from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import exceptions, mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from jobs.access import jobs_visible_to, may_cancel
from jobs.actions import cancel_job
from jobs.models import Job, JobState
from projects.api.base import PROJECT_FILTER, StaffViewSet
from projects.api.permissions import IsStaff


class JobSerializer(serializers.ModelSerializer[Job]):
    error = serializers.SerializerMethodField()

    class Meta:
        model = Job
        fields = [
            *["id", "project", "type", "title", "state", "progress", "message", "result", "error"],
            *["attempt", "created_at", "started_at", "finished_at"],
        ]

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


@extend_schema_view(list=extend_schema(parameters=[PROJECT_FILTER]))
class JobViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, StaffViewSet):
    queryset = Job.objects.all()
    serializer_class = JobSerializer
    permission_classes = [IsStaff]

    def get_queryset(self) -> QuerySet[Job]:
        return super().get_queryset() & jobs_visible_to(self.staff)

    @extend_schema(request=None)
    @action(["post"], detail=True)
    def cancel(self, request: Request, pk: str) -> Response:
        job = self.get_object()
        if not may_cancel(self.staff, job):
            raise exceptions.PermissionDenied("Researchers can cancel only their own jobs.")
        cancel_job(self.staff, job)
        return Response(JobSerializer(self.get_object()).data)
