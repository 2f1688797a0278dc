"""Scoring predictions that no trained ranker made: uploaded ones, and those of a prompted model."""

import random
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from statistics import fmean
from typing import Any

from modeling.learn.chance import selection_at_chance
from modeling.learn.run_files import SCORES, write_json_lines
from modeling.learn.selection.metrics import (
    SELECTION_METRICS,
    TEXT_METRICS,
    difference_interval,
    question_metrics,
    share_interval,
)
from modeling.learn.selection.questions import Question
from modeling.learn.selection.text_metrics import TextScorer


class PredictionKind(StrEnum):
    """What a run predicts. The value is the key in a line of predictions."""

    # A finite number for each candidate, the true response's first.
    SCORES = "scores"
    # The text of one candidate.
    CHOICE = "choice"
    # A generated response.
    TEXT = "text"


# None stands for a question that has no prediction.
Prediction = Sequence[float] | str | None


@dataclass(frozen=True)
class ScoredPredictions:
    metrics: dict[str, float | None]
    # `predicted`, `test_questions`, `missing`, `intervals`, `at_chance` and `warnings`, and perhaps more.
    details: dict[str, Any]
    # A line of the prediction file for each question. A caller may add keys before it writes them.
    lines: list[dict[str, Any]]

    def write(self, folder: Path) -> None:
        write_json_lines(folder / SCORES, self.lines)


def score_predictions(
    kind: PredictionKind,
    questions: Sequence[Question],
    predictions: Sequence[Prediction],
    *,
    split: Sequence[Question] = (),
    warnings: Sequence[str] = (),
    missing_are: str = "Questions with no prediction",
    progress: Callable[[float], None] = lambda done: None,
) -> ScoredPredictions:
    """Score a prediction for each question. A question that has None counts as wrong.

    If `questions` are a sample, `split` is the whole test split, whose other rows are references too. `warnings` are
    put before those found here, and `missing_are` starts the one that counts the questions with None.
    """
    split = split or questions
    lines: list[dict[str, Any]] = [
        {"id": question.id, "utterance": question.utterance, "candidates": question.candidates, kind.value: prediction}
        for question, prediction in zip(questions, predictions, strict=True)
    ]
    groups = [question.image or place for place, question in enumerate(questions)]
    missing = sum(prediction is None for prediction in predictions)
    details: dict[str, Any] = {"predicted": kind.value, "test_questions": len(lines), "missing": missing}
    found = list(warnings)
    if missing:
        found.append(f"{missing_are}, counted as wrong: {missing:,} of {len(lines):,}.")
    if len(split) > len(questions):
        details["sampled_from"] = len(split)
        found.append(f"The figures are for a sample: {len(questions):,} of the {len(split):,} test questions.")
    metrics: dict[str, float | None] = {}
    if kind == PredictionKind.TEXT:
        metrics, text_details = _score_texts(lines, _references(questions, split), groups, progress)
        details |= text_details
    per_question = list(map(line_metrics, lines))
    values = {name: [own[name] for own in per_question] for name in per_question[0]}
    metrics = {name: fmean(own) for name, own in values.items()} | metrics
    intervals = {name: share_interval(own, groups) for name, own in values.items()}
    if kind == PredictionKind.SCORES:
        details["at_chance"] = selection_at_chance(intervals)
        repeated = (line["candidates"][0] in line["candidates"][1:] for line in lines)
        if won := sum(is_repeated and bool(own) for is_repeated, own in zip(repeated, values["r10_at_1"], strict=True)):
            found.append(
                f"Right answers whose text is also a negative's, with a lower score: {won:,}. A model that scores "
                "equal texts alike would tie there, and be wrong."
            )
    elif kind == PredictionKind.CHOICE:
        # One choice says nothing of how the other candidates would rank.
        metrics = dict.fromkeys(SELECTION_METRICS) | metrics
        chance = fmean(one.candidates.count(one.response) / len(one.candidates) for one in questions)
        details["at_chance"] = ["r10_at_1"] if intervals["r10_at_1"][0] <= chance else []
        if twice := sum(line["choice"] == line["candidates"][0] in line["candidates"][1:] for line in lines):
            found.append(
                f"Right choices whose text is also a negative's: {twice:,}. With scores they would tie, and be wrong."
            )
    return ScoredPredictions(metrics, details | {"intervals": intervals, "warnings": found}, lines)


def line_kind(line: Mapping[str, Any]) -> PredictionKind:
    return next(kind for kind in PredictionKind if kind.value in line)


def line_metrics(line: Mapping[str, Any]) -> dict[str, float]:
    """Return the metrics that one line of a run's prediction file earns, and only those that its kind can give."""
    kind = line_kind(line)
    if kind == PredictionKind.TEXT:
        return {name: line[name] for name in TEXT_METRICS}
    if kind == PredictionKind.CHOICE:
        return {"r10_at_1": float(line["choice"] == line["candidates"][0])}
    return dict.fromkeys(SELECTION_METRICS, 0.0) if line["scores"] is None else question_metrics(line["scores"])


def _references(questions: Sequence[Question], split: Sequence[Question]) -> list[list[str]]:
    """Return, for each question, all that people responded to the same words of the same speaker."""

    def prompt(question: Question) -> Hashable:
        return question.image, question.view, question.history, question.utterance

    responses = defaultdict[Hashable, dict[str, None]](dict)
    for question in (*split, *questions):
        responses[prompt(question)][question.response] = None
    return [list(responses[prompt(question)]) for question in questions]


def _score_texts(
    lines: list[dict[str, Any]],
    references: list[list[str]],
    groups: Sequence[Hashable],
    progress: Callable[[float], None],
) -> tuple[dict[str, float | None], dict[str, Any]]:
    """Add each text's own metrics to its line, and return the corpus metrics and the details."""
    scorer, texts = TextScorer([text for own in references for text in own]), [line["text"] or "" for line in lines]
    # Chance is what the same texts earn when they are dealt to the questions at random.
    dealt, leads = random.Random(0).sample(texts, len(texts)), list[float]()
    for line, text, other, own in zip(lines, texts, dealt, references, strict=True):
        progress(len(leads) / len(lines))
        line |= {"references": own, "bleu": scorer.bleu(text, own), "chrf": scorer.chrf(text, own)}
        leads.append(line["chrf"] - scorer.chrf(other, own))
    metrics: dict[str, float | None] = {**scorer.corpus_metrics(texts, references)}
    return metrics, {
        "at_chance": [] if difference_interval(leads, groups)[0] > 0 else ["chrf"],
        "references_per_question": round(fmean(map(len, references)), 2),
        "tokeniser": scorer.tokeniser,
        "signatures": scorer.signatures(),
    }
