from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import mixins, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from jobs.api import JobBackedSerializer
from modeling.models import RelevanceCheck
from modeling.relevance.job import start_check
from projects.api.base import PROJECT_FILTER, MemberProjectField, StaffViewSet
from projects.api.permissions import IsAdmin


class RelevanceCheckSerializer(JobBackedSerializer):
    project = MemberProjectField()
    settings = serializers.DictField(required=False, help_text="Of the recipe `fast`, such as `encoder`.")
    result = serializers.JSONField(read_only=True, help_text="`scored`, `off_topic`, `models`, `batches`, `warnings`.")

    class Meta:
        model = RelevanceCheck
        fields = ["id", "project", "settings", *JobBackedSerializer.JOB_FIELDS, "result", "created_at"]
        read_only_fields = ["job"]


@extend_schema_view(list=extend_schema(parameters=[PROJECT_FILTER]))
class RelevanceCheckViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, StaffViewSet):
    queryset = RelevanceCheck.objects.select_related("job").order_by("-id")
    serializer_class = RelevanceCheckSerializer
    permission_classes = [IsAdmin]

    @extend_schema(responses={202: RelevanceCheckSerializer})
    def create(self, request: Request) -> Response:
        """Score the project's responses with models that did not train on them."""
        check = start_check(self.staff, **self.read_body(RelevanceCheckSerializer))
        return Response(RelevanceCheckSerializer(check).data, status=202)
