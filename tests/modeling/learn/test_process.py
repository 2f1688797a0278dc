"""The trainer as its parent sees it: a child process with two pipes."""

import json
import subprocess
import sys
from contextlib import contextmanager

import psutil
import pytest

from tests.modeling.learn.folders import make_folder, recipe_folder, rows, saved_scores, train

pytestmark = pytest.mark.torch


@contextmanager
def trainer(folder):
    command = [sys.executable, "-m", "modeling.learn.train", str(folder), "--exit-with-stdin"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            yield process
        finally:
            process.kill()


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_a_run_with_loader_workers_ends_by_itself_and_prints_only_events(tmp_path):
    with trainer(make_folder(tmp_path / "child", {"epochs": 2, "stop_drop": 1, "loader_workers": 2})) as process:
        assert process.wait(120) == 0
        events = [json.loads(line, parse_constant=pytest.fail) for line in process.stdout]
    fractions = [event["fraction"] for event in events if event["event"] == "progress"]
    assert fractions == sorted(fractions) and 0 <= fractions[0] <= fractions[-1] <= 1
    assert [event["epoch"] for event in events if event["event"] == "epoch"] == [1, 2]
    assert set(events[-1]["metrics"]) == {"r10_at_1", "r10_at_2", "r10_at_5", "r2_at_1"}
    assert set(events[-1]["details"]) >= {"device", "best_epoch", "test_questions", "warnings", "versions"}
    train(make_folder(tmp_path / "here", {"epochs": 2, "stop_drop": 1}))
    assert saved_scores(tmp_path / "child")[0] == pytest.approx(saved_scores(tmp_path / "here")[0], abs=1e-3)


def test_closing_stdin_ends_the_run_and_its_loader_workers(tmp_path):
    folder = make_folder(tmp_path, {"loader_workers": 2, "batch_size": 1}, train=rows("train") * 100)
    with trainer(folder) as process:
        next(line for line in process.stdout if b"Epoch 1" in line)
        workers = psutil.Process(process.pid).children()
        process.stdin.close()
        assert process.wait(5) == 1
        psutil.wait_procs(workers, timeout=1)
        assert len(workers) >= 2
        assert not any(map(is_alive, workers))


def test_an_error_is_the_last_event_and_the_status_is_1(tmp_path):
    with trainer(make_folder(tmp_path, train=[])) as process:
        assert process.wait(30) == 1
        [error] = map(json.loads, process.stdout)
    assert error["event"] == "error" and "train split is empty" in error["message"]


def test_a_killed_run_resumes_with_the_same_result(tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    settings = {"epochs": 6, "checkpoint_seconds": 0, "learning_rate": 1e-3, "keep": "best"}
    *whole_epochs, whole = train(recipe_folder(tmp_path / "whole", "fast", settings))
    with trainer(folder := recipe_folder(tmp_path / "killed", "fast", settings)) as process:
        next(line for line in process.stdout if b'"epoch": 2' in line)
    *epochs, done = train(folder)
    assert 0 < done["details"]["resumed_from_step"] < 36
    assert (epochs, done["losses"], saved_scores(folder)) == (
        whole_epochs,
        whole["losses"],
        saved_scores(tmp_path / "whole"),
    )
    assert not list(folder.glob("checkpoint*"))


def test_two_processes_learn_what_one_does(tmp_path):
    # An LSTM has no dropout, so the two ways differ only by rounding. The last batch has a single row.
    settings = {"text_model": "lstm", "word_vectors": "random", "learning_rate": 1e-3, "batch_size": 89, "epochs": 3}
    *alone, _ = train(recipe_folder(tmp_path / "one", "paper", {**settings, "stop_drop": 1}))
    with trainer(recipe_folder(tmp_path / "two", "paper", {**settings, "stop_drop": 1, "processes": 2})) as process:
        *events, done = map(json.loads, process.stdout)
    assert done["details"]["hardware"]["processes"] == 2
    losses = [event["train_loss"] for event in events if event["event"] == "epoch"]
    assert losses == pytest.approx([event["train_loss"] for event in alone], abs=1e-4)
    assert saved_scores(tmp_path / "two")[0] == pytest.approx(saved_scores(tmp_path / "one")[0], abs=1e-3)


def test_mixed_precision_is_used_and_recorded(tmp_path):
    runs = [train(recipe_folder(tmp_path / one, "fast", {"precision": one})) for one in ("fp32", "bf16")]
    assert [done["details"]["hardware"]["precision"] for _, done in runs] == ["fp32", "bf16"]
    full, mixed = (epoch["train_loss"] for epoch, _ in runs)
    assert full != mixed == pytest.approx(full, rel=0.1)


def test_training_ends_when_its_minutes_are_up_and_says_so(tmp_path):
    *epochs, done = train(recipe_folder(tmp_path, "fast", {"epochs": 1000, "minutes": 1e-6}))
    assert len(epochs) == 1 and "used up its minutes" in done["details"]["warnings"][0]
