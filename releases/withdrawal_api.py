"""The REST routes of withdrawal, by a worker or an admin. They lie here because their replies list releases."""

from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from crowd.access import workers_seen_by
from crowd.api.work import WorkerRoutes
from crowd.models import Worker, WorkerState
from crowd.privacy.withdrawal import withdraw, withdrawal_facts, withdrawn_workers
from crowd.workers.own_record import amounts_owed, is_owed_elsewhere
from projects.api.base import EtagField, StaffViewSet
from projects.errors import invalid
from projects.etags import etag_of
from projects.models import Staff
from releases.contributions import Contribution, contributions_visible_to


class WithdrawSerializer(serializers.Serializer[None]):
    confirm = serializers.BooleanField(help_text="Must be true: a withdrawal cannot be undone.")
    erase_now = serializers.BooleanField(
        default=False, help_text="Erase the identity even if pay is owed, which then cannot be sent."
    )
    etag = EtagField()


class HoldingSerializer(serializers.Serializer[Contribution]):
    id = serializers.IntegerField(source="release.pk")
    name = serializers.CharField(source="release.name")
    project = serializers.IntegerField(source="release.project_id")
    created_at = serializers.DateTimeField(source="release.created_at")
    rows = serializers.IntegerField(
        allow_null=True, help_text="That hold their work, negatives included; null if its files are lost."
    )


class WithdrawnWorkerSerializer(serializers.ModelSerializer[Worker]):
    withdrawn_at = serializers.DateTimeField(source="state_changed_at")

    class Meta:
        model = Worker
        fields = ["id", "name", "withdrawn_at", "erased_at"]


class WithdrawalSerializer(serializers.Serializer[dict[str, Any]]):
    worker = serializers.IntegerField()
    withdrawn_at = serializers.DateTimeField(allow_null=True)
    erased_at = serializers.DateTimeField(allow_null=True, help_text="Null while the identity is kept for pay.")
    owed = serializers.DictField(
        child=serializers.IntegerField(),
        help_text="Minor units, by currency. For an admin, only in their own projects.",
    )
    owed_elsewhere = serializers.BooleanField(help_text="A project that you are no member of owes them too.")
    releases = HoldingSerializer(many=True)
    other_releases = serializers.IntegerField(help_text="How many more lie in projects that you are no member of.")
    answers = serializers.IntegerField(help_text="That stay out of later releases. For an admin, in their projects.")
    etag = EtagField()


def _reply(worker: Worker, staff: Staff | None) -> Response:
    contributions, others = contributions_visible_to(staff, worker.pk)
    facts = withdrawal_facts(staff, worker.pk)
    withdrawal = {
        "worker": worker.pk,
        "withdrawn_at": worker.state_changed_at if worker.state == WorkerState.WITHDRAWN else None,
        "erased_at": worker.erased_at,
        "owed": amounts_owed(worker.pk, staff),
        "owed_elsewhere": is_owed_elsewhere(worker.pk, staff),
        "releases": contributions,
        "other_releases": others,
        "answers": facts["Answers"],
        "etag": etag_of(facts),
    }
    return Response(WithdrawalSerializer(withdrawal).data)


def _withdraw(staff: Staff | None, worker: Worker, body: dict[str, Any]) -> Response:
    if not body["confirm"]:
        raise invalid("confirm", "Send true. A withdrawal cannot be undone.")
    return _reply(withdraw(staff, worker.pk, body["erase_now"], body.get("etag")), staff)


@extend_schema(tags=["workers"])
class WithdrawalViewSet(StaffViewSet):
    queryset = Worker.objects.all()
    project_path = None

    def get_queryset(self) -> QuerySet[Worker]:
        return workers_seen_by(self.staff)

    @extend_schema(responses=WithdrawalSerializer)
    @action(["get"], detail=True)
    def withdrawal(self, request: Request, pk: str) -> Response:
        """What the worker is owed, and the releases that hold their work, before a withdrawal or after it."""
        return _reply(self.get_object(), self.staff)

    @extend_schema(request=WithdrawSerializer, responses=WithdrawalSerializer)
    @withdrawal.mapping.post
    def withdraw(self, request: Request, pk: str) -> Response:
        """Withdraw the worker from every project, if you are in all of theirs. `erase_now` erases a kept identity."""
        return _withdraw(self.staff, self.get_object(), self.read_body(WithdrawSerializer))

    @extend_schema(responses=WithdrawnWorkerSerializer(many=True))
    @action(["get"], detail=False)
    def withdrawn(self, request: Request) -> Response:
        """Those who have withdrawn, the latest first."""
        return self.paginated(withdrawn_workers() & self.get_queryset(), WithdrawnWorkerSerializer)


@extend_schema(tags=["work"])
class OwnWithdrawalViewSet(WorkerRoutes):
    @extend_schema(responses=WithdrawalSerializer)
    @action(["get"], detail=False)
    def withdrawal(self, request: Request) -> Response:
        """What you are owed, and the releases that hold your work."""
        return _reply(Worker.objects.get(pk=self.worker.pk), None)

    @extend_schema(request=WithdrawSerializer, responses=WithdrawalSerializer)
    @withdrawal.mapping.post
    def withdraw(self, request: Request) -> Response:
        """Withdraw from every project. Your token stops working once your identity is erased."""
        return _withdraw(None, self.worker, self.read_body(WithdrawSerializer))
