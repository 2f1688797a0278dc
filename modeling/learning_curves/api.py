"""The API of learning curves."""

from typing import Any

from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from jobs.api import DeletingViewSet, JobBackedSerializer
from modeling.learning_curves.actions import CURVE_DELETER, MAX_REPEATS, resume_curve, start_curve
from modeling.models import LearningCurve
from projects.api.base import PROJECT_FILTER
from projects.api.permissions import IsStaff
from releases.api import MemberReleaseField


class LearningCurveSerializer(JobBackedSerializer):
    release = MemberReleaseField()
    recipe = serializers.CharField(required=False, help_text="`fast`, the default, or `paper`.")
    settings = serializers.DictField(required=False, help_text="Those of a run, for each of its trainings.")
    repeats = serializers.IntegerField(
        required=False, min_value=1, max_value=MAX_REPEATS, help_text="The trainings on each share. 2 by default."
    )
    trainings = serializers.IntegerField(read_only=True, help_text="How many `points` it will have.")
    price = serializers.SerializerMethodField(help_text="In minor units. Only admins are given it.")

    class Meta:
        model = LearningCurve
        fields = [
            *["id", "release", "task", "recipe", "settings", "repeats", *JobBackedSerializer.JOB_FIELDS],
            *["trainings", "points", "result", "price", "created_at"],
        ]
        read_only_fields = ["job", "points", "result"]

    def get_price(self, curve: LearningCurve) -> dict[str, Any] | None:
        return curve.price if self.context["request"].user.is_admin else None


@extend_schema_view(list=extend_schema(parameters=[PROJECT_FILTER]))
class LearningCurveViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, DeletingViewSet):
    queryset = LearningCurve.objects.select_related("job").defer("tests").order_by("-id")
    serializer_class = LearningCurveSerializer
    permission_classes = [IsStaff]
    project_path = "release__project"
    deleter = CURVE_DELETER

    @extend_schema(responses={202: LearningCurveSerializer})
    def create(self, request: Request) -> Response:
        """Train on nested shares of a release's pictures, and forecast more data. To stop it, cancel its job."""
        curve = start_curve(self.staff, **self.read_body(LearningCurveSerializer))
        return Response(self.get_serializer(curve).data, status=202)

    @extend_schema(request=None, responses={202: LearningCurveSerializer})
    @action(["post"], detail=True)
    def resume(self, request: Request, pk: str) -> Response:
        """Go on with a failed or cancelled curve. Its finished trainings are kept."""
        return Response(self.get_serializer(resume_curve(self.staff, self.get_object())).data, status=202)
