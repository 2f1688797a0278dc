import itertools
import random

import pytest

from crowd.work.screening import screen_all_projects
from modeling.relevance.folds import ResponsePair, split_into_folds
from modeling.relevance.scores import AnswerScore, picture_gains
from testkit import files
from tests.support.console import signed_in
from tests.support.training import TINY_WITH_PICTURES

PHRASES = [
    f"{start} {{}} {end}"
    for start, end in itertools.product(
        ["What a", "I like that", "Is it your", "Such a", "Give me the", "We had a", "Mind the", "She wants a"],
        ["over there", "too", "I think", "at last", "again", "for once", "in the corner", "you know", "today"],
    )
]


def check(lab, state="done", **settings):
    request = {"project": lab.project, "settings": TINY_WITH_PICTURES | settings}
    started = lab.api.post("relevance-checks/", request, 202)
    job = lab.wait(started, state)
    return lab.api.get(f"relevance-checks/{started['id']}/")["result"] or job["error"]


@pytest.mark.torch
def test_a_worker_who_answers_other_prompts_goes_to_review_and_tops_the_ranking(lab, models, in_process):
    from tests.modeling.learn import small_models

    small_models.dino(models / "eyes")
    lab.import_pictures(60)
    lab.import_dialogue([(*row[:4], "") for row in files.dialogue(60, 1)])
    batch, rng, (bad, *honest) = lab.batch("response", answers_per_item=3), random.Random(0), lab.workers(3)
    for worker in (*honest, bad):
        claimed, phrases = worker.claim(batch), rng.sample(PHRASES, len(PHRASES))
        while claimed["lease"]:
            meant = next(thing for thing in files.THINGS if f" {thing}," in claimed["item"]["utterance"])
            text = phrases.pop().format(rng.choice(files.THINGS) if worker is bad else meant)
            claimed = worker.submit(claimed["lease"], {"verbal": text, "non_verbal": None}, next=True)["next"]
    screen_all_projects()

    result = check(lab, image_encoder="eyes", epochs=6, batch_size=32)
    assert result["scored"] == 240 and [model["inputs"] for model in result["models"]] == ["U", "U+I+G"]
    doubted = lab.api.get(f"answers/queue/?project={lab.project}&status=off_topic&count=200")
    doubted = doubted["results"] if isinstance(doubted, dict) else doubted
    assert len(doubted) == result["off_topic"] > 5 and all(answer["relevance"] < 0.25 for answer in doubted)
    assert sum(answer["worker"] == bad.id for answer in doubted) > 0.7 * len(doubted)
    first, *others = lab.api.get(f"projects/{lab.project}/ranking/")["results"]
    assert first["worker"] == bad.id and first["signals"]["relevance"]["stands_out"]
    assert not any(one["signals"]["relevance"]["stands_out"] for one in others)
    assert [(one["batch"], one["answers"]) for one in result["batches"]] == [(None, 240), (batch, 180)]

    admin, base = signed_in("owner"), f"/console/projects/{lab.project}/"
    assert all("What the picture adds" in admin.get(base + page).text for page in ("relevance/", f"batches/{batch}/"))
    assert "likely off topic" in admin.get(f"{base}review/cards/?status=off_topic&of={bad.id}").text


@pytest.mark.torch
def test_a_model_that_cannot_tell_accuses_nobody(lab, in_process):
    rows = files.dialogue(60, 2)
    responses = random.Random(0).sample([row[3] for row in rows], len(rows))
    lab.import_dialogue([(*row[:3], response, "") for row, response in zip(rows, responses, strict=True)])
    result = check(lab, epochs=1)
    assert (result["scored"], result["off_topic"]) == (0, 0) and "not used" in result["warnings"][0]


def test_too_few_answers_and_a_second_check_are_refused(lab):
    lab.import_dialogue(files.dialogue(5))
    assert "needs 100 different responses" in check(lab, "failed")
    assert [lab.api.request("POST", "relevance-checks/", json={"project": lab.project}).status_code for _ in "12"] == [
        202,
        409,
    ]


def pair(number, is_usable=True):
    return ResponsePair(number, -1, "verbal", f"picture {number // 3}", "", "", ("path", "name"), None, None, is_usable)


def test_no_answer_is_scored_by_a_model_that_saw_its_picture():
    pairs = [pair(number, is_usable=number != 7) for number in range(90)]
    folds = list(split_into_folds(pairs, 0))
    assert sorted(one.answer for _, test in folds for one in test) == list(range(90))
    for train, test in folds:
        assert train and {one.group for one in train}.isdisjoint(one.group for one in test) and pairs[7] not in train


def test_the_pictures_gain_is_counted_for_each_batch():
    alone = {number: AnswerScore(1, number >= 30) for number in range(60)}
    judgements = {("verbal", "U"): alone, ("verbal", "U+I+G"): dict.fromkeys(alone, AnswerScore(1, True))}
    gains = picture_gains(judgements, list(map(pair, alone)), {-1: 9} | {number: 1 + number // 30 for number in alone})
    assert [(one["batch"], one["gain"]) for one in gains] == [(None, 0.5), (1, 1), (2, 0), (9, 0.5)]
