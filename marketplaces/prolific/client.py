"""A client for Prolific's API. Addresses come from the operator's settings, and no redirect is followed."""

import itertools
import re
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from types import UnionType
from typing import TYPE_CHECKING, Any, TypeVar

from django.conf import settings

from jobs.context import JobFailed
from jobs.files import chunked
from marketplaces.models import PROLIFIC_ID, ProlificParticipant

if TYPE_CHECKING:
    from requests import PreparedRequest, Response

# Prolific's limit on one bonus request. Approvals and group changes keep to it too.
PEOPLE_PER_REQUEST = 200
SUBMISSIONS_PER_PAGE = 200
UNPUBLISHED, ACTIVE, PAUSED = "UNPUBLISHED", "ACTIVE", "PAUSED"
MANUAL_REVIEW, AUTOMATIC_APPROVAL = "MANUALLY_REVIEW", "AUTOMATICALLY_APPROVE"
RETRY_SECONDS = (1.0, 4.0)
_MAX_WAIT_SECONDS = 60
_REFUSALS = (400, 401, 402, 403, 404, 422, 429)
_CAUSES = {
    401: "Prolific refused the API token. Save a new one",
    403: "Prolific does not allow this with the saved API token",
    404: "Prolific does not know this id, or the API token cannot see it",
    429: "Prolific is limiting our requests. Try again later",
}


T = TypeVar("T")


class ProlificError(JobFailed):
    def __init__(
        self, message: str, status: int | None = None, *, sent: bool = True, timed_out: bool = False, wait: float = 0
    ) -> None:
        super().__init__(message)
        self.status, self.timed_out, self.wait = status, timed_out, wait
        # In any other case, Prolific may have acted on the request.
        self.had_no_effect = not sent or status in _REFUSALS
        self.is_retryable = status is None or status == 429 or status >= 500


@dataclass(frozen=True)
class Submission:
    participant_id: str | None
    study_id: str
    status: str


@dataclass(frozen=True)
class Study:
    # The reward is in pence or cents.
    reward: int
    currency: str
    name: str
    status: str
    url: str
    places: int
    minutes: int
    # The names of each completion code's actions.
    codes: dict[str, list[str]]
    # What someone who is screened out is paid, or 0.
    screen_out_reward: int
    has_allowlist: bool
    # With fees and tax, or 0 if the study does not state it.
    total_cost: int


def chunks_for_requests(values: Sequence[T]) -> Iterator[list[T]]:
    return chunked(values, PEOPLE_PER_REQUEST)


class ProlificClient:
    def __init__(self, token: str | None, someone_waits: bool = False) -> None:
        """Make a client. If someone is waiting for a page, each call is short and is not retried."""
        self._token = token
        self._pauses = () if someone_waits else RETRY_SECONDS
        self._timeout = settings.PROLIFIC_TIMEOUT_SECONDS / (4 if someone_waits else 1)

    def signing_keys(self) -> dict[str, Any]:
        return _read_json(self._send_with_retries("GET", "/.well-known/study/jwks.json"), keys=list)

    def submission(self, submission_id: str) -> Submission:
        found = _read_json(
            self._send_with_retries("GET", f"/api/v1/submissions/{submission_id}/"), study_id=str, status=str
        )
        return Submission(found.get("participant"), found["study_id"], _status(found["status"]))

    def listed_submissions(self, study_id: str, wanted: Collection[str]) -> Iterator[dict[str, Submission]]:
        """Yield the study's submissions by id, a page at a time, until the wanted ones are found or the list ends."""
        seen: set[str] = set()
        for page in itertools.count(1):
            if seen.issuperset(wanted):
                return
            query = f"study={study_id}&ordering=started_at&page={page}&page_size={SUBMISSIONS_PER_PAGE}"
            try:
                rows = _read_json(self._send_with_retries("GET", f"/api/v1/submissions/?{query}"), results=list)
            except ProlificError as error:
                if page > 1 and error.status in (400, 404):
                    return
                raise
            found = {
                row["id"]: Submission(row.get("participant_id"), study_id, _status(row["status"]))
                for row in _objects(rows["results"])
                if isinstance(row.get("id"), str) and isinstance(row.get("status"), str)
            }
            # A short page is no sign of the end, since Prolific may cap the size that was asked for.
            if seen.issuperset(found):
                return
            seen.update(found)
            yield found

    def study(self, study_id: str) -> Study:
        """Return the study, with the currency of its workspace."""
        study = _read_json(self._send_with_retries("GET", f"/api/v1/studies/{study_id}/"), reward=int | float)
        # Prolific's reference has the currency only on a workspace's balance. Its own client reads it from the study.
        currency = study.get("currency_code")
        if study.get("project"):
            project = _read_json(
                self._send_with_retries("GET", f"/api/v1/projects/{_safe_id(study['project'])}/"), workspace=str
            )
            balance = self._send_with_retries("GET", f"/api/v1/workspaces/{_safe_id(project['workspace'])}/balance/")
            currency = _read_json(balance, currency_code=str)["currency_code"]
        if not isinstance(currency, str) or not re.fullmatch("[A-Za-z]{3}", currency):
            raise ProlificError("Prolific did not say which currency the study pays in.")
        codes = {str(one.get("code")): _objects(one.get("actions")) for one in _objects(study.get("completion_codes"))}
        screen_outs = [_count(action.get("fixed_screen_out_reward")) for own in codes.values() for action in own]
        return Study(
            reward=_count(study["reward"]),
            currency=currency.upper(),
            name=str(study.get("name") or ""),
            status=_status(str(study.get("status") or "unknown")),
            url=str(study.get("external_study_url") or ""),
            places=_count(study.get("total_available_places")),
            minutes=_count(study.get("estimated_completion_time")),
            codes={code: [str(action.get("action")) for action in own] for code, own in codes.items()},
            # A study has at most one such code.
            screen_out_reward=max(screen_outs, default=0),
            has_allowlist=any(
                str(one.get("filter_id")).endswith("allowlist") for one in _objects(study.get("filters"))
            ),
            total_cost=_count(study.get("total_cost")),
        )

    def study_status(self, study_id: str) -> str:
        return _status(_read_json(self._send_with_retries("GET", f"/api/v1/studies/{study_id}/"), status=str)["status"])

    def price(self, study: Study) -> int:
        """Return what the study's places cost, with fees and tax."""
        # The calculator uses the fees of the token's account, which need not be those of the study's workspace.
        price = study.total_cost
        if not price:
            body = {"reward": study.reward, "total_available_places": study.places}
            reply = self._send_with_retries("POST", "/api/v1/study-cost-calculator/", body)
            price = _count(_read_json(reply, total_cost=int | float)["total_cost"])
        if not 0 < study.reward * study.places <= price:
            raise ProlificError(
                f"Prolific's price of {price:,} cents cannot be that of {study.places:,} places at {study.reward:,}."
            )
        return price

    def create_study(self, body: Mapping[str, Any]) -> str:
        """Make a draft, and return its id. The request is never retried, since a repeat makes another."""
        study_id: str = _read_json(self._send("POST", "/api/v1/studies/", body), id=str)["id"]
        if not re.fullmatch(PROLIFIC_ID, study_id):
            raise ProlificError("Prolific's reply holds an id that cannot be used.")
        return study_id

    def delete_draft(self, study_id: str) -> None:
        self._send("DELETE", f"/api/v1/studies/{study_id}/", None)

    def publish(self, study_id: str) -> None:
        self._transition(study_id, "PUBLISH")

    def pause(self, study_id: str) -> None:
        self._transition(study_id, "PAUSE")

    def resume(self, study_id: str) -> None:
        self._transition(study_id, "START")

    def _transition(self, study_id: str, action: str) -> None:
        # It is never retried. Whoever tries again must first read what the study's status has become.
        self._send("POST", f"/api/v1/studies/{study_id}/transition/", {"action": action})

    def approve(self, submission_ids: Sequence[str]) -> None:
        self._send_with_retries("POST", "/api/v1/submissions/bulk-approve/", {"submission_ids": submission_ids})

    def prepare_bonuses(self, study_id: str, lines: Sequence[str]) -> tuple[str, float]:
        """Return a draft payment's id, and its sum in cents. It pays nothing, so a repeat is harmless."""
        body = {"study_id": study_id, "csv_bonuses": "\n".join(lines)}
        prepared = _read_json(
            self._send_with_retries("POST", "/api/v1/submissions/bonus-payments/", body), id=str, amount=int | float
        )
        return _safe_id(prepared["id"]), prepared["amount"]

    def pay_bonuses(self, payment_id: str) -> None:
        """Pay a draft payment. The request is never retried, since a repeat pays twice."""
        self._send("POST", f"/api/v1/bulk-bonus-payments/{payment_id}/pay/", None)

    def change_group(self, group_id: str, participant_ids: Sequence[str], add: bool) -> None:
        path = f"/api/v1/participant-groups/{group_id}/participants/"
        self._send_with_retries("POST" if add else "DELETE", path, {"participant_ids": participant_ids})

    def _send_with_retries(self, method: str, path: str, body: object = None) -> "Response":
        for pause in self._pauses:
            try:
                return self._send(method, path, body)
            except ProlificError as error:
                if not error.is_retryable or error.wait > _MAX_WAIT_SECONDS:
                    raise
                time.sleep(max(pause, error.wait))
        return self._send(method, path, body)

    def _send(self, method: str, path: str, body: object) -> "Response":
        # Every process loads this module, and few of them send a request.
        import requests
        from urllib3.exceptions import NewConnectionError

        url = settings.PROLIFIC_API_URL + path
        try:
            reply = requests.request(
                method, url, json=body, auth=self._authorise, timeout=self._timeout, allow_redirects=False
            )
        except requests.RequestException as error:
            cause = getattr(error.args[0], "reason", None) if error.args else None
            late = isinstance(error, requests.Timeout)
            if isinstance(error, requests.ConnectTimeout) or isinstance(cause, NewConnectionError):
                raise ProlificError("Prolific could not be reached.", sent=False, timed_out=late) from None
            if late:
                raise ProlificError(f"Prolific did not answer in {self._timeout:g} seconds.", timed_out=True) from None
            raise ProlificError(f"The connection to Prolific broke ({type(error).__name__}).") from None
        if not 200 <= reply.status_code < 300:
            wait = reply.headers.get("Retry-After", "")
            raise ProlificError(self._explain(reply), reply.status_code, wait=float(wait) if wait.isdecimal() else 0)
        return reply

    def _authorise(self, request: "PreparedRequest") -> "PreparedRequest":
        # This is passed as `auth`, because a .netrc file would replace a plain header.
        if self._token:
            request.headers["Authorization"] = f"Token {self._token}"
        return request

    def _explain(self, reply: "Response") -> str:
        status = reply.status_code
        if status in _CAUSES or status not in _REFUSALS:
            return f"{_CAUSES.get(status, 'Prolific failed')} (HTTP {status})."
        # Jobs keep their errors, which must hold neither the token nor an id that a withdrawal has to erase.
        detail = reply.text.replace(self._token, "…") if self._token else reply.text
        detail = " ".join(detail.replace("\0", "").split())[:1000]
        named = ProlificParticipant.objects.filter(participant_id__in=re.findall(PROLIFIC_ID, detail))
        workers = {person.participant_id: f"worker {person.worker_id}" for person in named}
        detail = re.sub(PROLIFIC_ID, lambda found: workers.get(found[0], f"…{found[0][-4:]}"), detail)
        return f"Prolific refused the request (HTTP {status}): {detail[:400]}"


def _status(given: str) -> str:
    # Prolific's documents spell a status with a space, a dash or an underscore.
    return re.sub("[^A-Z]+", " ", given.upper())[:30]


def _objects(given: object) -> list[dict[str, Any]]:
    return [one for one in given if isinstance(one, dict)] if isinstance(given, list) else []


def _count(given: object) -> int:
    """Return a reply's number as a whole one, or 0 if it is missing or could not be a count."""
    return round(given) if isinstance(given, int | float) and 0 < given < 2**31 else 0


def _safe_id(given: object) -> str:
    """Return an id from a reply, once it is known to be safe in a path."""
    if not isinstance(given, str) or not re.fullmatch(r"[\w-]{1,100}", given, re.ASCII):
        raise ProlificError("Prolific's reply holds an id that cannot be used.")
    return given


def _read_json(reply: "Response", **types: type | UnionType) -> dict[str, Any]:
    try:
        body = reply.json()
    except ValueError:
        body = None
    if not isinstance(body, dict) or not all(isinstance(body.get(name), wanted) for name, wanted in types.items()):
        raise ProlificError(f"Prolific's reply could not be read: it should hold {' and '.join(types)}.")
    return body
