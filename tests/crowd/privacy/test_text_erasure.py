import io
import json

import pytest
from django.apps import apps
from django.contrib.sessions.backends.db import SessionStore
from django.core.files.storage import default_storage
from django.core.management import call_command

from annotation.models import Picture
from crowd.filters.hits import current_rule_set
from crowd.filters.rules import parse_rules
from crowd.integrity import find_violations
from crowd.models import Answer, ErasedText, Erasure, Lease, LedgerEntry
from crowd.models.imports import ImportNote
from crowd.privacy import text_erasure
from crowd.privacy.erasure import find_leftovers
from crowd.privacy.text_columns import text_columns, text_fields
from crowd.work.screening import screen_all_projects
from deixis.storage.inventory import stored_names
from formats.text import Passages, squeeze
from jobs.models import Job
from jobs.runner import run_job
from marketplaces.models import PaymentDetails
from paraphrase.models import Dialog, Paraphrase, store_file
from projects.content_store import read_stored
from testkit import dialogs, files
from tests.support.console import Tab, signed_in
from tests.support.onboarding import add_onboarding
from tests.support.paraphrasing import import_templates, run_all_jobs, write_one
from tests.support.races import at_once

PHONE = "555-0142-987"


def everything_stored():
    """Return the whole database, squeezed, with the JSON in its text columns unescaped."""
    dump = io.StringIO()
    call_command("dumpdata", stdout=dump)
    drafts = [json.loads(draft) for draft in Lease.objects.exclude(draft="").values_list("draft", flat=True)]
    return squeeze(json.dumps([json.loads(dump.getvalue()), drafts], ensure_ascii=False))


def start(lab, answer, expect=202, **body):
    return lab.api.post(f"answers/{answer}/erase/", {"confirm": True, **body}, expect)


def erase(lab, answer, **body):
    return lab.wait(start(lab, answer, **body))


def say(lab, *texts, **settings):
    """Have a new worker write each utterance, and return the answers' ids."""
    batch = lab.batch(pictures=len(texts), **settings)
    answers = [lab.worker().answer(batch, {"text": text}) for text in texts]
    screen_all_projects()
    return answers


def text_of(answer):
    return Answer.objects.get(pk=answer).data["text"]


@pytest.mark.parametrize(
    "passage, text, masked",
    [
        ("Ann Lee 42", "ask ＡＮＮ  lee\n42!", "ask ███████████!"),
        ("Ann", "Ann and Anna, ann2", "███ and Anna, ███2"),
        ("12", "12 or 123", "██ or 123"),
        ("山田", "山田さん", "██さん"),
        ("か", "かが", "█が"),
        ("ガーデン通り", "ｶﾞｰﾃﾞﾝ通りです", "████████です"),
        ("Müller-Straße", "MU\u0308LLER-STRASSE 1", "███████████████ 1"),
    ],
)
def test_a_passage_is_masked_however_it_is_typed(passage, text, masked):
    assert Passages([passage]).masked(text) == masked


def test_every_table_with_text_is_searched(project):
    searched = {column.rows.model for column in text_columns([project])}
    others = {model._meta.label for model in apps.get_models() if text_fields(model) and model not in searched}
    # Sessions are searched by their messages. The rest hold hashes, and the names of Django's own things.
    assert others == {
        *("auth.Permission", "contenttypes.ContentType", "sessions.Session"),
        *("projects.ApiToken", "projects.Attempts", "projects.Staff", "releases.PictureSketch"),
    }


@pytest.mark.parametrize("private", [f"Ring Ida Voss on {PHONE}", "山田花子の電話は０９０の１２３４"])
def test_no_copy_is_left_and_pay_is_whole(lab, private):
    padding = "Well, as I was saying to you just a moment ago, while we were waiting for the bus:"
    source, echo, innocent = say(lab, f"{padding} {private}.", f"Again, {private.upper()}", "Nice hat.", rate=25)
    responses, responder = lab.batch("response", rate=10), lab.worker()
    lease = responder.claim(responses)["lease"]
    responder.api.post(f"leases/{lease}/draft/", {"draft": {"verbal": f"Why {private}?"}})
    flagger = lab.worker()
    flagger.api.post(f"leases/{flagger.claim(responses)['lease']}/flag/", {"reason": f"It says {private}"})
    lab.api.post(f"answers/{source}/decision/", {"verdict": "accept", "feedback": f"Do not write “{private}”."})
    lab.api.post(f"answers/{innocent}/correction/", {"answer": {"text": f"Nice hat. {private}"}})
    lab.api.call("DELETE", f"answers/{innocent}/correction/", expect=200)
    lab.api.post(
        f"projects/{lab.project}/bonuses/", {"workers": [responder.id], "amount": 5, "key": "k", "note": private}
    )
    lab.api.post("audits/", {"project": lab.project, "name": private, "size": 1, "search": {"text": private}})
    add_onboarding(lab, examples=[{"good": False, "text": private, "reason": "It is private."}])
    for part in ({}, {"part": private}, {"part": private[-9:]}):
        proposed = lab.api.post(f"answers/{source}/rule/", part, 202)
        lab.wait(proposed)
        lab.rules(body={"rules": proposed["rules"]})
    session = SessionStore()
    session["_messages"] = json.dumps([["__json_message", 0, 40, f"No rule is named {private}"]])
    session.save()
    amounts, elsewhere = list(LedgerEntry.objects.values_list("pk", "amount")), lab.another_project()

    shown = lab.api.get(f"answers/{source}/erase/?passage={private}")
    places = {label.removeprefix("Copies in ") for label in shown["facts"]}
    assert {"drafts", "flags", "filter hits", "jobs", "ledger notes", "earlier versions of answers"} <= places
    assert shown["other_answers"] == [echo]
    erase(lab, source, passage=private, etag=shown["etag"])

    stored = everything_stored()
    assert [part for part in (private[:9], private[-9:]) if squeeze(part) in stored] == []
    assert "█" in SessionStore(session.session_key)["_messages"].encode().decode("unicode_escape")
    assert text_of(source) == f"{padding} {'█' * len(private)}." and text_of(innocent) == "Nice hat."
    assert set(Answer.objects.filter(erased=True).values_list("pk", flat=True)) == {source, echo}
    *kept, for_the_draft = LedgerEntry.objects.order_by("id").values_list("pk", "amount")
    assert (kept, for_the_draft[1]) == (sorted(amounts), 10)
    assert not find_violations() and not list(find_leftovers())
    lab.rules(body={"rules": [{"type": "contains", "value": "still editable"}]})
    assert elsewhere.import_dialogue([(private, "a.jpg", "1", "Why?", "Nod")])["utterances_added"] == 1


def test_another_projects_copy_and_a_workers_payment_details_stay(lab):
    other = lab.another_project()
    (mine,), (theirs,) = say(lab, "Pay ida@example.org"), say(other, "Pay ida@example.org")
    PaymentDetails.objects.create(
        project_id=lab.project, worker=Answer.objects.get(pk=mine).worker, reply="ida@example.org"
    )
    erase(lab, mine, passage="ida@example.org")
    assert (text_of(theirs), PaymentDetails.objects.get().reply) == ("Pay ida@example.org", "ida@example.org")


def test_a_short_passage_needs_a_choice_and_can_go_from_one_answer_alone(lab):
    source, other, longer = say(lab, "I live with Tom.", "Tom and Jerry is on.", "Tomorrow, then.", instructions="Tom")
    lab.api.post(f"answers/{source}/decision/", {"verdict": "accept", "feedback": "Who is Tom?"})
    lab.wait(lab.api.post(f"answers/{source}/rule/", {}, 202))
    assert "short or common" in start(lab, source, 400, passage="Tom")["everywhere"][0]
    erase(lab, source, passage="Tom", everywhere=False)
    assert [text_of(one) for one in (source, other)] == ["I live with ███.", "Tom and Jerry is on."]
    assert lab.api.get(f"answers/{source}/")["feedback"] == "Who is ███?" and "withtom" not in everything_stored()
    assert Answer.objects.get(pk=source).batch.instructions == "Tom"
    erase(lab, other, passage="Tom", everywhere=True)
    assert text_of(longer) == "Tomorrow, then."


def test_a_common_passage_needs_a_choice_and_too_common_a_one_is_refused(lab, monkeypatch):
    lab.import_dialogue([(f"Line {n}?", f"{n}.jpg", "1", "Thank you very much.", "Nod") for n in range(12)])
    answer = lab.answers("kind=response")[0]["id"]
    assert "name the field" in start(lab, answer, 400)["field"][0]
    assert "11" in start(lab, answer, 400, field="verbal")["everywhere"][0]
    monkeypatch.setattr(text_erasure, "MAX_ANSWERS", 5)
    assert "at most 5" in start(lab, answer, 400, field="verbal", everywhere=True)["passage"][0]
    erase(lab, answer, field="verbal", everywhere=False)
    assert len(lab.rows(lab.release())) == 11


@pytest.mark.parametrize("word", ["utterance", "contains", "imported", "response"])
def test_a_passage_that_is_also_one_of_deixiss_own_words_breaks_nothing(lab, project, word):
    lab.import_dialogue([(f"An {word} here", "a.jpg", "1", "Is it?", "Nod"), ("Hello?", "b.jpg", "1", "Hi.", "Wave")])
    erase(lab, lab.answers()[0]["id"], passage=word)
    assert parse_rules(current_rule_set(project).rules) and len(lab.rows(lab.release())) == 1


def test_a_pattern_that_loses_a_bracket_still_compiles(lab, project):
    (answer,) = say(lab, "Dial 030) 1234567")
    lab.rules(body={"rules": [{"name": "Number", "type": "pattern", "value": "(030) 1234567"}]})
    erase(lab, answer, passage="030) 1234567")
    assert parse_rules(current_rule_set(project).rules) and "1234567" not in everything_stored()


@pytest.mark.parametrize("body", [{"passage": "not in it"}, {"passage": "█"}, {"field": "verbal"}, {"confirm": False}])
def test_a_request_that_names_nothing_erases_nothing(lab, body):
    (answer,) = say(lab, f"Ring {PHONE}")
    assert start(lab, answer, 400, **body).keys() == body.keys() and not ErasedText.objects.exists()


def test_an_answer_that_was_corrected_first_stays_in_use(lab):
    lab.import_dialogue([("Who is it?", "a.jpg", "1", f"Ring {PHONE} and ask.", "Nod")])
    answer, earlier = lab.answers("kind=response")[0]["id"], lab.release()
    lab.api.post(f"answers/{answer}/correction/", {"answer": {"verbal": "Ring and ask."}})
    erase(lab, answer, passage=PHONE)
    assert PHONE not in everything_stored()
    lab.api.call("DELETE", f"answers/{answer}/correction/", expect=409)
    assert [row["response"] for row in lab.rows(lab.release())] == ["Ring and ask."]
    assert lab.api.post("exports/", {"release": earlier, "format": "csv"}, 409)["reason"] == "needs_reissue"


def test_it_survives_being_cut_off_and_catches_what_came_since(lab, monkeypatch):
    batch, (first, second) = lab.batch(pictures=2), lab.workers(2)
    answer = first.answer(batch, {"text": f"Ring {PHONE}"})
    lab.api.post(f"answers/{answer}/decision/", {"verdict": "accept", "feedback": PHONE})
    started = start(lab, answer, passage=PHONE)
    assert PHONE not in json.dumps(list(Job.objects.values("title", "parameters")))
    lab.api.post(f"answers/{answer}/correction/", {"answer": {"text": "Ring me."}}, 409)
    late = second.answer(batch, {"text": f"Or {PHONE}"})

    def die(*arguments):
        raise SystemExit

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(text_erasure, "rewrite_cell", die)
        run_job(started["job"])
    Job.objects.filter(pk=started["job"]).update(state="queued")
    lab.wait(started)
    assert PHONE not in everything_stored() and Answer.objects.get(pk=late).erased


def test_a_double_click_starts_one_erasure(lab, transactional_db):
    (answer,) = say(lab, f"Ring {PHONE}")
    path, body = f"answers/{answer}/erase/", {"confirm": True}
    replies = at_once(lambda _: lab.api.as_holder_of(lab.api.token).request("POST", path, json=body), range(2))
    assert sorted(reply.status_code for reply in replies) == [202, 409]


def test_no_import_brings_it_back(lab):
    rows = [("Who is it?", "a.jpg", "1", f"Ring {PHONE}.", "Nod")]
    lab.import_dialogue(rows)
    erase(lab, lab.answers("kind=response")[0]["id"], passage=PHONE)
    rows += [(f"Is it {PHONE}?", "b.jpg", "1", "No.", "Frown"), ("Hello?", "c.jpg", "1", "Hi.", "Wave")]
    result = lab.import_file("vfd", files.vfd_table(rows))
    assert (result["bad_rows"], result["responses_added"]) == (2, 1) and "erased" in result["problems"][0]["cause"]
    assert PHONE not in everything_stored()


def test_an_imported_dialog_loses_it_with_its_speech_and_stays_whole(lab):
    record = dialogs.dialog()
    record["turns"][0]["text"] += f" I am on {PHONE}."
    lab.import_file("dialogs", dialogs.lines(record, dialogs.dialog("d2")), text="finished")
    answer = lab.answers()[0]["id"]
    spoken = [store_file(lab.project, f"{PHONE} {n}".encode(), end) for n in (1, 2) for end in (".mp4", ".vtt")]
    Paraphrase.objects.filter(pk=answer).update(speech={"files": {"video": spoken[0], "captions": spoken[1]}})
    erase(lab, answer, passage=PHONE)
    assert not any(map(default_storage.exists, spoken))
    assert len(Dialog.objects.get(name="d1").record["turns"][0]["text"]) == len(record["turns"][0]["text"])
    lab.import_file("dialogs", dialogs.lines(record, record | {"id": "d3"}, dialogs.dialog("d2")), text="finished")
    assert PHONE not in everything_stored()
    assert [row["id"] for row in lab.rows(lab.release(), "dialogs")] == ["d2"]


def test_a_whole_paraphrase_goes_with_the_rule_that_quoted_one_turn(lab):
    import_templates(lab)
    answer = write_one(lab)[2]
    lab.rules(body={"rules": [{"type": "exact", "value": dialogs.GOOD[1]}]})
    erase(lab, answer)
    stored = everything_stored()
    assert [turn for turn in dialogs.GOOD if squeeze(turn) in stored] == []
    assert list(map(len, Answer.objects.get().data["turns"])) == list(map(len, dialogs.GOOD))


def test_the_console_shows_every_place_and_then_erases(lab):
    source, echo = say(lab, f"Ring {PHONE}", f"<i>Again</i> {PHONE}")
    page = Tab(signed_in(), f"/console/projects/{lab.project}/answers/{source}/erase/")
    assert "holds that passage" in page.press("Find every copy", passage="Not there").text
    preview = page.press("Find every copy", passage=PHONE)
    assert "<i>Again</i>" in preview.text and "Answers that it is erased from 2" in preview.text
    assert "Other answers that keep it 1" in preview.press("Preview this answer alone").text
    lab.api.post(f"answers/{echo}/decision/", {"verdict": "accept", "feedback": PHONE})
    again = preview.confirm()
    assert "has changed" in again.text and not ErasedText.objects.exists()
    again.confirm()
    run_all_jobs()
    assert PHONE not in everything_stored()


@pytest.mark.parametrize("name, turned", [("Hanako Yamada", "YAMADA, Hanako"), ("山田 花子", "山田花子さん")])
def test_a_withdrawn_workers_name_goes_from_answers_rules_and_onboarding(lab, name, turned):
    batch, leaver, other = lab.batch(pictures=4, rate=0), lab.worker(name), lab.worker()
    leaver.answer(batch, {"text": f"I am {name}."})
    named, corrected, plain = (other.answer(batch, {"text": text}) for text in (f"Ask {turned}!", f"{name}?", "Hi."))
    lab.api.post(f"answers/{corrected}/correction/", {"answer": {"text": "Who?"}})
    lab.rules(body={"rules": [{"type": "contains", "value": name}]})
    add_onboarding(lab, examples=[{"good": False, "text": f"I am {name}", "reason": "It is private."}])
    lab.api.post(f"workers/{leaver.id}/withdrawal/", {"confirm": True})
    stored = everything_stored()
    assert [part for part in name.split() if squeeze(part) in stored] == []
    run_all_jobs()
    assert not list(find_leftovers()) and text_of(named).startswith("Ask █")
    assert set(Answer.objects.filter(erased=False).values_list("pk", flat=True)) == {corrected, plain}


def test_a_withdrawn_workers_name_goes_from_a_release_that_has_an_answers_original(lab):
    lab.import_dialogue([("Is that Ida Voss?", "a.jpg", "1", "Yes.", "Nod"), ("Hello?", "b.jpg", "1", "Hi.", "Wave")])
    lab.release()
    leaver = lab.worker("Ida Voss")
    leaver.answer(lab.batch(pictures=1, rate=0))
    named = Answer.objects.get(data__text="Is that Ida Voss?").pk
    lab.api.post(f"answers/{named}/correction/", {"answer": {"text": "Is that her?"}})
    leaver.api.post("me/withdrawal/", {"confirm": True})
    run_all_jobs()
    assert b"Voss" not in b"".join(map(read_stored, stored_names("releases"))) and not list(find_leftovers())


def test_a_worker_can_withdraw_while_their_project_waits_to_be_deleted(lab):
    leaver = lab.worker("Ida Voss")
    leaver.answer(lab.batch(pictures=1, rate=0), {"text": "I am Ida Voss."})
    lab.api.call("DELETE", f"projects/{lab.project}/", expect=202)
    assert leaver.api.post("me/withdrawal/", {"confirm": True})["erased_at"]
    run_all_jobs()
    assert "idavoss" not in everything_stored() and not list(find_leftovers())


def test_a_passage_leaves_what_imports_and_other_erasures_go_by(lab):
    (answer,) = say(lab, "Look at these pictures, all 7 of them.")
    lab.wait(lab.api.post(f"pictures/{Picture.objects.get().pk}/erase/", {"confirm": True}, 202))
    before = list(ImportNote.objects.values()), list(Erasure.objects.values("details"))
    for passage in ("pictures", "7"):
        erase(lab, answer, passage=passage, everywhere=True)
    assert (list(ImportNote.objects.values()), list(Erasure.objects.filter(kind="picture").values("details"))) == before
