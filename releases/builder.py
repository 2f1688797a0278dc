"""The job that freezes a release: each task's writer fills a draft, which is then stored for good."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from django.utils import timezone

from crowd.filters.defaults import default_rules, is_dummy_rule
from crowd.filters.hits import matcher_for
from crowd.kinds import RuleAgainst
from crowd.privacy.erasure import count_erasures, erased_since
from crowd.privacy.withdrawal import withdrawn_workers
from jobs.context import JobContext, JobFailed, sub_progress
from jobs.files import checksum_and_size, store_files
from jobs.registry import JobType
from releases.added_columns import METADATA_FIELD
from releases.draft import Draft, ReleaseStats, open_draft
from releases.manifest import build_manifest, manifest_text, without_private_text
from releases.models import LEFT_OUT, MANIFEST, MEDIA_INDEX, SPLITS, Release, split_file
from releases.near_duplicates import NearDuplicateCounts
from releases.provenance import collection_record
from releases.writers import TaskWriter, Written, writers_for


class _Overtaken(Exception):
    """A worker withdrew, or something was erased, after the answers were read."""


@dataclass(frozen=True)
class _ReleaseRules(RuleAgainst):
    """The filter rules as a release applies them: one for dummy answers is named first, and some spare metadata."""

    not_for_metadata: Collection[str]

    def __call__(self, field: str, text: str) -> str:
        hits = self.matcher.hits(field, text)
        if not hits:
            return ""
        if field == METADATA_FIELD:
            hits = [name for name in hits if name not in self.not_for_metadata]
        return min(hits, key=lambda name: not is_dummy_rule(name), default="")


def _freeze(context: JobContext) -> dict[str, Any]:
    release = Release.objects.select_related("project", "rule_set").get(job=context.job)
    # An earlier attempt may have died between freezing it and saying so.
    manifest = release.manifest
    while not manifest:
        with suppress(_Overtaken):
            manifest = _build(context, release)
    rows = {task: sum(split["rows"] for split in entry["splits"].values()) for task, entry in manifest["tasks"].items()}
    return {"release": release.pk, "rows": rows, "warnings": manifest["warnings"]}


def _build(context: JobContext, release: Release) -> dict[str, Any]:
    began, writers, erasures = timezone.now(), writers_for(release.project), count_erasures(release.project_id)
    # These rules judge whether a worker took care. A table's numbers, web addresses and short codes would fail them.
    not_for_metadata = {rule.name for rule in default_rules("en")}
    not_for_metadata.update(rule["name"] for rule in release.rule_set.rules if rule["type"] == "length")
    # The rules are run afresh, so a release never depends on how far a filter job has come.
    rule_against = _ReleaseRules(matcher_for(release.rule_set), not_for_metadata)

    def require_nothing_taken_back() -> None:
        if erased_since(release.project_id, erasures):
            raise _Overtaken
        withdrawn = withdrawn_workers().filter(state_changed_at__gte=began)
        if any(worker.pk in draft.stats.contributors for worker in withdrawn):
            raise _Overtaken

    with open_draft(context, release) as draft:
        if release.group_near_duplicates:
            draft.stats.near_duplicates = NearDuplicateCounts()
        tasks: dict[str, Written] = {}
        share = 0.95 / len(writers)
        for number, writer in enumerate(writers):
            written = writer.write(
                draft, rule_against, sub_progress(context.progress, number * share, (number + 1) * share)
            )
            tasks |= {writer.task: written} if isinstance(written, Written) else written
        if not draft.stats.origins:
            raise JobFailed(_why_empty(draft.stats, writers))
        more = {"collection": collection_record(release.project)}
        return save_release(context, draft, tasks, more, require_nothing_taken_back)


def save_release(
    context: JobContext,
    draft: Draft,
    tasks: Mapping[str, Written],
    more: Mapping[str, Any],
    last_check: Callable[[], None] = lambda: None,
) -> dict[str, Any]:
    """Store a draft's files and return its manifest, with `more` in it. `last_check` runs in the final transaction."""
    release, folder, stats = draft.release, draft.folder, draft.stats
    draft.close()
    manifest = without_private_text(build_manifest(release, stats, tasks) | dict(more), release)
    manifest["media_files"] = stats.write_media_index(folder)
    names = [split_file(task, split) for task in tasks for split in SPLITS] + [MEDIA_INDEX, LEFT_OUT]
    names += [name for written in tasks.values() for name in written.files]
    manifest["files"] = {name: checksum_and_size(folder / name) for name in names}
    (folder / MANIFEST).write_text(manifest_text(manifest), encoding="utf-8")
    # A file can be moved only once, though several tasks may name it.
    distinct = [MANIFEST, *manifest["files"]]
    with store_files(folder, distinct, f"releases/{release.pk}", move=True) as files, context.commit():
        last_check()
        Release.objects.filter(pk=release.pk).update(manifest=manifest, files=files, contributors=stats.contributors)
    return manifest


def _why_empty(stats: ReleaseStats, writers: Sequence[TaskWriter]) -> str:
    if not any(stats.left_out.values()):
        return "The project has no responses yet. Collect or import some, then make a new release."
    causes = ", ".join(
        f"{task}: {count:,} {cause.replace('_', ' ')}"
        for task, counts in stats.left_out.items()
        for cause, count in counts.items()
    )
    advice = [writer.advice_when_empty for writer in writers if writer.advice_when_empty]
    return " ".join([f"Every response was left out ({causes}).", *advice])


FREEZE = JobType("release", _freeze, open_to_researchers=True)
