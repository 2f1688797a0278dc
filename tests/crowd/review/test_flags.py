from tests.support.reviewer import owed_to


def flag(worker, batch, reason="Nobody is in the picture", expect=200):
    claimed = worker.claim(batch)
    worker.api.post(f"leases/{claimed['lease']}/flag/", {"reason": reason}, expect)
    return claimed["item"]["id"]


def test_a_flagged_item_stays_on_offer_to_others_until_it_is_removed(lab):
    batch, (flagger, other) = lab.batch(pictures=1), lab.workers(2)
    flag(flagger, batch, " ", 400)
    item = flag(flagger, batch)
    assert (flagger.claim(batch)["lease"], lab.slots(batch)["open"]) == (None, 1)
    assert [(one["item"], one["worker"]) for one in lab.api.get("flags/?state=open")["results"]] == [(item, flagger.id)]
    lab.api.post(f"items/{item}/remove/")
    assert (other.claim(batch)["reason"], lab.api.get("flags/?state=open")["count"]) == ("no_work", 0)
    lab.api.post(f"items/{item}/keep/")
    assert other.work_through(batch) == [item]


def test_a_removed_items_answers_and_their_responses_leave_releases_but_stay_paid(lab):
    lines, author = lab.batch(pictures=1, rate=4), lab.worker()
    (item,) = author.work_through(lines)
    replies = lab.batch("response", answers_per_item=2)
    lab.worker().answer(replies)
    lab.import_dialogue([("Is it far?", "elsewhere.jpg", "1", "Not very.", "Point")])
    lab.api.post(f"items/{item}/remove/")
    assert (len(lab.rows(lab.release())), lab.slots(replies)["open"], owed_to(author)) == (1, 0, 4)
    lab.api.post(f"items/{item}/keep/")
    assert (len(lab.rows(lab.release())), lab.slots(replies)["open"]) == (2, 1)


def test_keeping_an_item_does_not_bring_back_one_whose_utterance_is_out(lab, reviewer):
    utterance = lab.worker().answer(lab.batch(pictures=1))
    replies = lab.batch("response", answers_per_item=1)
    item = flag(lab.worker(), replies)
    lab.api.post(f"items/{item}/remove/")
    review = reviewer.decide("exclude", [utterance])
    assert lab.api.post(f"items/{item}/keep/")["withdrawn"]
    reviewer.undo(review)
    assert lab.slots(replies)["open"] == 1


def test_keeping_does_not_bring_back_a_speaker_whose_marks_have_fallen(lab, reviewer):
    lab.import_photos(1)
    marks = lab.batch("gaze", answers_per_item=2)
    lines, (stays, leaves) = lab.batch(follows=marks, answers_per_item=2), lab.workers(2)
    mark = stays.answer(marks)
    leaves.answer(marks)
    (speaker,) = lab.worker().work_through(lines)
    leaves.api.post("me/withdrawal/", {"confirm": True})
    reviewer.decide("accept", [mark])
    lab.api.post(f"items/{speaker}/remove/")
    assert lab.api.post(f"items/{speaker}/keep/")["withdrawn"]
