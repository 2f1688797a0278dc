"""A release's files in a scratch folder, and the step that makes them its own for good."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

from jobs.context import JobContext
from jobs.files import checksum_and_size, scratch_database, scratch_folder, store_files
from releases.draft import ReleaseStats
from releases.manifest import build_manifest, manifest_text, without_private_text
from releases.models import LEFT_OUT, MANIFEST, MEDIA_INDEX, SPLITS, Release, split_file
from releases.splits import SplitPlan, Splitter


@dataclass(frozen=True)
class Draft:
    release: Release
    folder: Path
    survey: ReleaseStats
    _context: JobContext
    _left_out: TextIO
    _stack: ExitStack

    def splitter(self, plan: SplitPlan) -> Splitter:
        return Splitter(self._stack.enter_context(scratch_database(self.folder)), plan)

    def seal(
        self,
        tasks: Mapping[str, dict[str, Any]],
        other_files: Sequence[str],
        more: Mapping[str, Any],
        last_check: Callable[[], None] = lambda: None,
    ) -> dict[str, Any]:
        """`more` goes into the manifest, which is returned. `last_check` runs in the transaction that saves it."""
        release, folder = self.release, self.folder
        self._left_out.close()
        manifest = without_private_text(build_manifest(release, self.survey, tasks) | dict(more), release)
        manifest["media_files"] = self.survey.write_media_index(folder)
        names = [*(split_file(task, split) for task in tasks for split in SPLITS), MEDIA_INDEX, LEFT_OUT, *other_files]
        manifest["files"] = {name: checksum_and_size(folder / name) for name in names}
        (folder / MANIFEST).write_text(manifest_text(manifest), encoding="utf-8")
        with store_files(folder, [MANIFEST, *names], f"releases/{release.pk}") as files, self._context.commit():
            last_check()
            Release.objects.filter(pk=release.pk).update(
                manifest=manifest, files=files, contributors=self.survey.contributors
            )
        return dict(manifest)


@contextmanager
def open_draft(context: JobContext, release: Release) -> Iterator[Draft]:
    with scratch_folder(context.job) as folder, ExitStack() as stack:
        left_out = stack.enter_context((folder / LEFT_OUT).open("w", encoding="utf-8", newline="\n"))
        survey = ReleaseStats(stack.enter_context(scratch_database(folder)), left_out, release.project)
        yield Draft(release, folder, survey, context, left_out, stack)
