"""Neither a worker's name nor the text of a filter rule gets into what is published."""

import io
import json
import zipfile

import pytest
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage

from crowd.models import Answer
from jobs.models import Job
from projects.models import Staff
from releases.models import Release
from releases.name_finder import NameFinder
from testkit import dialogs
from tests.support.console import Tab, signed_in
from tests.support.paraphrasing import import_templates
from tests.support.releases import card_of, export, import_images, manifest_of, report

PHONE = "Call me on 090-5550-1234"


def everything_in(archive):
    return b"".join(map(archive.read, archive.namelist())).decode(errors="replace")


def release_zip(lab, release):
    return zipfile.ZipFile(io.BytesIO(lab.api.request("GET", f"releases/{release}/release.zip").content))


def response_batch(lab, utterances, **settings):
    lab.import_dialogue([(f"Line {n}?", f"{n}.jpg", "1", "", "") for n in range(utterances)])
    return lab.batch("response", **settings)


def say(worker, batch, *texts):
    return [worker.answer(batch, {"verbal": text, "non_verbal": "x"}) for text in texts]


def responses(lab, release):
    return sorted(row["response"] for row in lab.rows(release))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("Ana Okafor", "ask okafor, ana about it"),
        ("Ana María Okafor", "ＡＮＡ ＯＫＡＦＯＲ was here"),
        ("José Núñez", "Nunez Jose's hat"),
        ("Ana Okafor <ana.o@example.org>", "Write to ANA.O@example.org."),
        ("Ana Okafor", "I am @anaokafor there"),
        ("Rose Green", "Green Rose did it"),
        ("Rose", "Thanks, Rose!"),
        ("Tanaka", "Tanaka told me"),
        ("Иван Петров", "это петров иван"),
        ("山田太郎", "これは太郎 山田のです"),
        ("山田 太郎", "山田太郎に聞いて"),
        ("さくら", "さくらさんに聞いて"),
        ("김민수", "김민수가 했어요"),
        ("5f3a9c0e1b2d4e6f7a8b9c0d", "IDは5F3A9C0E1B2D4E6F7A8B9C0Dです"),
    ],
)
def test_a_name_is_found_however_another_worker_writes_it(name, text):
    assert [one for one in NameFinder([(1, name)]).mentions(text) if not one.form.only_in_own_text]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("Rose", "What a lovely rose. Rose petals everywhere!"),
        ("Will", "Will you come? I will."),
        ("Rose Green", "Is that a green rose?"),
        ("Thank You", "Oh, thank you so much"),
        ("Ana Okafor", "A banana? Okafors grow them"),
        ("Worker 1", "Just 1 worker, or worker 12?"),
        ("non_verbal", "A non-verbal response"),
        ("1234", "It costs 1234 yen"),
        ("さくら", "さくらがきれい"),
        ("森", "森に行こう"),
        ("たく", "たくさんあるね"),
        ("母", "お母さんに見せよう"),
        ("Public worker 1", "Is this a public park? Worker 1 is on the left."),
        ("Marketplace worker 3", "What a busy marketplace"),
        ("Bank transfer", "Can I pay by bank transfer?"),
    ],
)
def test_ordinary_words_are_not_taken_for_a_name(name, text):
    assert list(NameFinder([(1, name)]).mentions(text)) == []


@pytest.mark.deployment
def test_answers_that_name_any_worker_are_left_out(lab):
    batch = response_batch(lab, 6)
    ana, rose, _ = (lab.worker(name) for name in ("Ana Okafor", "Rose", "Idle Bystander"))
    say(ana, batch, "Signed, Okafor Ana", "okafor here", "Ask Rose", "A rose for you", "Is Idle Bystander in?")
    say(rose, batch, "Ana Okafor wrote that", "Hello, Ana")
    release = lab.release()
    assert responses(lab, release) == ["A rose for you", "Hello, Ana"]
    assert manifest_of(lab, release)["tasks"]["verbal"]["left_out"]["names_a_worker"] == 5


@pytest.mark.deployment
def test_an_answer_that_names_a_worker_stays_out_after_their_erasure(lab):
    batch = response_batch(lab, 2)
    ana, other = lab.worker("Ana Okafor"), lab.worker()
    say(ana, batch, "Mine")
    say(other, batch, "Ana Okafor wrote that", "Nice hat")
    assert lab.api.post(f"workers/{ana.id}/withdrawal/", {"confirm": True, "erase_now": True})["erased_at"]
    assert responses(lab, lab.release()) == ["Nice hat"]


def test_an_erasure_changes_nothing_about_which_answers_name_the_worker(lab):
    lab.import_dialogue([(line, f"{n}.jpg", "1", "", "") for n, line in enumerate(["Is that Mario?", "Who?", "Well?"])])
    batch = lab.batch("response")
    mario, idle, tanaka = (lab.worker(name) for name in ("Mario", "Idle Bystander", "田中"))
    mario.claim(batch)
    say(tanaka, batch, "It is Mario", "Idle Bystander is my flatmate", "私は田中")
    before = lab.release()
    assert responses(lab, before) == ["It is Mario"]
    assert any("2 rows are left out for what may be" in one for one in manifest_of(lab, before)["warnings"])
    for worker in (mario, idle):
        assert lab.api.post(f"workers/{worker.id}/withdrawal/", {"confirm": True})["erased_at"]
    assert responses(lab, lab.release()) == ["It is Mario"]


@pytest.mark.deployment
def test_an_admin_clears_an_innocent_answer_for_the_next_release(lab):
    batch, paris, other = response_batch(lab, 3), lab.worker("Paris"), lab.worker()
    say(paris, batch, "Fine")
    city, person, plain = say(other, batch, "I love Paris in spring", "Paris wrote <b>this</b>", "Nice hat")
    first = lab.release()
    assert responses(lab, first) == ["Fine", "Nice hat"]
    assert [one["id"] for one in lab.api.get(f"releases/{first}/names/")["results"]] == [city, person]
    assert "did not leave out" in str(lab.api.post(f"releases/{first}/names/", {"answers": [city, plain]}, 400))

    address = f"/console/projects/{lab.project}/releases/{first}/"
    assert "Review what was left out" in Tab(signed_in(), address).text
    tab = Tab(signed_in(), f"{address}names/")
    assert "I love <mark>Paris</mark> in spring" in signed_in().get(f"{address}names/").text
    assert "wrote <b>this</b>" in tab.text and "Choose from 1" in tab.press("Allow").text
    assert "can take 1 more answer" in tab.press("Allow", answers=city).text
    assert "I love" not in tab.press("Allow", answers=city).text
    assert responses(lab, lab.release()) == ["Fine", "I love Paris in spring", "Nice hat"]

    lab.api.post(f"answers/{city}/correction/", {"answer": {"verbal": "Ask Paris", "non_verbal": "x"}})
    assert "Nothing was done" in tab.press("Allow", answers=city).text
    assert responses(lab, lab.release()) == ["Fine", "Nice hat"]


def test_a_withdrawal_blacks_out_a_known_word_only_in_its_workers_own_answers(lab):
    paris, other, responder = lab.worker("Paris"), lab.worker(), lab.worker()
    utterances = lab.batch(pictures=2)
    own, city = paris.answer(utterances, {"text": "I am Paris"}), other.answer(utterances, {"text": "Is this Paris?"})
    batch = lab.batch("response")
    say(responder, batch, "Yes", "Yes")
    lab.api.post(f"workers/{paris.id}/withdrawal/", {"confirm": True, "erase_now": True})
    texts = {one.pk: one.data.get("text") for one in Answer.objects.all()}
    assert "Paris" not in texts[own] and texts[city] == "Is this Paris?"
    for job in Job.objects.filter(finished_at=None).order_by("id"):
        lab.wait({"job": job.pk})
    lab.import_dialogue([("Well?", "z.jpg", "1", "Good", "")])
    first = lab.release()
    assert responses(lab, first) == ["Good"]
    assert lab.api.post(f"releases/{first}/names/", {"answers": [city]}) == {"cleared": 1}
    assert responses(lab, lab.release()) == ["Good", "Yes"]


def test_a_rule_named_after_a_worker_loses_the_name_at_their_erasure(lab):
    batch, ana = response_batch(lab, 2), lab.worker("Ana Okafor")
    say(lab.worker(), batch, "Nice hat", "Buy pills")
    lab.rules(body={"rules": [{"name": "Spam by Ana Okafor", "type": "contains", "value": "pills"}]})
    lab.api.post(f"workers/{ana.id}/withdrawal/", {"confirm": True})
    release = lab.release()
    assert "Okafor" not in everything_in(export(lab, release, "jsonl")) and responses(lab, release) == ["Nice hat"]
    assert len(lab.answers(f"rule=Spam by Withdrawn worker {ana.id}")) == 1


def test_imported_text_is_searched_only_for_full_names_and_ids(lab):
    batch = response_batch(lab, 1, answers_per_item=4)
    for name in ("Ana Okafor", "Tanaka", "Player 12", "ana@example.org"):
        say(lab.worker(name), batch, "Yes")
    texts = ["Ask Ana Okafor", "Mail ana@example.org", "Ask Tanaka", "Pass to player 12"]
    lab.rules(body={"rules": []}, method="PUT")
    lab.import_dialogue([("Who?", "a.jpg", "1", text, "") for text in texts])
    assert set(responses(lab, lab.release())) == {"Yes", *texts[2:]}


def test_a_name_that_the_dialog_came_with_is_no_workers(lab):
    import_templates(lab)
    batch = lab.batch("paraphrase", answers_per_item=2)
    lab.worker("Blue Hat").answer(batch, {"turns": [*dialogs.GOOD[:3], "Go on, the blue hat is for me."]})
    lab.worker("Ana Okafor").answer(batch, {"turns": [*dialogs.GOOD[:3], "One blue hat for Okafor Ana, please."]})
    (row,) = lab.rows(lab.release(), "dialogs")
    assert row["turns"][3]["text"] == "Go on, the blue hat is for me."


@pytest.mark.parametrize("name", ["non_verbal", "left_out", "0.1.0 rule_set", "worker_disjoint", "median_hourly_wage"])
def test_masking_touches_only_what_admins_typed(lab, name):
    batch = response_batch(lab, 3, instructions=f"Ask {name} about it.")
    lab.worker(name).work_through(batch)
    release = lab.release()
    manifest = manifest_of(lab, release)
    assert json.dumps(manifest).count("[a worker]") == 1
    assert manifest["collection"]["batches"][0]["instructions"] == "Ask [a worker] about it."
    assert "3 non-verbal responses" in card_of(lab, release)


@pytest.mark.deployment
def test_text_that_a_rule_removes_is_not_published_through_the_rule(lab):
    batch, ana = response_batch(lab, 2), lab.worker("Ana Okafor")
    say(lab.worker(), batch, "Nice hat")
    say(ana, batch, f"Ana Okafor. {PHONE}", "Room 77301")
    earlier = lab.release()
    rules = [
        {"type": "exact", "value": f"Ana Okafor. {PHONE}", "fields": ["verbal"]},
        {"name": "That 5550 number", "type": "contains", "value": "090-5550"},
        {"name": "Dummy 77301", "type": "pattern", "value": "7{2}30[0-9]"},
        {"name": "Advertising", "type": "contains", "value": "secretword"},
    ]
    lab.rules(body={"rules": rules})
    filtered = lab.release(parent=earlier)
    # The withdrawal holds the parent, with which nothing can then be compared.
    comparison = json.dumps(report(lab, filtered, "comparison")["result"])
    lab.api.post(f"workers/{ana.id}/withdrawal/", {"confirm": True, "erase_now": True})
    for release in (filtered, lab.release(parent=earlier)):
        published = everything_in(release_zip(lab, release)) + everything_in(export(lab, release, "jsonl"))
        published += comparison
        assert [
            text for text in ("090-", "5550 n", "Okafor", " 77301", "7{2}", "secretword") if text in published
        ] == []
    manifest = manifest_of(lab, filtered)
    *defaults, made, _, dummy, named = manifest["rule_set"]["rules"]
    assert all(rule["values"] for rule in defaults)
    assert (named["name"], named["values"], named["withheld_values"]) == ("Advertising", [], 1)
    assert manifest["tasks"]["verbal"]["filtered_by"] == {made["name"]: 1, dummy["name"]: 1}
    assert (made["name"], dummy["name"]) == (f"Rule {len(defaults) + 1}", f"Dummy rule {len(defaults) + 3}")


def test_a_rules_text_in_an_early_manifest_reaches_no_download_and_no_researcher(lab):
    import_images(lab, range(3))
    lab.import_dialogue([("Well?", "a.jpg", "1", PHONE, "")])
    lab.rules(body={"rules": [{"type": "exact", "value": PHONE}]})
    old = Release.objects.get(pk=lab.release())
    old.manifest["rule_set"] = {"version": old.rule_set.version, "rules": old.rule_set.rules}
    old.manifest["tasks"]["verbal"]["filtered_by"] = {f"exact: {PHONE}": 1}
    old.files["manifest.json"] = default_storage.save("old.json", ContentFile(json.dumps(old.manifest)))
    old.save()
    for format in ("jsonl", "huggingface"):
        archive = export(lab, old.pk, format)
        assert PHONE not in everything_in(archive)
        assert f"| Rule {len(old.rule_set.rules)} | exact | 1 | 0 |" in archive.read("README.md").decode()
        assert json.loads(archive.read("manifest.json"))["files"] == old.manifest["files"]
    assert manifest_of(lab, old.pk) == old.manifest
    assert PHONE not in everything_in(release_zip(lab, old.pk))
    Staff.objects.update(role="researcher")
    assert PHONE not in json.dumps([lab.api.get(f"releases/{old.pk}/"), lab.api.get("releases/")])
