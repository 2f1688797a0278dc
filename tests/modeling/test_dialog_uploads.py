"""Uploaded predictions for dialogs: from the request or the command to the tables, the judges and the erasures."""

import json

import pytest

from crowd.models import Answer, Batch
from crowd.privacy.text_erasure import erase_text
from deixis.standalone_commands.score import score_command
from deixis.storage.inventory import stored_names
from projects.content_store import read_stored
from tests.modeling.toy_dialogs import toy_dialog, toy_release
from tests.support.console import Tab, signed_in
from tests.support.judging import judge_all
from tests.support.uploads import json_lines, uploaded

LABELS = ("act", "slots", "request_slots", "objects")


def true_line(row, keys=(*LABELS, "failed", "reply")):
    """Return a line that is right about these keys."""
    turns = []
    for turn, following in zip(row["turns"], [*row["turns"][1:], {}], strict=True):
        entry = {name: turn.get(name) for name in LABELS} | {"reply": following.get("text")}
        entry["failed"] = None if turn.get("followed") is None else not turn["followed"]
        turns.append({name: entry[name] for name in keys})
    return {"id": row["id"], "turns": turns}


@pytest.fixture
def command(tmp_path, capsys):
    """Return the result, or else the refusal."""

    def run(lines, release=tmp_path):
        (tmp_path / "mine.jsonl").write_bytes(json_lines(lines))
        status = score_command(["predictions", str(release), str(tmp_path / "mine.jsonl")])
        out, err = capsys.readouterr()
        return err if status else json.loads(out)

    return run


@pytest.fixture(scope="module")
def toy():
    return [toy_dialog(number)[0] | {"media": {}} for number in range(4)]


@pytest.fixture
def rows(toy, tmp_path):
    (tmp_path / "test.jsonl").write_bytes(json_lines(toy))
    return toy


@pytest.mark.parametrize(
    ("keys", "scored"),
    [
        (["objects"], {"object_f1", "object_f1_now", "object_f1_back"}),
        (LABELS[:3], {"act_f1", "slot_f1", "request_slot_f1", "joint_without_objects"}),
        (["failed"], {"failure_f1"}),
        (["reply"], {"bleu", "corpus_bleu"}),
    ],
)
def test_only_the_tasks_that_a_file_predicts_get_a_figure(command, rows, keys, scored):
    result = command([true_line(row, keys) for row in rows])
    figures = {name: value for name, value in result["metrics"].items() if value is not None}
    assert set(figures) == scored and min(figures.values()) > 0.99 and result["details"]["missing"] == 0


def test_the_objects_of_a_dialog_with_no_line_are_missed(command, rows):
    result = command([true_line(row, ["objects"]) for row in rows[1:]])
    assert result["metrics"]["object_f1"] == pytest.approx(2 * 6 / (6 + 8))
    assert (result["details"]["missing"], result["details"]["asked"]) == (3, 12)


def test_a_missing_failure_is_wrong_whether_or_not_the_instruction_was_followed(command, rows):
    failed = [row for row in rows if any(turn.get("followed") is False for turn in row["turns"])]
    assert 0 < len(failed) < len(rows)
    result = command([true_line(row, ["failed"]) for row in failed])
    assert result["metrics"]["failure_f1"] == pytest.approx(2 * len(failed) / (len(failed) + len(rows)))
    assert (result["details"]["missing"], result["details"]["asked"]) == (len(rows) - len(failed), len(rows))


@pytest.mark.parametrize(
    ("first_turns", "cause"),
    [
        ([{"objects": 3}], 'Line 1: Turn 1: "objects" must be a list'),
        ([{"objects": ["hat"]}], "as whole numbers"),
        ([{"act": ["ASK"]}], '"act" must be one text'),
        ([{"slots": "red"}], '"slots" must be an object'),
        ([{"slots": {"price": float("nan")}}], "holds NaN"),
        ([{"request_slots": "price"}], "list of slots' names"),
        ([{}, {"failed": 0.7}], 'Turn 2: "failed" must be true or false'),
        ([{"act": "ASK:GET", "slot_values": {"type": "hat"}}], 'Give the prediction as "slots"'),
        (["Hello"], "Turn 1: It is not a JSON object"),
        ([{}, {"reply": "Hello"}], "Put each on the user's turn that the assistant answers"),
        ([None], "predicts nothing"),
        ([{}] * 8, 'The length of "turns" is 8, but the dialog has 7'),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(command, rows, first_turns, cause):
    assert cause in command([{"id": rows[0]["id"], "turns": first_turns + [{}] * (7 - len(first_turns))}])


def test_an_upload_is_a_run_like_any_other_and_the_command_agrees(lab, command, tmp_path):
    release = toy_release(lab, 4, ratios=[0, 0, 1])
    rows = lab.rows(release, "dialogs", ["test"])
    lines = [true_line(row) for row in rows[:0:-1]]
    lines[0]["turns"][5]["objects"] = list(map(str, lines[0]["turns"][5]["objects"]))
    run = uploaded(lab, release, lines, task="dialogs")
    assert (run["metrics"]["joint_accuracy"], run["metrics"]["object_f1_back"]) == pytest.approx((3 / 4, 6 / 7))
    assert "Predictions that are missing, counted as wrong: 7 of 28." in run["warnings"]
    assert "7 of 28 predictions missing" in lab.api.request("GET", f"runs/table.tex?runs={run['id']}").text
    downloaded = lab.api.request("GET", f"runs/{run['id']}/predictions.jsonl").content
    assert json.loads(downloaded.splitlines()[0])["fps"] == 10
    assert uploaded(lab, release, downloaded, task="dialogs")["metrics"] == run["metrics"]
    states = lab.api.request("GET", f"runs/{run['id']}/files/simmc_states.json").content
    assert "deixis score dst" in uploaded(lab, release, states, "failed", task="dialogs")["error"]

    archive = tmp_path / "release.zip"
    archive.write_bytes(lab.api.request("GET", f"releases/{release}/release.zip").content)
    assert command(lines, archive) == {"metrics": run["metrics"], "details": run["details"]}
    archive.write_bytes(lab.api.request("GET", f"releases/{release}/release.zip?media=false").content)
    assert command(lines, archive)["metrics"] == run["metrics"] | {"object_f1_now": None, "object_f1_back": None}

    admin, page = signed_in(), f"/console/projects/{lab.project}/runs/{run['id']}/"
    assert "generated reply It is in your cart." in Tab(admin, f"{page}dialogs/?page=2").text
    Tab(admin, page).press("Have the crowd compare")
    assert Batch.objects.get().judge == {"mode": "compare", "runs": [run["id"]], "human": True}


def test_replies_are_judged_and_erased_text_is_kept_out_of_them(lab, owner):
    release, secret = toy_release(lab, 1, ratios=[0, 0, 1]), "I live at 12 Zanzibar Street"
    (row,) = lab.rows(release, "dialogs", ["test"])

    def upload(entry, state="done"):
        return uploaded(lab, release, [{"id": row["id"], "turns": [entry] + [{}] * 6}], state, task="dialogs")

    clean, _ = upload({"reply": "Let me look."}), upload({"slots": {"address": [secret]}})
    lab.import_dialogue([("Where do you live?", "p/0.png", "0", secret, "x")])
    lab.wait({"job": erase_text(owner, Answer.objects.latest("id"), "verbal", secret).job_id})
    assert "erased from the project" in upload({"reply": f"Well, {secret}."}, "failed")["error"]
    assert b"Zanzibar" not in b"".join(map(read_stored, stored_names()))

    batch = lab.batch("judgment", judge={"mode": "compare", "runs": [clean["id"]]}, answers_per_item=1)
    (claim,) = judge_all(lab.worker(), batch)
    assert sorted(claim["item"]["candidates"]) == sorted(["Let me look.", row["turns"][1]["text"]])
