import io
import json
import os
import re

import av
import numpy as np
import pytest
from django.core.files.storage import default_storage
from PIL import Image

from formats.frame_boxes import read_boxes
from paraphrase.background import speech as speech_job
from paraphrase.background.speech import speak_accepted
from paraphrase.models import Paraphrase
from simulator.speech.timing import SpokenLine, stretch_turns, webvtt_captions
from simulator.speech.voices import spoken_form
from testkit import dialogs, files
from testkit.dialogs import GOOD, decide
from tests.formats.files import saved
from tests.support.console import Tab, signed_in
from tests.support.paraphrasing import ANOTHER, box_at, filmed, release_file, run_all_jobs, simmc_files, write_one
from tests.support.videos import assert_seekable


@pytest.fixture
def without_piper(tmp_path, monkeypatch):
    """For the job's own process."""
    (tmp_path / "sitecustomize.py").write_text("import sys\nsys.modules['piper'] = None\n")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)


def accepted_and_spoken(lab, texts=GOOD):
    answer = write_one(lab, texts)[2]
    speak_accepted()
    assert "speech" not in [job["type"] for job in lab.api.get("jobs/")["results"]]
    decide(lab, answer, "accept")
    for _ in range(2):
        speak_accepted()
        run_all_jobs()
    (job,) = [job for job in lab.api.get("jobs/")["results"] if job["type"] == "speech"]
    return lab.api.get(f"answers/{answer}/speech/"), job["result"]


def pitch(sound, rate):
    """The median, in hertz, over the loud stretches."""
    windows = [one for one in np.array_split(sound, len(sound) // 1024) if one.std() > sound.std()]
    lags = [
        np.correlate(one, one, "full")[len(one) - 1 :][rate // 350 : rate // 70].argmax() + rate // 350
        for one in windows
    ]
    return rate / np.median(lags)


@pytest.mark.any_deployment
@pytest.mark.server
def test_an_accepted_dialog_is_spoken_in_two_voices_and_its_boxes_still_match(lab):
    lab.import_file("dialogs", *filmed(), text="template")
    speech, result = accepted_and_spoken(lab)
    assert (speech["timing"], result) == ("speech", {"spoken": 1, "failed": 0, "warnings": []})
    release = lab.release()
    (row,) = lab.rows(release, "dialogs")
    video, boxes, poses, cues = (
        release_file(lab, release, row["media"][name]) for name in ("video", "boxes", "poses", "captions")
    )
    sources = assert_seekable(video, 10)
    assert sorted(set(sources)) == list(range(40)) and len(sources) > 80
    assert [read_boxes(boxes).at(frame).boxes for frame in range(len(sources))] == list(map(box_at, sources))
    assert [pose[3] for pose in json.loads(poses)["poses"]] == sources

    with av.open(io.BytesIO(video)) as file:
        rate = file.streams.audio[0].rate
        sound = np.concatenate([piece.to_ndarray()[0] for piece in file.decode(audio=0)])
    starts = [
        int(minutes) * 60 + float(seconds) for minutes, seconds in re.findall(r"00:(\d\d):(\S+) -->", cues.decode())
    ]
    pitches = []
    for number, turn in enumerate(row["turns"]):
        first, last = turn["frames"]
        assert (sources[first], sources[turn["key_frame"]], sources[last]) == (
            number * 10,
            number * 10 + 3,
            number * 10 + 9,
        )
        assert starts[number] == first / 10 and f"<v {turn['speaker']}>{GOOD[number]}\n" in cues.decode()
        heard = sound[first * rate // 10 : (last + 1) * rate // 10]
        assert heard.std() > 0.03 and heard[-rate // 10 :].std() < 0.002
        pitches.append(pitch(heard, rate))
    assert min(pitches[1:3]) > 1.3 * max(pitches[0], pitches[3])


def test_without_the_speech_extra_stills_are_timed_by_word_count_and_it_says_so(lab, without_piper):
    document, media = simmc_files()
    lab.import_file("simmc", json.dumps(document).encode(), files.zipped(media), text="template")
    speech, result = accepted_and_spoken(
        lab, ["How much for the blue hat?", "Just $24.50.", "That red coat and the hat, then.", "Done."]
    )
    assert speech["timing"] == "word_count" and "speech extra is not installed" in result["warnings"][0]
    assert [turn["frames"] for turn in speech["turns"]] == [[0, 25], [26, 36], [37, 65], [66, 72]]
    release = lab.release()
    assert any("timed by word count" in one for one in lab.api.get(f"releases/{release}/")["manifest"]["warnings"])
    (row,) = lab.rows(release, "dialogs")
    boxes = read_boxes(release_file(lab, release, row["media"]["boxes"]))
    assert [list(boxes.at(frame).boxes) for frame in (36, 37)] == [["4"], ["9"]]
    with av.open(io.BytesIO(release_file(lab, release, row["media"]["video"]))) as file:
        assert (file.streams.video[0].frames, len(file.streams.audio)) == (73, 0)


@pytest.mark.deployment
def test_a_voice_that_cannot_be_loaded_is_named_and_the_dialog_can_be_spoken_again(lab, settings, tmp_path, request):
    settings.VOICES = {"user": str(tmp_path / "absent.onnx"), "assistant": str(tmp_path / "absent.onnx")}
    lab.import_file("dialogs", dialogs.lines(dialogs.dialog()), text="template")
    speech, result = accepted_and_spoken(lab)
    assert (speech["timing"], result["failed"], "absent.onnx could not be loaded" in speech["error"]) == (None, 1, True)
    request.getfixturevalue("without_piper")
    lab.api.post(f"projects/{lab.project}/speech/", expect=202)
    assert lab.api.post(f"projects/{lab.project}/speech/", expect=409)["reason"] == "speaking"
    run_all_jobs()
    assert lab.api.post(f"projects/{lab.project}/speech/", expect=409)["reason"] == "nothing_to_speak"


def test_no_walk_is_hurried_and_frames_between_turns_are_kept():
    timeline = stretch_turns([SpokenLine("user", "", (2, 3)), SpokenLine("assistant", "", (5, 14))], [0.05, 0.1], 10)
    assert (timeline.sources, timeline.frames) == ([0, 1, 2, 2, 3, 3, 4, *range(5, 15)], [(2, 5), (7, 16)])


def test_a_writers_text_stays_text_in_captions_and_in_speech():
    lines = [SpokenLine("user", "<b>A</b> -->\n\nB & C", (0, 0))]
    assert webvtt_captions(lines, stretch_turns(lines, [1], 10), [1], 10).endswith(
        "<v user>&lt;b&gt;A&lt;/b&gt; --&gt; B &amp; C\n"
    )
    assert spoken_form("$1,200.50, $1 or $30.00 [[x]]") == "1,200 dollars 50, 1 dollar or 30 dollars ((x))"


def test_speaking_is_refused_once_there_are_more_paraphrases_than_were_shown(lab):
    path = f"projects/{lab.project}/speech/"
    lab.import_file("dialogs", dialogs.lines(dialogs.dialog("first")))
    stale, shown = Tab(signed_in(), f"/console/projects/{lab.project}/dialogs/"), lab.api.get(path)
    assert (shown["paraphrases"], shown["spoken"]) == (1, 0)
    lab.import_file("dialogs", dialogs.lines(dialogs.dialog("second")))
    assert "Paraphrases: now 2" in stale.press("Speak", imported="on").text
    assert lab.api.post(path, {"imported": True, "etag": shown["etag"]}, 409)["reason"] == "changed"
    lab.api.post(path, {"imported": True, "etag": lab.api.get(path)["etag"]}, 202)


def test_stills_of_several_shapes_keep_them_and_their_boxes(lab, without_piper):
    record, media, boxes = dialogs.dialog(media={"stills": ["0.png", "1.png"], "boxes": "boxes.jsonl"}), {}, []
    for at, turn in enumerate(record["turns"]):
        turn.update(frames=[at % 2] * 2, key_frame=at % 2)
    for frame, size in enumerate([(320, 160), (160, 320)]):
        still = Image.new("RGB", size, "white")
        still.paste("red", (40, 40, 120, 120))
        media[f"{frame}.png"] = saved(still)
        boxes.append({"frame": frame, "size": size, "boxes": {"1": [40, 40, 80, 80]}})
    media["boxes.jsonl"] = dialogs.lines(*boxes)
    lab.import_file("dialogs", dialogs.lines(record), files.zipped(media), text="template")
    speech, _ = accepted_and_spoken(lab)
    video, boxes = (
        lab.api.request("GET", f"answers/{lab.answers()[0]['id']}/speech/{name}").content for name in ("video", "boxes")
    )
    with av.open(io.BytesIO(video)) as file:
        pictures = [frame.to_ndarray(format="rgb24") for frame in file.decode(video=0)]
    for turn, side in zip(speech["turns"], (80, 40), strict=False):
        picture, stretch = pictures[turn["key_frame"]], read_boxes(boxes).at(turn["key_frame"])
        rows, columns = np.nonzero((picture[..., 0] > 150) & (picture[..., 1] < 100))
        red = [columns.min(), rows.min(), np.ptp(columns) + 1, np.ptp(rows) + 1]
        assert red[2:] == pytest.approx([side, side], abs=2)
        assert red == pytest.approx([one * 320 / stretch.size[0] for one in stretch.boxes["1"]], abs=2)


def test_speech_is_dropped_if_its_text_was_corrected_while_it_was_spoken(lab, without_piper, monkeypatch):
    lab.import_file("dialogs", dialogs.lines(dialogs.dialog()), text="template")
    answer, store_files, stored = write_one(lab)[2], speech_job._store_files, {}

    def correct_meanwhile(*arguments):
        stored.update(store_files(*arguments))
        lab.api.post(f"answers/{answer}/correction/", {"answer": {"turns": ANOTHER}})
        return stored

    monkeypatch.setattr(speech_job, "_store_files", correct_meanwhile)
    decide(lab, answer, "accept")
    speak_accepted()
    run_all_jobs()
    assert list(Paraphrase.objects.values_list("speech", "speech_asked")) == [(None, False)]
    assert stored and not any(map(default_storage.exists, stored.values()))
