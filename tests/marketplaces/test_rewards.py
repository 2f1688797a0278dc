import pytest

from crowd.models import Answer
from crowd.pay.payouts import create_payout, mark_paid
from crowd.review.decisions import decide
from marketplaces.models import Entrance, Visit
from marketplaces.rewards import record_rewards
from projects.models import Project, Staff
from testkit.entrances import LinkEntrance
from tests.marketplaces.support import ProlificStudy, earned_by, paid_payouts, payable_by_worker
from tests.support.console import Tab, signed_in
from tests.support.races import at_once


def wide(text):
    return "".join(chr(ord(character) + 0xFEE0) for character in text)


def test_results_are_matched_reported_and_recorded_once(lab, task):
    neat, sloppy, mistaken = (task.complete(number) for number in range(3))
    silent = task.enter(task.links[3]).work()
    ids = task.questions
    rows = [
        "タスク結果,,",
        "設問ID,回答者,回答",
        ",a,=1+1",
        f"{ids[4]},b,{neat.code}",
        f"{ids[0]},c,{neat.code}",
        f"{ids[1]},d,　{wide(sloppy.code[:5].lower())} {sloppy.code[5:]} ",
        f"{ids[2]},e,{mistaken.code[:-1]}",
        f"{ids[4]},f,DXAAAAAAAAAA",
        ",g,",
    ]
    report = task.reconcile("\r\n".join(rows), "cp932")
    assert [(row["line"], row["finding"], row["worker"]) for row in report["rows"]] == [
        (3, "unknown_code", None),
        (4, "duplicate", neat.id),
        (5, "matched", neat.id),
        (6, "matched", sloppy.id),
        (7, "mistyped", mistaken.id),
        (8, "not_finished", None),
        (9, "no_code", None),
        (None, "unreported", silent.id),
    ]
    download = lab.api.request("GET", f"reconciliations/{report['id']}/report/").content
    assert download.startswith(b"\xef\xbb\xbfline,finding,") and b",'=1+1," in download
    assert paid_payouts("link and code") == [] and payable_by_worker(lab) == {}

    assert (task.record(report), task.record(report)) == ({"rewards_paid": 3}, {"rewards_paid": 0})
    assert paid_payouts("link and code") == [{neat.id: 20, sloppy.id: 20, mistaken.id: 20}]
    again = task.reconcile("\n".join(rows))
    assert again["counts"]["already_paid"] == 3
    lab.api.post(f"reconciliations/{again['id']}/record/", expect=409)

    assert payable_by_worker(lab) == {} and task.settle(paid=False) == 1
    assert payable_by_worker(lab) == {silent.id: 20}


def test_a_fixed_code_is_matched_by_its_row(lab, task):
    task = LinkEntrance(lab, task.batch, fixed_code="SAKURA24")
    first, second = task.complete(0), task.complete(1)
    assert first.code == second.code == "SAKURA24"
    rows = [f"http://testserver{task.links[number]}\tsakura24" for number in (1, 2, 1)]
    report = task.reconcile("\n".join(["url\t回答", *rows]), "utf-16")
    assert [(row["finding"], row["worker"]) for row in report["rows"]] == [
        ("matched", second.id),
        ("not_finished", None),
        ("duplicate", second.id),
        ("unreported", first.id),
    ]
    assert "question id or link" in task.reconcile("who,code\na,SAKURA24\n", expect=400)["file"][0]
    assert "another task" in task.reconcile("who,code\na,UME\n", expect=400)["file"][0]
    assert "cannot change" in task.change(400, fixed_code="UME")["fixed_code"][0]


@pytest.mark.parametrize(("reward", "still_owed", "in_all"), [(15, 5, 20), (30, 0, 30)])
def test_a_paid_reward_covers_the_earnings_and_any_rest_stays_owed(
    lab, task, reward, still_owed, in_all, transactional_db
):
    task.change(reward=reward)
    visitor = task.complete(0)
    entrance, admin, visits = Entrance.objects.get(), Staff.objects.get(), [Visit.objects.get().pk]
    assert sorted(at_once(lambda _: record_rewards(admin, entrance, visits), range(3))) == [0, 0, 1]
    assert paid_payouts("link and code") == [{visitor.id: reward}]
    assert (payable_by_worker(lab).get(visitor.id, 0), earned_by(visitor)) == (still_owed, in_all)


def test_only_the_visits_own_answers_are_reserved_and_covered(lab, task):
    visitor = task.complete(0)
    assert task.settle(paid=False) == 1
    task.enter(task.links[1], visitor.browser).work(1)
    assert payable_by_worker(lab) == {visitor.id: 20}
    visitor.work(1)
    task.settle(paid=True, visits=[task.visits("id")[1][0]])
    assert paid_payouts("link and code") == [{visitor.id: 20}] and payable_by_worker(lab) == {visitor.id: 20}


def test_held_and_rejected_answers_are_covered_as_if_the_review_came_later(lab, task):
    lab.api.call("PATCH", f"batches/{task.batch}/", {"hold_for_review": True})
    visitor, admin = task.complete(0), Staff.objects.get()
    rejected, held = Answer.objects.order_by("id")
    decide(admin, rejected, "reject")
    task.settle(paid=True)
    assert paid_payouts("link and code") == [{visitor.id: 20}] and payable_by_worker(lab) == {visitor.id: -10}
    decide(admin, rejected, "accept")
    decide(admin, held, "accept")
    assert payable_by_worker(lab) == {}


def test_a_reward_for_answers_that_a_file_has_paid_is_an_advance(lab, task):
    visitor, admin = task.complete(0), Staff.objects.get()
    task.settle(paid=False)
    mark_paid(admin, create_payout(admin, Project.objects.get()))
    task.settle(paid=True)
    assert paid_payouts("file") == paid_payouts("link and code") == [{visitor.id: 20}]
    assert (payable_by_worker(lab), earned_by(visitor)) == ({visitor.id: -20}, 20)


def test_without_a_reward_nothing_is_reserved(lab, task):
    task.change(reward=0)
    visitor = task.complete(0)
    assert payable_by_worker(lab) == {visitor.id: 20}


def test_an_unset_reward_pays_what_the_answers_earn_at_a_rate_that_came_later(lab):
    task = LinkEntrance(lab, lab.batch(pictures=4, answers_per_item=5))
    unpaid = task.complete(0)
    lab.api.call("PATCH", f"batches/{task.batch}/", {"rate": 10})
    visitor = task.complete(1)
    assert payable_by_worker(lab) == {}
    report, base = (
        task.reconcile(f"code\n{unpaid.code}\n{visitor.code}\n"),
        f"/console/projects/{lab.project}/entrances/",
    )
    assert "recorded as paid $0.20" in Tab(signed_in(), f"{base}reconciliations/{report['id']}/").press("Record").text
    assert "No reward is set" in signed_in().get(f"{base}{task.id}/").text
    assert task.record(report) == {"rewards_paid": 2}
    assert paid_payouts("link and code") == [{visitor.id: 20}] and payable_by_worker(lab) == {}


def test_a_visit_keeps_the_reward_that_it_began_with(lab, study):
    early = study.complete()
    study.change(reward=20)
    study.on_prolific["reward"] = 20
    late = study.complete()
    study.run("approve")
    assert paid_payouts("prolific") == [{early.id: 100, late.id: 20}] and payable_by_worker(lab) == {
        early.id: 50,
        late.id: 130,
    }


def test_a_mistyped_reward_is_corrected_for_pending_visits_only(lab, task):
    settled = task.complete(0)
    task.settle(paid=True)
    pending, page = task.complete(1), f"/console/projects/{lab.project}/entrances/{task.id}/"
    task.change(reward=200)
    assert "1 pending visit began" in signed_in().get(page).text
    assert "began with" not in Tab(signed_in(), page).press("Correct to").confirm().text
    assert task.visits("reward") == [(20,), (200,)]
    task.change(reward=30)
    assert lab.api.post(f"entrances/{task.id}/reprice/") == {"changed": 1}
    task.settle(paid=True)
    assert paid_payouts("link and code") == [{settled.id: 20}, {pending.id: 30}]


def test_earnings_beyond_the_reward_wait_for_the_review(lab, prolific):
    study = ProlificStudy(lab, prolific, lab.batch(pictures=4, answers_per_item=5, rate=500, hold_for_review=True))
    visitor, admin = study.complete(), Staff.objects.get()
    prolific.set_status(visitor.query, "APPROVED")
    study.run("check")
    for answer, verdict in zip(Answer.objects.order_by("id"), ("accept", "reject"), strict=True):
        assert lab.api.post(f"entrances/{study.id}/bonuses/", {}, 409)["reason"] == "nothing_owed"
        assert lab.api.get(f"projects/{lab.project}/balances/")["results"][0]["held"] == 900
        decide(admin, answer, verdict)
    study.run("bonuses")
    assert paid_payouts("prolific bonus") == [{visitor.id: 400}]
