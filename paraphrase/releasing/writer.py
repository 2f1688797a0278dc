"""The writer of the `dialogs` task."""

import json
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from crowd.kinds import RuleAgainst
from crowd.models import Answer
from formats.json_files import json_line
from formats.plurals import pluralise
from formats.text import comparison_key
from jobs.context import Progress
from jobs.files import chunked
from paraphrase.background.speech import BY_WORD_COUNT
from paraphrase.models import KIND, Dialog
from paraphrase.releasing import rows, simmc
from paraphrase.releasing.reissuing import copy_simmc_files
from paraphrase.releasing.rows import DIALOGS, ChosenParaphrase
from paraphrase.releasing.statistics import DIALOG_STATISTICS
from projects.models import Project
from releases.added_columns import AddedColumns, added_texts_in
from releases.draft import Draft
from releases.frozen import Columns, FrozenRelease, Row, columns_entry
from releases.models import SPLITS
from releases.predecessor import Predecessor
from releases.writers import ItemContext, LeakKey, TaskWriter, Written, fit_to_columns

# A domain, and a flow in it.
_Flow = tuple[str, str]

_AT_ONCE = 50
_AWAITING = "still awaiting"
_FILE_COLUMNS = ("video", "captions", "boxes", "poses", "shop")
_TURN_COLUMNS: Columns = {
    **{"speaker": "text", "text": "text", "source_text": "text", "act": "text", "slots": "text"},
    **{"request_slots": ["text"], "objects": ["whole"], "phase": "text", "frames": ["whole"], "key_frame": "whole"},
    **{"followed": "truth", "extra": "text"},
}
_COLUMNS: Columns = {
    **dict.fromkeys(["id", "source_id", "domain", "flow", "worker", "origin"], "text"),
    "turns": [_TURN_COLUMNS],
    **dict.fromkeys(_FILE_COLUMNS, "text"),
    **{"stills": ["text"], "corrected": "truth", "extra": "text"},
}

_CSV_OF_DIALOG = ["id", "domain", "flow", "worker", "origin", "video"]
_CSV_OF_TURN = ["speaker", "text", "source_text", "act", "slots", "phase", "followed"]


class DialogWriter(TaskWriter):
    task = DIALOGS
    advice_when_empty = "To release dialogs in the words that they came in, import them again with text: finished."
    settings = ("split_by",)
    columns = _COLUMNS
    rows_per_parquet_group = 200
    exports = (simmc.SIMMC_EXPORT,)
    export_folders = (simmc.FOLDER,)
    row_names = {DIALOGS: "dialog"}
    statistics = DIALOG_STATISTICS
    leak_labels = {
        "workers": "Workers",
        "flows": "Flows",
        "dialog_turns": "Dialogs’ turns",
        "scenes": "Shops and scenes",
    }
    group_name = "flows"
    has_videos = True
    item_columns = {KIND: ("dialog", "domain", "flow")}
    recounted_warnings = ("dialogs/", "The release has ", " of the dialogs ")

    def applies_to(self, project: Project) -> bool:
        return project.dialogs.exists()

    def write(self, draft: Draft, rule_against: RuleAgainst, progress: Progress) -> Written:
        release, stats = draft.release, draft.stats
        chosen = rows.choose_paraphrases(release.project, rule_against, stats, progress)
        split_of = rows.split_within_domains(draft, chosen, progress)
        chosen = [one for one in chosen if one.answer_id in split_of]
        tally: Counter[str] = Counter()
        files, columns = draft.open_split_files(DIALOGS), AddedColumns(release.project)
        for one in chosen:
            columns.note(DIALOGS, one.added.values)
        with simmc.SimmcFiles(draft.folder, {one.id for one in chosen}) as exported:
            for done, (one, answer) in enumerate(_with_answers(chosen)):
                progress(done / len(chosen), f"{done:,} of {len(chosen):,} dialogs")
                added = columns.complete(DIALOGS, one.added.values)
                row = rows.dialog_row(answer, one.id, stats) | added
                stats.count_condition(DIALOGS, added)
                stats.withheld_values += len(one.added.withheld)
                files[split_of[answer.pk]].write(json_line(row))
                exported.add(split_of[answer.pk], row, answer, added)
                stats.keep([answer.origin], answer.worker_id, corrected=row["corrected"])
                tally.update(_traits(row), unrendered=answer.item.dialog.awaits_scene)
            exported.finish()
        tally["without_scenes"] = exported.without_scenes
        flows = {
            split: Counter((one.domain, one.flow) for one in chosen if split_of[one.answer_id] == split)
            for split in SPLITS
        }
        return _written(draft, flows, tally, columns.of(DIALOGS))

    def reissue(self, draft: Draft, old: Predecessor, tasks: Sequence[str], progress: Progress) -> dict[str, Written]:
        tally, places = Counter[str](), {split: set[int]() for split in SPLITS}
        flows = {split: Counter[_Flow]() for split in SPLITS}
        columns = old.frozen.added_columns(DIALOGS)
        was_rendering = any(_AWAITING in warning for warning in old.frozen.manifest["warnings"])
        for split, file in draft.open_split_files(DIALOGS).items():
            for place, line, row in old.remaining_rows(DIALOGS, split, self.answer_and_example, self._media_and_shop):
                progress(0, "Copying the dialogs")
                file.write(line)
                draft.stats.keep([row["origin"]], old.worker_of(row), corrected=row.get("corrected", False))
                draft.stats.count_condition(DIALOGS, {name: row[name] for name in columns})
                places[split].add(place)
                flows[split][row["domain"] or "", row["flow"]] += 1
                tally.update(_traits(row), unrendered=was_rendering and _lacks_scene(row))
        tally["without_scenes"] = copy_simmc_files(old.frozen, draft.folder, places, progress)
        return {DIALOGS: _written(draft, flows, tally, columns)}

    def describe_items(self, kind: str, item_ids: Collection[int]) -> dict[int, ItemContext]:
        dialogs = Dialog.objects.filter(pk__in=item_ids).values_list("pk", "name", "domain", "flow")
        return {pk: ItemContext(dict(zip(self.item_columns[kind], values, strict=True))) for pk, *values in dialogs}

    def _media_and_shop(self, row: Row) -> list[str]:
        shop_folders = [str(PurePosixPath(row["shop"].removeprefix("../")).parent)] if "shop" in row else []
        return self.media_in(row) + shop_folders

    def typed_row(self, row: Row, with_media: bool) -> Row:
        fields = {name: value for name, value in row.items() if name != "media"}
        fields.setdefault("corrected", False)
        files = {**row["media"], "shop": row.get("shop")} if with_media else {}
        # Paths start at the top of an export.
        for name in _FILE_COLUMNS:
            fields[name] = files[name].removeprefix("../") if files.get(name) else None
        fields["stills"] = [path.removeprefix("../") for path in files.get("stills", ())]
        turns = (turn | {"slots": json.dumps(turn["slots"], ensure_ascii=False)} for turn in row["turns"])
        fields["turns"] = [fit_to_columns(turn, _TURN_COLUMNS) for turn in turns]
        return fit_to_columns(fields, _COLUMNS)

    def jsonl_columns(self, first_row: Row) -> Columns:
        turn = dict.fromkeys(["speaker", "text", "act", "phase"], "text")
        return dict.fromkeys(["id", "domain", "flow", "worker", "origin"], "text") | {"turns": [turn]}

    def csv_header(self, split: str) -> list[str]:
        of_turn = ["turn", *_CSV_OF_TURN, "request_slots", "objects", "first_frame", "last_frame"]
        return [*_CSV_OF_DIALOG, *of_turn, "corrected"]

    def csv_rows(self, row: Row) -> Iterator[list[object]]:
        for number, turn in enumerate(row["turns"]):
            lists = (" ".join(map(str, turn[name])) for name in ("request_slots", "objects"))
            of_turn = [number, *map(turn.get, _CSV_OF_TURN), *lists, *turn["frames"]]
            yield [*map(row.get, _CSV_OF_DIALOG), *of_turn, row["corrected"]]

    def unrecorded_counts(self, frozen: FrozenRelease) -> dict[str, int]:
        if not frozen.count(DIALOGS) or "simulated" in frozen.entry(DIALOGS):
            return {}
        return {"simulated": sum(rows.is_simulated(row) for split in SPLITS for row in frozen.rows(DIALOGS, split))}

    def card_facts(self, frozen: FrozenRelease) -> dict[str, str]:
        entry, total, facts = frozen.entry(DIALOGS), frozen.count(DIALOGS), {}
        of_all = f"of {pluralise(total, 'dialog')}"
        if simulated := entry["simulated"]:
            facts["Simulated dialogs"] = (
                f"{simulated:,} {of_all}. A simulator made their shops, videos and labels, and generated their first "
                "wording from templates. That wording is a turn's source_text, or its text where nobody changed it"
            )
        if total > simulated:
            facts["Imported dialogs"] = (
                f"{total - simulated:,} {of_all}. Where a worker paraphrased one, its imported wording is in "
                "source_text. Who made their labels and scenes is not recorded"
            )
        if spoken := entry.get("spoken"):
            facts["Speech"] = f"Timed by a program in {spoken:,} {of_all}. Any voice that it added is synthetic"
        return facts

    def card_split_notes(self, frozen: FrozenRelease) -> Iterator[str]:
        how = "by flow" if frozen.entry(DIALOGS).get("split_by") == "flow" else "at random"
        yield f"Dialogs are split within each domain, {how}. Their shops and scenes may be in several splits."

    def leak_keys(self, row: Row) -> Iterator[LeakKey]:
        yield from super().leak_keys(row)
        yield "flows", f"{row['domain']}: {row['flow']}", row["flow"]
        for path in set(row["media"].get("stills", ())):
            yield "images", path.removeprefix("../"), row["id"]
        for scene in {row.get("shop"), *(turn.get("scene") for turn in row["turns"])}:
            yield "scenes", scene, scene
        texts = {comparison_key(turn["text"]): turn["text"] for turn in row["turns"]}
        for key, text in texts.items():
            yield "dialog_turns", key, text

    def answer_and_example(self, row: Row) -> tuple[int, str]:
        return row["answer"], row["id"]

    def texts_in(self, row: Row) -> list[str]:
        turns = [turn[name] for turn in row["turns"] for name in ("text", "source_text") if name in turn]
        # A dialog's source_id is its name, which stays even in a stub.
        return [*turns, *added_texts_in(row | {"source_id": None})]

    def media_in(self, row: Row) -> list[str]:
        files = [path for name, path in row["media"].items() if name != "stills"]
        return [path.removeprefix("../") for path in (*files, *row["media"].get("stills", ()))]

    def stub(self, row: Row, with_picture: bool) -> Row:
        kept = {name: row[name] for name in ("id", "answer", "source_id", "domain", "flow", "worker")}
        return kept | {"turns": [], "media": {}}

    def scrub_own_files(self, frozen: FrozenRelease, folder: Path) -> None:
        simmc.scrub_simmc_files(frozen, folder)

    def downloads(self, split: str | None) -> dict[str, str]:
        return {"as SIMMC 2": simmc.SPLIT_FILES[split]} if split else {"SIMMC scene files": simmc.SCENES}


def _with_answers(chosen: Sequence[ChosenParaphrase]) -> Iterator[tuple[ChosenParaphrase, Answer]]:
    for some in chunked(chosen, _AT_ONCE):
        answers = Answer.objects.select_related("item__dialog", "paraphrase").in_bulk([one.answer_id for one in some])
        yield from ((one, answers[one.answer_id]) for one in some)


def _traits(row: Row) -> dict[str, int]:
    """Return what a row adds to the counts behind the manifest's entry and warnings."""
    return {
        row.get("speech", {}).get("timing", "unspoken"): 1,
        "flagged": int(any(turn.get("flagged") for turn in row["turns"])),
        "simulated": int(rows.is_simulated(row)),
        "simmc": int("simmc" in row),
    }


def _lacks_scene(row: Row) -> bool:
    media = row["media"]
    return "shop" in row and not ("boxes" in media and ("video" in media or "stills" in media))


def _written(draft: Draft, flows: Mapping[str, Counter[_Flow]], tally: Counter[str], columns: Columns) -> Written:
    """Return the task's entry and files, and add its warnings. `flows` counts each split's rows by flow."""
    entry = {
        "splits": {split: _counts(flows[split]) for split in SPLITS},
        "ratios": dict(zip(SPLITS, rows.dialog_ratios(draft.release), strict=True)),
        "split_by": draft.release.split_by,
        "simulated": tally["simulated"],
        "spoken": sum(counts.total() for counts in flows.values()) - tally["unspoken"],
        **columns_entry(columns),
    }
    draft.stats.warnings += _warnings(entry, tally)
    return Written(entry, [*simmc.SPLIT_FILES.values(), simmc.SCENES])


def _counts(flows: Counter[_Flow]) -> dict[str, Any]:
    domains = Counter(domain for domain, _ in flows.elements())
    return {"rows": flows.total(), "flows": len(flows), "domains": dict(domains)}


def _warnings(entry: Mapping[str, Any], tally: Counter[str]) -> Iterator[str]:
    for split, counts in entry["splits"].items():
        if entry["ratios"][split] > 0 and not counts["rows"]:
            yield f"dialogs/{split} is empty: there are too few {entry['split_by']}s to go round."
    remarks = {
        "unspoken": "with no speech yet, so with the first frames and a silent video" if entry["spoken"] else "",
        BY_WORD_COUNT: "timed by word count, with no sound",
        "unrendered": f"{_AWAITING} video or boxes",
        "without_scenes": "with no boxes, and so no SIMMC scene files",
        "flagged": "with a turn that its writer says the scene contradicts. It is marked `flagged`",
        "simmc": "from SIMMC 2 files. The published SIMMC 2 data (Kottur et al. 2021) is under CC BY-NC-SA 4.0",
    }
    for name, what in remarks.items():
        if what and tally[name]:
            yield f"The release has {pluralise(tally[name], 'dialog')} {what}."
