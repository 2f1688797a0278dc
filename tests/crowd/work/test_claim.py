from collections import Counter
from datetime import timedelta

import pytest
from django.db.models import F

from crowd.models import Seat, Slot
from crowd.work.leases import expire_all_leases
from testkit.lab import fresh_answer
from tests.support.leases import let_leases_run_out


def test_asking_again_gives_the_lease_already_held(lab):
    batch, worker = lab.batch(pictures=3), lab.worker()
    first, second = worker.claim(batch), worker.claim(batch)
    assert (first["lease"], first["item"]) == (second["lease"], second["item"])
    assert lab.slots(batch)["leased"] == 1


def test_a_skipped_slot_goes_to_others_and_never_back(lab):
    batch = lab.batch(pictures=1, answers_per_item=2)
    a, b, c, d = lab.workers(4)
    a.skip(a.claim(batch)["lease"])
    assert a.claim(batch)["reason"] == "no_work"
    held = [b.claim(batch), c.claim(batch)]
    assert all(claimed["lease"] for claimed in held)
    assert d.claim(batch)["lease"] is None
    b.skip(held[0]["lease"])
    assert a.claim(batch)["reason"] == "no_work"


def test_an_abandoned_item_is_offered_again_and_reaches_its_count(lab):
    batch = lab.batch(pictures=3, answers_per_item=2)
    leaver, *stayers = lab.workers(3)
    leaver.claim(batch)
    for worker in stayers:
        worker.work_through(batch)
    assert lab.slots(batch)["answered"] == 5
    let_leases_run_out()
    for worker in stayers:
        worker.work_through(batch)
    assert set(Counter(answer["item"] for answer in lab.answers()).values()) == {2}
    assert lab.slots(batch)["complete"]


def test_a_returning_worker_first_gets_back_the_item_they_left_half_written(lab):
    batch, worker = lab.batch(pictures=3), lab.worker()
    lease = worker.claim(batch)["lease"]
    worker.api.post(f"leases/{lease}/draft/", {"draft": {"text": "Half a"}})
    let_leases_run_out()
    expire_all_leases()
    assert lab.slots(batch)["open"] == 3
    again = worker.claim(batch)
    assert again["draft"] == {"text": "Half a"}
    assert again["seconds_left"] > 500


def test_the_only_worker_is_offered_their_expired_item_again(lab):
    batch, worker = lab.batch(pictures=2), lab.worker()
    left = worker.claim(batch)["item"]["id"]
    let_leases_run_out()
    expire_all_leases()
    assert worker.work_through(batch)[1:] == [left]


def test_with_only_leased_slots_left_the_answer_is_later_and_the_batch_is_not_complete(lab):
    batch = lab.batch(pictures=2)
    holder, other = lab.workers(2)
    held = holder.claim(batch)
    other.work_through(batch)
    refusal = other.claim(batch)
    assert (refusal["lease"], refusal["reason"]) == (None, "try_again_later")
    assert "Try again later" in refusal["detail"]
    assert not lab.slots(batch)["complete"]
    holder.submit(held["lease"], fresh_answer(held["item"]))
    assert other.claim(batch)["reason"] == "no_work"
    assert lab.slots(batch)["complete"]


def test_each_refusal_has_its_own_message_in_both_languages(lab):
    worker = lab.worker()
    batches = [lab.draft_batch()["id"], lab.batch(), lab.batch(), lab.batch(), lab.batch(whitelist=lab.whitelist())]
    lab.api.post(f"batches/{batches[2]}/pause/")
    lab.api.post(f"batches/{batches[3]}/close/")
    replies = [
        worker.api.request("POST", f"batches/{batch}/claim/", headers={"Accept-Language": language}).json()
        for language in ("en", "ja")
        for batch in batches
    ]
    assert [reply["reason"] for reply in replies[:5]] == ["not_open", "no_work", "paused", "closed", "not_admitted"]
    assert len({reply["detail"] for reply in replies}) == 10


def test_a_slot_stranded_behind_the_cursor_is_found_by_a_limited_rewind(lab):
    batch = lab.batch(pictures=3)
    worker = lab.worker()
    # As if other claims had locked these while the cursor passed, and then rolled back.
    first, second, _ = Slot.objects.order_by("position")
    Slot.objects.filter(pk__in=[first.pk, second.pk]).update(state="cancelled")
    worker.answer(batch)
    Slot.objects.filter(pk=first.pk).update(state="open")
    assert worker.work_through(batch) == [first.item_id]
    Slot.objects.filter(pk=second.pk).update(state="open")
    assert worker.claim(batch)["lease"] is None
    Seat.objects.update(rewound_at=F("rewound_at") - timedelta(minutes=1))
    assert worker.claim(batch)["item"]["id"] == second.item_id


def test_a_hidden_gaze_line_is_not_sent(lab):
    batch = lab.batch(pictures=1, options={"show_gaze_line": False})
    item = lab.worker().claim(batch)["item"]
    assert (item["eye"], item["gaze"]) == ([0.25, 0.5], None)


def test_progress_counts_what_this_worker_can_still_do(lab):
    batch, worker = lab.batch(pictures=4, answers_per_item=3), lab.worker()
    worker.answer(batch)
    worker.claim(batch)
    assert worker.api.get(f"batches/{batch}/progress/") == {"answered": 1, "left": 3, "at_least": False}


class TestWhitelists:
    def test_only_members_are_admitted_and_changes_apply_at_once(self, lab):
        member, outsider = lab.workers(2)
        whitelist = lab.whitelist(member)
        batch = lab.batch(pictures=3, whitelist=whitelist)
        assert outsider.claim(batch, expect=403)["lease"] is None
        outsider.api.get(f"batches/{batch}/progress/", expect=403)
        held = member.claim(batch)
        lab.api.post(f"whitelists/{whitelist}/members/", {"workers": [outsider.id]})
        lab.api.call("DELETE", f"whitelists/{whitelist}/members/{member.id}/", expect=204)
        assert outsider.claim(batch)["lease"]
        assert member.api.post(f"leases/{held['lease']}/draft/", {"draft": {}})["seconds_left"] == 0
        # What they were writing is kept, but nothing follows it.
        assert member.submit(held["lease"], fresh_answer(held["item"]), next=True)["next"]["reason"] == "not_admitted"

    def test_an_empty_one_admits_nobody(self, lab):
        assert lab.worker().claim(lab.batch(pictures=1, whitelist=lab.whitelist()), 403)["reason"] == "not_admitted"

    @pytest.mark.parametrize(
        "setting", [{"whitelist": 987}, {"whitelists": 1}, {"whitelist": "trusted"}, {"whitelist": ""}]
    )
    def test_a_mistaken_one_never_makes_an_open_batch(self, lab, setting):
        assert lab.draft_batch(expect=400, **setting).keys() == setting.keys()
        assert lab.api.get("batches/")["count"] == 0

    def test_an_unknown_worker_adds_nobody(self, lab):
        whitelist = lab.whitelist()
        reasons = lab.api.post(f"whitelists/{whitelist}/members/", {"workers": [lab.worker().id, 987]}, 400)
        assert "987" in reasons["workers"][0]
        assert lab.api.get(f"whitelists/{whitelist}/")["size"] == 0
