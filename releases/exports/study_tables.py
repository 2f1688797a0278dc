"""The dataset card's tables of a study's questions and conditions, from the manifest alone."""

from collections.abc import Iterator

from formats.plurals import pluralise
from releases.frozen import FrozenRelease, Row
from releases.writers import CardTable

_LIMITS = {
    "min_length": "at least {} characters",
    "max_length": "at most {} characters",
    "min_choices": "at least {} chosen",
    "max_choices": "at most {} chosen",
}
_DRAWN = {
    "point": "A point, [x, y], as fractions of the picture",
    "box": "A box, [left, top, right, bottom], as fractions of the picture",
}


def study_tables(frozen: FrozenRelease) -> Iterator[CardTable]:
    for batch in frozen.manifest.get("collection", {}).get("questions", []):
        yield _questions(batch)
    if conditions := frozen.manifest.get("conditions"):
        yield CardTable(
            "Conditions",
            "The rows of each task, by their `condition`. Rows without one are not counted.",
            ["Experiment", "Condition", *frozen.tasks],
            [
                [one["experiment"] or "None", one["condition"], *(one["rows"].get(task, 0) for task in frozen.tasks)]
                for one in conditions
            ],
        )


def _questions(batch: Row) -> CardTable:
    rows, earlier = [], list[Row]()
    for wording in batch["wordings"]:
        for question in wording["questions"]:
            if question not in earlier:
                texts = question["label"], question.get("help", "")
                rows.append([question["name"], str(wording["wording"]), *texts, _answer_to(question)])
        earlier = wording["questions"]
    counts = (f"{pluralise(one['answers'], 'answer')} in wording {one['wording']}" for one in batch["wordings"])
    note = f"The batch had {', '.join(counts)}, including any that this release leaves out."
    if len(batch["wordings"]) > 1:
        note += " A question is listed again where its wording changed. A row's `wording` is the one its worker saw."
    title = f"Questions of batch {batch['batch']}, {batch_title(batch)}"
    return CardTable(title, note, ["Name", "Wording", "Label", "Help", "Answer"], rows)


def batch_title(batch: Row) -> str:
    return f"“{batch['name']}” (condition {batch['condition']})" if "condition" in batch else f"“{batch['name']}”"


def _answer_to(question: Row) -> str:
    """Describe what a question takes, and when it is asked."""
    if question["type"] == "choice":
        choices = ", ".join(f"“{choice}”" for choice in question["choices"])
        parts = [f"{'Any' if question.get('multiple') else 'One'} of {choices}"]
    elif question["type"] == "scale":
        parts = [f"A whole number from {_end_of(question, 'min')} to {_end_of(question, 'max')}"]
    else:
        parts = [_DRAWN.get(question["type"], "Text")]
    parts += [words.format(question[key]) for key, words in _LIMITS.items() if key in question]
    if not question["required"]:
        parts.append("optional")
    if shown_if := question.get("shown_if"):
        parts.append(f"asked only after “{shown_if['choice']}” for {shown_if['question']}")
    return "; ".join(parts)


def _end_of(scale: Row, end: str) -> str:
    label = scale.get(f"{end}_label")
    return f"{scale[end]} (“{label}”)" if label else str(scale[end])
