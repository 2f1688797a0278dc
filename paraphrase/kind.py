"""The paraphrase task. One item is one whole dialog."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from django.db.models import Q, QuerySet

from crowd.filters.rules import JoinedTurns
from crowd.kinds import AnswerData, Option, Prepared, TaskKind
from paraphrase import validation
from paraphrase.author_stats import measure_paraphrase
from paraphrase.models import BOXES, KIND, MAP, STILL, VIDEO, Dialog, Paraphrase, Pictures
from paraphrase.presentation import guidelines, present_dialog, summarise_dialog

REQUIRE_SCENE = Option(
    "require_scene", "Take only dialogs that have their scene, and others as they are rendered", False
)


def _dialogs() -> QuerySet[Dialog]:
    return Dialog.objects.select_related("project")


def _flag_summary(data: AnswerData) -> str:
    flags = sorted((int(number) + 1, reason.strip()) for number, reason in data.get("flags", {}).items())
    return " ".join(
        f"The scene contradicts turn {number}{': ' if reason else ''}{reason.rstrip('.')}." for number, reason in flags
    )


class ParaphraseKind(TaskKind):
    name = KIND
    label = "Paraphrase"
    fields = {"turns": "Turns"}
    optional_fields = ("confirmed", "flags")
    default_answers_per_item = 1
    options = (REQUIRE_SCENE,)
    ineligible_because = (
        "they have no scene yet. Open the batch again once they are rendered, unless it takes them by itself"
    )
    template = "paraphrase/task.html"
    script = "paraphrase/task.js"
    stylesheet = "paraphrase/studio.css"
    thumbnail_template = "paraphrase/thumbnail.html"
    name_path = "dialog__name"
    without_file = Q(dialog__pictures=Pictures.NONE)
    review_page = "console:paraphrase"
    revisable = True

    def default_instructions(self) -> str:
        return guidelines()

    def eligible_items(self, options: Mapping[str, bool]) -> Q:
        if options[REQUIRE_SCENE.name]:
            return Q(dialog__awaits_scene=False, dialog__pictures__gt="")
        # A dialog may be text alone, but nobody is paid to write one blind while its video is on its way.
        return Q(dialog__awaits_scene=False) | Q(dialog__pictures__gt="")

    def present(self, item_ids: Sequence[int], options: Mapping[str, bool]) -> dict[int, dict[str, Any]]:
        return {dialog.pk: present_dialog(dialog) for dialog in _dialogs().filter(pk__in=item_ids)}

    def present_to_staff(self, item_ids: Sequence[int]) -> dict[int, dict[str, Any]]:
        return {one.pk: summarise_dialog(one) for one in Dialog.objects.filter(pk__in=item_ids).defer("record_json")}

    def media(self, item_id: int) -> str | None:
        dialog = Dialog.objects.only("files", "pictures").get(pk=item_id)
        return dialog.files.get(VIDEO if dialog.pictures == Pictures.VIDEO else f"{STILL}0")

    def file(self, item_id: int, name: str) -> str | None:
        is_for_pages = name in (VIDEO, BOXES, MAP) or name.startswith(STILL)
        return Dialog.objects.only("files").get(pk=item_id).files.get(name) if is_for_pages else None

    def clean(self, answer: Mapping[str, Any]) -> AnswerData:
        return validation.clean_answer(answer)

    def prepare(self, item_id: int, answer: Mapping[str, Any]) -> Prepared:
        dialog = _dialogs().get(pk=item_id)
        data, hold = validation.check_submission(dialog, answer)
        paraphrase = measure_paraphrase([turn["text"] for turn in dialog.record["turns"]], data["turns"])

        def store(answer_id: int) -> None:
            paraphrase.answer_id = answer_id
            paraphrase.save(force_insert=True)

        return Prepared(data, hold, _flag_summary(data), store)

    def check(self, item_id: int, answer: Mapping[str, Any]) -> list[dict[str, Any]]:
        return validation.check_draft(_dialogs().get(pk=item_id), answer)

    def clean_correction(self, item_id: int, before: AnswerData, answer: Mapping[str, Any]) -> AnswerData:
        return validation.check_correction(_dialogs().get(pk=item_id), before, answer)

    def text_changed(self, answer_id: int) -> None:
        paraphrase = Paraphrase.objects.select_related("answer__item__dialog").get(pk=answer_id)
        answer = paraphrase.answer
        # A worker's figures stay those of what they wrote.
        if answer.worker_id is None:
            templates = [turn["text"] for turn in answer.item.dialog.record["turns"]]
            measured = measure_paraphrase(templates, answer.data["turns"])
            paraphrase.distance, paraphrase.barely_changed = measured.distance, measured.barely_changed
        paraphrase.speech, paraphrase.speech_asked, paraphrase.speech_error = None, False, ""
        paraphrase.save()

    def count_parts(self, data: AnswerData) -> int:
        return len(data["turns"])

    def texts(self, data: AnswerData) -> dict[str, str]:
        return {"turns": "\n".join(data["turns"])}

    def passages(self, data: AnswerData) -> Iterable[tuple[str, str]]:
        # The turns come first, so that a hit can name them. Then the whole, which is what "Make a rule" takes.
        return [("turns", text) for text in (*data["turns"], JoinedTurns(self.texts(data)["turns"]))]
