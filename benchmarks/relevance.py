"""Finding planted off-topic answers among real ones: python -m benchmarks.relevance

Needs DEIXIS_SAMPLES, a folder that holds vfd/vfd.tsv.
"""

import argparse
import os
import random
import tempfile
from pathlib import Path
from statistics import fmean

from crowd.quality.signal_parameters import FLAGGED_SUSPICION, OFF_TOPIC, POOR_FIT
from crowd.quality.suspicion import AnswerSample, assess
from formats.text import is_no_response
from modeling.learn.settings import MULTILINGUAL_ENCODER
from testkit import files
from testkit.lab import Lab
from testkit.server import Server

PLANTED_SHARE = 0.1
SETTINGS = {"encoder": MULTILINGUAL_ENCODER, "learning_rate": 1e-4, "epochs": 2}


def relevance_scores(rows: list[tuple[str, str, str]]) -> list[float | None]:
    """Return the relevance score of each row's response, from a real server."""
    with tempfile.TemporaryDirectory() as scratch, Server(Path(scratch)) as server:
        lab = Lab(server.start().admin, language="ja")
        lab.import_file(
            "vfd", files.vfd_table([(utterance, image, "", "", response) for utterance, image, response in rows])
        )
        lab.wait(lab.api.post("relevance-checks/", {"project": lab.project, "settings": SETTINGS}), seconds=3600)
        pages = (
            lab.api.get(f"answers/?project={lab.project}&kind=response&page_size=1000&page={n}") for n in (1, 2, 3)
        )
        answers = sorted((one for page in pages for one in page["results"]), key=lambda one: one["id"])
    assert [one["answer"]["non_verbal"] for one in answers] == [response for _, _, response in rows]
    return [one["relevance"] for one in answers]


def suspicion_from(scores: list[float]) -> float:
    return assess([AnswerSample("response", {"unfitting": score < POOR_FIT}) for score in scores], {}).suspicion


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    lines = (Path(os.environ["DEIXIS_SAMPLES"]) / "vfd/vfd.tsv").read_text(encoding="utf-8").split("\n")[1:]
    cells = [line.split("\t") for line in lines if line]
    rows = [
        (utterance, image, action.strip()) for utterance, image, _, _, action in cells if not is_no_response(action)
    ]
    rng = random.Random(0)
    planted = rng.sample(range(len(rows)), round(PLANTED_SHARE * len(rows)))
    swapped_with = dict(zip(planted, [*planted[1:], planted[0]], strict=True))
    answers = relevance_scores(
        [(utterance, image, rows[swapped_with.get(at, at)][2]) for at, (utterance, image, _) in enumerate(rows)]
    )
    honest, bad = (
        [score for at, score in enumerate(answers) if score is not None and (at in swapped_with) == is_bad]
        for is_bad in (False, True)
    )
    sent = [sum(score < OFF_TOPIC for score in scores) for scores in (honest, bad)]
    print(f"Sent to review: {sent[0]} of {len(honest)} real answers, and {sent[1]} of {len(bad)} planted ones.")
    print(f"Under {POOR_FIT}:", *(f"{fmean(score < POOR_FIT for score in one):.1%}" for one in (honest, bad)))
    print(
        "| Answers | Off-topic workers flagged | Honest ones flagged | Ranked above an honest one |\n|---|---|---|---|"
    )
    for count in (20, 50, 100):
        good, poor = ([suspicion_from(rng.sample(scores, count)) for _ in range(1000)] for scores in (honest, bad))
        shares = [fmean(one >= FLAGGED_SUSPICION for one in poor), fmean(one >= FLAGGED_SUSPICION for one in good)]
        shares.append(fmean(theirs > ours for theirs, ours in zip(poor, good, strict=True)))
        print(f"| {count} |", " | ".join(f"{share:.1%}" for share in shares), "|")


if __name__ == "__main__":
    main()
