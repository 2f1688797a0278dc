"""An action on an entrance says first what it will move, and then does that or refuses."""

import pytest

from crowd.models import Answer
from crowd.pay.bonuses import add_adjustment
from crowd.review.decisions import decide
from marketplaces.models import Entrance, LinkFile, ProlificAccount, Reconciliation
from projects.models import Project, Staff
from tests.marketplaces.prolific_server import API_TOKEN, new_id
from tests.marketplaces.support import paid_payouts, payable_by_worker, save_token
from tests.support.console import Tab, signed_in

REFUSED = "Nothing was done, because this has changed"


@pytest.fixture
def tab(lab):
    return lambda path: Tab(signed_in(), f"/console/projects/{lab.project}/entrances/{path}")


def refuses(lab, route, etag, method="POST", **body):
    return lab.api.call(method, route, {"etag": etag, **body}, 409)["reason"] == "changed"


def test_stale_settings_are_refused_and_keep_what_was_typed(lab, task, tab):
    settings, etag = tab(f"{task.id}/"), lab.api.get(f"entrances/{task.id}/")["etag"]
    task.change(reward=35, is_open=False, etag=etag)
    assert refuses(lab, f"entrances/{task.id}/", etag, "PATCH", name="Stale")
    refused = settings.press("Save settings", name="Renamed")
    assert "Reward: now $0.35" in refused.text
    assert "are saved" in refused.press("Save settings").text
    assert list(Entrance.objects.values_list("name", "reward", "is_open")) == [("Renamed", 35, False)]


def test_settling_by_hand_says_what_it_moves_and_whom_it_cuts_off(lab, task, tab):
    done, working = task.complete(0), task.enter(task.links[1])
    first, second = (visit for (visit,) in task.visits("id"))
    preview = f"entrances/{task.id}/rewards/?visits={first}&visits={second}&paid=false"
    asked, shown = tab(f"{task.id}/visits/").press("Record as not paid", visits=[first, second]), lab.api.get(preview)
    assert "Visits 2 Rewards recorded as not paid $0.40 Earnings that are then owed in payouts $0.20" in asked.text
    assert "end without a code 1" in asked.text and (shown["visits"], shown["total"]) == ([first, second], 40)

    working.work(1)
    assert REFUSED in asked.confirm().text and payable_by_worker(lab) == {}
    assert refuses(lab, f"entrances/{task.id}/rewards/", shown["etag"], visits=[first, second], paid=False)
    body = {"visits": [first, second], "paid": False, "etag": lab.api.get(preview)["etag"]}
    lab.api.post(f"entrances/{task.id}/rewards/", body)
    assert payable_by_worker(lab) == {done.id: 20, working.id: 10}
    tab(f"{task.id}/visits/").press("Record as paid", visits=first).confirm()
    assert paid_payouts("link and code") == [{done.id: 20}]


def test_repricing_takes_only_the_reward_that_was_shown(lab, task, tab):
    task.complete(0)
    task.change(reward=200)
    asked, shown = tab(f"{task.id}/").press("Correct to"), lab.api.get(f"entrances/{task.id}/reprice/")
    assert "Their rewards $0.20 Their rewards once corrected $2.00" in asked.text
    task.change(reward=1)
    assert REFUSED in asked.confirm().text and refuses(lab, f"entrances/{task.id}/reprice/", shown["etag"])
    assert task.visits("reward") == [(20,)]


def test_results_are_recorded_only_at_the_sum_that_was_shown(lab, task, tab):
    report = task.reconcile(f"code\n{task.complete(0).code}\n")["id"]
    route = f"reconciliations/{report}/record/"
    asked, shown = tab(f"reconciliations/{report}/").press("Record"), lab.api.get(route)
    task.change(reward=900)
    lab.api.post(f"entrances/{task.id}/reprice/")
    assert "now $9.00" in asked.confirm().text and refuses(lab, route, shown["etag"])
    assert Reconciliation.objects.get().job is None
    assert lab.wait(lab.api.post(route, {"etag": lab.api.get(route)["etag"]}, 202))["result"] == {"rewards_paid": 1}


def test_a_form_for_links_that_is_sent_twice_makes_one_file(lab, task, tab):
    form, shown = tab(f"{task.id}/links/"), lab.api.get(f"entrances/{task.id}/links/")
    form.press("Make links", count=3)
    assert "Links made so far: now 8" in form.press("Make links", count=3).text
    assert shown["count"] == 5 and task.make_links(1, expect=409, etag=shown["etag"])["reason"] == "changed"
    assert LinkFile.objects.count() == 2


def test_an_approval_takes_the_visits_that_were_shown_and_are_still_undoubted(lab, study, tab):
    good, doubted, route = study.complete(), study.complete(), f"entrances/{study.id}/approve/"
    asked = tab(f"{study.id}/visits/").press("Approve finished")
    assert "Visits 2 Rewards that Prolific pays, before fees $2.00" in asked.text
    etag, another = lab.api.get(route)["etag"], study.complete()
    assert REFUSED in asked.confirm().text and refuses(lab, route, etag)

    job = study.start("approve", etag=lab.api.get(route)["etag"])
    study.complete()
    decide(Staff.objects.get(), Answer.objects.get(pk=doubted.answers[0]), "reject")
    lab.wait(job)
    assert paid_payouts("prolific") == [{good.id: 100, another.id: 100}]


def test_bonuses_are_refused_if_anyones_share_has_changed(lab, study, prolific, tab):
    first, second = study.complete(), study.complete()
    study.run("approve")
    route = f"entrances/{study.id}/bonuses/"
    asked, shown = tab(f"{study.id}/bonuses/").press("Pay through", leave_out=second.id), lab.api.get(route)
    assert "Pay $0.50 to 1 worker?" in asked.text
    add_adjustment(Staff.objects.get(), Project.objects.get(), "bonus", [first.id], 900, "key")
    assert REFUSED in asked.confirm().text and refuses(lab, route, shown["etag"]) and not study.payments()
    study.run("bonuses", etag=lab.api.get(route)["etag"], leave_out=[second.id])
    assert prolific.paid == {first.participant: 950}


def test_a_token_that_another_admin_has_saved_is_not_replaced_or_deleted_unseen(lab, study, tab):
    route = f"projects/{lab.project}/prolific/"
    page, etag = tab("prolific/"), lab.api.get(route)["etag"]
    save_token(lab, "a-newer-token")
    newer = ProlificAccount.objects.get().sealed_token
    assert REFUSED in page.press("Save token", token=API_TOKEN).text and REFUSED in page.press("Delete the").text
    assert refuses(lab, route, etag, "PUT", token=API_TOKEN, currency="USD")
    lab.api.call("DELETE", f"{route}?etag={etag}", expect=409)
    assert ProlificAccount.objects.get().sealed_token == newer
    tab("prolific/").press("Delete the")
    assert not ProlificAccount.objects.exists()


def test_a_sync_adds_only_those_who_were_shown(lab, study, prolific, tab):
    def add_a_member():
        visitor = study.enter()
        lab.api.post(f"whitelists/{whitelist}/members/", {"workers": [visitor.id]})
        return visitor.participant

    whitelist, group_id = lab.whitelist(), new_id()
    prolific.groups[group_id] = set()
    group = lab.api.post("participant-groups/", {"project": lab.project, "whitelist": whitelist, "group_id": group_id})
    lab.wait(group)
    page, route = tab("prolific/"), f"participant-groups/{group['id']}/"
    shown = add_a_member()
    assert "To add: now 1" in page.press("Sync now").text and refuses(lab, f"{route}sync/", group["etag"])
    job = lab.api.post(f"{route}sync/", {"etag": lab.api.get(route)["etag"]}, 202)
    add_a_member()
    lab.wait(job)
    assert prolific.groups[group_id] == {shown}
