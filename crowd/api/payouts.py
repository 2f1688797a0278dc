from typing import Any

from django.http import HttpResponse
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from crowd.api.ledger import id_field
from crowd.models import Batch, Payout
from crowd.pay import file_payouts
from crowd.pay.adjustments import MOST_WORKERS
from crowd.pay.downloads import payout_download
from projects.api.base import PROJECT_FILTER, EtagField, EtagSerializer, MemberProjectField, StaffViewSet
from projects.api.permissions import IsAdmin
from projects.etags import etag_of
from projects.models import Project


class PayoutSelectionSerializer(serializers.Serializer[None]):
    project = MemberProjectField()
    # An empty list is refused, or a script whose search found nobody would pay everybody.
    batches = serializers.PrimaryKeyRelatedField(
        queryset=Batch.objects.all(), many=True, required=False, allow_empty=False, help_text="Only their entries."
    )
    workers = serializers.ListField(child=id_field(), required=False, allow_empty=False, max_length=MOST_WORKERS)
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


class PayoutPreviewSerializer(serializers.Serializer[file_payouts.Preview]):
    total = serializers.IntegerField()
    payments = PaymentSerializer(many=True)
    below_minimum = serializers.IntegerField(help_text="Left for a later payout.")
    owed_to_erased = serializers.IntegerField(help_text="Left out, unless `include_erased` is true.")
    up_to = serializers.IntegerField(help_text="The newest ledger entry that it knows of.")
    etag = EtagField(file_payouts.Preview.facts)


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
    permission_classes = [IsAdmin]

    @extend_schema(parameters=[PROJECT_FILTER], responses=PayoutSerializer(many=True))
    def list(self, request: Request) -> Response:
        page = file_payouts.with_sums(self.paginate_queryset(self.get_queryset()) or [])
        rows = [{**PayoutSerializer(one).data, "workers": workers, "total": total} for one, workers, total in page]
        return self.get_paginated_response(rows)

    @extend_schema(request=PayoutSelectionSerializer)
    def create(self, request: Request) -> Response:
        """Gather what is payable into a payout file. 409 if nothing is."""
        return Response(_detail(file_payouts.create_file_payout(self.staff, *self._selection())), status=201)

    @extend_schema(request=PayoutSelectionSerializer, responses=PayoutPreviewSerializer)
    @action(["post"], detail=False)
    def preview(self, request: Request) -> Response:
        """What the same request to `payouts/` would pay now. It changes nothing."""
        project, selection, _ = self._selection()
        return Response(PayoutPreviewSerializer(file_payouts.preview_payout(self.staff, project, selection)).data)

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
        file_payouts.mark_file_paid(self.staff, self.get_object(), **self.read_body(EtagSerializer))
        return self.retrieve(request, pk)

    @extend_schema(request=EtagSerializer)
    @action(["post"], detail=True)
    def void(self, request: Request, pk: str) -> Response:
        """For a file that was never paid: its entries become payable again."""
        file_payouts.void_file(self.staff, self.get_object(), **self.read_body(EtagSerializer))
        return self.retrieve(request, pk)

    @extend_schema(request=UnpaidSerializer)
    @action(["post"], detail=True)
    def unpaid(self, request: Request, pk: str) -> Response:
        """For one worker's payment that bounced: it leaves the payout, and becomes payable again."""
        file_payouts.mark_unpaid(self.staff, self.get_object(), **self.read_body(UnpaidSerializer))
        return self.retrieve(request, pk)

    def _selection(self) -> tuple[Project, file_payouts.Selection, str | None]:
        body = self.read_body(PayoutSelectionSerializer)
        project, etag = body.pop("project"), body.pop("etag", None)
        return project, file_payouts.Selection(**body), etag


def _detail(payout: Payout) -> dict[str, Any]:
    payments = file_payouts.payments_of(payout)
    sums = {"workers": len(payments), "total": sum(payment.amount for payment in payments)}
    etag = etag_of(file_payouts.payment_facts(payments, payout.currency))
    return {
        **PayoutSerializer(payout).data,
        **sums,
        "payments": PaymentSerializer(payments, many=True).data,
        "etag": etag,
    }
