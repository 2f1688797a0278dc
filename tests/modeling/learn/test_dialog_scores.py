import json
import subprocess
import sys

import pytest

from deixis.standalone_commands.score import score_command
from modeling.learn.dialogs.bleu import bleu_metrics, sentence_bleu
from modeling.learn.dialogs.prediction_files import read_states
from modeling.learn.dialogs.state_metrics import State, state_metrics
from tests.support.samples import sample

SENTENCE = "how about the red shirt on the left ?"


def simmc_file(path, *states):
    turns = [{"turn_idx": at, "transcript_annotated": state.as_simmc()} for at, state in enumerate(states)]
    path.write_text(json.dumps({"dialogue_data": [{"dialogue_idx": 7, "dialogue": turns}]}))
    return str(path)


def test_the_published_gpt2_run_is_reproduced(capsys):
    assert (
        score_command(["dst", *(str(sample(f"simmc2/scoring/{name}.json")) for name in ("gold", "gpt2_predicted"))])
        == 0
    )
    published = {
        "act_f1": 0.9458,
        "slot_f1": 0.8177,
        "request_slot_f1": 0.9012,
        "object_f1": 0.3809,
        "joint_accuracy": 0.4524,
    }
    metrics = json.loads(capsys.readouterr().out)
    assert {name: metrics[name] for name in published} == pytest.approx(published, abs=0.0005)


def test_bleu_gives_the_known_values():
    # Worked out from Chen and Cherry's formulas, so that a change in NLTK's smoothing is noticed.
    known = {
        "How about the red shirt on the left?": 1.1167,
        "the blue coat is on the right .": 0.1481,
        "shirt": 0.0001,
        "the red shirt": 0.1011,
        "left the on shirt red the about how ?": 0.2111,
        "it isn't $24.50 . how about the red shirt on the left ?": 0.6535,
    }
    assert {text: sentence_bleu(SENTENCE, text) for text in known} == pytest.approx(known, abs=5e-5)
    assert bleu_metrics([(SENTENCE, SENTENCE)])["corpus_bleu"] == pytest.approx(1)
    assert bleu_metrics([(SENTENCE, "")]) == {"bleu": 0, "corpus_bleu": 0}


def test_a_wrong_act_costs_no_slot_lists_are_sorted_and_case_counts():
    true = State("ASK:GET", {"sizes": ["S", "M"], "type": "hat"})
    metrics = state_metrics([(true, State("ASK:OTHER", {"sizes": "['M', 'S']", "type": "Hat"})), (true, State())])
    assert (metrics["act_f1"], metrics["slot_f1"], metrics["joint_accuracy"]) == (0, pytest.approx(1 / 3), 0)
    assert metrics["object_f1"] is metrics["request_slot_f1"] is None
    assert state_metrics([(true, true), (true, State())])["act_f1"] == pytest.approx(2 / 3)


def test_a_value_is_never_run_and_a_missing_turn_counts_as_wrong(tmp_path, capsys):
    code = f"[open({str(tmp_path / 'ran')!r}, 'w')]"
    true = simmc_file(tmp_path / "true.json", State("A:B", {"size": code}), State("A:B"))
    assert score_command(["dst", true, simmc_file(tmp_path / "made.json", State("A:B", {"size": code}))]) == 0
    printed = capsys.readouterr()
    assert json.loads(printed.out)["joint_accuracy"] == 0.5 and "1 of 2 turns have no prediction" in printed.err
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[]", "not a SIMMC dialog file"),
        ('{"dialogue_data": [{"dialogue_idx": 8, "dialogue": [{}]}]}', "numbers differ"),
        (
            '{"dialogue_data": [{"dialogue_idx": 7, "dialogue": [{"transcript_annotated": {"act": 5}}]}]}',
            "act should be",
        ),
        ('{"dialogue_data": [', "cut short"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(tmp_path, capsys, text, cause):
    (tmp_path / "made.json").write_text(text)
    assert score_command(["dst", simmc_file(tmp_path / "true.json", State("A:B")), str(tmp_path / "made.json")]) == 1
    assert cause in (printed := capsys.readouterr()).err and "made.json" in printed.err and not printed.out


def test_ids_written_with_a_point_are_the_same_ids():
    def saved(number):
        turn = {"turn_idx": number, "transcript_annotated": {"act_attributes": {"objects": [number]}}}
        return json.dumps({"dialogue_data": [{"dialogue_idx": number, "dialogue": [turn]}]}).encode()

    assert read_states(saved(4.0)) == read_states(saved(4)) != read_states(saved(4.5))


def test_scoring_needs_no_torch():
    code = "import sys, deixis.standalone_commands.score, modeling.learn.dialogs.bleu; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
