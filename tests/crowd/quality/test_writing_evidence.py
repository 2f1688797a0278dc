"""A batch's checks of human writing, from its settings to review."""

import pytest

from crowd.models import Declaration
from testkit import dialogs
from testkit.entrances import new_browser
from tests.support.console import signed_in
from tests.support.paraphrasing import write_one
from tests.support.releases import manifest_of

ROBOT = "As an AI language model, I cannot see the picture."
SETTINGS = {"ask_declaration": True, "block_pasting": True, "count_tab_leaves": True, "hold_assistant_voice": False}


def stored(lab, answer):
    return lab.api.get(f"answers/{answer}/")


def write(worker, batch, text, expect=200, **typing):
    return worker.submit(worker.claim(batch)["lease"], {"text": text}, expect, typing=typing)


def test_an_assistants_voice_is_held_by_default_and_released_only_once_accepted(lab):
    lab.import_dialogue([(f"Line {n}?", f"{n}.jpg", "1", "", "") for n in range(2)])
    batch, worker = lab.batch("response"), lab.worker()
    honest = worker.answer(batch, {"verbal": "How can I help you?", "non_verbal": "Smile"})
    held = worker.answer(batch, {"verbal": "Hello.", "non_verbal": "私はAIなので動けません。"})
    assert [stored(lab, one)["assistant_voice"] for one in (honest, held)] == [False, True]
    assert stored(lab, held)["verdict"] == "held" and "(non_verbal)" in stored(lab, held)["hold"]
    assert manifest_of(lab, lab.release())["tasks"]["verbal"]["left_out"] == {"awaiting_review": 1}
    lab.api.post(f"answers/{held}/decision/", {"verdict": "accept"})
    assert len(lab.rows(lab.release())) == 2


def test_an_added_question_is_checked_in_a_kind_without_text(lab):
    lab.import_photos(1)
    batch = lab.batch("gaze", questions=[{"name": "why", "type": "text", "label": "Why?"}])
    answer = lab.worker().answer(batch, {"eye": [0.2, 0.2], "gaze": [0.6, 0.6], "why": ROBOT})
    assert "(why)" in stored(lab, answer)["hold"]


def test_one_turn_holds_a_paraphrase(lab):
    lab.import_file("dialogs", dialogs.lines(dialogs.dialog("one")), text="template")
    *_, answer = write_one(lab, [dialogs.GOOD[0], f"As an AI, I agree. {dialogs.GOOD[1]}", *dialogs.GOOD[2:]])
    assert "(turns)" in stored(lab, answer)["hold"]


def test_a_batch_can_turn_the_hold_off_and_its_copy_keeps_the_settings(lab):
    answer = lab.worker().answer(lab.batch(pictures=1, hold_assistant_voice=False), {"text": ROBOT})
    assert (stored(lab, answer)["hold"], stored(lab, answer)["assistant_voice"]) == ("", None)
    copy = lab.api.post(f"batches/{lab.draft_batch(**SETTINGS)['id']}/copy/")
    assert SETTINGS.items() <= copy.items()


def test_each_worker_declares_once_for_each_batch_before_their_first_item(lab):
    batch, (worker, other) = lab.batch(pictures=2, ask_declaration=True), lab.workers(2)
    route = f"batches/{batch}/declaration/"
    assert worker.claim(batch)["reason"] == "declaration_needed"
    asked = worker.api.get(route)
    assert not asked["agreed"] and "type and paste" in asked["notices"][0]
    assert worker.api.post(route)["agreed"] and worker.api.post(route)["agreed"]
    assert worker.claim(batch)["lease"] and other.claim(batch)["reason"] == "declaration_needed"
    (listed,) = lab.api.get(f"batches/{batch}/declarations/")["results"]
    assert (listed["worker"], listed["text"]) == (worker.id, asked["text"])
    assert asked["text"] in signed_in().get(f"/console/projects/{lab.project}/batches/{batch}/declarations/").text
    assert asked["text"] in new_browser().get(f"{worker.link}record/").text

    second = lab.api.post(f"batches/{batch}/copy/")["id"]
    lab.import_pictures(1, first=2)
    lab.open(second)
    assert worker.claim(second)["reason"] == "declaration_needed"
    lab.api.call("PATCH", f"batches/{second}/", {"ask_declaration": False})
    assert worker.api.post(f"batches/{second}/declaration/", expect=409)["reason"] == "no_declaration"


def test_declining_records_nothing_and_a_declaration_goes_with_its_batch(lab):
    batch, worker = lab.batch(pictures=1, ask_declaration=True), lab.worker()
    page = f"{worker.link}batches/{batch}/"
    assert new_browser().get(page)["Location"].endswith("/declaration/")
    assert "You chose not to take part" in new_browser().get(f"{page}declined/").text
    assert not Declaration.objects.exists()
    new_browser().post(f"{page}declaration/")
    assert Declaration.objects.count() == 1
    lab.api.post(f"batches/{batch}/close/")
    reply = lab.api.request("DELETE", f"batches/{batch}/")
    if reply.status_code == 202:
        lab.wait(reply.json())
    assert not Declaration.objects.exists(), reply.text


def test_tab_leaves_are_kept_only_where_they_are_counted_and_are_shown_in_review(lab):
    batch, worker = lab.batch(pictures=3, count_tab_leaves=True), lab.worker()
    first = write(worker, batch, "One thing.", typed=10, pasted=0, tab_leaves=3, pastes_blocked=1)["id"]
    second = write(worker, batch, "Another.", tab_leaves=1, pastes_blocked=None)["id"]
    lab.api.call("PATCH", f"batches/{batch}/", {"count_tab_leaves": False})
    third = write(worker, batch, "A third.", typed=8, pasted=0, tab_leaves=2)["id"]
    assert [stored(lab, one)["tab_leaves"] for one in (first, second, third)] == [3, 1, None]
    grid = signed_in().get(f"/console/projects/{lab.project}/answers/").text
    assert "left the tab 3 times" in grid and "1 paste blocked" in grid


@pytest.mark.parametrize("count", [-1, True, "2", 2**31])
def test_a_bad_count_is_refused_by_name(lab, count):
    refusal = write(lab.worker(), lab.batch(pictures=1), "One thing.", 400, typed=1, pasted=0, tab_leaves=count)
    assert "tab_leaves" in refusal["typing"][0] and lab.answers() == []
