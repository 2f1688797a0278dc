import json
import subprocess
import sys

import pytest

from simulator.errors import SimulationError
from simulator.statistics import summarise


def turn(speaker, text, act, objects, frames, **more):
    return {"speaker": speaker, "text": text, "act": act, "objects": objects, "frames": frames, **more}


def test_figures_match_a_count_by_hand(tmp_path):
    asked = turn("user", "Two of those", "REQUEST:ADD_TO_CART", [4, 4], [0, 9], mentions=[{"kind": "view"}])
    failed = turn("assistant", "Turn left", "INFORM:DIRECTION_TURN", [4, 7], [10, 19], followed=False)
    remedied = turn("assistant", "No, the other way", "INFORM:REMEDIAL_TURN", [], [20, 29], followed=True)
    dialogs = [{"flow": "a", "turns": [asked, failed, remedied]}, {"flow": "a", "turns": [asked]}]
    (tmp_path / "dialogs.jsonl").write_text("".join(f"{json.dumps(dialog)}\n" for dialog in dialogs))
    expected = {
        "dialogs": 2,
        "utterances_per_dialog": 2,
        "words_per_user_turn": 3,
        "words_per_assistant_turn": 3,
        "objects_mentioned_per_dialog": 1.5,
        "frames_per_dialog": 20,
        "seconds_per_utterance": 1,
        "flows": 1,
        "most_dialogs_per_flow": 2,
        "failure_rate": 0.5,
        "planned_failure_rate": 1,
        "mention_kinds": {"view": 2},
    }
    figures = summarise(tmp_path)
    assert {name: figures[name] for name in expected} == expected


def test_no_dialogs_have_no_means(tmp_path):
    (tmp_path / "dialogs.jsonl").touch()
    assert summarise(tmp_path)["utterances_per_dialog"] is None


def test_a_broken_line_is_named(tmp_path):
    (tmp_path / "dialogs.jsonl").write_text('{"flow": "a", "turns": []}\n{"flow": "a", "tur')
    with pytest.raises(SimulationError, match="line 2 is not a dialog"):
        summarise(tmp_path)


def test_statistics_need_no_extra():
    code = "import sys, simulator.statistics; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
