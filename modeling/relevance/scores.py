"""From held-out scores to each answer's relevance and each batch's gain from the picture."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from modeling.learn.selection.metrics import difference_interval, question_metrics
from modeling.relevance.folds import ResponsePair

TEXT_ALONE, WITH_PICTURE = "U", "U+I+G"
# Under this R2@1 a model's doubts are mostly noise, and nobody should be suspected on their account.
MIN_ACCURACY = 0.65


@dataclass(frozen=True, slots=True)
class AnswerScore:
    # The share of its negatives that the response beat.
    relevance: float
    # Whether it beat the first nine of them.
    is_first: bool

    @classmethod
    def of(cls, scores: Sequence[float]) -> "AnswerScore":
        return cls(question_metrics(scores)["r2_at_1"], bool(question_metrics(scores[:10])["r10_at_1"]))


# By task and inputs, then by answer.
AnswerScores = dict[tuple[str, str], dict[int, AnswerScore]]


def summarise_models(held_out: AnswerScores) -> list[dict[str, Any]]:
    """Return each model's accuracy. Each task's more accurate model is used, if it is accurate enough."""
    models: list[dict[str, Any]] = [
        {
            "task": task,
            "inputs": inputs,
            "answers": len(by_answer),
            "r10_at_1": fmean(one.is_first for one in by_answer.values()),
            "r2_at_1": fmean(one.relevance for one in by_answer.values()),
        }
        for (task, inputs), by_answer in held_out.items()
    ]
    for model in models:
        best = max((one for one in models if one["task"] == model["task"]), key=lambda one: one["r2_at_1"])
        model["used"] = model is best and model["r2_at_1"] >= MIN_ACCURACY
    return models


def relevance_by_answer(held_out: AnswerScores, models: Sequence[Mapping[str, Any]]) -> dict[int, float]:
    """Return the mean over each answer's verbal and non-verbal parts."""
    parts = defaultdict(list)
    for model in (one for one in models if one["used"]):
        for answer, score in held_out[model["task"], model["inputs"]].items():
            parts[answer].append(score.relevance)
    return {answer: fmean(scores) for answer, scores in parts.items()}


def picture_gains(
    held_out: AnswerScores, pairs: Sequence[ResponsePair], batch_of: Mapping[int, int]
) -> list[dict[str, Any]]:
    """Return how much the picture raises R10@1 in each batch. The batch None stands for the whole project."""
    outcomes = defaultdict(list)
    for pair in pairs:
        alone, pictured = (
            held_out.get((pair.task, inputs), {}).get(pair.answer) for inputs in (TEXT_ALONE, WITH_PICTURE)
        )
        if pair.picture and alone and pictured:
            # A response counts for its own batch and for its utterance's.
            for batch in {None, batch_of.get(pair.answer), batch_of.get(pair.utterance_id)}:
                outcomes[batch, pair.task].append((alone.is_first, pictured.is_first, pair.group))
    gains = []
    for batch, task in sorted(outcomes, key=lambda key: (key[0] or 0, key[1])):
        without, having, groups = zip(*outcomes[batch, task], strict=True)
        gaps = [after - before for before, after in zip(without, having, strict=True)]
        figures = {"utterance_alone": fmean(without), "with_picture": fmean(having), "gain": fmean(gaps)}
        interval = difference_interval(gaps, groups)
        gains.append({"batch": batch, "task": task, "answers": len(gaps), **figures, "interval": interval})
    return gains
