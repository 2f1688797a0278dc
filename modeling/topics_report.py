"""The topics of a release's dialogues, as in Figure 2 of the VFD paper. The model runs in a process of its own."""

import csv
import json
import math
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from importlib.util import find_spec
from typing import Any

from formats.charts.canvas import COLOURS
from formats.charts.figures import Chart, Figure, ResultTable
from formats.charts.points import ScatterPoint, scatter_chart
from formats.words import base_language
from jobs.context import JobFailed
from modeling.gpus import run_torch_process
from modeling.grids import response_tasks
from modeling.learn.run_files import TOPIC_LABELS, TOPIC_TEXTS
from modeling.learn.settings import ENGLISH_ENCODER, MULTILINGUAL_ENCODER, Settings, SettingsError, validate_settings
from modeling.training_job import until_cancelled
from projects.errors import invalid
from releases.frozen import FrozenRelease, Row
from releases.models import Release
from releases.outputs import MODEL_REPORT, OutputContext, OutputKind, Result, options_with_defaults
from releases.reports.statistics import tokeniser_for

DEFAULT_CLUSTERS, MAX_CLUSTERS = 70, 500
_KEYWORDS, _COLOURED = 6, 4
_PARTS = {"utterance": "U", "verbal": "V", "non_verbal": "N"}


def _complete_options(release: Release, given: Mapping[str, Any]) -> dict[str, Any]:
    options = options_with_defaults(given, clusters=DEFAULT_CLUSTERS, encoder=None)
    if not 2 <= options["clusters"] <= MAX_CLUSTERS:
        raise invalid("clusters", f"Give a number from 2 to {MAX_CLUSTERS}.")
    language = FrozenRelease(release).manifest["language"]
    usual = ENGLISH_ENCODER if base_language(language) == "en" else MULTILINGUAL_ENCODER
    try:
        return options | {"encoder": validate_settings(Settings, {"encoder": options["encoder"] or usual}).encoder}
    except SettingsError as error:
        raise invalid("encoder", error.reasons["encoder"]) from error


def _objection(frozen: FrozenRelease) -> str:
    return "" if response_tasks(frozen) else "This release has no verbal or non-verbal responses."


def _dialogues(frozen: FrozenRelease) -> Iterator[Row]:
    return frozen.merged_rows(response_tasks(frozen), "response")


def _text_of(row: Row) -> str:
    return " ".join(row[part] for part in _PARTS if part in row)


def _find_topics(output: OutputContext) -> Result:
    if not all(map(find_spec, ["torch", "transformers"])):
        raise JobFailed('Topics need the train extra on the server: pip install "/path/to/deixis[train]"')
    frozen, folder, options = output.frozen, output.scratch, output.options
    tokenise = tokeniser_for(frozen.manifest["language"])[1]
    with (folder / TOPIC_TEXTS).open("w") as texts:
        texts.writelines(
            json.dumps(_text_of(row)) + "\n" for row in until_cancelled(output.context, _dialogues(frozen))
        )
    arguments = ["modeling.learn.topic_clustering", str(folder), options["encoder"], str(options["clusters"])]
    found = run_torch_process(output.context, "topics", arguments, folder, {}, {})
    labels, places = array("i", (folder / TOPIC_LABELS).read_bytes()), {line: place for line, *place in found["points"]}
    words, points = defaultdict[int, Counter[str]](Counter), []
    with (output.offered / "topics.csv").open("w", encoding="utf-8-sig", newline="") as file:
        table = csv.writer(file)
        table.writerow(["id", "topic"])
        for line, (row, label) in enumerate(zip(_dialogues(frozen), labels, strict=True)):
            output.context.progress(0.98, "Finding keywords")
            table.writerow([row["id"], label + 1])
            words[label].update({word for word in tokenise(_text_of(row)) if word.isalnum()})
            if line in places:
                texts_cut = {part: row[part][:200] for part in _PARTS if part in row}
                points.append(
                    {"id": row["id"], "topic": label + 1, "x": places[line][0], "y": places[line][1], **texts_cut}
                )
    sizes, everywhere = Counter(labels), sum(words.values(), Counter[str]())
    topics = [
        {"topic": label + 1, "dialogues": size, "keywords": _keywords(words[label], size, everywhere, len(labels))}
        for label, size in sorted(sizes.items())
    ]
    facts = {"dialogues": len(labels), "encoder": options["encoder"], "is_exact": found["is_exact"]}
    return {**facts, "variances": found["variances"], "topics": topics, "points": points}


def _keywords(words: Counter[str], size: int, everywhere: Counter[str], total: int) -> list[str]:
    """Return the words that are in many of a topic's dialogues, and in few of the others."""
    scores = {word: count * math.log(count / size * total / everywhere[word]) for word, count in words.items()}
    return sorted(scores, key=lambda word: (-scores[word], word))[:_KEYWORDS]


def _topic_figures(result: Result, picked: list[int]) -> list[Figure]:
    topics = {one["topic"]: one for one in result["topics"]}
    coloured = [one for one in picked if one in topics][: len(COLOURS)] or list(topics)[:_COLOURED]

    def parts_of(point: Row) -> list[str]:
        return [f"{letter}: {point[part]}" for part, letter in _PARTS.items() if part in point]

    points = [
        ScatterPoint(one["x"], one["y"], one["topic"], "\n".join([f"Topic {one['topic']}", *parts_of(one)]))
        for one in result["points"]
    ]
    names = {one: f"{one}: {', '.join(topics[one]['keywords'][:3])}"[:36] for one in coloured}
    axes = [f"Component {number} ({share:.0%} of the variance)" for number, share in enumerate(result["variances"], 1)]
    examples = {point["topic"]: " ".join(parts_of(point)) for point in result["points"]}
    rows = [[number, one["dialogues"], ", ".join(one["keywords"]), examples[number]] for number, one in topics.items()]
    method = "Ward’s linkage" + ("" if result["is_exact"] else ", grown from small groups that k-means found,")
    note = f"{method} on mean vectors from {result['encoder']}. "
    note += f"{len(points):,} of {result['dialogues']:,} dialogues are drawn."
    chart = scatter_chart("Dialogue topics", points, names, axes)
    return [
        Chart("topics", "Dialogue topics", chart, f"{note} Point at one to read it.", is_wide=True),
        ResultTable("topics", "Topics by size", ["Topic", "Dialogues", "Keywords", "Example"], rows),
    ]


TOPICS = OutputKind("topics", "Topics", MODEL_REPORT, _find_topics, _objection, _complete_options, _topic_figures)
