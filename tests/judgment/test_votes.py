"""Turning votes into verdicts, and promoting the writers whom the judges approve."""

from types import SimpleNamespace

import pytest

from crowd.integrity import find_violations
from crowd.models import Answer, Batch, Review
from crowd.work.screening import screen_new_answers
from judgment import votes
from tests.support.console import Tab, signed_in
from tests.support.factories import make_staff
from tests.support.judging import RATING, import_responses, judge_all, judging
from tests.support.paraphrasing import import_templates, write_one
from tests.support.races import at_once

# Each judge's rating of how sensible a response is, by the response's first word.
STEPS = {"Good": (5, 4, 5), "Bad": (1, 2, 1), "Close": (5, 1, 4)}


@pytest.fixture
def study(lab):
    """Two writers' held responses, which three judges have rated."""
    import_responses(lab, 3)
    written = lab.batch("response", rate=10, hold_for_review=True, answers_per_item=2, selection={"reuse": True})
    careful, careless = lab.workers(2)
    answers = [
        worker.answer(written, {"verbal": f"{word} line by {worker.name}, {number}.", "non_verbal": None})
        for worker, words in ((careful, ["Good"] * 3), (careless, ["Bad", "Close", "Good"]))
        for number, word in enumerate(words)
    ]
    screen_new_answers(lab.project)
    batch = judging(lab, "rate", {"answers_per_item": 3}, answers={"batch": written})
    for number, judge in enumerate(lab.workers(3)):
        while (claim := judge.claim(batch))["lease"]:
            step = STEPS[claim["item"]["candidates"][0].split()[0]][number]
            judge.submit(claim["lease"], RATING | {"sensible": step})
    return SimpleNamespace(batch=batch, answers=answers, careful=careful, careless=careless)


def verdicts(study):
    return [Answer.objects.get(pk=pk).decided_as for pk in study.answers]


def test_votes_decide_as_one_review_that_is_previewed_and_undone(lab, study):
    path, rule = f"batches/{study.batch}/verdicts/", {"verdict": "reject", "feedback": "It made no sense."}
    lab.api.post(f"answers/{study.answers[0]}/decision/", {"verdict": "exclude"}, 200)
    preview = lab.api.post(f"{path}preview/", rule)
    assert (preview["failed"], preview["close"], preview["already_decided"]) == (
        study.answers[3:4],
        study.answers[4:5],
        1,
    )
    assert (preview["effect"]["answers"], preview["effect"]["taken_back"], preview["effect"]["released"]) == (4, 10, 30)

    review = lab.api.post(path, rule | {"etag": preview["etag"]}, 201)
    assert review["size"] == 4 and verdicts(study) == ["exclude", "accept", "accept", "reject", "", "accept"]
    assert lab.api.get(f"reviews/?project={lab.project}")["count"] == 2
    assert [answer["id"] for answer in lab.answers("status=close")] == study.answers[4:5]
    lab.api.post(path, rule, 409)
    assert find_violations() == []

    lab.api.post(f"answers/{study.answers[1]}/decision/", {"verdict": "exclude"}, 200)
    undoing = lab.api.get(f"reviews/{review['id']}/undo/")
    assert (undoing["restored"], undoing["held_again"]) == (10, 30)
    lab.api.post(f"reviews/{review['id']}/undo/", {"etag": undoing["etag"]}, 200)
    assert verdicts(study) == ["exclude", "exclude", "", "", "", ""] and lab.answers("status=close") == []
    assert find_violations() == []


def test_a_stale_preview_or_a_bad_rule_decides_nothing(lab, study):
    path = f"batches/{study.batch}/verdicts/"
    etag = lab.api.post(f"{path}preview/", {})["etag"]
    lab.api.post(f"answers/{study.answers[0]}/correction/", {"answer": {"verbal": "New.", "non_verbal": None}}, 200)
    assert "Close cases, for the queue: now 2" in lab.api.post(path, {"etag": etag}, 409)["detail"]
    for body in ({"fail_percent": 80}, {"verdict": "accept"}, {"good": {"sensible": []}}, {"min_votes": 0}):
        assert list(lab.api.post(path, body, 400)) == list(body)
    judgment = Answer.objects.filter(batch=study.batch).first()
    lab.api.post(f"answers/{judgment.pk}/decision/", {"verdict": "exclude"}, 200)
    assert lab.api.post(f"{path}preview/", {})["too_few_votes"] == 1
    assert verdicts(study) == [""] * 6


def test_a_job_decides_many_and_leaves_a_verdict_given_meanwhile(lab, study, monkeypatch):
    monkeypatch.setattr(votes, "MAX_ANSWERS_AT_ONCE", 2)
    started = lab.api.post(f"batches/{study.batch}/verdicts/", {}, 202)
    lab.api.post(f"batches/{study.batch}/verdicts/", {}, 409)
    lab.api.post(f"answers/{study.answers[3]}/decision/", {"verdict": "accept"}, 200)
    assert lab.wait(started)["result"] == {"answers": 4}
    assert verdicts(study) == ["accept"] * 4 + ["", "accept"]


def test_two_admins_at_once_make_one_review(transactional_db, lab, study):
    def decide(_):
        return lab.api.as_holder_of(lab.api.token).request("POST", f"batches/{study.batch}/verdicts/").status_code

    assert sorted(at_once(decide, range(2))) == [201, 409]
    assert Review.objects.filter(part_of=None).count() == 1


def test_a_comparison_approves_the_preferred_side(lab):
    import_responses(lab, 1, 2)
    batch = judging(lab, "compare", answers={})
    (claim,) = judge_all(lab.worker(), batch)
    review, _ = votes.decide_by_votes(make_staff(), votes.VoteRule(Batch.objects.get(pk=batch)))
    decided = {answer.data["verbal"]: answer.decided_as for answer in review.answers.all()}
    assert decided == dict(zip(claim["item"]["candidates"], ["accept", "exclude"], strict=True))


def test_a_paraphrase_fails_if_one_of_its_turns_does(lab):
    import_templates(lab)
    _, _, answer = write_one(lab)
    batch, judge = judging(lab, "rate", answers={"kind": "paraphrase"}), lab.worker()
    for _ in range(3):
        judge.answer(batch, RATING)
    assert lab.api.post(f"batches/{batch}/verdicts/preview/")["too_few_votes"] == 1
    judge.answer(batch, RATING | {"offensive": 5})
    assert lab.api.post(f"batches/{batch}/verdicts/preview/")["failed"] == [answer]


def test_judgments_promote_a_writer_whom_nobody_reviewed(lab, study):
    path, rule = (
        f"whitelists/{lab.whitelist(lab.worker())}/promote/",
        {"project": lab.project, "judged_in": study.batch},
    )
    assert lab.api.post(f"{path}preview/", rule)["workers"] == []
    lenient = lab.api.post(f"{path}preview/", rule | {"min_judged": 3, "min_approved_percent": 60})["workers"]
    assert [(one["judged"], one["approved"]) for one in lenient] == [(3, 3), (3, 2)]
    both = {"min_judged": 3, "min_reviewed": 1, "min_accepted_percent": 50}
    assert lab.api.post(f"{path}preview/", rule | both)["workers"] == []
    assert [one["worker"] for one in lab.api.post(path, rule | {"min_judged": 3})["workers"]] == [study.careful.id]
    assert list(lab.api.post(path, rule | {"judged_in": lab.batch()}, 400)) == ["judged_in"]
    assert "min_reviewed" in lab.api.post(path, {"project": lab.project}, 400)


def test_the_console_decides_undoes_and_promotes(lab, study):
    client, project = signed_in(), f"/console/projects/{lab.project}/"
    assert "Approves: Does it make sense here?" in Tab(client, f"{project}batches/{study.batch}/votes/").text
    rule = "passing_sensible=4&passing_sensible=5&min_votes=3&accept_percent=75&fail_percent=25&verdict=exclude"
    preview = Tab(client, f"{project}batches/{study.batch}/votes/?{rule}")
    assert "Answers to accept 4 Answers to exclude 1" in preview.text and "payable $0.50" in preview.text
    assert "1 close case waits" in preview.press("Decide").text
    assert "Nothing was done" in preview.press("Decide").text
    decisions = Tab(client, f"{project}decisions/")
    assert decisions.text.count("by votes") == 1
    decisions.press("Undo").confirm()
    assert verdicts(study) == [""] * 6

    rule = f"min_reviewed=0&min_accepted_percent=0&judged_in={study.batch}&min_judged=3"
    page = Tab(client, f"{project}review/workers/?{rule}&whitelist={lab.whitelist(lab.worker())}")
    assert "3 of 3" in page.text and study.careless.name not in page.text
    assert "Promoted 1." in page.press("Promote them").text
