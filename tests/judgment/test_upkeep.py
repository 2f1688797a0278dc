"""Judgments when what they judge is corrected, removed, erased, withdrawn, copied or deleted."""

import json

from django.core.files.storage import default_storage

from annotation.models import Picture
from crowd.models import Batch, Item, Worker, WorkerState
from crowd.privacy.erasure import find_leftovers
from crowd.privacy.withdrawal import withdraw
from crowd.quality.refresh import refresh_ranking
from judgment.items import update_items_of_the_withdrawn
from judgment.models import JudgedItem
from judgment.records import usable_judgments
from paraphrase.models import Dialog
from testkit import dialogs, files
from tests.support.imports import undo
from tests.support.judging import (
    RATING,
    import_responses,
    judge_all,
    judging,
    release_to_test,
    selection_run,
    texts_judged,
)
from tests.support.onboarding import add_onboarding
from tests.support.paraphrasing import ANOTHER, filmed, import_templates, write_one
from tests.support.pay import project_of
from tests.support.releases import manifest_of
from tests.support.reviewer import Reviewer, owed_to

SECRET = "Call Maria Lopez on the third floor"


def count_usable(batch):
    return len(list(usable_judgments(Batch.objects.get(pk=batch))))


def stored_texts():
    return json.dumps(list(JudgedItem.objects.values_list("context", "candidates")))


def with_one_written(lab, pictures):
    """Return a worker who has added one response to some imported ones, and its id."""
    import_responses(lab, pictures)
    writer = lab.worker()
    return writer, writer.answer(lab.batch("response", answers_per_item=1), {"verbal": SECRET, "non_verbal": "Wave"})


def test_a_correction_reaches_the_items_from_answers_and_not_those_from_a_release(lab):
    import_responses(lab, 1)
    batches = [judging(lab, "rate", answers={}), judging(lab, "rate", release=release_to_test(lab))]
    utterance, response = lab.answers("kind=utterance")[0], lab.answers("kind=response")[0]
    lab.api.post(f"answers/{utterance['id']}/correction/", {"answer": {"text": "Is it so?"}})
    lab.api.post(f"answers/{response['id']}/correction/", {"answer": {"verbal": "It is.", "non_verbal": "Nod"}})
    live, frozen = (lab.worker().claim(batch)["item"] for batch in batches)
    assert (live["utterance"], live["candidates"], live["candidate_actions"]) == ("Is it so?", ["It is."], ["Nod"])
    assert (frozen["utterance"], frozen["candidates"]) == (utterance["answer"]["text"], [response["answer"]["verbal"]])


def test_a_correction_reaches_a_dialogs_turns(lab):
    import_templates(lab)
    _, _, answer = write_one(lab)
    batch = judging(lab, "rate", answers={"kind": "paraphrase"})
    turns = ["What would that blue hat set me back?", *ANOTHER[1:]]
    lab.api.post(f"answers/{answer}/correction/", {"answer": {"turns": turns}})
    last = judge_all(lab.worker(), batch)[-1]["item"]
    assert [*last["history"], last["utterance"], *last["candidates"]] == turns


def test_a_verdict_on_a_judged_answer_keeps_its_judgments_and_one_on_a_judgment_does_not(lab):
    import_responses(lab, 2)
    batch = judging(lab, "rate", answers={})
    judge_all(lab.worker(), batch)
    refresh_ranking(lab.project)
    Reviewer(lab).decide("exclude", [answer["id"] for answer in lab.answers("kind=response")])
    assert count_usable(batch) == 2
    review = Reviewer(lab).decide("reject", [lab.answers("kind=judgment")[0]["id"]])
    assert count_usable(batch) == 1
    Reviewer(lab).undo(review)
    assert count_usable(batch) == 2


def test_a_removed_picture_takes_its_items_out_until_it_is_restored(lab):
    import_responses(lab, 3)
    batches = [judging(lab, "rate", answers={}), judging(lab, "select", release=release_to_test(lab))]
    speaker = JudgedItem.objects.first().scene_id
    own = JudgedItem.objects.filter(scene=speaker).first().pk
    lab.api.post(f"items/{speaker}/remove/")
    assert [lab.slots(batch)["open"] for batch in batches] == [2, 2]
    assert lab.slots(judging(lab, "rate", answers={}))["open"] == 2
    for action in ("remove", "keep"):
        lab.api.post(f"items/{own}/{action}/")
    assert Item.objects.get(pk=own).withdrawn
    lab.api.post(f"items/{speaker}/keep/")
    assert [lab.slots(batch)["open"] for batch in batches] == [3, 3]


def test_the_preview_of_a_removal_counts_the_judgments_that_it_cancels(lab):
    import_responses(lab, 3, responses=2)
    speaker = lab.items("utterance")[0]["id"]
    removal, restoring = (f"projects/{lab.project}/items/{verb}/?items={speaker}" for verb in ("remove", "restore"))
    before = lab.api.get(removal)
    batches = [judging(lab, mode, {"answers_per_item": 3, "rate": 5}, answers={}) for mode in ("rate", "compare")]
    preview = lab.api.get(removal)
    assert (preview["later_items"] - before["later_items"], preview["slots"], preview["slots_cost"]) == (3, 9, 45)
    lab.api.post(f"projects/{lab.project}/items/remove/", {"items": [speaker], "etag": preview["etag"]})
    assert [lab.slots(batch)["open"] for batch in batches] == [18 - 6, 9 - 3]
    assert lab.api.get(restoring)["slots_cost"] == 45


def test_the_download_of_answers_has_a_judgments_candidates_unless_their_writer_withdrew(lab):
    writer, answer = with_one_written(lab, 3)
    batch = judging(lab, "select", release=release_to_test(lab))
    claims = judge_all(lab.worker(), batch, lambda item: 1)

    def download(ending):
        return lab.api.request("GET", f"projects/{lab.project}/answers.{ending}?batch={batch}").content.decode()

    rows = [json.loads(line) for line in download("jsonl").splitlines()]
    chosen = [(row["utterance"], row["candidates"][row["choice"]]) for row in rows]
    assert chosen == [(claim["item"]["utterance"], claim["item"]["candidates"][1]) for claim in claims]
    (own,) = (row for row in rows if row["candidate_ids"][row["right"]] == answer)
    assert (own["candidates"][own["right"]], own["systems"][own["right"]]) == (SECRET, "Human")
    assert SECRET in download("csv")
    withdraw(None, writer.id)
    assert SECRET not in download("csv") + download("jsonl")


def test_undoing_an_import_takes_its_judged_answers_out_of_use(lab):
    import_responses(lab, 2)
    batch, judge = judging(lab, "rate", answers={}), lab.worker()
    judge.answer(batch, RATING)
    facts, result = undo(lab)
    assert facts["Paid answers that are left out, and stay paid"] == result["paid_answers_left_out"] == 1
    assert judge.claim(batch)["lease"] is None and count_usable(batch) == 0


def test_undoing_an_import_of_further_responses_takes_only_those_from_the_judges(lab):
    import_responses(lab, 2)
    first = sorted(answer["answer"]["verbal"] for answer in lab.answers("kind=response"))
    lab.import_dialogue(files.dialogue(2, 2))
    batch = judging(lab, "rate", {"answers_per_item": 2}, answers={})
    assert len(judge_all(lab.worker(), batch)) == 4
    facts, _ = undo(lab)
    assert facts["Paid answers that are left out, and stay paid"] == 2
    assert count_usable(batch) == 2 and texts_judged(lab.worker(), batch) == first


def test_an_onboarding_stops_showing_a_judged_item_whose_writer_withdrew(lab):
    writer, _ = with_one_written(lab, 1)
    batch, judge = judging(lab, "rate", answers={"text": SECRET}), lab.worker()
    example = {"good": True, "text": "Rate it 5", "reason": "It fits.", "item": lab.items("judgment")[0]["id"]}
    lab.api.call("PATCH", f"batches/{batch}/", {"onboarding": add_onboarding(lab, examples=[example])["id"]})
    assert SECRET in json.dumps(judge.api.get(f"batches/{batch}/onboarding/"))
    withdraw(None, writer.id)
    assert SECRET not in json.dumps(judge.api.get(f"batches/{batch}/onboarding/"))


def test_a_withdrawal_takes_out_what_shows_the_workers_text_and_holds_the_release(lab):
    writer, _ = with_one_written(lab, 2)
    release = release_to_test(lab)
    run, select = selection_run(lab, release, lambda n: 1), {"mode": "select", "release": release}
    rating, judge = judging(lab, "rate", {"rate": 5}, answers={}), lab.worker()
    selecting, draft = judging(lab, **select), lab.draft_batch("judgment", judge=select)["id"]
    started = lab.api.post(f"batches/{lab.draft_batch('judgment', judge=select)['id']}/open/")
    judge_all(judge, rating)
    withdraw(None, writer.id)
    assert "withdrew" in lab.wait(started, "failed")["error"]
    assert (count_usable(rating), owed_to(judge)) == (2, 15)
    left = texts_judged(lab.worker(), selecting)
    assert left and SECRET not in left
    assert SECRET not in texts_judged(lab.worker(), judging(lab, "rate", answers={}))
    for source in (select, {"mode": "compare", "runs": [run]}):
        assert "withdrew" in lab.draft_batch("judgment", 409, judge=source)["detail"]
    lab.api.post(f"batches/{draft}/open/", expect=409)


def test_the_sweep_completes_a_withdrawal_that_was_cut_short(lab):
    writer, _ = with_one_written(lab, 1)
    batch = judging(lab, "rate", answers={})
    Worker.objects.filter(pk=writer.id).update(state=WorkerState.WITHDRAWN)
    update_items_of_the_withdrawn()
    assert lab.slots(batch)["open"] == 1


def test_judgments_change_no_row_of_a_release(lab):
    import_responses(lab, 3)
    before = release_to_test(lab)
    judge_all(lab.worker(), judging(lab, "rate", answers={}))
    after = release_to_test(lab)
    assert lab.rows(after) == lab.rows(before)
    assert manifest_of(lab, after)["tasks"].keys() == manifest_of(lab, before)["tasks"].keys()


def test_a_judge_who_withdraws_takes_their_judgments_along(lab):
    import_responses(lab, 2)
    batch, judge = judging(lab, "rate", answers={}), lab.worker()
    judge_all(judge, batch)
    withdraw(None, judge.id)
    assert count_usable(batch) == 0


def test_an_erased_text_goes_from_every_item_that_shows_it(lab):
    _, answer = with_one_written(lab, 3)
    rating, judge = judging(lab, "rate", answers={"text": SECRET}), lab.worker()
    judging(lab, "select", release=release_to_test(lab))
    lease = judge.claim(rating)["lease"]
    assert stored_texts().count(SECRET) == 4
    erasing = lab.api.post(f"answers/{answer}/erase/", {"confirm": True, "passage": "Maria Lopez", "everywhere": False})
    assert "Maria" not in stored_texts()
    judge.submit(lease, RATING, 409)
    lab.wait(erasing)
    assert list(find_leftovers()) == []
    assert len(lab.items("judgment")) == 1


def test_an_erased_picture_goes_from_its_items_and_from_the_disk(lab):
    import_responses(lab, 3)
    batches = [judging(lab, "rate", answers={}), judging(lab, "select", release=release_to_test(lab))]
    judges = lab.workers(2)
    claims = [claim for judge, batch in zip(judges, batches, strict=True) for claim in judge_all(judge, batch)]
    picture = Picture.objects.get(project=lab.project, path="p/1.png")
    lab.wait(lab.api.post(f"pictures/{picture.pk}/erase/", {"confirm": True}))
    assert not default_storage.exists(picture.storage_name) and list(find_leftovers()) == []
    assert list(map(count_usable, batches)) == [2, 2]
    (lease,) = (claim["lease"] for claim in claims[:3] if claim["item"]["utterance"].endswith("number 1."))
    assert judges[0].api.request("GET", f"leases/{lease}/media/").status_code == 404
    assert len(lab.answers("kind=judgment")) == 6


def test_a_dialogs_erased_video_takes_its_turns_out(lab):
    lab.import_file("dialogs", *filmed(), text="template")
    write_one(lab)
    batch = judging(lab, "rate", answers={"kind": "paraphrase"})
    lab.wait(lab.api.post(f"dialogs/{Dialog.objects.get().pk}/erase/", {"confirm": True}))
    assert lab.worker().claim(batch)["lease"] is None and dialogs.GOOD[0] not in stored_texts()


def test_a_run_and_a_release_can_be_deleted_once_their_batches_are_closed(lab):
    import_responses(lab, 3)
    release = release_to_test(lab)
    run = selection_run(lab, release, lambda n: 1)
    batches = {f"runs/{run}/": judging(lab, "compare", runs=[run])}
    batches[f"releases/{release}/"] = judging(lab, "select", release=release)
    for path, batch in batches.items():
        lab.worker().answer(batch, {"choice": 0})
        assert "Batches of judgments" in lab.api.call("DELETE", path, expect=409)["detail"]
        lab.api.post(f"batches/{batch}/close/")
        lab.wait(lab.api.call("DELETE", path))
        assert lab.open(batch)["items"] == 3
        assert len(judge_all(lab.worker(), batch)) == 2 and count_usable(batch) == 3


def test_a_deleted_batch_takes_its_items_along_and_a_deleted_project_everything(lab, monkeypatch):
    import_responses(lab, 3)
    lab.api.call("DELETE", f"batches/{judging(lab, 'rate', answers={})}/", expect=204)
    in_chunks = judging(lab, "rate", answers={})
    monkeypatch.setattr("crowd.batches.deleting.CHUNK", 2)
    lab.wait(lab.api.call("DELETE", f"batches/{in_chunks}/", expect=202))
    assert not Item.objects.filter(kind="judgment").exists()

    judge_all(lab.worker(), judging(lab, "select", release=release_to_test(lab)))
    picture, name = Picture.objects.first(), project_of(lab).name
    lab.wait(lab.api.call("DELETE", f"projects/{lab.project}/", {"confirm": name}))
    assert not JudgedItem.objects.exists() and not default_storage.exists(picture.storage_name)


def test_a_copy_of_a_batch_has_items_of_its_own_and_a_copy_of_a_project_keeps_its_searches(lab):
    import_responses(lab, 3)
    writing = lab.batch("response")
    judging(lab, "rate", answers={"batch": writing, "live": True})
    selecting = judging(lab, "select", release=release_to_test(lab))
    assert lab.open(lab.api.post(f"batches/{selecting}/copy/")["id"])["items"] == 3
    copy = lab.api.post(f"projects/{lab.project}/copy/", {"name": "Again"})["id"]
    written, judged = Batch.objects.filter(project=copy).order_by("id")
    assert judged.judge == {"mode": "rate", "answers": {"kind": "response", "batch": written.pk, "live": True}}
