import csv
import io
import json

import pytest

from crowd.filters import jobs as filter_jobs
from crowd.models import Answer, Correction, Item, LedgerEntry
from crowd.work import screening
from crowd.work.screening import screen_all_projects
from paraphrase.models import Paraphrase
from projects.models import AuditEvent
from testkit import dialogs
from tests.support.console import Tab, signed_in
from tests.support.paraphrasing import ANOTHER, import_templates, write_one
from tests.support.races import at_once
from tests.support.releases import export, manifest_of

TYPO, RIGHT = "Is that yuor bag?", "Is that your bag?"
ROWS = [
    (TYPO, "a.jpg", "1", "It is mnie.", "Pick it up"),
    ("Shall we go?", "b.jpg", "1", "After you.", "Hold the door"),
]


def correct(lab, answer_id, expect=200, etag=None, **data):
    return lab.api.post(
        f"answers/{answer_id}/correction/", {"answer": data, **({"etag": etag} if etag else {})}, expect
    )


def found(lab, text):
    return [answer["id"] for answer in lab.answers(f"text={text}")]


@pytest.fixture
def utterance(lab):
    answer = lab.worker().answer(lab.batch(pictures=1, rate=25), {"text": TYPO})
    screen_all_projects()
    return answer


def test_a_correction_reaches_workers_and_search_and_leaves_pay_verdict_and_responses(lab, utterance):
    responses, (early, late) = lab.batch("response", answers_per_item=2, rate=10), lab.workers(2)
    response = early.answer(responses)
    lab.api.post(f"answers/{utterance}/decision/", {"verdict": "accept", "feedback": "Good"})
    ledger = list(LedgerEntry.objects.values())

    answer = correct(lab, utterance, text=RIGHT)
    assert (answer["answer"], answer["corrected"], answer["feedback"]) == ({"text": RIGHT}, True, "Good")
    assert late.claim(responses)["item"]["utterance"] == RIGHT
    assert (found(lab, "your bag"), found(lab, "yuor")) == ([utterance], [])
    assert [(row["id"], row["utterance"], row["corrected"]) for row in lab.rows(lab.release())] == [
        (response, RIGHT, True)
    ]
    assert list(LedgerEntry.objects.values()) == ledger
    assert AuditEvent.objects.get(action="answer.correct").detail == {"answer": utterance}


def test_every_version_is_kept_and_the_original_can_come_back(lab, utterance):
    path = f"answers/{utterance}/correction/"
    first_etag = lab.api.get(path)["etag"]
    for _ in range(2):
        correct(lab, utterance, etag=first_etag, text=RIGHT)
    assert correct(lab, utterance, 409, first_etag, text="Whose bag is it?")["reason"] == "changed"
    correct(lab, utterance, text="Whose bag is it?")
    shown = lab.api.get(path)
    assert shown["original"] == {"text": TYPO}
    assert [(one["before"]["text"], one["created_by"]) for one in shown["corrections"]] == [
        (TYPO, "owner"),
        (RIGHT, "owner"),
    ]
    reverted = lab.api.call("DELETE", path, expect=200)
    assert (reverted["answer"], reverted["corrected"], Correction.objects.count()) == ({"text": TYPO}, False, 3)


@pytest.mark.parametrize("data", [{"text": " "}, {"text": None}, {"text": "a\0"}, {"verbal": "Hi"}, {}, "text"])
def test_what_the_kind_would_refuse_is_refused(lab, utterance, data):
    lab.api.post(f"answers/{utterance}/correction/", {"answer": data}, 400)
    assert not Correction.objects.exists()


def test_marks_have_no_text_to_correct(lab):
    lab.import_photos(1)
    mark = lab.worker().answer(lab.batch("gaze"))
    assert "no text" in correct(lab, mark, 400, eye=[0.1, 0.1])["answer"][0]


def test_the_filters_judge_the_new_text_and_its_item_follows(lab, utterance):
    lab.rules(body={"rules": [{"name": "Typo", "type": "contains", "value": "yuor"}]})
    assert Item.objects.get(source=utterance).withdrawn
    assert correct(lab, utterance, text=RIGHT)["hits"] == []
    assert not Item.objects.get(source=utterance).withdrawn
    assert [hit["rule"] for hit in correct(lab, utterance, text=TYPO)["hits"]] == ["Typo"]
    assert Item.objects.get(source=utterance).withdrawn


@pytest.mark.parametrize("module, step", [(screening, "find_hits"), (filter_jobs, "find_hits_in_data")])
def test_rules_that_were_tried_on_the_old_text_do_not_overwrite_a_correction(lab, monkeypatch, module, step):
    rules = {"rules": [{"name": "Typo", "type": "contains", "value": "yuor"}]}
    if module is screening:
        lab.rules(body=rules)
    answer = lab.worker().answer(lab.batch(pictures=1), {"text": TYPO})
    find = getattr(module, step)

    def correct_meanwhile(*arguments):
        correct(lab, answer, text=RIGHT)
        return find(*arguments)

    monkeypatch.setattr(module, step, correct_meanwhile)
    screen_all_projects() if module is screening else lab.rules(body=rules)
    assert found(lab, "your bag") == [answer] and lab.answers()[0]["hits"] == []


def test_of_two_admins_who_saw_the_same_text_one_is_refused(lab, utterance, transactional_db):
    path = f"answers/{utterance}/correction/"
    bodies = [{"answer": {"text": text}, "etag": lab.api.get(path)["etag"]} for text in (RIGHT, "Whose bag?")]
    replies = at_once(lambda body: lab.api.as_holder_of(lab.api.token).request("POST", path, json=body), bodies)
    assert sorted(reply.status_code for reply in replies) == [200, 409]
    assert Correction.objects.get().before == {"text": TYPO}


def test_an_imported_response_is_marked_in_its_own_task_and_survives_a_second_import(lab):
    lab.import_dialogue(ROWS)
    (response,) = found(lab, "mnie")
    earlier = lab.release()
    assert correct(lab, response, verbal="It is mine.")["answer"]["non_verbal"] == "Pick it up"
    assert lab.import_dialogue(ROWS)["responses_added"] == 0
    release = lab.release()
    marked = {
        task: [row["response"] for row in lab.rows(release, task) if row["corrected"]]
        for task in ("verbal", "non_verbal")
    }
    assert marked == {"verbal": ["It is mine."], "non_verbal": []}
    assert [manifest_of(lab, one)["corrected_rows"] for one in (earlier, release)] == [0, 1]
    assert "It is mnie." in [row["response"] for row in lab.rows(earlier)]

    table = export(lab, release, "csv", media=False)
    texts = [table.read(name).decode("utf-8-sig") for name in table.namelist() if name.startswith("verbal/")]
    rows = [row for text in texts for row in csv.DictReader(io.StringIO(text))]
    assert sorted(row["corrected"] for row in rows) == ["False", "True"]
    assert "| Rows with corrected text | 1" in table.read("README.md").decode()
    croissant = json.loads(export(lab, release, "jsonl", media=False).read("croissant.json"))
    assert all(one["field"][-1]["dataType"] == "sc:Boolean" for one in croissant["recordSet"])


def test_a_paraphrase_is_checked_against_its_dialog_and_must_be_spoken_again(lab):
    import_templates(lab)
    answer = write_one(lab)[2]
    Paraphrase.objects.update(speech={"files": {}}, speech_asked=True)
    assert "4 turns" in correct(lab, answer, 400, turns=dialogs.GOOD[:3])["turns"][0]
    wrong_price = [dialogs.GOOD[0], "That one is yours for $99.", *dialogs.GOOD[2:]]
    assert correct(lab, answer, 400, turns=wrong_price)["turns"][0].startswith("Turn 2")
    correct(lab, answer, turns=ANOTHER)
    assert list(Paraphrase.objects.values_list("speech", "speech_asked")) == [(None, False)]
    (row,) = lab.rows(lab.release(), "dialogs")
    assert row["corrected"] and row["turns"][3]["text"] == ANOTHER[3]


def test_an_imported_dialog_is_not_doubled_by_importing_it_again(lab):
    table = dialogs.lines(dialogs.dialog())
    lab.import_file("dialogs", table, text="finished")
    turns = ["Tell me the price of that blue hat.", *dialogs.TEMPLATES[1:]]
    correct(lab, Answer.objects.get().pk, turns=turns)
    assert lab.import_file("dialogs", table, text="finished")["paraphrases_added"] == 0
    assert Answer.objects.get().data == {"turns": turns}


def test_the_console_corrects_and_goes_back(lab):
    lab.import_dialogue(ROWS)
    (response,), admin = found(lab, "mnie"), signed_in()
    path = f"/console/projects/{lab.project}/answers/{response}/text/"
    assert path in admin.get(f"/console/projects/{lab.project}/answers/?text=mnie").text
    page, stale = Tab(admin, path), Tab(admin, path)
    after = page.press("Save the correction", verbal="It is <b>mine</b>.", non_verbal="")
    assert f"Answer {response} is corrected" in after.text and "It is <b>mine</b>." in after.text
    assert Answer.objects.get(pk=response).data == {"verbal": "It is <b>mine</b>.", "non_verbal": None}
    refused = stale.press("Save the correction", verbal="Mine.")
    assert "has changed" in refused.text and "Mine." in refused.text
    after.press("Go back to the original")
    assert Answer.objects.get(pk=response).data == {"verbal": "It is mnie.", "non_verbal": "Pick it up"}
