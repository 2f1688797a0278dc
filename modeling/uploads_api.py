"""The route that takes predictions which were made elsewhere."""

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from modeling.api import RunSerializer
from modeling.models import MAX_NAME_LENGTH
from modeling.uploads import INPUTS, upload_predictions
from projects.api.base import StaffViewSet
from projects.api.permissions import IsStaff
from releases.models import Release


class PredictionsSerializer(serializers.Serializer[None]):
    task = serializers.CharField(help_text="`verbal`, `non_verbal` or `dialogs`.")
    name = serializers.CharField(max_length=MAX_NAME_LENGTH, help_text="The model's name in tables.")
    file = serializers.FileField(
        help_text="JSON lines, each with a test row's `id`, and `scores`, `choice`, `text` or a dialog's `turns`."
    )
    inputs = serializers.ChoiceField(INPUTS, required=False, allow_blank=True, help_text="What the model read.")
    encoding = serializers.CharField(required=False, allow_blank=True, help_text="Detected by default.")


class PredictionsViewSet(StaffViewSet):
    queryset = Release.objects.all()
    permission_classes = [IsStaff]

    @extend_schema(request={"multipart/form-data": PredictionsSerializer}, responses={202: RunSerializer})
    def upload(self, request: Request, pk: int) -> Response:
        """Score any model's predictions for the test split. The result is a run."""
        run = upload_predictions(self.staff, self.get_object(), **self.read_body(PredictionsSerializer))
        return Response(RunSerializer(run).data, status=202)
