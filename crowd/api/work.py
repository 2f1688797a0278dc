"""The workers' routes: claim, submit, skip, flag, draft, progress and media."""

import math
import re
from collections.abc import Callable
from contextlib import AbstractContextManager
from datetime import datetime
from typing import Any, ClassVar, cast

from django.http import HttpRequest, HttpResponseBase
from django.utils import timezone, translation
from django.utils.functional import cached_property
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import exceptions, serializers, viewsets
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from crowd import sql
from crowd.api.auth import IsWorker, TokenAuthentication
from crowd.api.items import file_response, media_response
from crowd.kinds import KINDS
from crowd.models import Worker
from crowd.work import MIN_RETRY_SECONDS, RETRY_SECONDS_KEY, leases, skipping, submit
from crowd.work.claim import claim
from crowd.work.eligibility import NO_ACCESS_REASONS, Grant, Refusal, RefusalReason, access_refusal, answers_allowed
from crowd.work.worker_status import WorkerStatus, count_items_left, read_worker_status
from crowd.workers.own_record import batch_terms
from formats.json_values import is_integer
from projects.api.base import StaffViewSet
from projects.apps import ID_PATTERN
from projects.errors import invalid
from projects.languages import SOURCE_LANGUAGE, Overrides, page_language, read_overrides, using_language
from projects.models import Override

# The count of items left stops here.
MAX_COUNTED = 500
_COUNTS = ("typed", "pasted", "pastes_blocked", "tab_leaves")
_ONE_LANGUAGE = re.compile(r"[a-z]{2,3}(-han[st])?")


# These serializers only describe the routes for the API docs. The views build their replies directly, to save time.
class ClaimSerializer(serializers.Serializer[None]):
    lease = serializers.IntegerField(allow_null=True)
    answered = serializers.IntegerField(help_text="The worker's answers in this batch so far.")
    item = serializers.DictField(required=False, help_text="`id`, and what the task kind shows.")
    expires_at = serializers.DateTimeField(required=False)
    seconds_left = serializers.FloatField(required=False)
    draft = serializers.DictField(required=False, allow_null=True)
    rate = serializers.IntegerField(required=False, help_text="What this item's answer earns, in minor units.")
    returned = serializers.DictField(
        required=False, help_text="For a revision: the reviewer's `feedback` and `comments`."
    )
    questions = serializers.ListField(
        child=serializers.DictField(), required=False, help_text="Only if the batch has set its own."
    )
    wording = serializers.IntegerField(required=False, help_text="The version of `questions`.")
    reason = serializers.ChoiceField(RefusalReason.values, required=False, help_text="With no lease.")
    detail = serializers.CharField(required=False, help_text="The reason in words, following Accept-Language.")
    busy = serializers.BooleanField(required=False, help_text="With `try_again_later`: the server is past capacity.")
    retry_at = serializers.DateTimeField(required=False, help_text="When to ask again, where that is known.")
    retry_seconds = serializers.FloatField(required=False, help_text="From now until `retry_at`.")


class NextSerializer(serializers.Serializer[None]):
    next = serializers.BooleanField(required=False, help_text="Claim the next item in the same request.")


class TypingSerializer(serializers.Serializer[None]):
    typed = serializers.IntegerField(min_value=0, required=False, help_text="Give it together with `pasted`.")
    pasted = serializers.IntegerField(min_value=0, required=False)
    pastes_blocked = serializers.IntegerField(
        min_value=0, required=False, allow_null=True, help_text="Only if pasting was blocked."
    )
    tab_leaves = serializers.IntegerField(
        min_value=0, required=False, allow_null=True, help_text="It is kept only if the batch counts them."
    )


class FlagSerializer(NextSerializer):
    reason = serializers.CharField(max_length=leases.MAX_FLAG_LENGTH)


class SubmitSerializer(NextSerializer):
    answer = serializers.DictField(
        help_text="An utterance's `text`; `verbal` and `non_verbal`; or a paraphrase's `turns`. A batch that has set "
        "its own questions takes a key for each."
    )
    typing = TypingSerializer(required=False, help_text="What the page counted while the answer was written.")
    wording = serializers.IntegerField(
        required=False, min_value=0, help_text="The version of the questions that was shown. By default, the claim's."
    )


class CheckSerializer(serializers.Serializer[None]):
    answer = serializers.DictField(write_only=True)
    findings = serializers.ListField(
        child=serializers.DictField(), read_only=True, help_text="Each has `turn`, `level`, `code` and `message`."
    )


class SkippedSerializer(serializers.Serializer[None]):
    next = ClaimSerializer(required=False)


class ReceiptSerializer(SkippedSerializer):
    id = serializers.IntegerField()
    duplicate = serializers.BooleanField(help_text="This same answer was submitted before.")


class DraftSerializer(serializers.Serializer[None]):
    draft = serializers.DictField(write_only=True)
    seconds_left = serializers.FloatField(read_only=True)


class TermsSerializer(serializers.Serializer[None]):
    answered = serializers.IntegerField()
    rate = serializers.IntegerField(help_text="What a newly claimed item earns, in minor units.")
    currency = serializers.CharField()
    earned = serializers.IntegerField(help_text="In this batch.")
    allowed = serializers.IntegerField(allow_null=True, help_text="How many more answers the caps leave room for.")
    quota = serializers.IntegerField(allow_null=True, help_text="A marketplace visit ends when `answered` reaches it.")
    minutes_a_day = serializers.IntegerField(allow_null=True)


class WorkerProgressSerializer(serializers.Serializer[None]):
    answered = serializers.IntegerField()
    left = serializers.IntegerField(help_text="Items that the worker could still be offered.")
    at_least = serializers.BooleanField(help_text="Counting stopped at `left`.")
    terms = TermsSerializer(required=False)


def _seconds_until(moment: datetime | None) -> float:
    return max(round((moment - timezone.now()).total_seconds(), 1), 0) if moment else 0


def _read_typing_counts(given: object) -> submit.TypingCounts | None:
    if given is None:
        return None
    counts = {name: given[name] for name in _COUNTS if name in given} if isinstance(given, dict) else {}
    has_characters = counts.get("typed") is not None and counts.get("pasted") is not None
    # A page knows the other counts even where it cannot tell how a draft's text came about.
    if not has_characters and (not counts or counts.keys() & {"typed", "pasted"}):
        raise invalid("typing", "Give `typed` and `pasted`, each a count of characters.")
    for name, count in counts.items():
        if count is not None and not (type(count) is int and 0 <= count < 2**31):
            raise invalid("typing", f"Give `{name}` as a count: a whole number from 0.")
    return submit.TypingCounts(**counts)


def _read_wording(given: object) -> int | None:
    if given is None or (is_integer(given) and given >= 0):
        return given
    raise invalid("wording", "Give the number that came with the questions.")


def with_media_url(item: dict[str, Any], url: str) -> dict[str, Any]:
    return {**item, "media_url": url if item["has_media"] else None}


def _claim_reply(outcome: Grant | Refusal) -> dict[str, Any]:
    if isinstance(outcome, Refusal):
        reason, due = outcome.reason, outcome.retry_at
        retry = {"retry_at": due, "retry_seconds": _seconds_until(due)} if due else {}
        if outcome.is_busy:
            retry |= {"busy": True, "retry_seconds": max(_seconds_until(due), MIN_RETRY_SECONDS)}
        return {"lease": None, "reason": reason, "detail": outcome.message, "answered": outcome.answered} | retry
    asked = {"questions": outcome.questions, "wording": outcome.wording} if outcome.wording else {}
    return {
        "lease": outcome.lease_id,
        "item": with_media_url(outcome.item, f"/api/v1/leases/{outcome.lease_id}/media/"),
        "expires_at": outcome.expires_at,
        # The worker's own clock may be wrong.
        "seconds_left": _seconds_until(outcome.expires_at),
        "draft": outcome.draft,
        "rate": outcome.rate,
        **({"returned": outcome.returned} if outcome.returned else {}),
        "answered": outcome.answered,
        **asked,
    }


def _language_asked_for(request: HttpRequest) -> str:
    asked = request.META.get("HTTP_ACCEPT_LANGUAGE", SOURCE_LANGUAGE)
    # A worker's page sends its own language alone, which may be one that only its project's overrides are in.
    return page_language(asked) if _ONE_LANGUAGE.fullmatch(asked) else translation.get_language_from_request(request)


@extend_schema(tags=["work"])
class WorkerView(APIView):
    authentication_classes = [TokenAuthentication]
    permission_classes = [IsWorker]
    # The lookup from a project to the row whose id is in the route.
    path_to_id: ClassVar[str] = "batches__lease"
    is_let_in = False

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        with self.using_workers_language():
            return super().dispatch(request, *args, **kwargs)

    def using_workers_language(self) -> AbstractContextManager[None]:
        return using_language(_language_asked_for(self.request), self._read_overrides)

    def _read_overrides(self) -> Overrides:
        row_id = self.kwargs.get("id") or self.kwargs.get("pk")
        # A request that has not been let in, such as one without a token, costs no query for this.
        if row_id is None or not self.is_let_in:
            return {}
        return read_overrides(Override.objects.filter(**{f"project__{self.path_to_id}": row_id}))

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        self.is_let_in = True

    @cached_property
    def worker(self) -> Worker:
        return cast(Worker, self.request.user)

    @cached_property
    def body(self) -> dict[str, Any]:
        body: object = self.request.data
        if not isinstance(body, dict):
            raise exceptions.ParseError("The body must be a JSON object.")
        return body

    def admitted_status(self, batch_id: int) -> WorkerStatus:
        status = read_worker_status(self.worker.pk, batch_id)
        if refusal := access_refusal(status):
            raise exceptions.PermissionDenied(refusal.reason.message)
        return status

    def wants_next(self) -> bool:
        wanted = self.body.get("next")
        if not isinstance(wanted, bool | None):
            raise invalid("next", "Give true or false.")
        return bool(wanted)

    def claim_item(self, batch_id: int) -> dict[str, Any]:
        reply = _claim_reply(claim(self.worker, batch_id, self.request.META.get(RETRY_SECONDS_KEY)))
        if "busy" in reply:
            self.headers["Retry-After"] = str(math.ceil(reply["retry_seconds"]))
        return reply

    def next_claim(self, batch_id: int) -> dict[str, Any]:
        return {"next": self.claim_item(batch_id)}

    def change_lease(self, change: Callable[..., int], *arguments: object) -> Response:
        wants_next = self.wants_next()
        batch_id = change(self.worker, *arguments)
        return Response(self.next_claim(batch_id) if wants_next else {})


class WorkerRoutes(WorkerView, viewsets.GenericViewSet[Any]):
    """For a router: the workers' routes that are seldom called."""

    lookup_value_regex = ID_PATTERN
    path_to_id = "batches"

    def read_body(self, serializer_class: type[serializers.Serializer[Any]]) -> dict[str, Any]:
        """Checked as strictly as a body from staff."""
        return StaffViewSet.read_body(cast(StaffViewSet, self), serializer_class)


class ClaimView(WorkerView):
    path_to_id = "batches"

    @extend_schema(request=None, responses={200: ClaimSerializer, 403: ClaimSerializer})
    def post(self, request: Request, id: int) -> Response:
        """The lease that you already hold in this batch, or a new one, or the reason why there is none."""
        reply = self.claim_item(id)
        return Response(reply, status=403 if reply.get("reason") in NO_ACCESS_REASONS else 200)


class WorkerProgressView(WorkerView):
    path_to_id = "batches"

    @extend_schema(
        parameters=[OpenApiParameter("terms", bool, description="true adds the rate, your earnings and the caps.")],
        responses=WorkerProgressSerializer,
    )
    def get(self, request: Request, id: int) -> Response:
        status = self.admitted_status(id)
        allowed = answers_allowed(status)
        limit = MAX_COUNTED if allowed is None else min(allowed, MAX_COUNTED)
        left = count_items_left(status, limit)
        at_least = left == MAX_COUNTED
        if 0 < left < limit and KINDS[status.kind].has_gold(status.batch_id):
            # A gold item leaves the queue as long as it was, so an exact count would give it away.
            left, at_least = 1, True
        terms = {"terms": batch_terms(status)} if request.query_params.get("terms") in ("true", "1") else {}
        return Response({"answered": status.answered, "left": left, "at_least": at_least, **terms})


class SubmitView(WorkerView):
    @extend_schema(request=SubmitSerializer, responses=ReceiptSerializer)
    def post(self, request: Request, id: int) -> Response:
        """Store the answer. Sending it again is harmless. 409 if the lease has another, or has lost its slot."""
        return Response(self.submit(id))

    def submit(self, lease_id: int) -> dict[str, Any]:
        """Return the reply. `deixis.direct_submit` calls this too, with a request that is not DRF's."""
        wants_next = self.wants_next()
        typing, wording = _read_typing_counts(self.body.get("typing")), _read_wording(self.body.get("wording"))
        receipt = submit.submit(self.worker, lease_id, self.body.get("answer"), typing, wording)
        reply = {"id": receipt.answer_id, "duplicate": receipt.duplicate}
        return reply | self.next_claim(receipt.batch_id) if wants_next else reply


class SkipView(WorkerView):
    @extend_schema(request=NextSerializer, responses=SkippedSerializer)
    def post(self, request: Request, id: int) -> Response:
        """Give the item up. You are not offered it again, unless you undo this."""
        return self.change_lease(skipping.skip, id)


class FlagView(WorkerView):
    @extend_schema(request=FlagSerializer, responses=SkippedSerializer)
    def post(self, request: Request, id: int) -> Response:
        """Report that the item cannot be answered, and skip it."""
        return self.change_lease(skipping.flag, id, self.body.get("reason"))


class UnskipView(WorkerView):
    @extend_schema(request=NextSerializer, responses=SkippedSerializer)
    def post(self, request: Request, id: int) -> Response:
        """Undo a skip or a flag. The item and its draft replace the one in hand. 409 if it is no longer free."""
        return self.change_lease(skipping.unskip, id)


class DraftView(WorkerView):
    @extend_schema(request=DraftSerializer, responses=DraftSerializer)
    def post(self, request: Request, id: int) -> Response:
        """Keep unfinished text and renew the lease. 409 once it is submitted, skipped or taken down."""
        return Response({"seconds_left": _seconds_until(leases.save_draft(self.worker, id, self.body.get("draft")))})


class CheckView(WorkerView):
    @extend_schema(request=CheckSerializer, responses=CheckSerializer)
    def post(self, request: Request, id: int) -> Response:
        """What a submit would refuse or warn of. Nothing is stored, and empty parts are passed over."""
        return Response({"findings": submit.check_draft(self.worker, id, self.body.get("answer"))})


class LeaseMediaView(WorkerView):
    @extend_schema(responses={(200, "image/jpeg"): bytes, (200, "video/mp4"): bytes})
    def get(self, request: Request, id: int) -> HttpResponseBase:
        """The item's picture or video. Takes one `Range`."""
        with sql.planned_once():
            return media_response(*leases.leased_item(self.worker, id), request.META.get("HTTP_RANGE", ""))


class LeaseFileView(WorkerView):
    @extend_schema(responses={(200, "application/octet-stream"): bytes})
    def get(self, request: Request, id: int, name: str) -> HttpResponseBase:
        """One of the files that the item names."""
        return file_response(request, *leases.leased_item(self.worker, id), name)
