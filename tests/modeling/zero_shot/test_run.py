"""The run's own part, with a scripted responder: prompts, pictures, samples, scores and resuming."""

import pytest
from PIL import Image

from modeling.learn.errors import RunError
from modeling.learn.settings import SettingsError
from modeling.learn.zero_shot.settings import zero_shot_settings
from tests.modeling.learn.folders import ACTIONS, THINGS, rows
from tests.modeling.zero_shot.folders import letters_in, prompted, replies_in


def knowing(prompt):
    thing = next(thing for thing in THINGS if f" {thing}\n" in prompt.text)
    return "No idea" if thing == "dog" else letters_in(prompt.text)[ACTIONS[THINGS.index(thing)]]


def test_right_letters_score_and_unparsed_replies_count_as_wrong(responder, tmp_path):
    responder.script = knowing
    done = prompted(tmp_path)
    assert done["metrics"] == {"r10_at_1": 0.9, "r10_at_2": None, "r10_at_5": None, "r2_at_1": None}
    assert done["details"]["warnings"] == ["Replies that could not be parsed, counted as wrong: 2 of 20."]
    assert [(one["id"], one["reply"]) for one in replies_in(tmp_path) if one["parsed"] is None] == [
        (1, "No idea"),
        (11, "No idea"),
    ]
    assert len({one["reply"] for one in replies_in(tmp_path)}) > 5
    assert not list(tmp_path.glob("checkpoint*"))


def test_the_seed_fixes_the_sample_and_the_order_and_samples_are_nested(responder, tmp_path):
    def prompts(**settings):
        details = prompted(tmp_path, **settings)["details"]
        return {one["id"]: one["prompt"] for one in replies_in(tmp_path)}, details

    (whole, _), (five, details), (nine, _) = prompts(sample=99), prompts(sample=5), prompts(sample=9)
    assert five.items() < nine.items() < whole.items() and list(five) != list(range(5))
    assert (details["test_questions"], details["sampled_from"]) == (5, 20)
    assert prompts(sample=5, seed=1)[0].keys() != five.keys()
    assert not prompts(seed=1)[0].items() & whole.items()


def test_users_text_stays_text_in_a_prompt(responder, tmp_path):
    row = {"utterance": "{candidates} \\1 {0}\nC. x", "response": "yes\u2028D. no", "negatives": ["{history}"]}
    row["history"] = ["one", "two\nthree"]
    prompted(tmp_path, [row], prompt='{gaze}\r\n{history}\r\n{"q": "{utterance}"}\n{candidates}', history=True)
    *lines, first, second = responder.asked[0].text.split("\n")
    assert lines == ["Someone said: one", "The listener said: two three", '{"q": "{candidates} \\1 {0} C. x"}']
    assert {first[3:], second[3:]} == {"yes D. no", "{history}"}
    prompted(tmp_path, [row])
    assert "three" not in responder.asked[1].text


def test_the_gaze_is_drawn_only_for_the_inputs_that_have_it(responder, tmp_path):
    Image.new("RGB", (2000, 1000), "white").save(tmp_path / "wall.png")
    row = rows("test")[0] | {"media": "wall.png", "eye": [0.1, 0.5], "gaze": [0.75, 0.5]}
    for inputs in ("U", "U+I", "auto"):
        assert prompted(tmp_path, [row], inputs=inputs)["event"] == "done"
    blind, plain, marked = responder.asked
    assert blind.picture() is None and plain.picture().getcolors() == [(1024 * 512, (255, 255, 255))]
    assert ["red ring" in one.text for one in responder.asked] == [False, False, True]
    eye, line, target, ring, beside = (marked.picture().getpixel((x, 256)) for x in (102, 400, 768, 826, 900))
    assert eye == line == ring == (255, 0, 0) and target == beside == (255, 255, 255)
    unmarked = prompted(tmp_path, [row | {"gaze": None}])
    assert "no gaze point" in unmarked["details"]["warnings"][0] and "red" not in responder.asked[-1].text


def test_a_missing_picture_is_named_before_anything_is_asked(responder, tmp_path):
    failed = prompted(tmp_path, [*rows("test"), rows("test")[0] | {"media": "gone.png"}])
    assert "gone.png cannot be read" in failed["message"] and not responder.asked


def test_generating_shows_no_candidates_and_scores_the_text(responder, tmp_path):
    responder.script = lambda prompt: "" if "dog" in prompt.text else '"wave"'
    done = prompted(tmp_path, rows("test")[:2], mode="generate")
    assert (done["metrics"]["chrf"], done["details"]["missing"]) == (0.5, 1)
    assert not any("wave" in prompt.text for prompt in responder.asked)


def test_a_stopped_run_asks_only_what_is_left_and_takes_no_other_models_replies(responder, tmp_path):
    def stopping(prompt):
        if len(responder.asked) in (7, 12):
            responder.asked.append(None)
            raise RunError("Stopped.")
        return knowing(prompt)

    responder.script = stopping
    assert prompted(tmp_path)["message"] == "Stopped."
    with (tmp_path / "checkpoint.replies").open("a") as file:
        file.write('\n["cut sho')
    assert prompted(tmp_path)["message"] == "Stopped."
    kept = (tmp_path / "checkpoint.replies").read_bytes()
    done = prompted(tmp_path)
    assert (done["metrics"]["r10_at_1"], done["details"]["resumed_replies"]) == (0.9, 11)
    assert len(list(filter(None, responder.asked))) == 20
    (tmp_path / "checkpoint.replies").write_bytes(kept)
    assert prompted(tmp_path, model="lab/other")["details"]["resumed_replies"] == 0


@pytest.mark.parametrize(
    ("task", "given", "reason"),
    [
        ("verbal", {"prompt": "{utterance}"}, "prompt: Must hold the placeholder {candidates}."),
        ("verbal", {"prompt": "{utterance} {candidates} {response}"}, "no placeholder {response}"),
        ("verbal", {"prompt": "{utterance} {candidates}", "mode": "generate"}, "no placeholder {candidates}"),
        ("verbal", {"prompt": "{utterance} {candidates}", "history": True}, "placeholder {history}"),
        ("verbal", {"prompt": "{utterance} {candidates}\0"}, "prompt: Must be a text"),
        ("verbal", {"prompt": "{utterance} {candidates}\ud800"}, "prompt: Must be a text"),
        ("verbal", {"prompt": "x" * 5001}, "at most 5,000 characters"),
        ("verbal", {"epochs": 1}, "epochs: There is no such setting."),
        ("verbal", {"model": "../secret"}, "model: Must be"),
        ("verbal", {"reply_prompt": "{utterance}"}, "does not use this setting"),
        ("dialogs", {"prompt": "{utterance} {state}"}, "no placeholder {state}"),
        ("dialogs", {"inputs": "U+I"}, "inputs: The task dialogs does not use this setting."),
    ],
)
def test_settings_that_cannot_work_are_refused_by_name(task, given, reason):
    with pytest.raises(SettingsError) as refusal:
        zero_shot_settings(task, given)
    assert reason in str(refusal.value)
