"""The `dialogs` task of a release."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from crowd.kinds import RuleAgainst
from crowd.models import Answer
from formats.json_files import json_line
from formats.plurals import pluralise
from jobs.context import Progress
from jobs.files import chunked
from paraphrase.background.speech import BY_WORD_COUNT
from paraphrase.releasing import simmc
from paraphrase.releasing.rows import ChosenParaphrase, choose_paraphrases, dialog_row, split_within_domains
from projects.models import Project
from releases.frozen import is_simulated
from releases.models import DIALOG_RATIOS, DIALOGS, SPLITS, split_file
from releases.sealing import Draft
from releases.writers import TaskWriter, Written

_AT_ONCE = 50


class DialogWriter(TaskWriter):
    task = DIALOGS
    advice_when_empty = "To release dialogs in the words that they came in, import them again with text: finished."

    def applies_to(self, project: Project) -> bool:
        return project.dialogs.exists()

    def write(self, draft: Draft, rule_against: RuleAgainst, progress: Progress) -> Written:
        release, folder, survey = draft.release, draft.folder, draft.survey
        chosen = choose_paraphrases(release.project, rule_against, survey, progress)
        split_of = split_within_domains(draft, chosen, progress)
        chosen = [one for one in chosen if one.answer_id in split_of]
        names = [split_file(self.task, split) for split in SPLITS]
        tally: Counter[str] = Counter()
        (folder / self.task).mkdir()
        with simmc.SimmcFiles(folder, {one.id for one in chosen}) as exported:
            files = {
                split: exported.enter_context((folder / name).open("w", encoding="utf-8", newline="\n"))
                for split, name in zip(SPLITS, names, strict=True)
            }
            for done, (one, answer) in enumerate(_with_answers(chosen)):
                progress(done / len(chosen), f"{done:,} of {len(chosen):,} dialogs")
                row = dialog_row(answer, one.id, survey)
                files[split_of[answer.pk]].write(json_line(row))
                exported.add(split_of[answer.pk], row, answer)
                survey.keep([answer.origin], answer.worker_id)
                tally[row.get("speech", {}).get("timing", "unspoken")] += 1
                tally["unrendered"] += answer.item.dialog.awaits_scene
                tally["flagged"] += "flags" in answer.data
                tally["simulated"] += is_simulated(row)
                tally["simmc"] += "simmc" in row
            exported.finish()
        splits = {split: _counts([one for one in chosen if split_of[one.answer_id] == split]) for split in SPLITS}
        entry = {
            "splits": splits,
            "ratios": dict(zip(SPLITS, release.dialog_ratios or DIALOG_RATIOS, strict=True)),
            "split_by": release.split_by,
            "simulated": tally["simulated"],
            "spoken": len(chosen) - tally["unspoken"],
        }
        tally["without_scenes"] = exported.without_scenes
        survey.warnings += _warnings(entry, tally)
        return Written(entry, simmc.FILES)


def _with_answers(chosen: Sequence[ChosenParaphrase]) -> Iterator[tuple[ChosenParaphrase, Answer]]:
    for some in chunked(chosen, _AT_ONCE):
        answers = Answer.objects.select_related("item__dialog", "paraphrase").in_bulk([one.answer_id for one in some])
        yield from ((one, answers[one.answer_id]) for one in some)


def _counts(chosen: Sequence[ChosenParaphrase]) -> dict[str, Any]:
    flows = {(one.domain, one.flow) for one in chosen}
    return {"rows": len(chosen), "flows": len(flows), "domains": dict(Counter(one.domain for one in chosen))}


def _warnings(entry: Mapping[str, Any], tally: Counter[str]) -> Iterator[str]:
    for split, counts in entry["splits"].items():
        if entry["ratios"][split] > 0 and not counts["rows"]:
            yield f"dialogs/{split} is empty: there are too few {entry['split_by']}s to go round."
    said = {
        "unspoken": "with no speech yet, so with the first frames and a silent video" if entry["spoken"] else "",
        BY_WORD_COUNT: "timed by word count, with no sound",
        "unrendered": "still awaiting video or boxes",
        "without_scenes": "with no boxes, and so no SIMMC scene files",
        "flagged": "with a turn that its writer says the scene contradicts. It is marked `flagged`",
        "simmc": "from SIMMC 2 files. The published SIMMC 2 data (Kottur et al. 2021) is under CC BY-NC-SA 4.0",
    }
    for name, what in said.items():
        if what and tally[name]:
            yield f"The release has {pluralise(tally[name], 'dialog')} {what}."
