import io
import json
from functools import partial

import pytest
from django.core.management import call_command

from crowd.models import Answer, Item, Lease, LedgerEntry, Participant, WhitelistChange, Worker
from crowd.pay.payouts import create_payout, mark_paid
from crowd.privacy.name_erasure import NameOccurrences
from crowd.privacy.withdrawal import withdraw
from crowd.review.decisions import decide
from crowd.tasks import sweep
from crowd.work.screening import screen_all_projects
from crowd.workers.invitations import issue_extra_token
from crowd.workers.whitelists import add_to_whitelist, create_whitelist
from jobs.models import Job
from marketplaces.models import ProlificParticipant
from projects.models import AuditEvent, audit
from releases import builder
from tests.annotation.gaze_marks import ANN, ANN_NEARBY, Marking
from tests.support.console import Tab, signed_in
from tests.support.races import at_once

YES = {"confirm": True}


@pytest.fixture
def dialogue(lab):
    """Two authors with an utterance each, and a responder who has answered both. Each wants one more response."""
    utterances, (author, other, responder) = lab.batch(pictures=3), lab.workers(3)
    author.answer(utterances)
    other.answer(utterances)
    screen_all_projects()
    responses = lab.batch("response", answers_per_item=2)
    responder.work_through(responses)
    return author, responder, utterances, responses


def everything_stored():
    dump = io.StringIO()
    call_command("dumpdata", stdout=dump)
    return json.dumps(json.loads(dump.getvalue()), ensure_ascii=False)


def test_it_ends_their_work_and_keeps_what_came_of_it_out_of_later_releases(lab, dialogue):
    author, responder, utterances, responses = dialogue
    whitelist, earlier = lab.whitelist(author), lab.release()
    author.claim(utterances)
    assert "confirm" in author.api.post("me/withdrawal/", {"confirm": False}, 400)
    reply = author.api.post("me/withdrawal/", YES)
    # A verbal and a non-verbal row hold their utterance, though another worker is named in them.
    assert [(one["id"], one["rows"]) for one in reply["releases"]] == [(earlier, 2)] and reply["erased_at"]
    assert (lab.slots(utterances)["open"], lab.slots(responses)["open"]) == (1, 1)
    change = WhitelistChange.objects.filter(whitelist=whitelist).latest("id")
    assert (change.added, change.actor, change.reason) == (False, None, "Withdrew")
    assert lab.api.get(f"whitelists/{whitelist}/")["size"] == 0
    author.claim(utterances, expect=401)

    later = lab.release()
    lab.api.post(f"releases/{earlier}/keep/", {"clause": "Finished datasets may keep my answers."})
    assert (len(lab.rows(earlier)), len(lab.rows(later))) == (2, 1)
    assert [one["id"] for one in lab.api.get(f"workers/{author.id}/withdrawal/")["releases"]] == [earlier]
    theirs = lab.api.post(f"workers/{responder.id}/withdrawal/", YES)["releases"]
    assert [(one["id"], one["rows"]) for one in theirs] == [(earlier, 4), (later, 2)]
    assert [one["id"] for one in lab.api.get("workers/withdrawn/")["results"]] == [responder.id, author.id]


def test_a_marker_sees_only_their_own_points_and_takes_the_merged_ones_with_them(lab, client):
    marking = Marking(lab, ANN, ANN_NEARBY)
    marking.converse()
    marking.decide(0, "accept", feedback="Well placed")
    release, marker = lab.release(), marking.marks[0].worker_id
    link = lab.api.post(f"workers/{marker}/link/")["link"]
    record = client.get(f"{link}record/").text
    assert "M0.2 0.3 " in record and "0.22" not in record and "/api/" not in record
    assert [one["id"] for one in lab.api.post(f"workers/{marker}/withdrawal/", YES)["releases"]] == [release]
    assert Item.objects.get(pk=Answer.objects.get(kind="utterance").item_id).withdrawn


def test_a_release_that_is_being_frozen_starts_again_without_them(lab, dialogue, monkeypatch):
    collection_record = builder.collection_record

    def withdraw_meanwhile(*arguments):
        withdraw(None, dialogue[0].id)
        return collection_record(*arguments)

    monkeypatch.setattr(builder, "collection_record", withdraw_meanwhile)
    assert len(lab.rows(lab.release())) == 1


@pytest.mark.parametrize("name", ["Hanako O'Neil", "山田花子"])
def test_no_trace_of_who_they_were_is_left(lab, owner, project, name):
    batch = lab.batch(pictures=2, rate=5)
    worker, bystander = lab.worker(name), lab.worker()
    marketplace_id = "5f0c0ffee5f0c0ffee5f0c0f"
    ProlificParticipant.objects.create(worker_id=worker.id, participant_id=marketplace_id)
    second_way_in = lab.api.as_holder_of(issue_extra_token(Worker.objects.get(pk=worker.id)))
    decide(owner, Answer.objects.get(pk=worker.answer(batch)), "accept", f"Well done, {name}!")
    worker.api.post(f"leases/{worker.claim(batch)['lease']}/draft/", {"draft": {"text": "My own address is"}})
    add_to_whitelist(owner, create_whitelist(owner, "Good"), [worker.id], f"{name} asked")
    audit(owner, "note", names=[f"{name}さん", bystander.name], id=marketplace_id)
    Job.objects.update(result={"rows": [{"name": name}]}, title=f"Answers of {name}")
    Participant.objects.update_or_create(project=project, worker_id=bystander.id, defaults={"reasons": [f"As {name}"]})
    ledger = list(LedgerEntry.objects.values())

    lab.api.post(f"workers/{worker.id}/withdrawal/", {**YES, "erase_now": True})
    stored = everything_stored()
    assert [trace for trace in (name, "5f0c0ffee", "My own address") if trace in stored] == []
    assert AuditEvent.objects.get(action="note").detail["names"] == [
        f"Withdrawn worker {worker.id}さん",
        bystander.name,
    ]
    assert not ProlificParticipant.objects.exists() and list(LedgerEntry.objects.values()) == ledger
    for api in (worker.api, second_way_in):
        api.get("me/record/", 401)


def test_a_name_that_could_mean_something_else_goes_only_from_their_own_records(lab, owner):
    ids = [lab.api.post("workers/", {"name": name})["id"] for name in ("accept", "Anna", "Anna Lee")]
    audit(owner, "note", verdict="accept", about="Anna Lee", rows=[{"worker": ids[1], "name": "Anna"}])
    for worker_id in ids[:2]:
        withdraw(owner, worker_id)
    rows = [{"worker": ids[1], "name": f"Withdrawn worker {ids[1]}"}]
    assert AuditEvent.objects.get(action="note").detail == {"verdict": "accept", "about": "Anna Lee", "rows": rows}


def test_their_identity_is_kept_until_they_are_paid(lab, client, owner, project):
    batch, worker = lab.batch(pictures=2, rate=25), lab.worker()
    worker.answer(batch)
    path = f"{worker.link}withdraw/"
    assert "$0.25 has not been paid" in client.get(path).text
    assert "Nothing has changed" in client.post(path).text
    assert "You have withdrawn" in client.post(path, {"confirm": "on"}).text
    assert worker.claim(batch, 403)["reason"] == "withdrawn"
    assert "$0.25" in client.get(worker.link, follow=True).text

    payout = create_payout(owner, project)
    sweep()
    assert lab.api.get(f"workers/{worker.id}/")["name"] == worker.name
    mark_paid(owner, payout)
    sweep()
    assert lab.api.get(f"workers/{worker.id}/")["name"] == f"Withdrawn worker {worker.id}"
    assert client.get(worker.link).status_code == 404


def test_they_can_give_up_the_pay_to_be_erased_at_once(lab, client):
    worker = lab.worker()
    worker.answer(lab.batch(pictures=1, rate=25))
    last_page = client.post(f"{worker.link}withdraw/", {"confirm": "on", "erase_now": "on"}).text
    assert "has been erased" in last_page and worker.api.token not in last_page
    assert client.get(worker.link).status_code == 404


def test_the_scheduler_completes_a_withdrawal_that_was_cut_short(lab):
    worker = lab.worker()
    worker.answer(lab.batch(pictures=1, rate=25))
    screen_all_projects()
    Worker.objects.update(state="withdrawn")
    sweep()
    assert Item.objects.get(author=worker.id).withdrawn and Worker.objects.get().erased_at is None


def test_racing_with_their_own_work_leaves_no_lease_and_one_record(lab, transactional_db):
    batch, worker = lab.batch(pictures=4), lab.worker()
    lease = worker.claim(batch)["lease"]
    requests = [
        (worker.api, f"leases/{lease}/submit/", {"answer": {"text": "Last words."}, "next": True}),
        (worker.api, f"batches/{batch}/claim/", None),
        (worker.api, "me/withdrawal/", YES),
        (lab.api, f"workers/{worker.id}/withdrawal/", YES),
    ]
    replies = at_once(lambda one: one[0].as_holder_of(one[0].token).request("POST", one[1], json=one[2]), requests)
    assert {reply.status_code for reply in replies} <= {200, 401, 403, 409}
    assert not Lease.objects.filter(state="active").exists() and lab.slots(batch)["leased"] == 0
    assert AuditEvent.objects.filter(action__in=["worker.withdraw", "worker.erase"]).count() == 2


def test_the_console_confirms_and_then_lists_the_releases(lab, dialogue):
    lab.release(name="Spring edition")
    admin, path = signed_in(), f"/console/workers/{dialogue[0].id}/withdraw/"
    page = Tab(admin, path)
    assert "Their 1 answer," in page.text and "Nothing has changed" in page.press("Withdraw this").text
    after = page.press("Withdraw this", confirm="on").text
    assert "was erased" in after and "Spring edition" in after
    assert path in admin.get("/console/workers/withdrawn/").text


def test_their_name_goes_from_audits_and_from_what_staff_wrote_about_others(lab, owner):
    name, batch = "Hanako Yamada", lab.batch(pictures=2)
    worker, other = lab.worker(name), lab.worker()
    worker.answer(batch)
    decide(owner, Answer.objects.get(pk=other.answer(batch)), "exclude", f"Copied from {name}")
    lab.api.post("audits/", {"project": lab.project, "name": f"Of {name}", "size": 1, "search": {"worker_name": name}})
    lab.api.post(f"workers/{other.id}/block/", {"reason": f"Second account of {name}"})
    worker.api.post("me/withdrawal/", YES)
    assert "Hanako" not in everything_stored()
    assert Worker.objects.get(pk=other.id).state_reason == f"Second account of Withdrawn worker {worker.id}"


def bonus(lab, worker, key="once", **more):
    body = {"workers": [worker.id], "amount": 500, "key": key, **more}
    return lab.api.as_holder_of(lab.api.token).request("POST", f"projects/{lab.project}/bonuses/", json=body)


def test_their_name_goes_from_ledger_notes_and_batches_in_any_letter_case(lab):
    worker, other = lab.worker("Hanako Müller"), lab.worker("Rose")
    lab.draft_batch(instructions="Write like HANAKO MÜLLER. Describe the rose.")
    assert bonus(lab, worker, note="Thanks, hanako müller").ok
    assert bonus(lab, other, "other", note="For helping Hanako Müller").ok
    for leaving in (worker, other):
        lab.api.post(f"workers/{leaving.id}/withdrawal/", {**YES, "erase_now": True})
    stored = everything_stored()
    assert "hanako" not in stored.lower() and "Describe the rose." in stored
    notes = [f"{start} Withdrawn worker {worker.id}" for start in ("Thanks,", "For helping")]
    assert list(LedgerEntry.objects.order_by("id").values_list("note", "amount")) == [(note, 500) for note in notes]


def test_an_erasure_does_not_forfeit_pay_that_its_page_did_not_show(lab):
    worker = lab.worker()
    worker.answer(lab.batch(pictures=1, rate=25))
    path = f"workers/{worker.id}/withdrawal/"
    shown = lab.api.post(path, YES)
    page = Tab(signed_in(), f"/console/workers/{worker.id}/withdraw/")
    assert bonus(lab, worker).ok
    assert "Owed: now $5.25" in page.press("Erase their identity", confirm="on").text
    lab.api.post(path, {**YES, "erase_now": True, "etag": shown["etag"]}, 409)
    assert lab.api.get(path)["erased_at"] is None


@pytest.mark.parametrize("erase_now", [False, True])
def test_a_bonus_just_before_the_erasure_keeps_their_identity(lab, monkeypatch, erase_now):
    worker = lab.worker()
    monkeypatch.setattr("crowd.privacy.withdrawal.BEFORE_ERASURE", [lambda _: bonus(lab, worker)])
    reply = lab.api.post(f"workers/{worker.id}/withdrawal/", {**YES, "erase_now": erase_now})
    assert (reply["owed"], reply["erased_at"]) == ({"USD": 500}, None)


def test_a_bonus_that_races_a_withdrawal_is_refused_or_keeps_their_identity(lab, transactional_db):
    for worker in lab.workers(12):
        steps = [
            partial(bonus, lab, worker, f"for {worker.id}"),
            partial(worker.api.request, "POST", "me/withdrawal/", json=YES),
        ]
        given, withdrawn = at_once(lambda step: step(), steps)
        assert withdrawn.status_code == 200 and given.status_code < 500
        is_owed, is_erased = LedgerEntry.objects.filter(worker=worker.id).exists(), withdrawn.json()["erased_at"]
        assert is_owed == given.ok and is_owed != bool(is_erased)


def test_a_record_written_between_the_search_and_the_erasure_loses_their_name_too(lab, owner):
    worker = lab.worker("Hanako Yamada")
    copies = NameOccurrences(worker.id, [worker.name])
    audit(owner, "note", about="Hanako Yamada")
    copies.replace_with("Nobody")
    assert AuditEvent.objects.get(action="note").detail == {"about": "Nobody"}


@pytest.mark.parametrize("name", ["Mark", "Main Round"])
def test_an_erasure_rewrites_no_ordinary_word_and_nothing_of_a_strangers(lab, staff_api, name):
    batch = lab.draft_batch(name="Main Round", instructions="Mark one person.")["id"]
    inviter = lab.api if name == "Mark" else staff_api("stranger", "admin")
    worker = inviter.post("workers/", {"name": name})["id"]
    assert inviter.post(f"workers/{worker}/withdrawal/", {"confirm": True})["erased_at"]
    kept = lab.api.get(f"batches/{batch}/")
    assert (kept["name"], kept["instructions"]) == ("Main Round", "Mark one person.")
