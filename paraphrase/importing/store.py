"""Storing imported dialogs, each once however often its file is imported, and correcting their templates."""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Callable, Collection
from functools import partial
from itertools import zip_longest
from typing import Any
from uuid import UUID

from django.db import transaction

from crowd.batches.slots import items_by_batch, lock_batch
from crowd.imports import Comparison, Difference, ImportReport, Outcome
from crowd.models import Answer, Item, Lease, Origin, Slot
from crowd.models.answers import name_turns
from crowd.models.imports import ANSWERS, ITEMS, note_rows
from crowd.privacy.text_erasure import HOLDS_ERASED_TEXT, erased_text_finder
from crowd.review.corrections import correct_answers, versions_of
from crowd.work.screening import screen_new_answers
from formats.dialogs import Record, bad_dialog, last_frame, mentioned_objects
from formats.errors import FormatError, Problem
from jobs.context import JobFailed
from paraphrase.author_stats import measure_paraphrase
from paraphrase.importing.scenes import SCENES, ImportedScene, scene_of
from paraphrase.models import (
    BOXES,
    KIND,
    PHOTO,
    POSES,
    PRODUCTS,
    SHOP,
    VIDEO,
    Dialog,
    Paraphrase,
    Pictures,
    all_products,
)
from projects.actions import lock_project
from projects.models import Project, Staff

FINISHED, TEMPLATE = TEXT_CHOICES = ("finished", "template")
_IDS_LISTED = 20
# These fields describe a release, and would be false of the next one.
_RELEASE_FIELDS = ("media", "shop", "products", "answer", "worker", "origin", "source_id", "speech", "corrected")
_TAKEN_ID = (
    "The project has another dialog with this id. Change the id, use another project, "
    "or import the file as a corrected file (replace)."
)


class DialogStore:
    def __init__(
        self,
        project: Project,
        text: str | None,
        has_media: bool,
        simmc_header: dict[str, Any] | None = None,
        passed_over: Collection[str] = (),
    ) -> None:
        """Prepare to store dialogs. Without `text`, a dialog's text counts as finished unless a simulator wrote it."""
        self._project, self._text, self._header = project, text, simmc_header
        self._has_media, self._passed_over = has_media, passed_over
        self._holds_erased_text = erased_text_finder(project)
        self._counts = Counter(dialogs_added=0, paraphrases_added=0, already_imported=0, text_only=0)
        self._remarks: dict[str, list[str]] = defaultdict(list)
        self.problems: list[Problem] = []

    def add(self, line: int, given: Record, read_scene: Callable[[Dialog | None], ImportedScene]) -> None:
        """Store a dialog. `read_scene` is given the stored one, if any, and returns only what should change."""
        if given["id"] in self._passed_over:
            return
        try:
            if _has_erased_text(given, self._holds_erased_text):
                raise FormatError(HOLDS_ERASED_TEXT)
            record = _as_template(given)
            scene = read_scene(self._known(record))
            if scene.products:
                scene.add_json(PRODUCTS, scene.products)
            paraphrase = measure_paraphrase(_texts_of(record), _texts_of(given))
            with transaction.atomic():
                lock_project(self._project.pk)
                dialog = self._known(record) or self._new(record)
                is_new = dialog._state.adding
                earlier_scene = scene_of(dialog)
                _update_domain_and_flow(dialog, record)
                _apply_scene(dialog, scene, record)
                dialog.save()
                note_rows(ITEMS, added=[dialog.pk] if is_new else [], known=[] if is_new else [dialog.pk])
                if self._has_media or given.get("products"):
                    _note_scene(dialog, earlier_scene)
                self._counts["dialogs_added" if is_new else "already_imported"] += 1
                self._counts["paraphrases_added"] += self._add_paraphrase(dialog, given, paraphrase)
                self._counts["text_only"] += not (dialog.pictures or dialog.awaits_scene)
                if dialog.awaits_scene:
                    self.remark(dialog.name, "are having their video or boxes rendered, in a job of its own")
            screen_new_answers(self._project.pk)
        except FormatError as error:
            self.problems.append(bad_dialog(line, given["id"], error))

    def remark(self, name: str, what: str) -> None:
        """Note a warning about a dialog. `what` goes on from "Dialogs that", and may add a sentence of advice."""
        self._remarks[what].append(name)

    def report(self) -> ImportReport:
        if self.problems and not self._counts["dialogs_added"] + self._counts["already_imported"]:
            first = min(self.problems, key=lambda problem: problem.line)
            where = "" if first.cause.startswith("Dialog ") else f"Line {first.line}: "
            raise FormatError(f"No dialog could be imported, of {len(self.problems):,}. {where}{first.cause}")
        warnings = [_warning(what, names) for what, names in self._remarks.items()]
        return ImportReport(dict(self._counts), self.problems, warnings)

    def _known(self, record: Record) -> Dialog | None:
        known = self._project.dialogs.filter(name=record["id"]).first()
        if known and known.digest != _digest(record):
            raise FormatError(_TAKEN_ID)
        return known

    def _new(self, record: Record) -> Dialog:
        item = Item.objects.create(project=self._project, kind=KIND)
        dialog = Dialog(item=item, project=self._project, name=record["id"], simmc_header=self._header)
        _set_template(dialog, record)
        return dialog

    def _add_paraphrase(self, dialog: Dialog, given: Record, paraphrase: Paraphrase) -> bool:
        if not _is_finished(given, self._text):
            return False
        texts = _texts_of(given)
        if known := _answer_with(dialog, texts):
            note_rows(ANSWERS, known=[known.pk] if known.import_key else [])
            return False
        answer = Answer.objects.create(
            project=self._project,
            kind=KIND,
            item_id=dialog.pk,
            data={"turns": texts},
            origin=Origin.GENERATED
            if _is_templated(given) or given.get("origin") == Origin.GENERATED
            else Origin.IMPORTED,
            import_key=_import_key(dialog, texts),
        )
        paraphrase.answer = answer
        paraphrase.save()
        note_rows(ANSWERS, added=[answer.pk])
        return True


def _texts_of(record: Record) -> list[str]:
    return [turn["text"] for turn in record["turns"]]


def _has_erased_text(given: Record, holds_erased_text: Callable[[str], bool] | None) -> bool:
    texts = (turn.get(name, "") for turn in given["turns"] for name in ("text", "source_text"))
    return holds_erased_text is not None and any(map(holds_erased_text, texts))


def _is_templated(given: Record) -> bool:
    turns = given["turns"]
    return any("template" in turn for turn in turns) and not any("source_text" in turn for turn in turns)


def _is_finished(given: Record, text: str | None) -> bool:
    return text == FINISHED if text else not _is_templated(given)


def _import_key(dialog: Dialog, texts: list[str]) -> UUID:
    return UUID(bytes=hashlib.blake2b(json.dumps([dialog.name, texts]).encode(), digest_size=16).digest())


def _answer_with(dialog: Dialog, texts: list[str]) -> Answer | None:
    """Return the dialog's answer that has or had these texts, apart from one that an undone import left behind."""
    for answer in Answer.objects.filter(item=dialog.pk).exclude(worker=None, import_key=None):
        if answer.import_key == _import_key(dialog, texts) or any(one["turns"] == texts for one in versions_of(answer)):
            return answer
    return None


def _note_scene(dialog: Dialog, earlier: dict[str, Any]) -> None:
    """Note that the import brought the dialog's scene, and what the dialog had before if the import added to that."""
    if not earlier["files"]:
        note_rows(SCENES, added=[dialog.pk])
    else:
        note_rows(SCENES, known=[dialog.pk], details=None if earlier == scene_of(dialog) else earlier)


def compare_dialog(project: Project, given: Record, text: str | None) -> Comparison:
    """Compare one dialog of a corrected file with the project's dialog of the same id."""
    record, name, texts = _as_template(given), given["id"], _texts_of(given)
    if _has_erased_text(given, erased_text_finder(project)):
        return Comparison.of_problems([bad_dialog(0, name, HOLDS_ERASED_TEXT)])
    dialog = project.dialogs.select_related("item").filter(name=name).first()
    if dialog is None:
        return Comparison(differences=[Difference(Outcome.ADDED, name, new=texts[0])])
    lacks_text = _is_finished(given, text) and not _answer_with(dialog, texts)
    is_same = dialog.digest == _digest(record)
    if is_same and not lacks_text:
        return Comparison(unchanged=1)
    imported = list(Answer.objects.filter(item=dialog.pk, import_key__isnull=False))
    if is_same and not imported:
        return Comparison(differences=[Difference(Outcome.ADDED, name, new=texts[0])])
    if cause := _why_not_replaceable(dialog, record, imported):
        return Comparison(differences=[Difference(Outcome.AMBIGUOUS, name, cause=cause)])
    if is_same:
        turns = list(zip_longest(imported[0].data["turns"], texts, fillvalue=""))
    else:
        turns = list(zip_longest(_texts_of(dialog.record), _texts_of(record), fillvalue=""))
    changed = {number: pair for number, pair in enumerate(turns) if pair[0] != pair[1]}
    old, new = ("\n".join(pair[side] for pair in changed.values()) for side in (0, 1))
    difference = Difference(Outcome.CHANGED, name, name_turns(list(changed)) if changed else "labels", old, new)
    return Comparison(partial(_replace_dialog, dialog, given, imported), [difference])


def _why_not_replaceable(dialog: Dialog, record: Record, imported: list[Answer]) -> str:
    if dialog.item.erased or any(answer.erased for answer in imported):
        return "Its text or its media were erased."
    if dialog.digest != _digest(record) and Lease.objects.filter(item=dialog.pk).exists():
        return "A worker has been given it as it is. Give the corrected dialog another id."
    if len(imported) > 1:
        return "It has several imported texts, and nothing says which one is meant."
    if imported and dialog.turn_count != len(record["turns"]):
        return "Its finished text has another number of turns. Undo its import, or give it another id."
    if dialog.pictures != Pictures.NONE and last_frame(record) >= dialog.frame_count:
        return f"Its turns reach frame {last_frame(record)}, but it has only frames 0 to {dialog.frame_count - 1}."
    return ""


def _replace_dialog(dialog: Dialog, given: Record, imported: list[Answer], actor: Staff) -> None:
    record, texts = _as_template(given), _texts_of(given)
    if dialog.digest != _digest(record):
        # With its slots locked, no worker can be given the old text from here on.
        for batch_id in items_by_batch([dialog.pk]):
            lock_batch(batch_id)
        list(Slot.objects.filter(item=dialog.pk).select_for_update(no_key=True))
        if Lease.objects.filter(item=dialog.pk).exists():
            raise JobFailed(f"A worker was given dialog {dialog.name} just now. Pause the batch, and upload it again.")
        dialog.refresh_from_db()
        _set_template(dialog, record)
        dialog.products = _mentioned_products(all_products(dialog), record)
        dialog.save()
    for answer in imported:
        correct_answers(actor, dialog.project, {answer.pk: {"turns": texts}})
        Answer.objects.filter(pk=answer.pk).update(import_key=_import_key(dialog, texts))


def _set_template(dialog: Dialog, record: Record) -> None:
    dialog.opening, dialog.turn_count = record["turns"][0]["text"], len(record["turns"])
    dialog.record_json, dialog.digest = json.dumps(record, ensure_ascii=False), _digest(record)


def _mentioned_products(products: Record, record: Record) -> Record:
    return {one: products[one] for one in map(str, mentioned_objects(record)) if one in products}


def _warning(what: str, names: list[str]) -> str:
    state, _, advice = what.partition(". ")
    listed = ", ".join(names[:_IDS_LISTED]) + ("…" if names[_IDS_LISTED:] else ".")
    return f"Dialogs that {state} ({len(names):,}): {listed}" + (f" {advice}." if advice else "")


def _as_template(given: Record) -> Record:
    """Return a dialog with a released paraphrase put back to its source text, which its spans count in."""
    turns = [
        {name: value for name, value in turn.items() if name not in ("source_text", "flagged", "seconds")}
        | {"text": turn.get("source_text", turn["text"])}
        for turn in given["turns"]
    ]
    return {name: value for name, value in given.items() if name not in _RELEASE_FIELDS} | {"turns": turns}


def _digest(record: Record) -> str:
    fields = ("speaker", "text", "act", "slots", "request_slots", "objects", "frames")
    turns = [[turn[name] for name in fields] for turn in record["turns"]]
    return hashlib.sha256(json.dumps(turns, sort_keys=True).encode()).hexdigest()


def _update_domain_and_flow(dialog: Dialog, record: Record) -> None:
    """Let a later file correct the two fields that decide only the split."""
    dialog.domain, dialog.flow = record["domain"] or "", record["flow"]
    dialog.record_json = json.dumps(
        dialog.record | {name: record[name] for name in ("domain", "flow")}, ensure_ascii=False
    )


def _apply_scene(dialog: Dialog, scene: ImportedScene, record: Record) -> None:
    if scene.products:
        dialog.products = _mentioned_products(scene.products, record)
    changed = {name for name, stored in scene.files.items() if dialog.files.get(name) != stored}
    if changed & {VIDEO, BOXES, POSES} or any(name.startswith(PHOTO) for name in changed):
        # What was spoken shows the earlier scene.
        Paraphrase.objects.filter(answer__item=dialog.pk).update(speech=None, speech_asked=False)
    dialog.files |= scene.files
    if scene.pictures:
        dialog.pictures, dialog.fps, dialog.frame_count = scene.pictures, scene.fps, scene.frame_count
    can_render = SHOP in dialog.files and POSES in dialog.files
    dialog.awaits_scene = can_render and not (dialog.pictures and BOXES in dialog.files)
