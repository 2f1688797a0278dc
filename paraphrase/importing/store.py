"""Storing imported dialogs, each once however often its file is imported."""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any
from uuid import UUID

from django.db import transaction

from crowd.imports import ImportReport
from crowd.models import Answer, Item, Origin
from crowd.work.screening import screen_new_answers
from formats.dialogs import Record, bad_dialog, mentioned_objects
from formats.errors import FormatError, Problem
from paraphrase.author_stats import measure_paraphrase
from paraphrase.importing.scenes import ImportedScene
from paraphrase.models import BOXES, KIND, PHOTO, POSES, PRODUCTS, SHOP, VIDEO, Dialog, Paraphrase
from projects.actions import lock_project
from projects.models import Project

FINISHED, TEMPLATE = TEXT_CHOICES = ("finished", "template")
_IDS_LISTED = 20
# These fields describe a release, and would be false of the next one.
_RELEASE_FIELDS = ("media", "shop", "products", "answer", "worker", "origin", "source_id", "speech")


class DialogStore:
    def __init__(self, project: Project, text: str | None, simmc_header: dict[str, Any] | None = None) -> None:
        """Prepare to store dialogs. Without `text`, a dialog's text counts as finished unless a simulator wrote it."""
        self._project, self._text, self._header = project, text, simmc_header
        self._counts = Counter(dialogs_added=0, paraphrases_added=0, already_imported=0, text_only=0)
        self._remarks: dict[str, list[str]] = defaultdict(list)
        self.problems: list[Problem] = []

    def add(self, line: int, given: Record, read_scene: Callable[[Dialog | None], ImportedScene]) -> None:
        """Store a dialog. `read_scene` is given the stored one, if any, and returns only what should change."""
        try:
            record = _as_template(given)
            scene = read_scene(self._known(record))
            if scene.products:
                scene.add_json(PRODUCTS, scene.products)
            templates, texts = ([turn["text"] for turn in one["turns"]] for one in (record, given))
            paraphrase = measure_paraphrase(templates, texts)
            with transaction.atomic():
                lock_project(self._project.pk)
                dialog = self._known(record) or self._new(record)
                is_new = dialog._state.adding
                _update_domain_and_flow(dialog, record)
                _apply_scene(dialog, scene, record)
                dialog.save()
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
            raise FormatError("The project has another dialog with this id. Change the id, or use another project.")
        return known

    def _new(self, record: Record) -> Dialog:
        return Dialog(
            item=Item.objects.create(project=self._project, kind=KIND),
            project=self._project,
            name=record["id"],
            opening=record["turns"][0]["text"],
            turn_count=len(record["turns"]),
            record_json=json.dumps(record, ensure_ascii=False),
            digest=_digest(record),
            simmc_header=self._header,
        )

    def _add_paraphrase(self, dialog: Dialog, given: Record, paraphrase: Paraphrase) -> bool:
        turns = given["turns"]
        is_templated = any("template" in turn for turn in turns) and not any("source_text" in turn for turn in turns)
        if (self._text or (TEMPLATE if is_templated else FINISHED)) == TEMPLATE:
            return False
        texts = [turn["text"] for turn in turns]
        key = UUID(bytes=hashlib.blake2b(json.dumps([dialog.name, texts]).encode(), digest_size=16).digest())
        if any(one.data["turns"] == texts for one in Answer.objects.filter(item=dialog.pk)):
            return False
        answer = Answer.objects.create(
            project=self._project,
            kind=KIND,
            item_id=dialog.pk,
            data={"turns": texts},
            origin=Origin.GENERATED if is_templated or given.get("origin") == Origin.GENERATED else Origin.IMPORTED,
            import_key=key,
        )
        paraphrase.answer = answer
        paraphrase.save()
        return True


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
        dialog.products = {
            one: scene.products[one] for one in map(str, mentioned_objects(record)) if one in scene.products
        }
    changed = {name for name, stored in scene.files.items() if dialog.files.get(name) != stored}
    if changed & {VIDEO, BOXES, POSES} or any(name.startswith(PHOTO) for name in changed):
        # What was spoken shows the earlier scene.
        Paraphrase.objects.filter(answer__item=dialog.pk).update(speech=None, speech_asked=False)
    dialog.files |= scene.files
    if scene.pictures:
        dialog.pictures, dialog.fps, dialog.frame_count = scene.pictures, scene.fps, scene.frame_count
    can_render = SHOP in dialog.files and POSES in dialog.files
    dialog.awaits_scene = can_render and not (dialog.pictures and BOXES in dialog.files)
