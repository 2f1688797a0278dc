"""The VFD paper's figures for utterances and responses: what filtering left (section 3.2), and its Table 2."""

from collections import Counter
from itertools import chain
from typing import Any

from annotation.releasing.rows import selection_tasks_in
from crowd.filters.defaults import is_dummy_rule
from formats.charts.bars import bin_counts, histogram, horizontal_bars
from formats.charts.figures import Chart, Figure, ResultTable
from formats.plurals import pluralise
from formats.words import base_language, has_unspaced_text
from releases.frozen import FrozenRelease
from releases.outputs import OutputContext, Result
from releases.reports.statistics import tokeniser_for
from releases.writers import Statistics

_FIELDS = {"utterance": "Utterance", "verbal": "Verbal", "non_verbal": "Non-verbal"}
_STAGES = {
    "raw": "Raw answers",
    "after_dummies": "Without dummies",
    "after_patterns": "Without pattern hits",
    "kept": "Kept",
}
_LONGEST_DRAWN = 30


def _compute(output: OutputContext) -> Result:
    frozen = output.frozen
    tasks = selection_tasks_in(frozen)
    language = frozen.manifest["language"]
    name, tokenise = tokeniser_for(language)
    fields = ["utterance", *tasks]
    lengths, words = {field: Counter[int]() for field in fields}, {field: set[str]() for field in fields}
    utterance_lengths: dict[int, int] = {}
    dialogues = tokens_by_dialogue = 0
    for row in frozen.merged_rows(tasks, "response"):
        if dialogues % 1000 == 0:
            output.context.progress(dialogues / max(map(frozen.count, tasks)), "Counting words")
        for field in fields:
            if field in row and not (field == "utterance" and row["utterance_id"] in utterance_lengths):
                tokens = tokenise(row[field])
                lengths[field][len(tokens)] += 1
                words[field].update(tokens)
                utterance_lengths.setdefault(row["utterance_id"], len(tokens))
        dialogues += 1
        tokens_by_dialogue += utterance_lengths[row["utterance_id"]]
    by_field = {field: _length_statistics(lengths[field], len(words[field])) for field in fields}
    by_field["utterance"]["mean_length_by_dialogue"] = tokens_by_dialogue / dialogues
    funnel = {task: _funnel(frozen, task) for task in frozen.tasks if task in _FIELDS}
    counts_characters = base_language(language) != "ja" and any(map(has_unspaced_text, chain(*words.values())))
    return {
        "dialogues": dialogues,
        "tokeniser": name,
        "counts_characters": counts_characters,
        "funnel": funnel,
        "fields": by_field,
    }


def _length_statistics(lengths: Counter[int], vocabulary: int) -> dict[str, Any]:
    tokens = sum(length * count for length, count in lengths.items())
    return {
        "texts": lengths.total(),
        "tokens": tokens,
        "mean_length": tokens / lengths.total(),
        "vocabulary": vocabulary,
        "lengths": sorted(lengths.items()),
    }


def _funnel(frozen: FrozenRelease, task: str) -> dict[str, int]:
    entry = frozen.manifest["tasks"][task]
    causes, kept = Counter(entry["left_out"]), frozen.count(task)
    raw = kept + causes.total()
    dummies = sum(count for rule, count in entry.get("filtered_by", {}).items() if is_dummy_rule(rule))
    filtered = causes["filtered"] + causes["utterance_filtered"] + causes["history_filtered"]
    answered = raw - causes["no_response"]
    return {"raw": raw, "after_dummies": answered - dummies, "after_patterns": answered - filtered, "kept": kept}


def _figures(result: Result) -> list[Figure]:
    funnel = {
        _FIELDS[task]: [result["funnel"][task][stage] for stage in _STAGES]
        for task in _FIELDS
        if task in result["funnel"]
    }
    fields = {label: result["fields"][name] for name, label in _FIELDS.items() if name in result["fields"]}
    measures = {"texts": "Texts", "mean_length": "Text length", "vocabulary": "Unique words"}
    if result.get("counts_characters"):
        measures |= {"mean_length": "Text length in words or characters", "vocabulary": "Unique words or characters"}
    unit = "Words or characters" if result.get("counts_characters") else "Tokens"
    stages, caption = list(_STAGES.values()), "From raw answers to those kept"
    categories, counts = bin_counts({label: one["lengths"] for label, one in fields.items()}, _LONGEST_DRAWN)
    return [
        Chart("funnel", caption, horizontal_bars(caption, stages, funnel)),
        ResultTable(
            "funnel",
            caption,
            ["Stage", *funnel],
            list(zip(stages, *funnel.values(), strict=True)),
            "The last step takes out what review, withdrawals, workers’ names and the splits left out.",
        ),
        ResultTable(
            "words",
            "Lengths and vocabularies",
            ["", *fields],
            [[label, *(one[name] for one in fields.values())] for name, label in measures.items()],
            f"As Table 2 of the VFD paper. Tokens: {result['tokeniser']}. An utterance counts once. Counted once for "
            f"each of the {pluralise(result['dialogues'], 'dialogue')}, "
            f"its mean length is {fields['Utterance']['mean_length_by_dialogue']:.2f}.",
        ),
        Chart("text-lengths", "Text lengths", histogram("Text lengths", categories, counts, unit, "Texts")),
    ]


RESPONSE_STATISTICS = Statistics("responses", _compute, _figures)
