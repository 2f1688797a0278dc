"""REST routes for decisions on many answers, their undo, and quality audits."""

from dataclasses import asdict
from typing import Any

from django.shortcuts import get_object_or_404
from drf_spectacular.utils import OpenApiParameter, extend_schema, extend_schema_field, extend_schema_view
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from crowd.api.answers import DecisionSerializer, StrictSearchSerializer
from crowd.models import AuditEntry, Erasure, QualityAudit, Review
from crowd.models.review import MAX_AUDIT_NAME_LENGTH
from crowd.privacy.erasure import Scope
from crowd.review import audits
from crowd.review.bulk import decide_search, preview_search
from crowd.review.decisions import MAX_ANSWERS_AT_ONCE, decide_many, preview_many
from crowd.review.effects import ReviewEffect
from crowd.review.undo import preview_undo, undo_review, with_review_sizes
from jobs.api import JobBackedSerializer
from jobs.models import Job
from projects.actions import name_facts
from projects.api.base import (
    PROJECT_FILTER,
    EtagField,
    EtagSerializer,
    MemberProjectField,
    RenamingViewSet,
    StaffViewSet,
    id_field,
)
from projects.errors import invalid
from projects.etags import Facts, etag_of, shown_facts


class NewReviewSerializer(DecisionSerializer):
    project = MemberProjectField()
    answers = serializers.ListField(child=id_field(), required=False, help_text=f"Up to {MAX_ANSWERS_AT_ONCE} ids.")
    search = StrictSearchSerializer(required=False, help_text="Instead of `answers`: all that this finds.")


class EffectSerializer(serializers.Serializer[ReviewEffect]):
    """Amounts are in minor units."""

    answers = serializers.IntegerField()
    overruled = serializers.IntegerField(help_text="Answers whose earlier verdict or feedback changes.")
    rejections_kept = serializers.IntegerField()
    taken_along = serializers.IntegerField(help_text="Later answers that go out with these, such as their responses.")
    taken_back = serializers.IntegerField(help_text="Pay.")
    restored = serializers.IntegerField(help_text="Pay for rejections that are lifted.")
    released = serializers.IntegerField(help_text="Held pay that becomes payable.")
    held_again = serializers.IntegerField()
    replacements = serializers.IntegerField()
    replacements_cost = serializers.IntegerField()
    surplus = serializers.IntegerField(help_text="Answers that count again beside their replacement.")
    surplus_cost = serializers.IntegerField()
    summary = serializers.SerializerMethodField(help_text="The same in words, a line for each figure.")
    etag = EtagField(ReviewEffect.facts)

    def get_summary(self, effect: ReviewEffect) -> list[str]:
        return [f"{label}: {value}" for label, value in effect.facts().items() if not isinstance(value, list)]


class ReviewSerializer(serializers.ModelSerializer[Review]):
    reviewer = serializers.CharField(source="reviewer.name")
    verdict = serializers.CharField(help_text="Empty if it only replaces, or if `rule` gave its verdicts.")
    size = serializers.IntegerField(help_text="How many answers it has been given to.")

    class Meta:
        model = Review
        fields = [
            *["id", "project", "verdict", "feedback", "comments", "replace", "rule", "size"],
            *["reviewer", "created_at", "undone_at"],
        ]


class ReviewOutcomeSerializer(ReviewSerializer):
    job = serializers.IntegerField(allow_null=True, help_text="Null if it is already done.")

    class Meta(ReviewSerializer.Meta):
        fields = [*ReviewSerializer.Meta.fields, "job"]


@extend_schema_view(list=extend_schema(parameters=[PROJECT_FILTER]))
class ReviewViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, StaffViewSet):
    queryset = with_review_sizes(Review.objects.filter(part_of=None).order_by("-id"))
    serializer_class = ReviewSerializer

    @extend_schema(request=NewReviewSerializer, responses={201: ReviewOutcomeSerializer, 202: ReviewOutcomeSerializer})
    def create(self, request: Request) -> Response:
        """Give one verdict to many answers. A search that finds more than 1,000 is finished by a job."""
        body = self._read_decision()
        if "search" in body:
            return self._outcome(*decide_search(self.staff, **body), status_when_done=201)
        return self._outcome(decide_many(self.staff, answer_ids=body.pop("answers"), **body), None, 201)

    @extend_schema(request=NewReviewSerializer, responses=EffectSerializer)
    @action(["post"], detail=False)
    def preview(self, request: Request) -> Response:
        """What the same request to `reviews/` would do now. Send its `etag` there to get that, or a refusal."""
        body = self._read_decision()
        body.pop("etag", None)
        effect = preview_search(**body) if "search" in body else preview_many(answer_ids=body.pop("answers"), **body)
        return Response(EffectSerializer(effect).data)

    @extend_schema(request=EtagSerializer, responses={200: ReviewOutcomeSerializer, 202: ReviewOutcomeSerializer})
    @action(["post"], detail=True)
    def undo(self, request: Request, pk: str) -> Response:
        """Each answer goes back to its previous verdict, and its pay and its slot go with it."""
        review = self.get_object()
        return self._outcome(review, undo_review(self.staff, review, **self.read_body(EtagSerializer)), 200)

    @extend_schema(responses=EffectSerializer)
    @undo.mapping.get
    def preview_undo(self, request: Request, pk: str) -> Response:
        """What undoing it would do now."""
        return Response(EffectSerializer(preview_undo(self.get_object())).data)

    def _read_decision(self) -> dict[str, Any]:
        body = self.read_body(NewReviewSerializer)
        if ("answers" in body) == ("search" in body):
            raise invalid("answers", "Give either `answers` or `search`.")
        return body

    def _outcome(self, review: Review, job: Job | None, status_when_done: int) -> Response:
        shown = ReviewSerializer(self.get_queryset().get(pk=review.pk)).data
        return Response({**shown, "job": job and job.pk}, status=202 if job else status_when_done)


class NewAuditSerializer(serializers.Serializer[None]):
    project = MemberProjectField()
    name = serializers.CharField(max_length=MAX_AUDIT_NAME_LENGTH)
    size = serializers.IntegerField(default=audits.DEFAULT_SIZE, **audits.SIZE_BOUNDS)
    seed = serializers.IntegerField(default=0, **audits.SEED_BOUNDS)
    categories = serializers.ListField(child=serializers.CharField(), required=False)
    search = StrictSearchSerializer(required=False, help_text="What to draw from. Its `status` is `kept` by default.")


class AuditSerializer(serializers.ModelSerializer[QualityAudit]):
    etag = EtagField(name_facts, read_only=True)

    class Meta:
        model = QualityAudit
        fields = ["id", "project", "name", "seed", "scope", "population", "categories", "created_at", "etag"]


class FaultRateSerializer(serializers.Serializer[audits.FaultRate]):
    category = serializers.CharField()
    count = serializers.IntegerField()
    rate = serializers.FloatField(allow_null=True)
    low = serializers.FloatField(allow_null=True, help_text="With `high`, the 95% Wilson interval.")
    high = serializers.FloatField(allow_null=True)


class AuditReportSerializer(serializers.Serializer[audits.AuditReport]):
    size = serializers.IntegerField()
    read = serializers.IntegerField()
    any_fault = FaultRateSerializer()
    rates = FaultRateSerializer(many=True)


class AuditDetailSerializer(AuditSerializer):
    report = serializers.SerializerMethodField()

    class Meta(AuditSerializer.Meta):
        fields = [*AuditSerializer.Meta.fields, "report"]

    @extend_schema_field(AuditReportSerializer)
    def get_report(self, sample: QualityAudit) -> dict[str, Any]:
        return asdict(audits.summarise_audit(sample))


class AuditEntrySerializer(serializers.ModelSerializer[AuditEntry]):
    faults = serializers.ListField(child=serializers.CharField(), help_text="Empty for a sound answer.")
    read = serializers.SerializerMethodField()
    etag = EtagField(audits.audit_entry_facts)

    class Meta:
        model = AuditEntry
        fields = ["position", "answer", "faults", "read", "etag"]
        read_only_fields = ["position", "answer"]

    def get_read(self, entry: AuditEntry) -> bool:
        return entry.reviewer_id is not None


@extend_schema_view(list=extend_schema(parameters=[PROJECT_FILTER]))
class AuditViewSet(mixins.ListModelMixin, RenamingViewSet):
    queryset = QualityAudit.objects.order_by("id")
    serializer_class = AuditSerializer

    @extend_schema(request=NewAuditSerializer, responses={201: AuditDetailSerializer})
    def create(self, request: Request) -> Response:
        """Draw a sample. The same answers, size and seed give the same sample."""
        sample = audits.start_audit(self.staff, **self.read_body(NewAuditSerializer))
        return Response(AuditDetailSerializer(sample).data, status=201)

    @extend_schema(responses=AuditDetailSerializer)
    def retrieve(self, request: Request, pk: str) -> Response:
        return Response(AuditDetailSerializer(self.get_object()).data)

    @extend_schema(responses=AuditEntrySerializer(many=True))
    @action(["get"], detail=True)
    def entries(self, request: Request, pk: str) -> Response:
        return self.paginated(self.get_object().entries.order_by("position"), AuditEntrySerializer)

    @extend_schema(
        parameters=[OpenApiParameter("position", int, "path")],
        request=AuditEntrySerializer,
        responses=AuditEntrySerializer,
    )
    @action(["put"], detail=True, url_path=r"entries/(?P<position>[0-9]{1,9})")
    def record(self, request: Request, pk: str, position: str) -> Response:
        entry = get_object_or_404(self.get_object().entries, position=position)
        audits.record_faults(self.staff, entry, **self.read_body(AuditEntrySerializer))
        return Response(AuditEntrySerializer(entry).data)


class ErasureSerializer(JobBackedSerializer):
    items = serializers.IntegerField(source="items.count", help_text="How many it took out of use.")
    answers = serializers.IntegerField(source="answers.count")

    class Meta:
        model = Erasure
        fields = [
            *["id", "project", "kind", "items", "answers", "created_by", "created_at", "finished_at"],
            *JobBackedSerializer.JOB_FIELDS,
        ]


class EraseSerializer(serializers.Serializer[None]):
    confirm = serializers.BooleanField(help_text="Must be true: an erasure cannot be undone.")
    etag = EtagField()

    def validate_confirm(self, confirm: bool) -> bool:
        if not confirm:
            raise serializers.ValidationError("Send true. An erasure cannot be undone.")
        return confirm


class ErasurePreviewSerializer(serializers.Serializer[Any]):
    items = serializers.ListField(child=serializers.IntegerField(), help_text="Those that it would take out of use.")
    answers = serializers.IntegerField(help_text="How many it would leave out of releases. They stay paid.")
    facts = serializers.DictField(help_text="All that it would touch, by the labels that the console shows.")
    etag = EtagField()


def erasure_preview(scope: Scope, facts: Facts) -> dict[str, Any]:
    counts = {"items": scope.item_ids, "answers": len(scope.answer_ids)}
    return counts | {"facts": shown_facts(facts), "etag": etag_of(facts)}


@extend_schema_view(list=extend_schema(parameters=[PROJECT_FILTER]))
class ErasureViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, StaffViewSet):
    queryset = Erasure.objects.select_related("job").order_by("-id")
    serializer_class = ErasureSerializer
