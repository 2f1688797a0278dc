"""Starting runs. Real training goes through the Celery worker, in tests/live."""

import pytest
from django.core.files.storage import default_storage

from modeling import training
from releases.models import Release
from tests.support import files


@pytest.fixture
def release(lab):
    lab.import_dialogue([(*row[:4], "") for row in files.dialogue(20)])
    return lab.release()


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"task": "poetry"}, "verbal"),
        ({"task": "non_verbal"}, "no non_verbal rows"),
        ({"recipe": "magic"}, "paper"),
        ({"settings": {"epochs": 0}}, "epochs"),
        ({"settings": {"encoder": "/etc"}}, "not a path"),
        ({"settings": {"\ud800": 1}}, "no such setting"),
    ],
)
def test_a_bad_request_is_refused_before_queuing(lab, release, given, cause):
    reasons = lab.api.post("runs/", {"release": release, "task": "verbal", **given}, 400)
    assert cause in reasons[next(iter(given))][0]
    assert lab.api.get("runs/")["count"] == 0


def test_a_test_split_of_one_utterance_is_refused_with_advice(lab):
    lab.import_dialogue(files.dialogue(4))
    assert "larger test share" in lab.api.post("runs/", {"release": lab.release(), "task": "verbal"}, 400)["release"][0]


def test_a_changed_release_file_is_not_trained_on(lab, release):
    with default_storage.open(Release.objects.get().files["verbal/test.jsonl"], "ab") as file:
        file.write(b"\n")
    started = lab.api.post("runs/", {"release": release, "task": "verbal"})
    assert "no longer matches its manifest" in lab.wait(started, "failed")["error"]


def test_a_missing_extra_is_named(lab, release, monkeypatch):
    monkeypatch.setattr(training, "find_spec", lambda name: None)
    started = lab.api.post("runs/", {"release": release, "task": "verbal"})
    lab.wait(started, "failed")
    assert "[train]" in lab.api.get(f"runs/{started['id']}/")["error"]
