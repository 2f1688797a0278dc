"""The job that freezes a release."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

from django.utils import timezone

from crowd.filters.defaults import is_dummy_rule
from crowd.filters.hits import matcher_for
from crowd.kinds import KINDS, RuleAgainst, TaskKind
from crowd.privacy.withdrawal import withdrawn_workers
from jobs.context import JobContext, JobFailed, Progress, sub_progress
from jobs.registry import JobType, register_job_type
from projects.models import Project
from releases.collection import collection_record
from releases.draft import ReleaseStats
from releases.frozen import Row
from releases.manifest import selection_warnings
from releases.models import SPLITS, Release
from releases.near_duplicates import group_near_duplicates, near_duplicate_counts, near_duplicate_warnings
from releases.sealing import Draft, open_draft
from releases.splits import SplitPlan, Splitter, inherit_splits, picture_aliases
from releases.spool import Counts, SplitFiles
from releases.writers import TaskWriter, conflict_warnings, writers_for


class _Overtaken(Exception):
    """A worker withdrew after their answers were read."""


def _freeze(context: JobContext) -> dict[str, Any]:
    release = Release.objects.select_related("project", "rule_set").get(job=context.job)
    # An earlier attempt may have died between freezing it and saying so.
    manifest = release.manifest
    while not manifest:
        with suppress(_Overtaken):
            manifest = _write(context, release)
    rows = {task: sum(split["rows"] for split in entry["splits"].values()) for task, entry in manifest["tasks"].items()}
    return {"release": release.pk, "rows": rows, "warnings": manifest["warnings"]}


def selection_kinds(project: Project) -> list[TaskKind]:
    """None in a project that has only dialogs, whose releases would otherwise list empty tasks."""
    kinds = [kind for kind in KINDS.values() if kind.release_tasks]
    has_items = project.item_set.filter(kind__in=[kind.name for kind in kinds]).exists()
    return kinds if has_items or not writers_for(project) else []


def _write(context: JobContext, release: Release) -> dict[str, Any]:
    began, project, matcher = timezone.now(), release.project, matcher_for(release.rule_set)
    kinds, writers = selection_kinds(project), writers_for(project)

    # The rules are run afresh, so a release never depends on how far a filter job has come.
    def rule_against(field: str, text: str) -> str:
        hits = matcher.hits(field, text)
        return hits[0] if len(hits) == 1 else min(hits, key=lambda name: not is_dummy_rule(name), default="")

    def require_everyone() -> None:
        if any(one.pk in draft.survey.contributors for one in withdrawn_workers().filter(state_changed_at__gte=began)):
            raise _Overtaken

    share = 0.95 / (bool(kinds) + len(writers)) * bool(kinds)
    with open_draft(context, release) as draft:
        counts = _write_selection(draft, kinds, rule_against, sub_progress(context.progress, 0, share))
        others = {
            one.task: one.write(draft, rule_against, sub_progress(context.progress, share, 0.95)) for one in writers
        }
        if not draft.survey.origins:
            raise JobFailed(_why_empty(draft.survey, writers))
        tasks = {task: {"splits": splits} for task, splits in counts.items()} | {
            task: one.entry for task, one in others.items()
        }
        files = [name for written in others.values() for name in written.files]
        return draft.seal(tasks, files, {"collection": collection_record(project)}, require_everyone)


def _write_selection(draft: Draft, kinds: Sequence[TaskKind], rule_against: RuleAgainst, progress: Progress) -> Counts:
    release, project = draft.release, draft.release.project
    tasks = [task for kind in kinds for task in kind.release_tasks]
    expected = sum(project.answer_set.filter(kind=kind.name).count() * len(kind.release_tasks) for kind in kinds)
    splitter = draft.splitter(SplitPlan(release.seed, release.ratios, release.held_out or {}, release.worker_disjoint))
    spool = SplitFiles(draft.folder, splitter, draft.survey)
    spool.fill(
        chain.from_iterable(kind.release_rows(project, rule_against) for kind in kinds),
        expected,
        sub_progress(progress, 0, 0.55),
    )
    inherit_splits(splitter, release, tasks, _aliases_of, sub_progress(progress, 0.55, 0.55))
    _settle(draft, splitter, sub_progress(progress, 0.55, 0.7))
    counts = spool.write(tasks, sub_progress(progress, 0.7, 1))
    _require_held_out(release, counts)
    draft.survey.warnings += selection_warnings(release, counts)
    return counts


def _settle(draft: Draft, splitter: Splitter, progress: Progress) -> None:
    release, survey = draft.release, draft.survey
    unreadable = (
        group_near_duplicates(splitter, release, draft.folder, progress) if release.group_near_duplicates else 0
    )
    survey.warnings += conflict_warnings(splitter.settle(), "image")
    if release.group_near_duplicates:
        survey.near_duplicates = near_duplicate_counts(splitter, unreadable)
        survey.warnings += near_duplicate_warnings(survey.near_duplicates)


def _aliases_of(row: Row, ancestor: Release) -> list[str]:
    return picture_aliases(row["image"], row["media"], row["utterance"])


def _require_held_out(release: Release, counts: Counts) -> None:
    for task, least in (release.held_out or {}).items():
        train, validation, test = (counts[task][split]["rows"] for split in SPLITS)
        if min(validation, test) < least or not train:
            pinned = (
                " Images keep their splits from the parent, so only new ones can fill them." if release.parent else ""
            )
            raise JobFailed(
                f"The task {task} has too few rows for {least:,} in each of validation and test: they would get "
                f"{validation:,} and {test:,}, and train {train:,}.{pinned} Ask for fewer, or split by ratios."
            )


def _why_empty(survey: ReleaseStats, writers: Sequence[TaskWriter]) -> str:
    if not any(survey.left_out.values()):
        return "The project has no responses yet. Collect or import some, then make a new release."
    causes = ", ".join(
        f"{task}: {count:,} {cause.replace('_', ' ')}"
        for task, counts in survey.left_out.items()
        for cause, count in counts.items()
    )
    return " ".join([f"Every response was left out ({causes}).", *(writer.advice_when_empty for writer in writers)])


FREEZE = register_job_type(JobType("release", _freeze, open_to_researchers=True))
