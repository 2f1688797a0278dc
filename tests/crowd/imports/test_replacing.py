import json
from datetime import timedelta

from django.utils import timezone

from annotation.models import Speaker
from crowd.imports.replacing import discard_unconfirmed
from crowd.integrity import find_violations
from crowd.models import Answer, LedgerEntry
from crowd.review.corrections import versions_of
from jobs.models import Job
from paraphrase.models import Dialog
from testkit import files
from testkit.dialogs import dialog, lines
from tests.support.console import Tab, signed_in
from tests.support.imports import gaze_rows, images, import_ids, stored_files, undo
from tests.support.paraphrasing import import_templates, simmc_files, write_one

OUTCOMES = ("changed", "added", "unchanged", "unmatched", "ambiguous")


def preview(lab, format, table, **fields):
    """Upload a corrected file. Return its import's id, its counts in the order of OUTCOMES, and the whole result."""
    started = lab.upload(format, table, replace="true", **fields).json()
    result = lab.wait(started)["result"]
    return started["id"], tuple(result[name] for name in OUTCOMES), result


def apply(lab, import_id, state="done", **body):
    path = f"imports/{import_id}/apply/"
    job = lab.wait(lab.api.post(path, {"etag": lab.api.get(path)["etag"], **body}, 202), state)
    assert find_violations() == []
    return job["result"] or job["error"]


def points():
    return list(Speaker.objects.order_by("pk").values_list("picture__path", "eye_x", "gaze_x"))


def test_points_are_replaced_as_the_preview_showed(lab, settings):
    old = [("a", "", 0.1, 0.1), ("b", 1, 0.1, 0.1), ("b", 2, 0.2, 0.2), ("b", 3, 0.3, 0.3)]
    old += [("c", "", 0.1, 0.1), ("c", "", 0.2, 0.2), ("d", "", 0.1, 0.1)]
    new = [("a", "", 0.5, 0.5), ("b", 1, 0.1, 0.1), ("b", 2, 0.6, 0.2), ("b", 4, 0.9, 0.9)]
    new += [("c", "", 0.7, 0.1), ("c", "", 0.8, 0.2), ("d", "", 0.1, 0.4)]
    lab.import_file("gazefollow", gaze_rows(*old))
    before = points()
    import_id, counts, result = preview(lab, "gazefollow", gaze_rows(*new))
    assert (counts, points()) == ((3, 1, 1, 3, 2), before)
    assert result["differences"][0] == {
        **{"outcome": "changed", "row": 2, "where": "a", "cause": ""},
        **{"old": "eye (0.1, 0.5), gaze (0.1, 0.2)", "new": "eye (0.5, 0.5), gaze (0.5, 0.2)"},
    }
    apply(lab, import_id)
    assert points() == [(path, eye, gaze) for path, _, eye, gaze in (*new[:3], *old[3:6], new[6], new[3])]
    assert lab.api.post(f"imports/{import_id}/apply/", expect=409)["reason"] == "not_awaiting_confirmation"
    assert stored_files(settings, "uploads") == []
    assert undo(lab)[1]["items_deleted"] == 1


def test_answers_to_the_old_points_are_collected_again_if_asked(lab):
    lab.import_file("gazefollow", gaze_rows(("p/0.png", "", 0.1, 0.1), ("p/1.png", "", 0.1, 0.1)), images(2))
    batch, worker = lab.batch(rate=7), lab.worker()
    corrected = gaze_rows(("p/0.png", "", 0.5, 0.5), ("p/1.png", "", 0.1, 0.1))
    stale = preview(lab, "gazefollow", corrected)[0]
    answers = [worker.answer(batch), worker.answer(batch)]
    lab.worker().answer(lab.batch("response", rate=3))
    assert "there are now 2" in apply(lab, stale, "failed") and points()[0] == ("p/0.png", 0.1, 0.1)

    import_id = preview(lab, "gazefollow", corrected)[0]
    page = Tab(signed_in(), f"/console/projects/{lab.project}/data/{import_id}/differences/")
    assert "Cost of collecting them again $0.10" in page.text
    page.press("Replace", collect_again="on")
    assert lab.wait({"job": Job.objects.latest("id").pk})["result"]["paid_answers_left_out"] == 2
    assert [Answer.objects.get(pk=one).decided_as for one in answers] == ["exclude", ""]
    assert list(LedgerEntry.objects.order_by("pk").values_list("amount", flat=True)) == [7, 7, 3]
    assert lab.worker().claim(batch)["item"]["eye"] == [0.5, 0.5]


def test_nothing_is_replaced_if_the_project_has_changed_since_the_preview(lab):
    lab.import_file("gazefollow", gaze_rows(("a", "", 0.1, 0.1)))
    first, second = (preview(lab, "gazefollow", gaze_rows(("a", "", eye, 0.1)))[0] for eye in (0.2, 0.3))
    apply(lab, second)
    assert "have changed since the preview" in apply(lab, first, "failed")
    assert points() == [("a", 0.3, 0.1)]


def test_text_is_replaced_and_the_corrected_file_then_adds_nothing(lab):
    old = [("Helo.", "a", "1", "Hi.", "Wave"), ("Helo.", "a", "1", "Hi.", "Wave"), ("Helo.", "a", "1", "Yse.", "Nod")]
    old += [("Fine?", "b", "2", "A", "a"), ("Fine?", "b", "2", "B", "b"), ("Fine?", "b", "2", "Same", "")]
    new = [("Hello.", "a", "1", "Hi.", "Wave")] * 2 + [("Hello.", "a", "1", "Yes.", "Nod")]
    new += [("Fine?", "b", "2", "C", "c"), ("Fine?", "b", "2", "D", "d"), old[5], ("New.", "c", "3", "So.", "")]
    lab.import_dialogue(old)
    response = lab.worker().answer(lab.batch("response"))
    import_id, counts, result = preview(lab, "vfd", files.vfd_table(new))
    assert (counts, result["paid_answers"]) == ((2, 2, 4, 2, 2), 1)
    apply(lab, import_id)
    utterance = Answer.objects.get(pk=response).item.source
    assert versions_of(utterance) == [{"text": "Helo."}, {"text": "Hello."}]
    imported = Answer.objects.filter(kind="response", worker=None).order_by("pk")
    assert [one.data["verbal"] for one in imported] == ["Hi.", "Hi.", "Yes.", "A", "B", "Same", "So."]
    again = lab.import_dialogue([*new[:3], *new[5:]])
    assert (again["utterances_added"], again["responses_added"]) == (0, 0)

    apply(lab, preview(lab, "vfd", files.vfd_table(old))[0])
    assert Answer.objects.get(pk=utterance.pk).data == {"text": "Helo."}


def test_a_row_that_is_as_it_was_imported_keeps_an_admin_s_correction(lab):
    lab.import_dialogue([("Helo.", "a", "1", "Yse.", "")])
    response = Answer.objects.get(kind="response")
    lab.api.post(f"answers/{response.pk}/correction/", {"answer": {"verbal": "Yes.", "non_verbal": None}})
    apply(lab, preview(lab, "vfd", files.vfd_table([("Hello.", "a", "1", "Yse.", "")]))[0])
    assert [one.data["verbal"] for one in Answer.objects.filter(kind="response")] == ["Yes."]


def test_only_templates_that_nobody_was_given_are_replaced(lab):
    import_templates(lab, 2)
    write_one(lab)
    corrected = [dialog(f"d{n}", 1) for n in range(3)]
    for one in corrected:
        one["turns"][0]["text"] = "How much is that blue hat?"
    import_id, counts, _ = preview(lab, "dialogs", lines(*corrected), text="template")
    assert counts == (1, 1, 0, 0, 1)
    apply(lab, import_id)
    replaced = Dialog.objects.filter(opening="How much is that blue hat?").order_by("pk")
    assert list(replaced.values_list("name", "pictures")) == [("d1", "stills"), ("d2", "")]


def test_a_dialog_s_finished_text_is_corrected_with_its_template(lab):
    document, _ = simmc_files()
    lab.import_file("simmc", json.dumps(document).encode())
    document["dialogue_data"][0]["dialogue"][0]["transcript"] = "What does that blue hat cost?"
    apply(lab, preview(lab, "simmc", json.dumps(document).encode())[0])
    assert Answer.objects.get().data["turns"][0] == Dialog.objects.get().opening == "What does that blue hat cost?"


def test_an_ordinary_import_says_that_it_added_twins_and_offers_to_replace(lab):
    rows = files.dialogue(2)
    assert "twins" not in lab.import_dialogue(rows[:2]) | lab.import_dialogue(rows)
    assert lab.import_dialogue([(*rows[0][:3], "Corrected.", ""), *rows[1:]])["twins"] == 1
    assert "twins" not in lab.import_file("gazefollow", gaze_rows(("a", "", 0.1, 0.1)))
    started = lab.upload("gazefollow", gaze_rows(("a", "", 0.5, 0.1))).json()
    assert "twins of earlier ones" in lab.wait(started)["result"]["warnings"][0]
    page = Tab(signed_in(), f"/console/projects/{lab.project}/jobs/{started['job']}/").press("Undo, and").confirm()
    assert page.html.xpath("//input[@name='replace']")[0].checked and "undoing" in page.text


def test_a_corrected_file_is_kept_only_until_it_is_undone_or_a_day_old(lab, settings):
    assert "replace" in lab.upload("gazefollow", gaze_rows(), images(1), replace="true").json()
    assert "format" in lab.upload("photos", images(1), replace="true").json()
    lab.wait(lab.upload("vfd", b"nonsense", replace="true").json(), "failed")
    for _ in range(2):
        preview(lab, "gazefollow", gaze_rows(("a", "", 0.1, 0.1)))
    undo(lab)
    discard_unconfirmed()
    assert len(stored_files(settings, "uploads")) == 1
    Job.objects.update(finished_at=timezone.now() - timedelta(hours=25))
    discard_unconfirmed()
    assert stored_files(settings, "uploads") == []
    assert [lab.api.get(f"imports/{one}/")["state"] for one in import_ids(lab)] == ["failed", "discarded", "undone"]


def test_an_erasure_takes_corrected_files_along_and_its_text_does_not_come_back(lab, settings):
    rows = [("Call Greta Lindqvist now.", "a", "1", "Yes.", ""), ("Hello.", "b", "2", "Hi.", "")]
    lab.import_dialogue(rows)
    import_id = preview(lab, "vfd", files.vfd_table([("Ring Greta Lindqvist now.", *rows[0][1:])]))[0]
    private = Answer.objects.filter(kind="utterance").earliest("pk")
    lab.wait(lab.api.post(f"answers/{private.pk}/erase/", {"confirm": True}))
    assert stored_files(settings, "uploads") == [] and "Greta" not in str(lab.api.get("jobs/"))
    assert lab.api.get(f"imports/{import_id}/")["state"] == "discarded"
    undo(lab, 0)
    again = lab.import_dialogue(rows)
    assert (again["utterances_added"], [problem["line"] for problem in again["problems"]]) == (1, [2])


def test_a_deleted_project_takes_its_corrected_files_along(lab, settings):
    preview(lab, "gazefollow", gaze_rows(("a", "", 0.1, 0.1)))
    lab.wait(lab.api.call("DELETE", f"projects/{lab.project}/", expect=202))
    assert stored_files(settings, "uploads") == []
