"""The evidence that people wrote a project's text: its record in the manifest, and its section of the dataset card."""

from collections.abc import Iterator, Mapping
from typing import Any

from django.db.models import Count, Exists, OuterRef, Q, Sum

from crowd.models import Batch, Declaration, Origin, Verdict
from crowd.onboarding.declaration import takes_text
from formats.plurals import pluralise

Record = Mapping[str, Any]

PROVES_NOTHING = (
    "None of this proves, alone or together, that people wrote the text. A worker can retype what a program wrote, a "
    "declaration can be false, and the counts come from the worker's own browser."
)
_ACCEPTED = Q(decided_as=Verdict.ACCEPT)
_PASSED_REVIEW = _ACCEPTED | Q(decided_as="", hold="")


def writing_record(batch: Batch) -> dict[str, int]:
    """Count what a batch's answers record of how people wrote them. Its present settings prove nothing of the past."""
    if not takes_text(batch):
        return {}
    declarations = Declaration.objects.filter(batch=batch, worker=OuterRef("worker"))
    answers = batch.answer_set.filter(origin=Origin.WORKER)
    kept = answers.filter(_PASSED_REVIEW).aggregate(
        answers=Count("pk"),
        declared=Count("pk", filter=Exists(declarations.filter(created_at__lte=OuterRef("created_at")))),
        with_typing_counts=Count("typed"),
        characters_typed=Sum("typed", default=0),
        characters_pasted=Sum("pasted", default=0),
        with_pasting_blocked=Count("pastes_blocked"),
        with_tab_counts=Count("tab_leaves"),
        left_the_tab=Count("pk", filter=Q(tab_leaves__gt=0)),
        voice_checked=Count("assistant_voice"),
    )
    held = answers.filter(assistant_voice=True).aggregate(
        voice_held=Count("pk"), voice_accepted=Count("pk", filter=_ACCEPTED)
    )
    return kept | held


def batches_with_writing(manifest: Record) -> list[dict[str, Any]]:
    """Return the manifest's batches that took text. A release from before these records has none."""
    return [batch for batch in manifest.get("collection", {}).get("batches", []) if batch.get("writing")]


def total_writing(manifest: Record) -> dict[str, int]:
    records = [batch["writing"] for batch in batches_with_writing(manifest)]
    return {name: sum(record[name] for record in records) for name in (records[0] if records else ())}


def _shares(writing: Record) -> tuple[str, str] | None:
    """Return the shares typed and pasted. The first is rounded down, so that it is 100% only when it is all."""
    if not (characters := writing["characters_typed"] + writing["characters_pasted"]):
        return None
    typed = 1000 * writing["characters_typed"] // characters
    return f"{typed / 10:g}%", f"{(1000 - typed) / 10:g}%"


def writing_sentences(total: Record) -> Iterator[str]:
    """Say what was counted and checked in all batches together, and what was not."""
    answers = pluralise(total["answers"], "answer")
    yield (
        f"These figures cover {answers}: those that workers gave in the project's batches that take text, less any "
        "that review took out or still holds. They need not be this release's rows. Imported text was not checked."
    )
    if shares := _shares(total):
        yield (
            f"Of the characters that the page counted in {total['with_typing_counts']:,} of them, {shares[0]} were "
            f"typed and {shares[1]} were pasted. Dictation and input methods count as typing, and moving one's own "
            "text counts as pasting."
        )
    else:
        yield "No typed or pasted characters were counted."
    if total["declared"]:
        yield f"For {total['declared']:,}, the worker had first declared that they would use no AI tool."
    else:
        yield "None came after a declaration that no AI tool would be used."
    if total["with_pasting_blocked"]:
        yield f"For {total['with_pasting_blocked']:,}, the page blocked pasting from elsewhere."
    else:
        yield "For none did the page block pasting."
    if total["with_tab_counts"]:
        yield (
            f"Leaving the tab was counted for {total['with_tab_counts']:,}, and the worker left it during "
            f"{total['left_the_tab']:,} of those."
        )
    else:
        yield "Leaving the tab was not counted."
    if total["voice_checked"] or total["voice_held"]:
        yield (
            f"The text of {total['voice_checked']:,} was checked for stock phrases in an AI assistant's voice. That "
            f"check held {pluralise(total['voice_held'], 'answer')} for review in all, and review accepted "
            f"{total['voice_accepted']:,} of those."
        )
    else:
        yield "No text was checked for an AI assistant's voice."


WRITING_HEADER = ("Answers", "Typed", "Pasted", "Declared no AI", "Pasting blocked", "Left the tab", "Voice checked")


def writing_cells(writing: Record) -> list[object]:
    """Return one batch's cells under `WRITING_HEADER`."""
    left = f"{writing['left_the_tab']:,} of {writing['with_tab_counts']:,}"
    return [
        writing["answers"],
        *(_shares(writing) or ("Not counted", "Not counted")),
        writing["declared"],
        writing["with_pasting_blocked"],
        left if writing["with_tab_counts"] else "Not counted",
        writing["voice_checked"],
    ]
