"""Which paraphrases a release takes, the split of each, and the row that each becomes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, count, groupby, starmap
from operator import itemgetter
from typing import Any

from crowd.kinds import KINDS, MediaFile, RuleAgainst
from crowd.models import Answer
from crowd.review.usable import USABILITY_COLUMNS, why_unusable
from formats.dialogs import Record
from jobs.context import Progress
from paraphrase.models import BOXES, CAPTIONS, KIND, MODEL, POSES, SHOP, VIDEO, Dialog, Pictures, all_products
from projects.content_store import sha256_of
from projects.models import Project
from releases.added_columns import Added, AddedValues
from releases.draft import Draft, ReleaseStats
from releases.frozen import Row
from releases.models import SPLITS, WORKER_ELSEWHERE, Release, SplitBy
from releases.splits import SplitPlan, conflict_warnings, inherit_splits
from releases.worker_names import NAMES_A_WORKER, WorkerNames
from releases.writers import TaskWriter

DIALOGS = "dialogs"


@dataclass(frozen=True, slots=True)
class ChosenParaphrase:
    answer_id: int
    # The dialog's name, with a number added if it has several paraphrases.
    id: str
    name: str
    domain: str
    flow: str
    worker_id: int | None
    added: Added


def choose_paraphrases(
    project: Project, rule_against: RuleAgainst, stats: ReleaseStats, progress: Progress
) -> list[ChosenParaphrase]:
    """Return the usable paraphrases. A dialog's imported text gives way to a worker's paraphrase of it."""
    dialogs = {pk: fields for pk, *fields in project.dialogs.values_list("pk", "name", "domain", "flow")}
    taken, names = {name for name, _, _ in dialogs.values()}, WorkerNames(project)
    answers = Answer.objects.filter(project=project, kind=KIND).order_by("item", "id")
    rows = answers.values_list("item", "pk", "worker", "batch", "wording", "data", *USABILITY_COLUMNS).iterator(500)
    study = AddedValues(project, KIND, rule_against, names)
    chosen = []
    for item_id, own in groupby(rows, key=itemgetter(0)):
        progress(0, "Reading paraphrases")
        # The dialog was imported after the list above was read.
        if item_id not in dialogs:
            continue
        usable, added = {}, {}
        for _, answer_id, worker_id, batch_id, wording, data, *columns in own:
            if unusable := why_unusable(columns):
                stats.leave_out(DIALOGS, answer_id, unusable)
            elif rule := next(filter(None, starmap(rule_against, KINDS[KIND].passages(data))), ""):
                stats.leave_out(DIALOGS, answer_id, "filtered", rule)
            elif _names_a_worker(names, item_id, answer_id, worker_id, "\n".join(data["turns"])):
                stats.leave_out(DIALOGS, answer_id, NAMES_A_WORKER)
            else:
                usable[answer_id] = worker_id
                added[answer_id] = study.read(answer_id, batch_id, wording, worker_id, data, "\n".join(data["turns"]))
        name, domain, flow = dialogs.pop(item_id)
        ids = chain([name], (one for number in count(2) if (one := f"{name}~{number}") not in taken))
        for answer_id, worker_id in usable.items():
            if worker_id is None and any(usable.values()):
                stats.leave_out(DIALOGS, answer_id, "paraphrased_again")
            else:
                chosen.append(ChosenParaphrase(answer_id, next(ids), name, domain, flow, worker_id, added[answer_id]))
    if dialogs:
        stats.left_out[DIALOGS]["not_paraphrased"] = len(dialogs)
    return chosen


def _names_a_worker(names: WorkerNames, item_id: int, answer_id: int, worker_id: int | None, text: str) -> bool:
    """Say whether a paraphrase names a worker. A name that its dialog came with, such as a brand, is no worker's."""
    if not names.are_in(answer_id, worker_id, text):
        return False
    shown = "\n".join(turn["text"] for turn in Dialog.objects.get(pk=item_id).record["turns"])
    return names.are_in(answer_id, worker_id, text, shown)


def dialog_ratios(release: Release) -> Sequence[float]:
    return release.dialog_ratios or TaskWriter.default_ratios


def split_within_domains(draft: Draft, chosen: Sequence[ChosenParaphrase], progress: Progress) -> dict[int, str]:
    """Return each answer's split, unless disjoint workers cost the answer. A dialog's paraphrases stay together."""
    release, stats = draft.release, draft.stats
    plan = SplitPlan(release.seed, dialog_ratios(release), worker_disjoint=release.worker_disjoint)
    splitter = draft.splitter(plan)
    groups = [_flow_alias(one.domain, one.flow) if release.split_by == SplitBy.FLOW else one.name for one in chosen]
    for one, group in zip(chosen, groups, strict=True):
        progress(0, "Splitting the dialogs")
        splitter.add([(one.domain, group, DIALOGS, stats.pseudonym(one.worker_id))])
        splitter.alias([(group, f"dialog:{one.name}"), (group, _flow_alias(one.domain, one.flow))])
    inherit_splits(splitter, release, [DIALOGS], _aliases_of, progress)
    stats.warnings += conflict_warnings(splitter.settle(), release.split_by)
    splits, split_of = splitter.splits(), {}
    for one, group in zip(chosen, groups, strict=True):
        if splitter.homes.get(stats.pseudonym(one.worker_id) or "") in (None, SPLITS.index(splits[group])):
            split_of[one.answer_id] = splits[group]
        else:
            stats.leave_out(DIALOGS, one.answer_id, WORKER_ELSEWHERE)
    return split_of


def _flow_alias(domain: str, flow: str) -> str:
    return f"flow:{domain}\x1f{flow}"


def _aliases_of(row: Row, ancestor: Release) -> list[str]:
    # A release that split its dialogs at random gave no flow a split.
    flows = [_flow_alias(row["domain"] or "", row["flow"])] if ancestor.split_by == SplitBy.FLOW else []
    return [f"dialog:{row['source_id']}", *flows]


def media_files(answer: Answer) -> dict[str, str]:
    """Return the storage names of the files that the row's frames count in."""
    dialog, speech = answer.item.dialog, answer.paraphrase.speech
    if speech:
        return dict(speech["files"])
    return {name: dialog.files[name] for name in (VIDEO, BOXES, POSES) if name in dialog.files}


def dialog_row(answer: Answer, row_id: str, stats: ReleaseStats) -> Record:
    """Return a paraphrase's row. Its paths are relative to the split file, which is one folder down."""
    dialog: Dialog = answer.item.dialog
    record, speech = dialog.record, answer.paraphrase.speech
    turns = [_turn(turn, text) for turn, text in zip(record["turns"], answer.data["turns"], strict=True)]
    for number in answer.data.get("flags", ()):
        turns[int(number)]["flagged"] = True

    def path_of(storage_name: str) -> str:
        return f"../{stats.add_media(MediaFile(storage_name, sha256_of(storage_name)))}"

    files = media_files(answer)
    media: Record = {name: path_of(files[name]) for name in (VIDEO, CAPTIONS, BOXES, POSES) if name in files}
    row = {**record, "id": row_id, "turns": turns, "media": media}
    if speech:
        row["turns"] = [_retimed(turn, timing) for turn, timing in zip(turns, speech["turns"], strict=True)]
        row["speech"] = {name: speech[name] for name in ("timing", "voices", "fps")}
    elif dialog.pictures == Pictures.STILLS:
        # Drawn stills are left out, since they spell out the labels.
        media["stills"] = list(map(path_of, dialog.stills))
    if SHOP in dialog.files:
        row["shop"] = f"../{_add_shop(dialog, stats)}"
    elif products := all_products(dialog):
        row["products"] = products
    worker = stats.pseudonym(answer.worker_id)
    row |= {"source_id": dialog.name, "answer": answer.pk, "origin": answer.origin, "worker": worker}
    return row | {"corrected": bool(answer.corrected)}


def is_simulated(row: Row) -> bool:
    """Say whether a dialog's row comes from the simulator, which alone writes shops and templates."""
    return "shop" in row or any("template" in turn for turn in row["turns"])


def _turn(turn: Record, text: str) -> Record:
    if text == turn["text"]:
        return dict(turn)
    return turn | {"text": text, "source_text": turn["text"]}


def _retimed(turn: Record, timing: Mapping[str, Any]) -> Record:
    turn = turn | {"frames": timing["frames"], "key_frame": timing["key_frame"], "seconds": timing["seconds"]}
    if "mentions" in turn:
        moved = zip(turn["mentions"], timing["mention_frames"], strict=True)
        turn["mentions"] = [mention if frame is None else {**mention, "frame": frame} for mention, frame in moved]
    return turn


def _add_shop(dialog: Dialog, stats: ReleaseStats) -> str:
    """Add a dialog's shop and return its path. It gets a folder of its own, since it finds its models beside it."""
    folder = f"shops/{sha256_of(dialog.files[SHOP])[:16]}"
    files = {name.removeprefix(MODEL): stored for name, stored in dialog.files.items() if name.startswith(MODEL)}
    for name, stored in (files | {"shop.json": dialog.files[SHOP]}).items():
        stats.add_media(MediaFile(stored, sha256_of(stored)), f"{folder}/{name}")
    return f"{folder}/shop.json"
