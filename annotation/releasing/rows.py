"""Reading a project's answers as rows of a release, each with the reason why it is left out, if it is."""

import json
from collections import defaultdict
from collections.abc import Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from operator import itemgetter
from typing import Any

from django.db.models import TextField
from django.db.models.functions import Cast

from annotation.histories import Turn, turns_so_far
from annotation.models import Speaker, point
from crowd.kinds import KINDS, MediaFile, ReleaseRow, RowContext, RuleAgainst
from crowd.models import Answer, WorkerState
from crowd.review.usable import USABILITY_COLUMNS, why_unusable
from formats.text import comparison_key, is_no_response, normalise
from projects.models import Project
from releases.added_columns import NOTHING_ADDED, Added, AddedValues
from releases.frozen import Columns, FrozenRelease, Row
from releases.long_queries import query_chunks
from releases.worker_names import NAMES_A_WORKER, WorkerNames

# The task of the answers to added questions that no response's row carries.
ANSWERS = "answers"
# The name of a group of rows that have no picture begins with this.
WITHOUT_PICTURE = "said:"
HISTORY_COLUMNS: Columns = {
    **{"history": ["text"], "history_actions": ["text"], "history_ids": ["whole"], "history_origins": ["text"]},
    "utterance_action": "text",
}

_AT_ONCE = 1000
_PICTURE_COLUMNS = ("path", "content_hash", "storage_name", "sha256", "width", "height")
_ANSWER_COLUMNS = ["pk", "item", "item__depth", "batch", "wording", "worker", "origin", "corrected"]
_OWN_COLUMNS: list[Any] = [*_ANSWER_COLUMNS, Cast("data", TextField()), *USABILITY_COLUMNS]


def _utterance_columns(utterance: str) -> dict[str, Any]:
    """Return the columns of the utterance that opens a dialogue, given the path to it from an answer."""
    speaker = f"{utterance}item__speaker__"
    return {
        "data": Cast(f"{utterance}data", TextField()),
        "source_ids": Cast(f"{speaker}source_ids", TextField()),
        **{name: utterance + name for name in ("pk", "worker", "origin", "corrected", *USABILITY_COLUMNS)},
        "speaker": f"{utterance}item",
        "speaker_withdrawn": f"{utterance}item__withdrawn",
        **{name: speaker + name for name in ("eye_x", "eye_y", "gaze_x", "gaze_y")},
        **{name: f"{speaker}picture__{name}" for name in _PICTURE_COLUMNS},
    }


_ROOT_COLUMNS = _utterance_columns("item__root__")
_usability_of = itemgetter(*USABILITY_COLUMNS)


@dataclass(slots=True)
class _Answer:
    id: int
    item_id: int
    depth: int
    batch_id: int
    wording: int
    worker_id: int | None
    origin: str
    corrected: str
    data: dict[str, Any]
    unusable: str | None
    # The further columns that were asked for.
    others: tuple[Any, ...]


@dataclass(slots=True)
class _Prompt:
    """What a row holds beside its own answer: a picture, an utterance, and any turns before that."""

    context: RowContext
    left_out: str | None = None
    rule: str = ""
    corrected: bool = False
    # All of its text, in which a name is no worker's.
    shown: str = ""
    history: Row | None = None


def selection_tasks() -> list[str]:
    return [task for kind in KINDS.values() for task in kind.release_tasks]


def selection_tasks_in(frozen: FrozenRelease) -> list[str]:
    """Return the selection tasks that have rows in a release."""
    return [task for task in frozen.tasks if task in selection_tasks() and frozen.count(task)]


def candidate_rows(project: Project, rule_against: RuleAgainst) -> Generator[ReleaseRow, None, None]:
    """Yield every row that a release of the project could have in the selection tasks and in `answers`."""
    for kind in KINDS.values():
        yield from kind.release_rows(project, rule_against)
    names = WorkerNames(project)
    yield from _utterance_rows(project, rule_against, names)
    yield from _gaze_rows(project, rule_against, names)


def selection_rows(
    project: Project, kind: str, fields: Sequence[str], rule_against: RuleAgainst
) -> Iterator[ReleaseRow]:
    """Yield each response's row in each selection task and, if none of those carries its fields, one in `answers`."""
    names = WorkerNames(project)
    reader, study = _PromptReader(project, rule_against, names), AddedValues(project, kind, rule_against, names)
    root_id = list(_ROOT_COLUMNS).index("pk")
    for answers in _chunks(project, kind, list(_ROOT_COLUMNS.values()), study):
        turns, later = turns_so_far({one.item_id for one in answers if one.depth}), dict[int, _Prompt]()
        openings = reader.openings({one.others[root_id]: one.others for one in answers})
        texts = {one.data.get(field) or "" for one in answers for field in fields}
        responses = {text: normalise(text) for text in texts if not is_no_response(text)}
        suspects = rule_against.matcher.suspects(responses.values())
        for answer in answers:
            prompt = openings[answer.others[root_id]]
            if answer.depth:
                if answer.item_id not in later:
                    later[answer.item_id] = reader.continued(prompt, turns[answer.item_id])
                prompt = later[answer.item_id]
            added, is_carried = _read_added(study, answer, prompt) if study.is_used else NOTHING_ADDED, False
            for field in fields:
                # The batch did not ask for it.
                if field not in answer.data:
                    continue
                text, left_out, rule = answer.data[field] or "", None, ""
                if text not in responses:
                    left_out = "no_response"
                elif answer.unusable:
                    left_out = answer.unusable
                elif prompt.left_out:
                    left_out, rule = prompt.left_out, prompt.rule
                elif responses[text] in suspects and (rule := rule_against(field, text)):
                    left_out = "filtered"
                elif names.are_in(answer.id, answer.worker_id, text, prompt.shown):
                    left_out = NAMES_A_WORKER
                else:
                    is_carried = True
                yield _row(field, text, answer, prompt, added, left_out, rule)
            if study.questions and not is_carried:
                yield from _answers_row(answer, prompt, added, study, names)


def _utterance_rows(project: Project, rule_against: RuleAgainst, names: WorkerNames) -> Iterator[ReleaseRow]:
    study = AddedValues(project, "utterance", rule_against, names)
    if not study.questions:
        return
    reader = _PromptReader(project, rule_against, names)
    for answers in _chunks(project, "utterance", list(_utterance_columns("").values()), study):
        openings = reader.openings({one.id: one.others for one in answers})
        for answer in answers:
            prompt = openings[answer.id]
            # Its worker wrote the utterance, and was shown no text.
            prompt = replace(prompt, shown="", left_out=(prompt.left_out or "").removeprefix("utterance_"))
            yield from _answers_row(answer, prompt, _read_added(study, answer, prompt), study, names)


def _gaze_rows(project: Project, rule_against: RuleAgainst, names: WorkerNames) -> Iterator[ReleaseRow]:
    study = AddedValues(project, "gaze", rule_against, names)
    if not study.questions:
        return
    for answers in _chunks(project, "gaze", [f"item__photo__picture__{name}" for name in _PICTURE_COLUMNS], study):
        for answer in answers:
            picture = dict(zip(_PICTURE_COLUMNS, answer.others, strict=True))
            values = {
                **dict.fromkeys(["utterance_id", "utterance", "utterance_origin", "gf_id"]),
                **{"image": picture["path"], "width": picture["width"], "height": picture["height"]},
                **{"eye": answer.data["eye"], "gaze": answer.data["gaze"]},
            }
            prompt = _Prompt(
                RowContext(group_of(picture["content_hash"], picture["path"], ""), "", values, _media_of(picture))
            )
            yield from _answers_row(answer, prompt, _read_added(study, answer, prompt), study, names)


def _chunks(project: Project, kind: str, columns: Sequence[Any], study: AddedValues) -> Iterator[list[_Answer]]:
    """Yield a kind's answers with these further columns, each chunk once `study` has loaded it."""
    # It is one statement, so that the release sees one moment even while workers go on answering.
    rows = Answer.objects.filter(project=project, kind=kind).order_by("id").values_list(*_OWN_COLUMNS, *columns)
    data, others = len(_ANSWER_COLUMNS), len(_OWN_COLUMNS)
    for some in query_chunks(rows, _AT_ONCE):
        parsed = _parse_all([row[data] for row in some])
        answers = [
            _Answer(*row[:data], own, why_unusable(row[data + 1 : others]), row[others:])  # type: ignore[call-arg]
            for row, own in zip(some, parsed, strict=True)
        ]
        study.load([answer.id for answer in answers])
        yield answers


def _parse_all(documents: Sequence[str]) -> list[Any]:
    return list(json.loads(f"[{','.join(documents)}]"))


def _read_added(study: AddedValues, answer: _Answer, prompt: _Prompt) -> Added:
    return study.read(answer.id, answer.batch_id, answer.wording, answer.worker_id, answer.data, prompt.shown)


def _answers_row(
    answer: _Answer, prompt: _Prompt, added: Added, study: AddedValues, names: WorkerNames
) -> Iterator[ReleaseRow]:
    """Yield an answer's row in `answers`, unless it answers no added question."""
    if all(answer.data.get(name) is None for name in study.questions):
        return
    left_out, rule = (answer.unusable, "") if answer.unusable else (prompt.left_out, prompt.rule)
    if not left_out and names.are_in(answer.id, answer.worker_id, ""):
        left_out = NAMES_A_WORKER
    if not left_out and all(value is None for value in added.values["fields"].values()):
        left_out, rule = added.withheld[0]
    yield _row(ANSWERS, "", answer, prompt, added, left_out, rule)


def _row(
    task: str, text: str, answer: _Answer, prompt: _Prompt, added: Added, left_out: str | None, rule: str
) -> ReleaseRow:
    corrected = prompt.corrected
    if answer.corrected and not corrected:
        held = {task, *added.values.get("fields", ()), *(["eye", "gaze"] if task == ANSWERS else [])}
        corrected = not held.isdisjoint(answer.corrected.split())
    values = prompt.history | added.values if prompt.history else added.values
    return ReleaseRow(
        task,
        answer.id,
        prompt.context,
        text,
        answer.worker_id,
        answer.origin,
        left_out,
        rule,
        corrected,
        values,
        len(added.withheld),
        added.split,
    )


class _PromptReader:
    def __init__(self, project: Project, rule_against: RuleAgainst, names: WorkerNames) -> None:
        self._rule_against, self._names = rule_against, names
        self._markers, self._revoked = _markers(project)

    def openings(self, utterances: Mapping[int, tuple[Any, ...]]) -> dict[int, _Prompt]:
        """Return the prompts that some opening utterances make, given the `_ROOT_COLUMNS` of each by its id."""
        rows = [dict(zip(_ROOT_COLUMNS, columns, strict=True)) for columns in utterances.values()]
        texts = [data.get("text") or "" for data in _parse_all([row["data"] for row in rows])]
        normalised = list(map(normalise, texts))
        suspects = self._rule_against.matcher.suspects(normalised)
        source_ids = _parse_all([row["source_ids"] for row in rows])
        prompts = map(self._opening, rows, texts, map(suspects.__contains__, normalised), source_ids)
        return dict(zip(utterances, prompts, strict=True))

    def _opening(self, row: Row, text: str, is_suspect: bool, source_ids: Sequence[str]) -> _Prompt:
        left_out, rule = None, ""
        if unusable := why_unusable(_usability_of(row)):
            left_out = f"utterance_{unusable}"
        elif row["speaker"] in self._revoked:
            left_out = "mark_withdrawn"
        elif row["speaker_withdrawn"]:
            left_out = "mark_unusable"
        elif text and is_suspect and (rule := self._rule_against("text", text)):
            left_out = "utterance_filtered"
        elif self._names.are_in(row["pk"], row["worker"], text):
            left_out = NAMES_A_WORKER
        values = {
            "utterance_id": row["pk"],
            "utterance": text or None,
            "utterance_origin": row["origin"],
            "image": row["path"] or None,
            "gf_id": source_ids[0] if source_ids else None,
            "width": row["width"],
            "height": row["height"],
            "eye": point(row["eye_x"], row["eye_y"]),
            "gaze": point(row["gaze_x"], row["gaze_y"]),
        }
        group, worker_ids = group_of(row["content_hash"], row["path"], text), self._markers.get(row["speaker"], ())
        context = RowContext(group, text, values, _media_of(row), (row["worker"], *worker_ids), (row["origin"],))
        return _Prompt(context, left_out, rule, corrected="text" in row["corrected"].split(), shown=text)

    def continued(self, opening: _Prompt, turns: Sequence[Turn]) -> _Prompt:
        """Return the prompt of a later turn, given all the turns so far. It stays in its opening's group."""
        left_out, rule, shown = (opening.left_out or "").replace("utterance_", "history_"), opening.rule, opening.shown
        for turn in turns[1:]:
            if not left_out:
                left_out, rule = self._fault_in(turn, "utterance" if turn is turns[-1] else "history", shown)
            shown = f"{shown}\n{turn.said}\n{turn.done}"
        last = turns[-1]
        utterance = {"utterance_id": last.answer_id, "utterance": last.said, "utterance_origin": last.origin}
        context = replace(
            opening.context,
            prompt=last.said or "",
            values=opening.context.values | utterance,
            worker_ids=(*opening.context.worker_ids, *(turn.worker_id for turn in turns)),
            origins=tuple(turn.origin for turn in turns),
        )
        return _Prompt(
            context,
            left_out=left_out or None,
            rule=rule,
            corrected=opening.corrected or any(turn.corrected for turn in turns[1:]),
            shown=shown,
            history=history_columns(turns),
        )

    def _fault_in(self, turn: Turn, place: str, shown: str) -> tuple[str, str]:
        """Return why the rows that follow a response are left out, and any filter rule behind that."""
        if turn.unusable or not turn.said:
            return f"{place}_{turn.unusable or 'no_response'}", ""
        rule = self._rule_against("verbal", turn.said) or (turn.done and self._rule_against("non_verbal", turn.done))
        if rule:
            return f"{place}_filtered", rule
        if self._names.are_in(turn.answer_id, turn.worker_id, f"{turn.said}\n{turn.done}", shown):
            return NAMES_A_WORKER, ""
        return "", ""


def history_columns(turns: Sequence[Turn]) -> Row:
    """Return the `HISTORY_COLUMNS` of a later turn, given all the turns so far."""
    *history, last = turns
    return {
        "history": [turn.said for turn in history],
        "history_actions": [turn.done for turn in history],
        "history_ids": [turn.answer_id for turn in history],
        "history_origins": [turn.origin for turn in history],
        "utterance_action": last.done,
    }


def opening_of(row: Row) -> str:
    """Return the utterance that opens a row's dialogue."""
    return str(row["history"][0] if row.get("history") else row["utterance"] or "")


def earlier_texts(row: Row) -> list[str]:
    """Return all that was said and done before a later turn's response, or nothing for a row of the second turn."""
    if not row.get("history"):
        return []
    texts = *row["history"], row["utterance"], *row["history_actions"], row.get("utterance_action")
    return [text for text in texts if text]


def _media_of(picture: Row) -> MediaFile | None:
    return MediaFile(picture["storage_name"], picture["sha256"]) if picture["storage_name"] else None


def group_of(content_hash: str, path: str, utterance: str) -> str:
    return content_hash or _name_without_file(path, utterance)


def picture_aliases(image: str | None, media: str | None, utterance: str) -> list[str]:
    """Return a picture's path and its file's name, since either may be all that two releases have in common."""
    return [_name_without_file(image, utterance), *filter(None, [media])]


def _name_without_file(image: str | None, utterance: str) -> str:
    # An imported row may name no image at all. Then its utterance is what the splits must not share.
    return f"path:{image}" if image else WITHOUT_PICTURE + comparison_key(utterance)


def _markers(project: Project) -> tuple[dict[int, list[int]], set[int]]:
    """Return the workers behind each merged speaker's points, and the speakers for whom one has withdrawn."""
    markers, revoked = defaultdict(list), set()
    links = Speaker.marks.through.objects.filter(speaker__item__project=project).order_by("answer")
    for speaker_id, worker_id, state in links.values_list("speaker", "answer__worker", "answer__worker__state"):
        markers[speaker_id].append(worker_id)
        # The state is read here, so that a release does not depend on how far screening has come.
        if state == WorkerState.WITHDRAWN:
            revoked.add(speaker_id)
    return markers, revoked
