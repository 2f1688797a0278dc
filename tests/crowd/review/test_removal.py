"""The gallery: finding items and pictures by name, and removing and restoring them in bulk."""

import unicodedata
from urllib.parse import urlencode

import pytest

from annotation.erasing import erase_picture
from annotation.models import Picture
from crowd.integrity import find_violations
from crowd.models import Item
from crowd.review import removal
from crowd.work.screening import screen_new_answers
from projects.errors import Conflict
from projects.models import AuditEvent
from testkit import files
from tests.support import paraphrasing, pay
from tests.support.console import Tab, signed_in
from tests.support.races import at_once


def get(lab, route, **query):
    return lab.api.get(f"projects/{lab.project}/{route}/?{urlencode(query, doseq=True)}")


def names(lab, kind, **search):
    return [one["name"] for one in get(lab, "gallery", kind=kind, **search)["results"]]


def change(lab, verb, expect=200, **body):
    return lab.api.post(f"projects/{lab.project}/items/{verb}/", body, expect)


def picture_id(lab, path):
    (picture,) = get(lab, "pictures", path=path)["results"]
    return picture["id"]


def test_pictures_and_dialogs_are_found_by_name(lab):
    decomposed = unicodedata.normalize("NFD", "ガラス_50%.png")
    pictures = {"1.png": files.picture(1), "11.png": files.picture(2)}
    lab.import_file("gazefollow", files.gaze_table([*pictures, decomposed]), files.zipped(pictures))
    lab.import_dialogue([("Hello there.", "text/only.jpg", "7", "Hi.", "Wave")])
    paraphrasing.import_templates(lab)
    lab.another_project().import_pictures(2)

    def paths(path):
        return [(one["path"], one["has_file"]) for one in get(lab, "pictures", path=path)["results"]]

    assert paths("1.png") == [("1.png", True)]
    assert paths("1.PN") == [("1.png", True), ("11.png", True)]
    assert [has_file for _, has_file in paths("ガラス") + paths("%")] == [False, False]
    assert len(paths("")) == 4
    assert names(lab, "utterance", name="1.png") == ["1.png", "11.png"]
    assert names(lab, "response", show="no_file") == names(lab, "utterance", show="no_file", name="only")
    assert names(lab, "response", show="no_file") == ["text/only.jpg"]
    (dialog,) = names(lab, "paraphrase")
    assert (names(lab, "paraphrase", name=dialog[1:]), names(lab, "paraphrase", name="png")) == ([dialog], [])


def test_a_picture_takes_every_item_on_it_out_of_use_and_brings_them_back(lab):
    lab.import_photos(2)
    worker, other = lab.workers(2)
    for kind in ("gaze", "utterance"):
        worker.work_through(lab.batch(kind, answers_per_item=1))
        screen_new_answers(lab.project)
    responses = lab.batch("response", answers_per_item=2, rate=5)
    other.answer(responses)
    picture = picture_id(lab, "own/0.png")
    photo = get(lab, "gallery", kind="gaze")["results"][0]
    assert photo["picture"] == picture

    figures = ("items", "later_items", "slots", "answers")
    assert [get(lab, "items/remove", items=[photo["id"]])[name] for name in figures] == [1, 2, 1, 3]
    shown = get(lab, "items/remove", pictures=[picture])
    assert [shown[name] for name in figures] == [3, 0, 1, 3]
    assert change(lab, "remove", pictures=[picture], etag=shown["etag"]) == {"items": 3, "job": None}
    for kind in ("gaze", "utterance", "response"):
        assert (names(lab, kind, show="removed"), names(lab, kind, show="in_use")) == (["own/0.png"], ["own/1.png"])
    assert lab.slots(responses)["open"] == 2
    assert change(lab, "remove", 409, pictures=[picture])["reason"] == "no_items"

    choice = {"items": [photo["id"]], "whole_pictures": True}
    shown = get(lab, "items/restore", **choice)
    assert (shown["items"], shown["slots"], shown["slots_cost"]) == (3, 1, 5)
    change(lab, "restore", **choice, etag=shown["etag"])
    assert not Item.objects.filter(withdrawn=True).exists() and Item.objects.count() == 6
    assert (lab.slots(responses)["open"], find_violations()) == (3, [])
    assert AuditEvent.objects.filter(action__in=["items.remove", "items.restore"]).count() == 2


def test_all_that_match_go_by_a_job_and_only_a_changed_choice_is_stale(lab, monkeypatch):
    monkeypatch.setattr(removal, "CHUNK", 2)
    batch, search = lab.batch(pictures=12), {"everything": True, "kind": "utterance", "name": "p/1"}
    stale = get(lab, "items/remove", **search)["etag"]
    lab.import_pictures(1, first=12)
    assert "Items: now 4" in change(lab, "remove", 409, **search, etag=stale)["detail"]
    etag = get(lab, "items/remove", **search)["etag"]
    worker = lab.worker()
    worker.answer(batch), worker.answer(batch)
    started = change(lab, "remove", 202, **search, etag=etag)
    assert change(lab, "remove", 409, **search, etag=etag)["reason"] == "removing"
    assert lab.wait(started)["result"] == {"items": 4}
    assert names(lab, "utterance", show="removed") == ["p/1.png", "p/10.png", "p/11.png", "p/12.png"]
    assert lab.slots(batch)["open"] == 8
    lab.wait(change(lab, "restore", 202, everything=True, kind="utterance"))
    assert lab.slots(batch)["open"] == 10


def test_what_is_erased_or_undone_stays_out(lab):
    lab.batch(pictures=3)
    erased, undone, removed = (one["id"] for one in lab.items("utterance"))
    change(lab, "remove", items=[erased, undone, removed])
    Item.objects.filter(pk=erased).update(erased=True)
    Item.objects.filter(pk=undone).update(undone=True)
    assert (names(lab, "utterance", show="erased"), len(names(lab, "utterance", show="removed"))) == (["p/0.png"], 2)
    for item in (erased, undone):
        assert change(lab, "restore", 409, items=[item])["reason"] == "gone"
        assert lab.api.post(f"items/{item}/keep/", expect=409)["reason"] == "gone"
    assert get(lab, "items/restore", everything=True, kind="utterance")["gone"] == 2
    change(lab, "restore", everything=True, kind="utterance")
    assert names(lab, "utterance", show="in_use") == ["p/2.png"]


@pytest.mark.parametrize(
    "body", [{}, {"kind": "utterance"}, {"everything": True}, {"everything": True, "kind": "poem"}, {"items": [10**9]}]
)
def test_a_choice_that_is_unclear_removes_nothing(lab, body):
    lab.import_pictures(1)
    change(lab, "remove", 400, **body)
    assert not Item.objects.filter(removed=True).exists()


def test_another_projects_items_and_pictures_cannot_be_chosen(lab):
    other = lab.another_project()
    other.import_pictures(1)
    assert "no item" in change(lab, "remove", 400, items=[other.items("utterance")[0]["id"]])["items"][0]
    assert "no picture" in change(lab, "remove", 400, pictures=[picture_id(other, "p/0.png")])["pictures"][0]


def test_two_admins_remove_once_while_a_worker_answers(transactional_db, lab):
    batch, worker = lab.batch(pictures=6), lab.worker()
    choice, owner, project = removal.ItemChoice(search={"kind": "utterance"}), pay.owner(), pay.project_of(lab)

    def remove():
        try:
            return removal.remove_or_restore(owner, project, choice)[0]
        except Conflict:
            return 0

    *removed, _ = at_once(lambda action: action(), [remove, remove, lambda: worker.work_through(batch)])
    assert (sorted(removed), lab.slots(batch)["open"], find_violations()) == ([0, 6], 0, [])


def test_the_console_links_every_picture_and_dialog_to_its_erasure(lab):
    paraphrasing.import_templates(lab)
    admin, address = signed_in(), f"/console/projects/{lab.project}/items/"

    def erase_pages(query):
        links = Tab(admin, address + query).html.xpath("//a[text()='Erase']/@href")
        return [admin.get(link).status_code for link in links]

    assert erase_pages("") == [200]
    lab.import_pictures(2)
    Picture.objects.create(project_id=lab.project, path="p/1 of imported splits.png")
    assert erase_pages("?name=p/1") == [200, 200]
    lab.wait({"job": erase_picture(pay.owner(), Picture.objects.get(path="p/0.png")).job.pk})
    assert "erased" in Tab(admin, f"{address}?show=erased").html.xpath("//article//*[@class='badge failed']/text()")
    assert (erase_pages("?show=erased"), get(lab, "pictures", path="p/0.png")["count"]) == ([], 0)


def test_the_console_asks_first_and_then_removes_and_restores(lab):
    lab.batch(pictures=3)
    admin, address = signed_in(), f"/console/projects/{lab.project}/items/utterance/"
    page = Tab(admin, address)
    assert "Tick some items first" in page.press("Remove").text
    asking = page.press("Remove", items=[lab.items("utterance")[1]["id"]])
    assert "Items 1" in asking.text and "Open slots that are cancelled 1" in asking.text
    after = asking.confirm().text
    assert "Removed 1 item." in after and "p/0.png" in after and "p/1.png" not in after
    assert "No item matches" in Tab(admin, f"{address}?name=p/1").text
    assert "Restored 1 item." in Tab(admin, f"{address}?show=removed").press("Restore", everything="on").confirm().text
    assert len(names(lab, "utterance", show="in_use")) == 3
