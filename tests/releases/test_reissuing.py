"""A reissue makes a successor from a release's files, without what was erased or withdrawn."""

import io
import json
import zipfile
from collections import Counter
from types import SimpleNamespace

import pytest
from django.core.files.storage import default_storage

from annotation.models import Picture
from crowd.privacy.withdrawal import withdraw
from formats.text import comparison_key
from jobs.context import JobContext
from modeling.models import Run
from modeling.training_job import prepare_run_folder
from paraphrase.background.speech import BY_WORD_COUNT
from paraphrase.models import Paraphrase, store_file
from projects.models import AuditEvent
from releases import reissuing
from releases.models import Release, split_file
from releases.writers import WRITERS, TaskWriter, Written, register_writer
from testkit import dialogs, files
from testkit.dialogs import GOOD
from tests.annotation.gaze_marks import ANN, ANN_NEARBY, Marking
from tests.paraphrase.simulated_dialog import shortest_simulated
from tests.support.console import Tab, signed_in
from tests.support.paraphrasing import ANOTHER, filmed, release_file, run_all_jobs, simmc_files, write_one
from tests.support.races import at_once
from tests.support.releases import SPLITS, card_of, export, import_selection, json_lines, manifest_of, report

SHARES = [0.25, 0.25, 0.5]


def make_study(lab, pictures):
    """Freeze a release in which each picture has three imported responses, and one from each of two workers."""
    lab.import_pictures(pictures)
    lab.import_dialogue(files.dialogue(pictures))
    batch, (leaver, stayer) = lab.batch("response", answers_per_item=2), lab.workers(2)
    leaver.work_through(batch)
    stayer.work_through(batch)
    return SimpleNamespace(release=lab.release(ratios=SHARES, seed=3, licence="CC0"), leaver=leaver, stayer=stayer)


@pytest.fixture
def study(lab):
    return make_study(lab, 3)


def start(lab, release, expect=202, **body):
    return lab.api.post(f"releases/{release}/reissue/", body, expect)


def reissue(lab, release):
    """Return the successor's id and the job's result."""
    started = start(lab, release)
    return started["id"], lab.wait(started)["result"]


def lines_of(lab, release, task="verbal"):
    return {split: release_file(lab, release, split_file(task, split)).splitlines() for split in SPLITS}


def answers_by(lab, worker):
    return {one["id"]: one["answer"] for one in lab.answers(f"worker={worker.id}")}


def erase_picture(lab, path):
    picture = Picture.objects.get(project=lab.project, path=path)
    return lab.api.post(f"pictures/{picture.pk}/erase/", {"confirm": True}, 202)


def assert_follows(before, after, is_gone):
    """Check that only the gone rows and their texts have left, and return the counts of rows and negatives."""
    counts = Counter()
    for split in SPLITS:
        rows = list(map(json.loads, before[split]))
        remaining = [(line, row) for line, row in zip(before[split], rows, strict=True) if not is_gone(row)]
        responses = {row["response"] for _, row in remaining}
        lost = {row["response"] for row in rows} - responses
        counts["dropped"] += len(rows) - len(remaining)
        for (old_line, old), new_line in zip(remaining, after[split], strict=True):
            new, stays = json.loads(new_line), [text for text in old["negatives"] if text not in lost]
            fresh = [text for text in new["negatives"] if text not in stays]
            assert new_line == old_line or stays != old["negatives"]
            assert new | {"negatives": stays} == old | {"negatives": stays}
            assert [text for text in new["negatives"] if text not in fresh] == stays
            true = {comparison_key(row["response"]) for row in rows if row["utterance"] == old["utterance"]}
            assert set(fresh) <= responses and not true & set(map(comparison_key, fresh))
            assert len(set(map(comparison_key, new["negatives"]))) == len(new["negatives"])
            counts["redrawn"] += len(fresh)
            counts["short"] += len(new["negatives"]) < len(old["negatives"])
    return counts


@pytest.mark.deployment
def test_a_withdrawal_costs_only_its_rows_and_negatives_and_the_successor_says_so(lab):
    study = make_study(lab, 12)
    tasks, theirs = ("verbal", "non_verbal"), answers_by(lab, study.leaver)
    before, old = {task: lines_of(lab, study.release, task) for task in tasks}, manifest_of(lab, study.release)
    withdraw(None, study.leaver.id)
    lab.import_dialogue([("A later line?", "p/1.png", "1", "A later reply", "A later move")])
    successor, result = reissue(lab, study.release)

    counts = Counter()
    for task in tasks:
        counts += assert_follows(before[task], lines_of(lab, successor, task), lambda row: row["id"] in theirs)
    said = [result[name] for name in ("rows_dropped", "negatives_redrawn", "rows_left_short_of_negatives")]
    assert said == [24, counts["redrawn"], counts["short"]] and counts["redrawn"] > 20 and counts["short"]
    manifest = manifest_of(lab, successor)
    assert manifest["reissue"] == {
        "of": {"id": study.release, "name": "v1"},
        "original": study.release,
        "tasks": result["changes"],
    }
    assert result["changes"]["verbal"]["test"]["rows_dropped"] == {"withdrawn": 6}
    assert manifest["tasks"]["verbal"]["splits"] == {
        "train": {"rows": 12, "images": 3, "short_of_negatives": 0, "without_negatives": 0},
        "validation": {"rows": 12, "images": 3, "short_of_negatives": 12, "without_negatives": 0},
        "test": {"rows": 24, "images": 6, "short_of_negatives": 0, "without_negatives": 0},
    }
    assert manifest["tasks"]["verbal"]["left_out"] == {"withdrawn": 12}
    assert (manifest["workers"], manifest["consent"]["rows"], manifest["origins"]) == (
        1,
        24,
        {"imported": 96, "worker": 24},
    )
    same = ("seed", "ratios", "licence", "rule_set", "collection", "parent", "near_duplicates", "media_files")
    assert [manifest[name] for name in same] == [old[name] for name in same]
    assert [warning.split()[0] for warning in manifest["warnings"]] == ["verbal/validation", "non_verbal/validation"]

    own = {text for answer in answers_by(lab, study.stayer).values() for text in answer.values()}
    rows = [row for task in tasks for row in lab.rows(successor, task)]
    holding = sum(not own.isdisjoint([row["response"], *row["negatives"]]) for row in rows)
    assert Release.objects.get(pk=successor).contributors == {str(study.stayer.id): holding}
    assert "| verbal | Rows dropped: withdrawn | 3 | 3 | 6 |" in card_of(lab, successor)
    ends = [lab.api.get(f"releases/{one}/") for one in (study.release, successor)]
    assert (ends[0]["successor"], ends[1]["reissue_of"], ends[1]["name"]) == (successor, study.release, "v1, reissue 1")
    assert AuditEvent.objects.get(action="release.reissue").detail == {"release": study.release, "successor": successor}

    checksums = manifest["files"]
    Release.objects.filter(pk=successor).update(reissue_of=None)
    assert manifest_of(lab, reissue(lab, study.release)[0])["files"] == checksums


def test_a_successor_is_exported_trained_on_reissued_in_turn_and_a_parent(lab, study, tmp_path):
    withdraw(None, study.leaver.id)
    first, _ = reissue(lab, study.release)
    before = lines_of(lab, first)
    erased = json.loads(before["test"][0])
    lab.wait(erase_picture(lab, erased["image"]))
    assert start(lab, study.release, 409)["reason"] == "already_reissued"
    second, _ = reissue(lab, first)

    assert assert_follows(before, lines_of(lab, second), lambda row: row["image"] == erased["image"])["dropped"] == 4
    manifest = manifest_of(lab, second)
    assert manifest["name"] == "v1, reissue 2"
    assert manifest["media_files"] == manifest["near_duplicates"]["compared"] == 2
    assert manifest["tasks"]["verbal"]["left_out"] == {"withdrawn": 3, "erased": 4}
    for name in ("huggingface", "jsonl", "vfd", "selection", "csv"):
        archive = export(lab, second, name)
        assert sum(one.endswith((".jpg", ".png")) for one in archive.namelist()) == 2
        assert not any(erased["response"].encode() in archive.read(one) for one in archive.namelist())
    assert report(lab, second, "analysis")["result"]["responses"]["dialogues"] == 8

    stored = Release.objects.get(pk=second)
    run = Run(release=stored, task="verbal", settings={"inputs": "UI"})
    (folder := tmp_path / "run").mkdir()
    prepare_run_folder(JobContext(stored.job), run, folder, tmp_path / "checkpoint")
    assert all((folder / row["media"]).is_file() for row in json_lines((folder / "verbal/test.jsonl").read_bytes()))

    later = lab.release(parent=second, seed=9, ratios=[0.8, 0.1, 0.1])
    totals = report(lab, later, "comparison")["result"]["tasks"]["verbal"]
    assert totals == {"earlier": 8, "later": 8, "added": 0, "removed": 0, "moved": 0}


def test_a_shared_text_outlasts_a_withdrawal_but_not_an_erasure_and_no_true_response_is_drawn(lab):
    lines = [(f"Line {n}?", f"{n}.jpg", "1", f"Reply {n}", "x") for n in range(3)]
    lab.import_dialogue([*lines, ("Line 0?", "0.jpg", "1", "Call me Ishmael", "x")])
    batch, (leaver, rejected) = lab.batch("response", answers_per_item=2), lab.workers(2)
    for text in ("Call me Ishmael", "Call me Ishmael", "Only mine"):
        leaver.answer(batch, {"verbal": text, "non_verbal": "x"})
    dialogs.decide(lab, rejected.answer(batch, {"verbal": "reply 1!", "non_verbal": "x"}), "reject")
    release = lab.release(ratios=[0, 0, 1])
    withdraw(None, leaver.id)
    first, _ = reissue(lab, release)
    negatives = {row["utterance"]: set(row["negatives"]) for row in lab.rows(first)}
    assert (negatives["Line 0?"], negatives["Line 2?"]) == ({"Reply 2"}, {"Reply 0", "Reply 1", "Call me Ishmael"})

    answer = next(row["id"] for row in lab.rows(first) if "Ishmael" in row["response"])
    lab.wait(lab.api.post(f"answers/{answer}/erase/", {"confirm": True, "passage": "Ishmael", "everywhere": True}, 202))
    second, _ = reissue(lab, first)
    assert [sorted(row["negatives"]) for row in lab.rows(second)] == [
        ["Reply 2"],
        ["Reply 0", "Reply 2"],
        ["Reply 0", "Reply 1"],
    ]


def test_a_markers_withdrawal_takes_the_row_and_its_picture_and_other_markers_stay_contributors(lab):
    marking = Marking(lab, ANN, ANN_NEARBY)
    marking.converse()
    lab.import_dialogue(files.dialogue(2))
    leaver = lab.worker()
    leaver.work_through(lab.batch("response"))
    release = lab.release()
    withdraw(None, leaver.id)
    first, _ = reissue(lab, release)
    withdraw(None, marking.marks[0].worker_id)
    second, result = reissue(lab, first)
    assert (result["rows_dropped"], Release.objects.get(pk=second).contributors) == (2, {})
    assert [manifest_of(lab, one)["media_files"] for one in (first, second)] == [1, 0]


def test_published_splits_keep_their_own_negatives(lab):
    lab.import_pictures(4)
    rows = [f"Line {n},p/{n}.png,Reply {n},Reply {(n + 1) % 4},Theirs alone" for n in range(4)]
    table = "\n".join(["utterance,image_path,ground_truth,negative_1,negative_2", *rows])
    release = import_selection(lab, {"verbal_test.csv": table})["release"]
    before, old = lines_of(lab, release), manifest_of(lab, release)
    lab.wait(erase_picture(lab, "p/1.png"))
    successor, _ = reissue(lab, release)
    counts = assert_follows(before, lines_of(lab, successor), lambda row: row["image"] == "p/1.png")
    manifest = manifest_of(lab, successor)
    assert (counts["dropped"], counts["redrawn"], manifest["media_files"]) == (1, 1, 3)
    assert [manifest[name] for name in ("published", "rule_set", "warnings")] == [
        old[name] for name in ("published", "rule_set", "warnings")
    ]


def test_a_dialog_leaves_with_its_simmc_entry_and_scenes_and_takes_only_its_own_media(lab):
    for name, step in (("shared", 2), ("own", 3)):
        lab.import_file("dialogs", *filmed(name, step), text="template")
    batch, (leaver, stayer) = lab.batch("paraphrase", answers_per_item=2), lab.workers(2)
    stayer.answer(batch, {"turns": GOOD})
    for _ in range(2):
        leaver.answer(batch, {"turns": ANOTHER})
    document, media = simmc_files()
    lab.import_file("simmc", json.dumps(document).encode(), files.zipped(media), text="finished")
    release = lab.release(ratios=[0.5, 0, 0.5], split_by="dialog")
    before = lines_of(lab, release, "dialogs")
    withdraw(None, leaver.id)
    successor, result = reissue(lab, release)

    theirs = ANOTHER[-1].encode()
    assert lines_of(lab, successor, "dialogs") == {
        split: [line for line in lines if theirs not in line] for split, lines in before.items()
    }
    rows, manifest = lab.rows(successor, "dialogs"), manifest_of(lab, successor)
    assert (result["rows_dropped"], sorted(row["id"] for row in rows)) == (2, ["77", "shared"])
    exported = export(lab, successor, "simmc")
    documents = [json.loads(exported.read(f"{split}.json")) for split in SPLITS]
    assert [len(one["dialogue_data"]) for one in documents] == [
        manifest["tasks"]["dialogs"]["splits"][split]["rows"] for split in SPLITS
    ]
    assert not any(theirs in exported.read(name) for name in exported.namelist())
    scenes = zipfile.ZipFile(io.BytesIO(exported.read("scenes.zip"))).namelist()
    named = [name for one in documents for entry in one["dialogue_data"] for name in entry["scene_ids"].values()]
    assert {name for name in scenes if name.startswith("scenes/")} == {
        f"scenes/{'m_shop_2' if name == 'shop_2' else name}_scene.json" for name in named
    }
    listed = {"../" + entry["path"] for entry in json_lines(release_file(lab, successor, "media.jsonl"))}
    assert listed == {path for row in rows for path in row["media"].values()}
    assert len(listed) < manifest_of(lab, release)["media_files"]


def test_an_erased_dialog_takes_its_shop_and_speech_outlasts_the_old_release(lab, tmp_path):
    lab.import_file("dialogs", *filmed(step=2), text="template")
    paraphrase = Paraphrase.objects.get(answer=write_one(lab)[2])
    timing = {"frames": [0, 1], "key_frame": 0, "seconds": [0, 0.2], "mention_frames": []}
    spoken = {"video": store_file(lab.project, b"A spoken video", ".mp4")}
    paraphrase.speech = {"timing": BY_WORD_COUNT, "voices": {}, "fps": 10, "turns": [timing] * 4, "files": spoken}
    paraphrase.save()
    record, table, media = shortest_simulated(tmp_path)
    lab.import_file("dialogs", table, media, text="finished")
    release = lab.release()
    Paraphrase.objects.update(speech=None)
    answer = next(row["answer"] for row in lab.rows(release, "dialogs") if row["id"] == record["id"])
    passage = max((turn["text"] for turn in record["turns"]), key=len)
    lab.wait(lab.api.post(f"answers/{answer}/erase/", {"confirm": True, "passage": passage, "everywhere": True}, 202))
    successor, _ = reissue(lab, release)
    lab.api.call("DELETE", f"releases/{release}/")
    run_all_jobs()

    (row,), manifest = lab.rows(successor, "dialogs"), manifest_of(lab, successor)
    assert export(lab, successor, "jsonl").read(row["media"]["video"].removeprefix("../")) == b"A spoken video"
    assert [manifest["tasks"]["dialogs"][name] for name in ("spoken", "simulated")] == [1, 0]
    assert manifest["media_files"] == 1 and "1 dialog timed by word count" in " ".join(manifest["warnings"])


def test_the_reissue_of_an_earlier_release_is_not_offered_as_the_next_parent(lab, study):
    withdraw(None, study.leaver.id)
    later = lab.release(parent=study.release)
    reissue(lab, study.release)
    assert lab.api.get(f"releases/preview/?project={lab.project}")["latest_release"] == later
    withdraw(None, study.stayer.id)
    assert reissue(lab, later)[0] == lab.api.get(f"releases/preview/?project={lab.project}")["latest_release"]


class NoteWriter(TaskWriter):
    """Another app's writer, with only the required members."""

    task = "notes"

    def applies_to(self, project):
        return True

    def write(self, draft, rule_against, progress):
        answers, split_files = draft.release.project.answer_set.order_by("id"), draft.open_split_files(self.task)
        for answer in answers:
            row = {"id": answer.pk, "note": "é", "worker": draft.stats.pseudonym(answer.worker_id)}
            split_files["test"].write(json.dumps(row | {"origin": answer.origin}, separators=(",", ":")) + "\n")
            draft.stats.keep([answer.origin], answer.worker_id)
        draft.stats.warnings.append("Notes are for research only.")
        (draft.folder / "all-notes.txt").write_text("Every note")
        splits = {split: {"rows": len(answers) if split == "test" else 0} for split in SPLITS}
        return Written({"splits": splits, "style": "short"}, ["all-notes.txt"])


@pytest.mark.parametrize("is_still_installed", [True, False])
def test_another_apps_task_is_reissued_without_its_help(lab, is_still_installed):
    batch, (leaver, stayer) = lab.batch(pictures=2), lab.workers(2)
    leaver.answer(batch)
    stayer.answer(batch)
    register_writer(writer := NoteWriter())
    try:
        release = lab.release()
        before = lines_of(lab, release, "notes")
        withdraw(None, leaver.id)
        if not is_still_installed:
            WRITERS.remove(writer)
        successor, _ = reissue(lab, release)
    finally:
        if writer in WRITERS:
            WRITERS.remove(writer)
    assert lines_of(lab, successor, "notes")["test"] == before["test"][1:]
    manifest = manifest_of(lab, successor)
    assert (manifest["tasks"]["notes"]["splits"]["test"], manifest["tasks"]["notes"]["style"]) == ({"rows": 1}, "short")
    assert Release.objects.get(pk=successor).contributors == {str(stayer.id): 1}
    assert "Notes are for research only." in manifest["warnings"] and "all-notes.txt" in manifest["warnings"][-1]
    assert "all-notes.txt" not in manifest["files"]


def test_a_withdrawal_and_an_erasure_during_the_job_make_it_start_again(lab, study, monkeypatch):
    withdraw(None, study.leaver.id)
    save_release, erasures = reissuing.save_release, []
    meanwhile = [lambda: withdraw(None, study.stayer.id), lambda: erasures.append(erase_picture(lab, "p/0.png"))]

    def save_after_an_interruption(*arguments):
        if meanwhile:
            meanwhile.pop()()
        return save_release(*arguments)

    monkeypatch.setattr(reissuing, "save_release", save_after_an_interruption)
    successor, result = reissue(lab, study.release)
    lab.wait(erasures[0])
    assert (result["rows"]["verbal"], len(lab.rows(successor))) == (6, 6)
    assert len(default_storage.listdir(f"releases/{successor}")[0]) == 1


def test_a_request_is_refused_when_needless_or_stale_and_a_failed_one_can_be_repeated(lab, study):
    address = f"releases/{study.release}/reissue/"
    assert start(lab, study.release, 409)["reason"] == lab.api.get(address, 409)["reason"] == "not_held"
    withdraw(None, study.leaver.id)
    stale = lab.api.get(address)
    withdraw(None, study.stayer.id)
    assert "Withdrawn workers to leave out: now 2" in start(lab, study.release, 409, etag=stale["etag"])["detail"]
    assert "name" in start(lab, study.release, 400, name="v" * 201)

    first = start(lab, study.release, etag=lab.api.get(address)["etag"], name="v1.1")
    lab.api.post(f"jobs/{first['job']}/cancel/")
    again = start(lab, study.release)
    assert (again["id"], again["name"]) == (first["id"], "v1.1") and again["job"] != first["job"]
    lab.wait(again)
    assert start(lab, study.release)["job"] == again["job"]


def test_a_release_of_which_nothing_would_remain_says_so(lab):
    lab.import_pictures(1)
    lab.import_dialogue(files.dialogue(1))
    release = lab.release()
    lab.wait(erase_picture(lab, "p/0.png"))
    assert "No row of “v1” would remain" in lab.wait(start(lab, release), "failed")["error"]


def test_admins_who_ask_at_once_get_one_successor(transactional_db, lab, owner):
    lab.import_pictures(2)
    lab.import_dialogue(files.dialogue(2))
    release = Release.objects.get(pk=lab.release())
    lab.wait(erase_picture(lab, "p/0.png"))
    successors = at_once(lambda _: reissuing.reissue_release(owner, release), range(4))
    assert len({(one.pk, one.job_id) for one in successors}) == 1


def test_the_console_asks_first_and_links_the_two_releases(lab, study):
    withdraw(None, study.leaver.id)
    client, address = signed_in(), f"/console/projects/{lab.project}/releases/{study.release}/"
    asking = Tab(client, address).press("Reissue")
    assert "Rows to drop 6 Rows that remain 24" in asking.text and Release.objects.count() == 1
    waiting = asking.confirm()
    assert asking.confirm().address == waiting.address != address
    lab.wait({"job": Release.objects.latest("id").job_id})
    new, old = Tab(client, waiting.address), Tab(client, address)
    assert "Rows dropped: withdrawn verbal 1 1 1" in new.text and new.html.xpath(f"//a[@href='{address}']")
    assert old.html.xpath(f"//a[@href='{waiting.address}']") and not old.html.xpath("//button[.='Reissue']")
