"""Matching a marketplace's results file with our visits, and recording the rewards that it paid."""

from collections import Counter, defaultdict
from enum import StrEnum
from typing import Any, BinaryIO

from django.db import transaction
from django.http import HttpResponse

from formats.decoding import detect_encoding
from formats.errors import FormatError
from formats.marketplace_files import ResultRow, read_results
from jobs.actions import enqueue
from jobs.context import JobContext
from jobs.files import chunked
from jobs.models import Job
from jobs.registry import JobType
from marketplaces.entrances import require_kind
from marketplaces.link_files import require_max_size
from marketplaces.models import Entrance, EntranceKind, Link, Outcome, Reconciliation, RewardState
from marketplaces.rewards import MAX_VISITS_AT_ONCE, VisitsPreview, preview_visits, record_rewards
from marketplaces.visits import complete_full_visits, with_answer_counts
from projects.actions import lock_project
from projects.downloads import csv_attachment
from projects.errors import Conflict, invalid
from projects.etags import require_etag
from projects.models import Staff, audit

REPORT_COLUMNS = ("line", "finding", "typed", "question_id", "visit", "worker", "answers", "code", "note")
MAX_RESULTS_BYTES = 100_000_000

Row = dict[str, Any]


class RowFinding(StrEnum):
    MATCHED = "matched"
    MISTYPED = "mistyped"
    ALREADY_PAID = "already_paid"
    DUPLICATE = "duplicate"
    NOT_FINISHED = "not_finished"
    UNKNOWN_CODE = "unknown_code"
    NO_CODE = "no_code"
    UNREADABLE = "unreadable"
    UNREPORTED = "unreported"


FINDING_NOTES = {
    RowFinding.MATCHED: "The work was done, and the code is right.",
    RowFinding.MISTYPED: "The code is wrong or missing, but the work at this row's link was done.",
    RowFinding.ALREADY_PAID: "Its reward was recorded before.",
    RowFinding.DUPLICATE: "Another row already stands for this work.",
    RowFinding.NOT_FINISHED: "Nobody finished the work at this row's link.",
    RowFinding.UNKNOWN_CODE: "Nobody was given this code.",
    RowFinding.NO_CODE: "The row has no code.",
    RowFinding.UNREADABLE: "The row could not be read.",
    RowFinding.UNREPORTED: "The work was done, but no row stands for it.",
}
PAYABLE_FINDINGS = (RowFinding.MATCHED, RowFinding.MISTYPED)


def reconcile(actor: Staff, entrance: Entrance, file: BinaryIO, file_name: str, encoding: str = "") -> Reconciliation:
    """Match a results file with the visits, and store the report. The ledger changes only in `start_recording`."""
    require_kind(entrance, EntranceKind.LINKS)
    require_max_size(file, "file", MAX_RESULTS_BYTES)
    complete_full_visits(entrance)
    finished = with_answer_counts(entrance.visits.filter(outcome=Outcome.COMPLETED)).order_by("ended_at", "id")
    visits = list(finished.values("pk", "worker", "assignment", "code", "answers", "reward_state"))
    question_ids = {}
    for question_id, key in Link.objects.filter(file__entrance=entrance).values_list("question_id", "key"):
        question_ids[question_id] = question_ids[key] = question_id
    codes = [entrance.fixed_code] if entrance.fixed_code else [visit["code"] for visit in visits]
    try:
        encoding = detect_encoding(file, encoding)
        results, problems = read_results(file, codes, question_ids, encoding)
    except FormatError as error:
        raise invalid("file", str(error)) from error
    if entrance.fixed_code and not any(result.question_id for result in results):
        raise invalid("file", "With a fixed code, rows are matched by question id or link, and this file has neither.")

    rows = _match_results(results, visits, by_code=not entrance.fixed_code)
    rows += [_report_row(RowFinding.UNREADABLE, line=problem.line, note=problem.cause) for problem in problems]
    rows.sort(key=lambda row: (row["line"] is None, row["line"] or 0))
    counts = Counter(row["finding"] for row in rows)
    with transaction.atomic():
        reconciliation = entrance.reconciliations.create(
            file_name=file_name[:200], encoding=encoding, counts=dict(counts), rows=rows
        )
        audit(
            actor, "results.reconcile", entrance.batch.project, entrance=entrance.pk, reconciliation=reconciliation.pk
        )
    return reconciliation


def _match_results(results: list[ResultRow], visits: list[Row], by_code: bool) -> list[Row]:
    with_code = {visit["code"]: visit for visit in visits} if by_code else {}
    at_link = defaultdict(list)
    for visit in sorted(visits, key=lambda visit: visit["reward_state"] != RewardState.PAID):
        at_link[visit["assignment"]].append(visit)

    def priority(result: ResultRow) -> int:
        """Rank the row at a code's own link first, as it did the work, and a row with a wrong code last."""
        if result.code is None:
            return 2
        own = with_code.get(result.code)
        return int(own is not None and own["assignment"] != result.question_id)

    line_of: dict[int, int] = {}
    rows = []
    for result in sorted(results, key=priority):
        own = with_code.get(result.code)
        candidates = ([own] if own else []) + at_link.get(result.question_id, [])
        given: Row = {"line": result.line, "typed": result.typed[:100], "question_id": result.question_id}
        if free := [one for one in candidates if one["pk"] not in line_of]:
            visit = free[0]
            line_of[visit["pk"]] = result.line
            finding = RowFinding.MATCHED if result.code == visit["code"] else RowFinding.MISTYPED
            if visit["reward_state"] == RewardState.PAID:
                finding = RowFinding.ALREADY_PAID
            rows.append(_report_row(finding, visit, **given))
        elif candidates:
            note = f"Line {line_of[candidates[0]['pk']]} already stands for this work."
            rows.append(_report_row(RowFinding.DUPLICATE, candidates[0], note=note, **given))
        elif result.question_id:
            rows.append(_report_row(RowFinding.NOT_FINISHED, **given))
        elif result.code:
            rows.append(
                _report_row(RowFinding.UNREADABLE, note="It has the fixed code, but none of our question ids.", **given)
            )
        else:
            rows.append(_report_row(RowFinding.UNKNOWN_CODE if result.typed else RowFinding.NO_CODE, **given))
    unreported = (one for one in visits if one["pk"] not in line_of and one["reward_state"] != RewardState.PAID)
    return rows + [_report_row(RowFinding.UNREPORTED, visit) for visit in unreported]


def _report_row(finding: RowFinding, visit: Row | None = None, **given: Any) -> Row:
    row: Row = dict.fromkeys(REPORT_COLUMNS) | {"finding": finding.value, "note": FINDING_NOTES[finding]} | given
    if visit:
        row |= {"visit": visit["pk"], "worker": visit["worker"], "answers": visit["answers"], "code": visit["code"]}
        row["question_id"] = row["question_id"] or visit["assignment"]
    return row


def preview_recording(reconciliation: Reconciliation) -> VisitsPreview:
    visits = reconciliation.entrance.visits.filter(pk__in=_payable_visits(reconciliation))
    unrecorded = visits.exclude(reward_state=RewardState.PAID)
    return preview_visits(reconciliation.entrance, unrecorded, "Rewards recorded as paid")


def _payable_visits(reconciliation: Reconciliation) -> list[int]:
    return [row["visit"] for row in reconciliation.rows if row["finding"] in PAYABLE_FINDINGS]


@transaction.atomic
def start_recording(actor: Staff, reconciliation: Reconciliation, etag: str | None = None) -> Job:
    """Queue a job that records the rewards of the payable rows as paid."""
    if not any(reconciliation.counts.get(finding) for finding in PAYABLE_FINDINGS):
        raise Conflict("nothing_to_record", "No row of this file stands for finished work that is still unpaid.")
    project = lock_project(reconciliation.entrance.batch.project_id)
    require_etag(etag, preview_recording(reconciliation).facts)
    title = f"Record the rewards in {reconciliation.file_name}"
    reconciliation.job = enqueue(actor, project, RECORD_REWARDS, title, reconciliation=reconciliation.pk)
    reconciliation.save(update_fields=["job"])
    audit(actor, "results.record", project, reconciliation=reconciliation.pk)
    return reconciliation.job


def _run_record_rewards(context: JobContext) -> dict[str, Any]:
    reconciliation = Reconciliation.objects.get(pk=context.job.parameters["reconciliation"])
    chunks = list(chunked(_payable_visits(reconciliation), MAX_VISITS_AT_ONCE))
    recorded = 0
    for done, visit_ids in enumerate(chunks):
        context.progress(done / len(chunks), "Recording rewards")
        with context.commit():
            recorded += record_rewards(context.job.created_by, reconciliation.entrance, visit_ids)
    return {"rewards_paid": recorded}


RECORD_REWARDS = JobType("record_rewards", _run_record_rewards)


def report_download(reconciliation: Reconciliation) -> HttpResponse:
    rows = ([row[column] for column in REPORT_COLUMNS] for row in reconciliation.rows)
    return csv_attachment(f"reconciliation-{reconciliation.pk}.csv", [REPORT_COLUMNS, *rows])
