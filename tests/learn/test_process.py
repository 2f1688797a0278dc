"""The trainer as its parent sees it: a child process with two pipes."""

import json
import subprocess
import sys
from contextlib import contextmanager

import psutil
import pytest

from tests.learn.folders import make_folder, rows, saved_scores, train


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
