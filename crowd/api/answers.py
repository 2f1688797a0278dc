from django.http import FileResponse
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from crowd.api.work import media_response
from crowd.models import Answer, FilterHit, Item, Verdict
from crowd.review import decisions
from crowd.review import search as review
from projects.api.base import MemberProjectField, StaffViewSet
from projects.api.permissions import IsAdmin


class HitSerializer(serializers.ModelSerializer[FilterHit]):
    class Meta:
        model = FilterHit
        fields = ["field", "rule"]


class AnswerSerializer(serializers.ModelSerializer[Answer]):
    answer = serializers.JSONField(source="data")
    verdict = serializers.SerializerMethodField()
    hits = HitSerializer(many=True, help_text="Under the current rules. A new answer gets them within seconds.")

    class Meta:
        model = Answer
        fields = [
            "id",
            "project",
            "kind",
            "batch",
            "item",
            "worker",
            "origin",
            "answer",
            "verdict",
            "hits",
            "created_at",
        ]

    def get_verdict(self, answer: Answer) -> str:
        return review.verdict_of(answer)


class AnswerSearchSerializer(serializers.Serializer[None]):
    project = MemberProjectField()
    kind = serializers.CharField(required=False)
    batch = serializers.IntegerField(required=False, min_value=1, max_value=2**63 - 1)
    status = serializers.ChoiceField(list(review.STATUSES), required=False)
    rule = serializers.CharField(required=False, help_text="Only answers that the rule of this name hits.")


class DecisionSerializer(serializers.Serializer[None]):
    verdict = serializers.ChoiceField(Verdict.choices)


class AnswerViewSet(StaffViewSet):
    queryset = Answer.objects.all()
    serializer_class = AnswerSerializer
    permission_classes = [IsAdmin]

    @extend_schema(parameters=[AnswerSearchSerializer])
    def list(self, request: Request) -> Response:
        search = AnswerSearchSerializer(data=request.query_params, context=self.get_serializer_context())
        search.is_valid(raise_exception=True)
        ids = self.paginate_queryset(
            review.matching_answers(**search.validated_data).order_by("-id").values_list("pk", flat=True)
        )
        page = review.with_details(search.validated_data["project"], ids or [])
        return self.get_paginated_response(AnswerSerializer(page, many=True).data)

    def retrieve(self, request: Request, pk: str) -> Response:
        return Response(AnswerSerializer(review.with_details(self.get_object().project, [int(pk)])[0]).data)

    @extend_schema(request=DecisionSerializer)
    @action(["post"], detail=True)
    def decision(self, request: Request, pk: str) -> Response:
        """Exclude an answer from later releases, or accept it again. Excluding an utterance cancels its open slots."""
        decisions.decide(self.staff, self.get_object(), **self.read_body(DecisionSerializer))
        return self.retrieve(request, pk)


class ItemViewSet(StaffViewSet):
    queryset = Item.objects.all()
    permission_classes = [IsAdmin]

    @extend_schema(responses={(200, "image/jpeg"): bytes})
    @action(["get"], detail=True)
    def media(self, request: Request, pk: str) -> FileResponse:
        item = self.get_object()
        return media_response(item.kind, item.pk)
