"""A dataset card states only what the records prove."""

import json
import os
import re
import subprocess
import sys

import pytest

from crowd.models import Worker
from releases.models import Release
from testkit import dialogs
from tests.support.paraphrasing import write_one
from tests.support.releases import card_of, export, manifest_of, unpacked


def response_batch(lab, **settings):
    lab.import_dialogue([(f"Line {n}?", f"{n}.jpg", "1", "", "") for n in range(3)])
    return lab.batch("response", **settings)


def import_simulated(lab):
    dialog = dialogs.dialog("simulated")
    for turn in dialog["turns"]:
        turn |= {"template": turn["text"], "placeholders": []}
    lab.import_file("dialogs", dialogs.lines(dialog))


@pytest.mark.deployment
def test_consent_is_the_share_of_rows_whose_writers_all_agreed(lab):
    utterances = lab.batch(pictures=2)
    responses, (author, willing, gone) = lab.batch("response", follows=utterances), lab.workers(3)
    author.work_through(utterances)
    willing.work_through(responses)
    gone.answer(responses)
    lab.api.post(f"projects/{lab.project}/consent/", {"text": "May we publish it?"})
    assert "| Consent | 0 of 6 rows with workers' work (0%)" in card_of(lab, lab.release())
    willing.api.post(f"batches/{responses}/consent/", {"version": 1})
    assert manifest_of(lab, lab.release())["consent"] == {"rows": 6, "agreed": 0}
    author.api.post(f"batches/{utterances}/consent/", {"version": 1})
    assert "| Consent | 4 of 6 rows with workers' work (66.6%)" in card_of(lab, lab.release())


def test_paraphrases_of_simulated_dialogs_are_called_simulated(lab):
    import_simulated(lab)
    write_one(lab)
    lab.import_file("dialogs", dialogs.lines(dialogs.dialog("real")))
    archive = export(lab, lab.release(), "jsonl")
    card = archive.read("README.md").decode()
    assert "| Simulated dialogs | 1 of 2 dialogs." in card and "- synthetic" in card
    assert "| Imported dialogs | 1 of 2 dialogs." in card and "| Generated text | The first wording" in card
    assert "used a text generator was not checked" in card
    assert "1 dialog is simulated." in json.loads(archive.read("croissant.json"))["description"]


def test_programs_are_not_counted_as_workers(lab):
    batch, (person, program) = response_batch(lab, rate=10), lab.workers(2)
    Worker.objects.filter(pk=program.id).update(generated=True)
    person.answer(batch)
    program.work_through(batch)
    card = card_of(lab, lab.release())
    assert "| 1 worker and 1 program." in card and "| response | response | 1 | 1 | $0.10 | No |" in card
    assert "Yes: 6 rows hold text that no person wrote" in card and "| 0 of 2 rows" in card


@pytest.mark.deployment
def test_pay_whitelists_and_audits_are_those_of_the_work(lab):
    batch, worker = response_batch(lab, rate=10), lab.worker("Ana Okafor")
    worker.answer(batch)
    lab.api.call("PATCH", f"batches/{batch}/", {"rate": 20})
    worker.answer(batch)
    lab.api.call("PATCH", f"batches/{batch}/", {"rate": 500, "whitelist": lab.whitelist(worker)})
    wish = {"project": lab.project, "name": "Hers", "size": 2, "search": {"worker": worker.id}}
    lab.api.call("PUT", f"audits/{lab.api.post('audits/', wish)['id']}/entries/1/", {"faults": []})
    card = card_of(lab, lab.release())
    assert "| $0.10 to $0.20 | Changed after work began |" in card and "| Whitelist rounds | 0 |" in card
    assert (
        "1 answer was read, of a random sample of 2 from 2. Their status: kept. They were narrowed by worker." in card
    )


def test_the_card_of_an_early_release_claims_nothing_that_its_manifest_cannot_prove(lab):
    lab.worker().work_through(response_batch(lab, rate=10))
    import_simulated(lab)
    write_one(lab)
    old = Release.objects.get(pk=lab.release())
    del old.manifest["consent"], old.manifest["near_duplicates"], old.manifest["generated_workers"]
    del old.manifest["tasks"]["dialogs"]["simulated"]
    old.manifest["collection"]["asked_for_consent"] = True
    for batch in old.manifest["collection"]["batches"]:
        del batch["earned"], batch["whitelist_changed"]
    old.save()
    archive = export(lab, old.pk, "jsonl")
    card = archive.read("README.md").decode()
    for said in ("| Consent | Not recorded |", "Rate at freezing", "| Simulated dialogs | 1 of 1", "not looked for"):
        assert said in card
    assert b"asked_for_consent" not in archive.read("manifest.json")


def test_the_cards_own_code_loads_a_release_in_which_only_test_has_pictures(lab, tmp_path):
    lab.import_dialogue([(f"Line {n}?", f"{n}.jpg", "1", f"Reply {n}", "") for n in range(3)])
    lab.import_file("dialogs", dialogs.lines(dialogs.dialog()))
    parent = lab.release(ratios=[1, 0, 0])
    lab.import_pictures(1)
    lab.import_dialogue([("Whose is it?", "p/0.png", "", "Mine", "")])
    release = lab.release(parent=parent, ratios=[0.5, 0, 0.5])
    code = ["import os"]
    for format in ("jsonl", "huggingface"):
        card = (unpacked(lab, release, format, tmp_path / format) / "README.md").read_text()
        code += [f"os.chdir({str(tmp_path / format)!r})", re.search(r"```python\n(.*?)```", card, re.DOTALL)[1]]
        code.append("print(json.dumps([verbal[split].to_list() for split in ('train', 'test')]))")
    code.append("assert dialogs_train[0]['id'] == dialogs['train'][0]['id']")
    offline = os.environ | {"HF_HOME": str(tmp_path / "cache"), "HF_HUB_OFFLINE": "1"}
    done = subprocess.run([sys.executable, "-c", "\n".join(code)], capture_output=True, text=True, env=offline)
    assert done.returncode == 0, done.stderr[-3000:]
    train, test = (lab.rows(release, splits=[split]) for split in ("train", "test"))
    assert [bool(row["media"]) for row in train + test] == [False, False, False, True]
    assert list(map(json.loads, done.stdout.splitlines())) == [[train, test]] * 2
