"""REST routes for Prolific's token, approvals, bonuses and participant groups."""

from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from crowd.api.whitelists import SeenWhitelistField
from jobs.api import StartedJobSerializer, job_response
from marketplaces.api.entrances import (
    ENTRANCE_FILTERS,
    ExplicitBooleanField,
    OfEntranceViewSet,
    VisitsPreviewSerializer,
    id_list_field,
)
from marketplaces.models import BonusPayment, BonusState, Entrance, ParticipantGroup, ProlificAccount
from marketplaces.prolific import groups
from marketplaces.prolific.account import account_facts, forget_account, save_account
from marketplaces.prolific.approval import preview_approval, start_approval
from marketplaces.prolific.bonuses import bonus_facts, bonuses_owed, settle_bonus_payment, start_bonuses
from projects.api.base import (
    ETAG_PARAMETER,
    PROJECT_FILTER,
    EtagField,
    EtagSerializer,
    MemberProjectField,
    ProjectActionsViewSet,
    StaffViewSet,
)
from projects.etags import etag_of


class ProlificAccountSerializer(serializers.Serializer[None]):
    token = serializers.CharField(write_only=True, help_text="It is never returned.")
    currency = serializers.CharField(max_length=3, help_text="The workspace's. It must be the project's too.")
    saved_at = serializers.DateTimeField(read_only=True, allow_null=True, help_text="Null while there is no token.")
    etag = EtagField()


class AccountViewSet(ProjectActionsViewSet):
    serializer_class = ProlificAccountSerializer

    @action(["get"], detail=True)
    def prolific(self, request: Request, pk: str) -> Response:
        """Whether the project has a Prolific API token."""
        project = self.get_object()
        account = ProlificAccount.objects.filter(project=project).values("currency", "saved_at").first()
        shown = account or {"currency": project.currency, "saved_at": None}
        return Response({**shown, "etag": etag_of(account_facts(project))})

    @prolific.mapping.put
    def save_token(self, request: Request, pk: str) -> Response:
        save_account(self.staff, self.get_object(), **self.read_body(ProlificAccountSerializer))
        return self.prolific(request, pk)

    @extend_schema(parameters=[ETAG_PARAMETER])
    @prolific.mapping.delete
    def forget_token(self, request: Request, pk: str) -> Response:
        forget_account(self.staff, self.get_object(), request.query_params.get("etag"))
        return Response(status=204)


class ApprovalChoiceSerializer(serializers.Serializer[None]):
    visits = id_list_field("Without it, every finished visit that no admin has a doubt about.", required=False)


class ApprovalSerializer(ApprovalChoiceSerializer):
    etag = EtagField()


class BonusOwedSerializer(serializers.Serializer[None]):
    worker = serializers.IntegerField()
    amount = serializers.IntegerField()


class BonusesOwedSerializer(serializers.Serializer[None]):
    currency = serializers.CharField()
    total = serializers.IntegerField()
    workers = BonusOwedSerializer(many=True)
    etag = EtagField()


class PayBonusesSerializer(serializers.Serializer[None]):
    leave_out = id_list_field("Workers who are not paid this time.", required=False)
    total = serializers.IntegerField(required=False, help_text="As GET gave it. If it has changed, nothing is paid.")
    etag = EtagField()


class StudyViewSet(StaffViewSet):
    queryset = Entrance.objects.all()
    project_path = "batch__project"

    @extend_schema(request=None, responses={202: StartedJobSerializer})
    @action(["post"], detail=True)
    def check(self, request: Request, pk: str) -> Response:
        """Read the submissions' states on Prolific, and record the rewards that it has paid."""
        return job_response(start_approval(self.staff, self.get_object(), []))

    @extend_schema(request=ApprovalSerializer, responses={202: StartedJobSerializer})
    @action(["post"], detail=True)
    def approve(self, request: Request, pk: str) -> Response:
        entrance, body = self.get_object(), self.read_body(ApprovalSerializer)
        return job_response(start_approval(self.staff, entrance, body.get("visits"), body.get("etag")))

    @extend_schema(parameters=[ApprovalChoiceSerializer], responses=VisitsPreviewSerializer)
    @approve.mapping.get
    def preview_approval(self, request: Request, pk: str) -> Response:
        """The visits that an approval would send to Prolific, and their rewards."""
        entrance, query = self.get_object(), self.read_query(ApprovalChoiceSerializer)
        return Response(VisitsPreviewSerializer(preview_approval(entrance, query.get("visits"))).data)

    @extend_schema(responses=BonusesOwedSerializer)
    @action(["get"], detail=True)
    def bonuses(self, request: Request, pk: str) -> Response:
        """What the ledger owes the study's participants beyond their rewards, in minor units."""
        entrance = self.get_object()
        owed, currency = bonuses_owed(entrance), entrance.batch.project.currency
        workers = [{"worker": worker_id, "amount": amount} for worker_id, amount in owed.items()]
        etag = etag_of(bonus_facts(owed, currency))
        return Response({"currency": currency, "total": sum(owed.values()), "workers": workers, "etag": etag})

    @extend_schema(request=PayBonusesSerializer, responses={202: StartedJobSerializer})
    @bonuses.mapping.post
    def pay_bonuses(self, request: Request, pk: str) -> Response:
        return job_response(start_bonuses(self.staff, self.get_object(), **self.read_body(PayBonusesSerializer)))


class BonusPaymentSerializer(serializers.ModelSerializer[BonusPayment]):
    state = serializers.CharField(help_text=f"One of: {', '.join(BonusState.values)}.")

    class Meta:
        model = BonusPayment
        fields = ["id", "entrance", "payout", "job", "state", "people", "total", "prolific_id", "sent_at", "problem"]


class SettleBonusSerializer(serializers.Serializer[None]):
    paid = ExplicitBooleanField(help_text="What Prolific's own pages show. If false, it is owed again.")


@extend_schema_view(list=extend_schema(parameters=ENTRANCE_FILTERS))
class BonusPaymentViewSet(OfEntranceViewSet):
    queryset = BonusPayment.objects.select_related("payout", "job").order_by("id")
    serializer_class = BonusPaymentSerializer

    @extend_schema(request=SettleBonusSerializer)
    @action(["post"], detail=True)
    def settle(self, request: Request, pk: str) -> Response:
        """Say what became of an `unknown` payment."""
        payment = settle_bonus_payment(self.staff, self.get_object(), **self.read_body(SettleBonusSerializer))
        return Response(BonusPaymentSerializer(payment).data)


class ParticipantGroupSerializer(serializers.ModelSerializer[ParticipantGroup]):
    project = MemberProjectField()
    whitelist = SeenWhitelistField()
    etag = EtagField(lambda group: groups.sync_facts(*groups.changes_due(group)), read_only=True)
    due = serializers.SerializerMethodField(help_text="How many the next sync will `add` and `remove`.")

    class Meta:
        model = ParticipantGroup
        fields = ["id", "project", "whitelist", "group_id", "job", "due", "etag"]
        read_only_fields = ["job"]

    def get_due(self, group: ParticipantGroup) -> dict[str, int]:
        to_add, to_remove = groups.changes_due(group)
        return {"add": len(to_add), "remove": len(to_remove)}


@extend_schema_view(list=extend_schema(parameters=[PROJECT_FILTER]))
class GroupViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, StaffViewSet):
    queryset = ParticipantGroup.objects.order_by("id")
    serializer_class = ParticipantGroupSerializer

    def create(self, request: Request) -> Response:
        """Make a group on Prolific follow a whitelist. `job` is its first sync."""
        group = groups.link_group(self.staff, **self.read_body(ParticipantGroupSerializer))
        return Response(ParticipantGroupSerializer(group).data, 201)

    def destroy(self, request: Request, pk: str) -> Response:
        """Stop following. The group on Prolific keeps its members."""
        groups.unlink_group(self.staff, self.get_object())
        return Response(status=204)

    @extend_schema(request=EtagSerializer, responses={202: StartedJobSerializer})
    @action(["post"], detail=True)
    def sync(self, request: Request, pk: str) -> Response:
        return job_response(groups.start_sync(self.staff, self.get_object(), **self.read_body(EtagSerializer)))
