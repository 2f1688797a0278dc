import json
import os
import resource
import shutil
import signal
import subprocess
import sys

import psutil
import pytest

from deixis import cli
from simulator.pipeline.resuming import lock_folder
from testkit.polling import eventually
from testkit.server import is_alive
from tests.simulator.pipeline.folders import DEIXIS, SHORT_SEED, SMALL_DOMAIN, contents


def arguments(out, *more):
    words = ["simulate", "--domain", SMALL_DOMAIN, "--dialogs", 2, "--seed", SHORT_SEED, "--out", out, *more]
    return list(map(str, words))


@pytest.fixture
def deixis(monkeypatch, capsys):
    """Runs the command in this process, and gives its status and standard error."""
    monkeypatch.setattr("deixis.standalone_commands.simulate.use_one_thread", lambda: None)

    def run(words):
        monkeypatch.setattr(sys, "argv", ["deixis", *words])
        try:
            status = cli.main()
        except SystemExit as refusal:
            status = refusal.code
        return status, capsys.readouterr().err

    return run


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("first")
    environment = {**os.environ, "PYTHONPROFILEIMPORTTIME": "1", "DEIXIS_DATA_DIR": str(folder / "data")}
    command = [DEIXIS, *arguments(folder / "out", "--no-video", "--processes", "2")]
    finished = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    return folder / "out", finished


@pytest.fixture
def out(first_run, tmp_path):
    return shutil.copytree(first_run[0], tmp_path / "out")


def test_without_video_it_writes_the_folder_and_loads_neither_django_nor_a_renderer(first_run):
    out, finished = first_run
    dialogs = [json.loads(line) for line in (out / "dialogs.jsonl").read_text().splitlines()]
    named = {name for dialog in dialogs for name in (dialog["shop"], dialog["media"]["poses"])}
    models = {
        f"shops/{one['shape']}" for name in named for one in json.loads((out / name).read_text()).get("objects", [])
    }
    assert set(contents(out)) == {"dialogs.jsonl", "manifest.json", *named, *(m for m in models if "models/" in m)}
    manifest = json.loads((out / "manifest.json").read_text())
    assert (manifest["settings"]["domain"], manifest["renderer"], manifest["statistics"]["dialogs"]) == (
        "gifts",
        None,
        2,
    )
    imported = {line.rpartition("|")[2].strip() for line in finished.stderr.splitlines()}
    assert "numpy" in imported and not {"django", "panda3d", "av"} & imported
    assert (finished.stdout, list(out.parent.iterdir())) == ("", [out])


def test_one_process_adding_to_a_shorter_run_gives_the_same_bytes(deixis, first_run, tmp_path):
    (tmp_path / "notes.txt").write_text("Mine")
    assert deixis(arguments(tmp_path, "--no-video", "--dialogs", "1"))[0] == 0
    assert "1 of them from an earlier run" in deixis(arguments(tmp_path, "--no-video", "--processes", "1"))[1]
    assert contents(tmp_path) == {**contents(first_run[0]), "notes.txt": b"Mine"}


# Tests that were started in the background would pass on an ignored SIGINT.
AS_FROM_A_TERMINAL = {"start_new_session": True, "preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}


@pytest.mark.renderer
def test_videos_are_added_later_through_an_interruption_and_a_kill(deixis, out):
    words, before = arguments(out, "--size", "64x36", "--renderer", "software", "--processes", "1"), contents(out)
    for number, status, videos in ((signal.SIGINT, 130, 0), (signal.SIGKILL, -signal.SIGKILL, 1)):
        with subprocess.Popen([DEIXIS, *words], stderr=subprocess.PIPE, text=True, **AS_FROM_A_TERMINAL) as process:
            eventually(lambda n=videos: len(list(out.glob("media/*.mp4"))) == n and any(out.glob("media/.*.mp4.*")))
            children = psutil.Process(process.pid).children()
            # A terminal sends Ctrl-C to the whole group.
            (os.killpg if number == signal.SIGINT else os.kill)(process.pid, number)
            assert "Traceback" not in process.communicate()[1]
        assert process.returncode == status
        eventually(lambda children=children: not any(map(is_alive, children)))
        assert not list(out.rglob("*.partial"))
        assert (out / "dialogs.jsonl").read_bytes() == before["dialogs.jsonl"]

    (kept,) = out.glob("media/*.mp4")
    inode = kept.stat().st_ino
    assert deixis(words)[0] == 0
    assert kept.stat().st_ino == inode and not (out / ".unfinished").exists()
    dialogs = [json.loads(line) for line in (out / "dialogs.jsonl").read_text().splitlines()]
    assert all((out / dialog["media"].pop("video")).stat().st_size for dialog in dialogs)
    assert dialogs == [json.loads(line) for line in before["dialogs.jsonl"].splitlines()]
    assert json.loads((out / "manifest.json").read_text())["renderer"] == "software"
    assert "video true, not false" in deixis(arguments(out, "--no-video"))[1]
    assert 'size "64x36", not "640x360"' in deixis(arguments(out))[1]


def test_a_folder_with_other_content_is_left_as_it_is(deixis, out, tmp_path):
    before = contents(out)
    changed = shutil.copytree(SMALL_DOMAIN, tmp_path / SMALL_DOMAIN.name)
    with (changed / "domain.toml").open("a") as file:
        file.write("\n# Edited\n")
    for more, cause in [
        (["--seed", "-1"], f"seed {SHORT_SEED}, not -1"),
        (["--dialogs", "1"], "dialogs 2, not 1"),
        (["--domain", str(changed)], "have changed"),
        (["--out", str(out / "manifest.json")], "is a file"),
    ]:
        status, said = deixis(arguments(out, "--no-video", *more))
        assert (status, cause in said) == (1, True), said
    with lock_folder(out):
        assert "Another run" in deixis(arguments(out, "--no-video"))[1]
    assert contents(out) == before
    (out / "manifest.json").write_text('["Someone else\'s"]')
    assert "did not write" in deixis(arguments(out, "--no-video"))[1]


@pytest.mark.parametrize(
    ("option", "value", "cause"),
    [
        ("--dialogs", "0", "from 1 to"),
        ("--dialogs-per-flow", "6", "from 1 to 5"),
        ("--size", "640x480", "16:9"),
        ("--size", "large", "1280x720"),
        ("--processes", "0", "1 or more"),
        ("--domain", "fashoin", "fashion"),
        ("--catalogue", "missing.csv", "missing.csv"),
    ],
)
def test_a_bad_option_is_named_and_nothing_is_written(deixis, tmp_path, option, value, cause):
    status, said = deixis(arguments(tmp_path / "out", option, value))
    assert status and cause in said.rpartition("deixis simulate:")[2]
    assert not (tmp_path / "out").exists()


def test_a_file_that_cannot_be_written_gives_a_plain_message_and_no_half_file(tmp_path):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

    command = [DEIXIS, *arguments(tmp_path, "--no-video", "--processes", "1")]
    environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": "1"}
    finished = subprocess.run(command, env=environment, preexec_fn=limit_files, capture_output=True, text=True)
    assert finished.returncode == 1
    assert finished.stderr.splitlines()[1:] == [f"deixis simulate: {tmp_path} could not be written: File too large."]
    assert not [name for name in contents(tmp_path) if name.endswith((".partial", ".jsonl"))]


@pytest.mark.parametrize("command", ["simulate", "verify"])
def test_a_missing_extra_says_what_to_install(tmp_path, command):
    words = arguments(tmp_path) if command == "simulate" else [command, str(tmp_path)]
    script = "import sys; sys.modules['numpy'] = None; from deixis.cli import main; sys.exit(main())"
    finished = subprocess.run([sys.executable, "-c", script, *words], capture_output=True, text=True)
    assert (finished.returncode, finished.stderr.count("\n")) == (1, 1), finished.stderr
    assert "deixis[simulate]" in finished.stderr
