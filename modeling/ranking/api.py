"""The REST route that ranks responses with a run's model."""

import json
from contextlib import suppress
from typing import Any

from django.http import QueryDict
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from crowd.models.batches import MAX_TURNS
from crowd.questions import MAX_TEXT_LENGTH
from jobs.api import StartedJobSerializer, job_response
from modeling.learn.selection.questions import Point, as_point
from modeling.models import Run
from modeling.ranking.request import MAX_CANDIDATES, start_ranking
from projects.api.base import StaffViewSet
from projects.api.permissions import IsStaff


class FormListField(serializers.ListField):
    """A list, which a form gives by repeating the field, or as JSON in one value."""

    def get_value(self, dictionary: Any) -> Any:
        value = super().get_value(dictionary)
        if isinstance(dictionary, QueryDict) and isinstance(value, list) and len(value) == 1:
            with suppress(TypeError, ValueError, RecursionError):
                if isinstance(parsed := json.loads(value[0]), list):
                    return parsed
        return value


class PointField(FormListField):
    child = serializers.FloatField()

    def __init__(self) -> None:
        about = "x and y, as fractions of the upright picture's width and height."
        super().__init__(required=False, allow_null=True, help_text=about)

    def to_internal_value(self, data: Any) -> Point | None:  # type: ignore[override]
        try:
            return as_point(super().to_internal_value(data))
        except (ValueError, serializers.ValidationError) as error:
            raise serializers.ValidationError("Give x and y as two fractions from 0 to 1, as in [0.2, 0.3].") from error


class RankRequestSerializer(serializers.Serializer[None]):
    utterance = serializers.CharField(max_length=MAX_TEXT_LENGTH)
    candidates = FormListField(
        child=serializers.CharField(max_length=MAX_TEXT_LENGTH), allow_empty=False, max_length=MAX_CANDIDATES
    )
    history = FormListField(
        child=serializers.CharField(max_length=MAX_TEXT_LENGTH, allow_blank=True),
        required=False,
        max_length=MAX_TURNS,
        help_text="The turns before the utterance, oldest first.",
    )
    picture = serializers.FileField(required=False, help_text="An image file. It is deleted when the job ends.")
    media = serializers.CharField(
        required=False, allow_null=True, max_length=200, help_text="Or the `media` of a row of the run's release."
    )
    eye = PointField()
    gaze = PointField()


class RankViewSet(StaffViewSet):
    queryset = Run.objects.select_related("job", "release__project").defer("log", "losses")
    permission_classes = [IsStaff]
    project_path = "release__project"

    @extend_schema(request=RankRequestSerializer, responses={202: StartedJobSerializer})
    @action(["post"], detail=True)
    def rank(self, request: Request, pk: str) -> Response:
        """Rank responses with this run's model. The job's result has the `ranking`, best first, for an hour."""
        return job_response(start_ranking(self.staff, self.get_object(), **self.read_body(RankRequestSerializer)))
