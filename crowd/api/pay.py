"""REST routes for the ledger, balances, bonuses, corrections, repricing and payouts. Amounts are in minor units."""

from typing import Any

from django.http import HttpResponse, StreamingHttpResponse
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from crowd.models import Batch, EntryKind, LedgerEntry, Payout
from crowd.pay import balances, bonuses, csv_payouts, ledger, repricing
from crowd.pay.bonuses import MAX_WORKERS
from crowd.pay.csv_payouts import payout_download
from crowd.pay.ledger import ledger_download
from jobs.api import StartedJobSerializer, job_response
from projects.api.base import (
    PROJECT_FILTER,
    EtagField,
    EtagSerializer,
    MemberProjectField,
    ProjectActionsViewSet,
    StaffViewSet,
    id_field,
)
from projects.etags import etag_of
from projects.models import Project


class EntrySerializer(serializers.ModelSerializer[LedgerEntry]):
    kind = serializers.CharField(help_text="`earning`, `bonus`, `correction`, `repricing` or `offset`.")
    payout = serializers.IntegerField(allow_null=True)

    class Meta:
        model = LedgerEntry
        fields = ["id", "worker", "kind", "amount", "currency", "batch", "answer", "payout", "note"]
        fields += ["created_by", "created_at"]


class EntrySearchSerializer(serializers.Serializer[None]):
    worker = id_field(required=False)
    batch = id_field(required=False)
    payout = id_field(required=False)
    kind = serializers.ChoiceField(EntryKind.values, required=False)
    since = serializers.DateField(required=False, help_text="The first day, in the project's time zone.")
    until = serializers.DateField(required=False, help_text="The last day.")


class BalanceSerializer(serializers.Serializer[Any]):
    worker = serializers.IntegerField(source="worker.pk")
    name = serializers.CharField(source="worker.name")
    earned = serializers.IntegerField(
        help_text="The sum of the next five, and of `carried_forward` while `payable` is above zero."
    )
    held = serializers.IntegerField(help_text="For answers that wait for a review.")
    reserved = serializers.IntegerField(help_text="For visits that a marketplace is about to pay.")
    payable = serializers.IntegerField(help_text="If below zero, it is taken from later pay.")
    in_payout = serializers.IntegerField()
    paid = serializers.IntegerField()
    carried_forward = serializers.IntegerField(help_text="Zero or less: what will be taken from later pay.")
    owed_to_erased = serializers.IntegerField(help_text="What is in no payout, if the worker's identity is erased.")


class BalanceSearchSerializer(serializers.Serializer[None]):
    name = serializers.CharField(required=False, help_text="A part of the worker's name.")
    show = serializers.ChoiceField(list(balances.BALANCE_FILTERS), required=False)


class AdjustmentSerializer(serializers.Serializer[None]):
    workers = serializers.ListField(child=id_field(), max_length=bonuses.MAX_WORKERS, required=False)
    whole_batch = serializers.BooleanField(
        required=False, help_text="In place of `workers`: each active worker who has answered in `batch`."
    )
    amount = serializers.IntegerField(help_text="For each worker, in minor units.")
    key = serializers.CharField(
        help_text="Any text that names this payment. A request that repeats it adds nothing.",
        error_messages={"required": "Give any text that names this payment, so that a repeat cannot pay twice."},
    )
    note = serializers.CharField(required=False, allow_blank=True, help_text="The worker sees this.")
    batch = serializers.PrimaryKeyRelatedField(
        queryset=Batch.objects.all(), required=False, allow_null=True, help_text="Counts towards its cost and wage."
    )
    etag = EtagField()

    def validate(self, body: dict[str, Any]) -> dict[str, Any]:
        if body.pop("whole_batch", False) == ("workers" in body):
            raise serializers.ValidationError({"workers": "Give either `workers`, or `whole_batch` with `batch`."})
        return {"workers": None, **body}


class AdjustmentPreviewSerializer(AdjustmentSerializer):
    key = serializers.CharField(required=False)


class AdjustingSerializer(serializers.Serializer[bonuses.AdjustmentPreview]):
    workers = serializers.ListField(source="worker_ids", child=serializers.IntegerField())
    total = serializers.IntegerField()
    repeats = serializers.IntegerField(help_text="How many of them were given the same amount in the last day.")
    etag = EtagField(bonuses.AdjustmentPreview.facts)


class AdjustedSerializer(serializers.Serializer[None]):
    entries = EntrySerializer(many=True)
    duplicate = serializers.BooleanField(help_text="The key had been used, and these entries were there already.")


@extend_schema(tags=["pay"])
class LedgerViewSet(ProjectActionsViewSet):
    @extend_schema(parameters=[EntrySearchSerializer], responses=EntrySerializer(many=True))
    @action(["get"], detail=True)
    def ledger(self, request: Request, pk: str) -> Response:
        """The newest first."""
        found, _ = ledger.find_entries(self.get_object(), **self.read_query(EntrySearchSerializer))
        ids = self.paginate_queryset(found)
        return self.get_paginated_response(EntrySerializer(ledger.entries_with_details(ids or []), many=True).data)

    @extend_schema(parameters=[EntrySearchSerializer], responses={(200, "text/csv"): bytes})
    @action(["get"], detail=True, url_path="ledger/file")
    def ledger_file(self, request: Request, pk: str) -> StreamingHttpResponse:
        project = self.get_object()
        return ledger_download(project, ledger.matching_entries(project, **self.read_query(EntrySearchSerializer)))

    @extend_schema(parameters=[BalanceSearchSerializer], responses=BalanceSerializer(many=True))
    @action(["get"], detail=True)
    def balances(self, request: Request, pk: str) -> Response:
        """Of each worker who has a ledger entry, the most payable first."""
        found = balances.filter_balances(
            balances.balances_from_counter(self.get_object()), **self.read_query(BalanceSearchSerializer)
        )
        return self.paginated(found, BalanceSerializer)

    @extend_schema(request=AdjustmentSerializer, responses={200: AdjustedSerializer, 201: AdjustedSerializer})
    @action(["post"], detail=True)
    def bonuses(self, request: Request, pk: str) -> Response:
        return self._adjust(EntryKind.BONUS)

    @extend_schema(request=AdjustmentSerializer, responses={200: AdjustedSerializer, 201: AdjustedSerializer})
    @action(["post"], detail=True)
    def corrections(self, request: Request, pk: str) -> Response:
        """Add money or take it back. It needs a `note`."""
        return self._adjust(EntryKind.CORRECTION)

    @extend_schema(request=AdjustmentPreviewSerializer, responses=AdjustingSerializer)
    @action(["post"], detail=True, url_path="bonuses/preview")
    def preview_bonus(self, request: Request, pk: str) -> Response:
        """Whom the same request to `bonuses/` would pay now, and how much."""
        return self._preview(EntryKind.BONUS)

    @extend_schema(request=AdjustmentPreviewSerializer, responses=AdjustingSerializer)
    @action(["post"], detail=True, url_path="corrections/preview")
    def preview_correction(self, request: Request, pk: str) -> Response:
        return self._preview(EntryKind.CORRECTION)

    def _preview(self, kind: EntryKind) -> Response:
        project, body = self.get_object(), self.read_body(AdjustmentPreviewSerializer)
        values = {name: value for name, value in body.items() if name not in ("key", "etag")}
        return Response(AdjustingSerializer(bonuses.preview_adjustment(self.staff, project, kind, **values)).data)

    def _adjust(self, kind: EntryKind) -> Response:
        done = bonuses.add_adjustment(self.staff, self.get_object(), kind, **self.read_body(AdjustmentSerializer))
        added = EntrySerializer(ledger.entries_with_details(done.entry_ids), many=True).data
        return Response({"entries": added, "duplicate": done.duplicate}, status=200 if done.duplicate else 201)


class PayoutSelectionSerializer(serializers.Serializer[None]):
    project = MemberProjectField()
    # An empty list is refused, or a script whose search found nobody would pay everybody.
    batches = serializers.PrimaryKeyRelatedField(
        queryset=Batch.objects.all(), many=True, required=False, allow_empty=False, help_text="Only their entries."
    )
    workers = serializers.ListField(child=id_field(), required=False, allow_empty=False, max_length=MAX_WORKERS)
    minimum = serializers.IntegerField(required=False, min_value=0, help_text="Smaller sums wait for a later payout.")
    include_erased = serializers.BooleanField(required=False, help_text="Also workers whose identity is erased.")
    up_to = serializers.IntegerField(
        required=False, min_value=0, max_value=2**63 - 1, help_text="A preview's. What was earned since then waits."
    )
    etag = EtagField()


class UnpaidSerializer(EtagSerializer):
    worker = id_field()


class PaymentSerializer(serializers.Serializer[Any]):
    worker = serializers.IntegerField(source="worker.pk")
    name = serializers.CharField(source="worker.name")
    amount = serializers.IntegerField()


class PayoutPreviewSerializer(serializers.Serializer[csv_payouts.PayoutPreview]):
    total = serializers.IntegerField()
    payments = PaymentSerializer(many=True)
    below_minimum = serializers.IntegerField(help_text="Left for a later payout.")
    owed_to_erased = serializers.IntegerField(help_text="Left out, unless `include_erased` is true.")
    up_to = serializers.IntegerField(help_text="The newest ledger entry that it knows of.")
    etag = EtagField(csv_payouts.PayoutPreview.facts)


class PayoutSerializer(serializers.ModelSerializer[Payout]):
    state = serializers.CharField(help_text="`prepared`, `paid` or `void`.")
    workers = serializers.IntegerField(read_only=True)
    total = serializers.IntegerField(read_only=True, help_text="In minor units. Zero once void.")

    class Meta:
        model = Payout
        fields = ["id", "project", "channel", "state", "currency", "workers", "total"]
        fields += ["created_by", "created_at", "settled_at"]


class PayoutDetailSerializer(PayoutSerializer):
    payments = PaymentSerializer(many=True, read_only=True)
    etag = EtagField(read_only=True)

    class Meta(PayoutSerializer.Meta):
        fields = [*PayoutSerializer.Meta.fields, "payments", "etag"]


@extend_schema(tags=["pay"])
class PayoutViewSet(StaffViewSet):
    queryset = Payout.objects.order_by("-id")
    serializer_class = PayoutDetailSerializer

    @extend_schema(parameters=[PROJECT_FILTER], responses=PayoutSerializer(many=True))
    def list(self, request: Request) -> Response:
        page = csv_payouts.payouts_with_totals(self.paginate_queryset(self.get_queryset()) or [])
        rows = [{**PayoutSerializer(one).data, "workers": workers, "total": total} for one, workers, total in page]
        return self.get_paginated_response(rows)

    @extend_schema(request=PayoutSelectionSerializer)
    def create(self, request: Request) -> Response:
        """Gather what is payable into a payout file. 409 if nothing is."""
        return Response(_detail(csv_payouts.create_file_payout(self.staff, *self._selection())), status=201)

    @extend_schema(request=PayoutSelectionSerializer, responses=PayoutPreviewSerializer)
    @action(["post"], detail=False)
    def preview(self, request: Request) -> Response:
        """What the same request to `payouts/` would pay now. It changes nothing."""
        project, selection, _ = self._selection()
        preview = csv_payouts.preview_payout(self.staff, project, selection)
        return Response(PayoutPreviewSerializer(preview).data)

    def retrieve(self, request: Request, pk: str) -> Response:
        return Response(_detail(self.get_object()))

    @extend_schema(responses={(200, "text/csv"): bytes})
    @action(["get"], detail=True)
    def file(self, request: Request, pk: str) -> HttpResponse:
        return payout_download(self.get_object())

    @extend_schema(request=EtagSerializer)
    @action(["post"], detail=True)
    def paid(self, request: Request, pk: str) -> Response:
        """Record that the file was paid."""
        csv_payouts.mark_file_payout_paid(self.staff, self.get_object(), **self.read_body(EtagSerializer))
        return self.retrieve(request, pk)

    @extend_schema(request=EtagSerializer)
    @action(["post"], detail=True)
    def void(self, request: Request, pk: str) -> Response:
        """For a file that was never paid: its entries become payable again."""
        csv_payouts.void_file_payout(self.staff, self.get_object(), **self.read_body(EtagSerializer))
        return self.retrieve(request, pk)

    @extend_schema(request=UnpaidSerializer)
    @action(["post"], detail=True)
    def unpaid(self, request: Request, pk: str) -> Response:
        """For one worker's payment that bounced: it leaves the payout, and becomes payable again."""
        csv_payouts.mark_payment_unpaid(self.staff, self.get_object(), **self.read_body(UnpaidSerializer))
        return self.retrieve(request, pk)

    def _selection(self) -> tuple[Project, csv_payouts.PayoutSelection, str | None]:
        body = self.read_body(PayoutSelectionSerializer)
        project, etag = body.pop("project"), body.pop("etag", None)
        return project, csv_payouts.PayoutSelection(**body), etag


def _detail(payout: Payout) -> dict[str, Any]:
    payments = csv_payouts.payments_of(payout)
    sums = {"workers": len(payments), "total": sum(payment.amount for payment in payments)}
    etag = etag_of(csv_payouts.payment_facts(payments, payout.currency))
    return {
        **PayoutSerializer(payout).data,
        **sums,
        "payments": PaymentSerializer(payments, many=True).data,
        "etag": etag,
    }


class RateChangeSerializer(serializers.Serializer[None]):
    rate = serializers.IntegerField(required=False, help_text="The right rate. By default, the batch's present one.")
    old_rate = serializers.IntegerField(required=False, min_value=0, help_text="Only answers that now earn this.")
    up_to = id_field(required=False, help_text="The preview's. Answers that came since are raised, but not lowered.")


class RepricingSerializer(RateChangeSerializer):
    note = serializers.CharField(required=False, allow_blank=True, help_text="The workers see this. A cut needs one.")
    confirm = serializers.BooleanField(required=False, help_text="Must be true if any pay is lowered.")
    etag = EtagField()


class WorkerRepricingSerializer(serializers.Serializer[repricing.WorkerRepricing]):
    worker = serializers.IntegerField(source="worker.pk")
    name = serializers.CharField(source="worker.name")
    answers = serializers.IntegerField(help_text="Those whose price changes.")
    rejected = serializers.IntegerField(help_text="Of those. They earn the new rate if their rejection is lifted.")
    before = serializers.IntegerField(help_text="All that they have earned in the batch.")
    after = serializers.IntegerField()
    in_payout = serializers.IntegerField(help_text="The part of `before` in payouts that are not yet marked paid.")
    paid = serializers.IntegerField(help_text="The part of `before` that is paid.")
    owed_after = serializers.IntegerField(help_text="By the project. If below zero, it is taken from later pay.")


class RepricingPreviewSerializer(serializers.Serializer[repricing.RepricingPreview]):
    rate = serializers.IntegerField(source="change.rate")
    batch_rate = serializers.IntegerField(help_text="What newly claimed items earn afterwards.")
    up_to = serializers.IntegerField(source="change.lower_up_to", help_text="The newest answer that it knows of.")
    answers = serializers.IntegerField()
    lowered = serializers.IntegerField(help_text="Of those answers.")
    added = serializers.IntegerField()
    taken_back = serializers.IntegerField()
    erased_answers = serializers.IntegerField(help_text="Not raised, as their worker's identity is erased.")
    leases_kept = serializers.IntegerField(help_text="Items in hand that keep the higher rate that they were taken at.")
    workers = WorkerRepricingSerializer(many=True)
    etag = EtagField(repricing.RepricingPreview.facts)


@extend_schema(tags=["pay"])
class RepricingViewSet(StaffViewSet):
    queryset = Batch.objects.select_related("project")

    @extend_schema(request=RepricingSerializer, responses={202: StartedJobSerializer})
    @action(["post"], detail=True)
    def reprice(self, request: Request, pk: str) -> Response:
        """Correct a mistyped rate, for the batch and for its past answers, by new ledger entries."""
        return job_response(
            repricing.start_repricing(self.staff, self.get_object(), **self.read_body(RepricingSerializer))
        )

    @extend_schema(parameters=[RateChangeSerializer], responses=RepricingPreviewSerializer)
    @reprice.mapping.get
    def preview_repricing(self, request: Request, pk: str) -> Response:
        """What it would do to each worker's pay. Post its `up_to` and `etag` with the same rates."""
        preview = repricing.preview_repricing(self.get_object(), **self.read_query(RateChangeSerializer))
        return Response(RepricingPreviewSerializer(preview).data)
