"""Changing and deleting whitelists, their history, and their import and export as files."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import BinaryIO

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Max, Q, QuerySet

from crowd.access import (
    may_change_whitelist,
    require_own_whitelist,
    require_seen_workers,
    workers_seen_by,
    workers_unknown_to,
)
from crowd.marketplace import marketplace
from crowd.models import MAX_REASON_LENGTH, Whitelist, WhitelistChange, WhitelistMember, Worker, WorkerState
from crowd.privacy.forgetting import WORKERS_AT_ONCE, forget_workers
from formats.cells import BadRow, quote_cell
from formats.decoding import detect_encoding
from formats.errors import FormatError, Problem
from formats.tables import no_usable_row
from formats.text import normalise
from formats.worker_lists import ListedWorker, read_worker_list
from jobs.deletion import Deleter, DeletionPreview, lock_for_deletion, name_some, registered_obstacles
from jobs.files import chunked
from projects.actions import name_facts, rename
from projects.errors import invalid
from projects.etags import Facts, etag_of, require_etag
from projects.models import Project, Staff, audit

MAX_FILE_ROWS = 10_000
_ROWS_PER_TRANSACTION = 100


# One reason for all the workers, or one for each worker's id.
ChangeReason = str | Mapping[int, str]


@transaction.atomic
def create_whitelist(actor: Staff, name: str) -> Whitelist:
    whitelist = Whitelist(name=name, created_by=actor)
    whitelist.full_clean()
    whitelist.save()
    audit(actor, "whitelist.create", whitelist=whitelist.pk)
    return whitelist


def rename_whitelist(actor: Staff, whitelist: Whitelist, name: str, etag: str | None = None) -> Whitelist:
    require_own_whitelist(actor, whitelist)
    return rename(actor, whitelist, name, etag)


def _preview_deletion(actor: Staff, whitelist: Whitelist) -> DeletionPreview:
    batches, obstacles = whitelist.batch_set.select_related("project").order_by("id"), []
    if own := name_some(f"“{one.name}” ({one.project.name})" for one in batches.filter(project__members=actor)):
        obstacles.append(f"Batches use it: {own}. Give them another whitelist, or delete them.")
    if batches.exclude(project__in=actor.projects.all()).exists():
        obstacles.append("A project that you are no member of uses it.")
    facts = {
        **whitelist_facts(whitelist),
        "Workers on it": whitelist.workers.count(),
        "Entries in its history": whitelist.changes.count(),
        "Workers whom nothing else knows, and whose identity is erased": _workers_known_only_to(whitelist).count(),
    }
    return DeletionPreview(facts, [*obstacles, *registered_obstacles(whitelist)])


def _workers_known_only_to(whitelist: Whitelist) -> QuerySet[Worker]:
    unknown = workers_unknown_to(Project.objects.all(), Whitelist.objects.exclude(pk=whitelist.pk))
    return unknown.filter(Q(pk__in=whitelist.changes.values("worker")) | Q(pk__in=whitelist.workers.values("pk")))


def _delete_whitelist(actor: Staff, whitelist: Whitelist, etag: str | None = None) -> None:
    with transaction.atomic():
        whitelist = lock_for_deletion(whitelist)
        _preview_deletion(actor, whitelist).require_allowed(etag)
        require_own_whitelist(actor, whitelist)
        audit(actor, "whitelist.delete", whitelist=whitelist.pk)
        going = list(_workers_known_only_to(whitelist).values_list("pk", flat=True))
        # Django's delete takes only its members and history along, and refuses if a batch refers to it.
        whitelist.delete()
    # These are transactions of their own, because workers may not be locked after a whitelist.
    for worker_ids in chunked(going, WORKERS_AT_ONCE):
        with transaction.atomic():
            forget_workers(actor, workers_unknown_to(Project.objects.all(), Whitelist.objects.all()), worker_ids)


WHITELIST_DELETER = Deleter(_preview_deletion, _delete_whitelist)


def whitelist_facts(whitelist: Whitelist) -> Facts:
    return _facts(whitelist, whitelist.changes.aggregate(latest=Max("id"))["latest"])


def whitelist_etags(whitelists: Collection[Whitelist]) -> dict[int, str]:
    """Return the etag of each whitelist's facts, by its id, in one query."""
    changes = WhitelistChange.objects.filter(whitelist__in=whitelists)
    latest = dict(changes.values_list("whitelist").annotate(Max("id")))
    return {whitelist.pk: etag_of(_facts(whitelist, latest.get(whitelist.pk))) for whitelist in whitelists}


def _facts(whitelist: Whitelist, latest_change: int | None) -> Facts:
    return {**name_facts(whitelist), f"The workers on {whitelist.name}": [whitelist.pk, latest_change]}


def add_to_whitelist(
    actor: Staff | None,
    whitelist: Whitelist,
    worker_ids: Collection[int],
    reason: ChangeReason = "",
    etag: str | None = None,
) -> int:
    """Add workers whom the actor sees, and return how many were not listed yet."""
    require_seen_workers(actor, worker_ids, "Nobody was added.")
    return add_unchecked_workers(actor, whitelist, worker_ids, reason, etag)


@transaction.atomic
def add_unchecked_workers(
    actor: Staff | None, whitelist: Whitelist, worker_ids: Collection[int], reason: ChangeReason, etag: str | None
) -> int:
    """Add workers whom the actor need not see yet, such as those whom a file names by a marketplace's id."""
    members = _locked_members(whitelist)
    require_changeable(actor, whitelist, etag)
    withdrawn = Worker.objects.filter(pk__in=worker_ids, state=WorkerState.WITHDRAWN).order_by("pk")
    if gone := withdrawn.first():
        raise invalid("workers", f"Worker {gone.pk} has withdrawn. Nobody was added.")
    new = sorted(set(worker_ids) - members)
    WhitelistMember.objects.bulk_create(WhitelistMember(whitelist=whitelist, worker_id=worker_id) for worker_id in new)
    _record_changes(actor, whitelist, new, reason, added=True)
    return len(new)


@transaction.atomic
def remove_from_whitelist(
    actor: Staff | None, whitelist: Whitelist, worker_ids: Collection[int], reason: str = "", etag: str | None = None
) -> int:
    """Remove workers, and return how many were listed."""
    _lock_whitelist(whitelist)
    require_changeable(actor, whitelist, etag)
    return remove_unchecked_workers(actor, whitelist, worker_ids, reason)


@transaction.atomic
def remove_unchecked_workers(
    actor: Staff | None, whitelist: Whitelist, worker_ids: Collection[int], reason: str
) -> int:
    """Remove workers without asking who owns the list, as a withdrawal must."""
    listed = sorted(_locked_members(whitelist) & set(worker_ids))
    WhitelistMember.objects.filter(whitelist=whitelist, worker__in=listed).delete()
    _record_changes(actor, whitelist, listed, reason, added=False)
    return len(listed)


def require_changeable(actor: Staff | None, whitelist: Whitelist, etag: str | None) -> None:
    require_own_whitelist(actor, whitelist)
    require_etag(etag, whitelist_facts(whitelist))


def changes_seen_by(staff: Staff, whitelist: Whitelist) -> QuerySet[WhitelistChange]:
    """Return the history that this admin may read. Of a list that other projects keep, that is their own changes."""
    changes = whitelist.changes.filter(worker__in=workers_seen_by(staff)).select_related("worker", "actor")
    return changes if may_change_whitelist(staff, whitelist) else changes.filter(actor=staff)


def _lock_whitelist(whitelist: Whitelist) -> None:
    Whitelist.objects.select_for_update(no_key=True).get(pk=whitelist.pk)


def _locked_members(whitelist: Whitelist) -> set[int]:
    _lock_whitelist(whitelist)
    return set(WhitelistMember.objects.filter(whitelist=whitelist).values_list("worker", flat=True))


def _record_changes(
    actor: Staff | None, whitelist: Whitelist, worker_ids: list[int], reason: ChangeReason, added: bool
) -> None:
    reasons = dict.fromkeys(worker_ids, reason) if isinstance(reason, str) else reason
    WhitelistChange.objects.bulk_create(
        WhitelistChange(
            whitelist=whitelist, worker_id=pk, added=added, actor=actor, reason=reasons[pk][:MAX_REASON_LENGTH]
        )
        for pk in worker_ids
    )
    audit(actor, "whitelist.add" if added else "whitelist.remove", whitelist=whitelist.pk, workers=worker_ids)


@dataclass(frozen=True)
class WhitelistImport:
    added: int
    already_listed: int
    problems: list[Problem]
    # A workbook has none.
    encoding: str | None = None


def key_columns() -> list[str]:
    return ["name", "worker_id", marketplace().id_column]


def latest_additions(staff: Staff, whitelist: Whitelist, worker_ids: list[int]) -> dict[int, WhitelistChange]:
    additions = changes_seen_by(staff, whitelist).filter(added=True, worker__in=worker_ids)
    return {change.worker_id: change for change in additions.order_by("id")}


def member_rows(staff: Staff, whitelist: Whitelist) -> Iterator[list[object]]:
    members = list(whitelist.whitelistmember_set.select_related("worker").order_by("worker"))
    worker_ids = [member.worker_id for member in members]
    marketplace_ids = marketplace().ids_of(worker_ids)
    additions = latest_additions(staff, whitelist, worker_ids)
    yield ["worker_id", "name", marketplace().id_column, "state", "added_at", "added_by", "reason"]
    for member in members:
        worker, addition = member.worker, additions.get(member.worker_id)
        why = [addition.actor.name if addition.actor else "", addition.reason] if addition else ["", ""]
        when = member.created_at.isoformat(timespec="seconds")
        yield [worker.pk, worker.name, marketplace_ids.get(worker.pk, ""), worker.state, when, *why]


def history_rows(staff: Staff, whitelist: Whitelist) -> Iterator[list[object]]:
    # The columns are not called worker_id and name, or an import would bring back everyone who was ever removed.
    yield ["at", "change", "of_worker", "of_name", "by", "why"]
    for change in changes_seen_by(staff, whitelist).order_by("id"):
        what = [change.created_at.isoformat(timespec="seconds"), "added" if change.added else "removed"]
        yield [*what, change.worker_id, change.worker.name, change.actor.name if change.actor else "", change.reason]


def import_members(
    actor: Staff,
    whitelist: Whitelist,
    file: BinaryIO,
    only_column: str = "",
    reason: str = "",
    encoding: str = "",
    etag: str | None = None,
) -> WhitelistImport:
    """Add the file's workers; nobody is removed. A bad row is reported, and the rest are added."""
    if only_column and only_column not in key_columns():
        raise invalid("only_column", f"Choose one of: {', '.join(key_columns())}.")
    require_changeable(actor, whitelist, etag)
    try:
        rows, encoding = [], detect_encoding(file, encoding)
        for row in read_worker_list(file, [marketplace().id_column], only_column, encoding):
            rows.append(row)
            if len(rows) > MAX_FILE_ROWS:
                raise FormatError(f"The file has more than {MAX_FILE_ROWS:,} rows. Split it.")
        return replace(_add_rows(actor, whitelist, rows, reason, etag), encoding=encoding or None)
    except FormatError as error:
        raise invalid("file", str(error)) from error


def _add_rows(
    actor: Staff, whitelist: Whitelist, rows: list[ListedWorker | Problem], reason: str, etag: str | None
) -> WhitelistImport:
    finder = _WorkerFinder(actor)
    problems = [row for row in rows if isinstance(row, Problem)]
    reasons: dict[int, str] = {}
    # A new marketplace id makes a worker, and thousands in one transaction would hold up everyone's submits.
    for chunk in chunked((row for row in rows if isinstance(row, ListedWorker)), _ROWS_PER_TRANSACTION):
        with transaction.atomic():
            for row in chunk:
                try:
                    why = ": ".join(filter(None, [reason or "Imported", row.reason]))
                    reasons.setdefault(finder.find(row.keys), why)
                except BadRow as error:
                    problems.append(Problem(row.line, str(error)))
    problems.sort(key=lambda problem: problem.line)
    if not reasons:
        raise no_usable_row(problems)
    added = add_unchecked_workers(actor, whitelist, reasons.keys(), reasons, etag)
    return WhitelistImport(added, len(reasons) - added, problems)


class _WorkerFinder:
    """A lookup of a row's worker. An id or a name finds only someone whom the admin sees."""

    def __init__(self, staff: Staff) -> None:
        self._workers = {str(worker.pk): worker for worker in workers_seen_by(staff).only("name", "state")}
        self._withdrawn = set(Worker.objects.filter(state=WorkerState.WITHDRAWN).values_list("pk", flat=True))
        self._by_name: dict[str, list[Worker]] = defaultdict(list)
        for worker in self._workers.values():
            self._by_name[normalise(worker.name)].append(worker)

    def find(self, keys: dict[str, str]) -> int:
        """Return the worker's id. A marketplace's id comes first: it means the same person on every server."""
        if marketplace().id_column in keys:
            return self._by_marketplace_id(keys[marketplace().id_column])
        if "worker_id" in keys:
            return self._require_not_withdrawn(self._with_id(keys["worker_id"], keys.get("name")))
        return self._require_not_withdrawn(self._named(keys["name"]))

    def _by_marketplace_id(self, participant_id: str) -> int:
        try:
            worker_id = marketplace().worker_for(participant_id)
        except ValidationError as error:
            raise BadRow(" ".join(error.messages)) from error
        if worker_id in self._withdrawn:
            raise BadRow("This person has withdrawn.")
        return worker_id

    def _with_id(self, worker_id: str, name: str | None) -> Worker:
        worker = self._workers.get(normalise(worker_id))
        if worker is None:
            raise BadRow(f"No worker has the id {quote_cell(worker_id)}.")
        if name and worker.state != WorkerState.WITHDRAWN and normalise(name) != normalise(worker.name):
            raise BadRow(
                f"Worker {worker.pk} is {quote_cell(worker.name)} here, not {quote_cell(name)}. "
                "If the file is from another server, remove its worker_id column."
            )
        return worker

    def _named(self, name: str) -> Worker:
        match self._by_name.get(normalise(name), []):
            case [worker]:
                return worker
            case []:
                raise BadRow(f"No worker is named {quote_cell(name)}. Invite them first.")
            case several:
                raise BadRow(f"{len(several)} workers are named {quote_cell(name)}. Give a worker_id too.")

    @staticmethod
    def _require_not_withdrawn(worker: Worker) -> int:
        if worker.state == WorkerState.WITHDRAWN:
            raise BadRow(f"Worker {worker.pk} has withdrawn.")
        return worker.pk
