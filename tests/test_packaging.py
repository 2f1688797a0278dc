"""Installed copies, run outside the checkout."""

import shutil
import subprocess
import sys
import zipfile

import pytest

from testkit.lab import ApiClient, Lab
from testkit.server import Server
from tests import ROOT

# pip builds in an environment of its own, which it fetches from the package index.
pytestmark = pytest.mark.server

NOT_SHIPPED = ("tests/", "testkit/", "benchmarks/", "docs/", "deploy/", ".ci/")


def run(*command, **options):
    finished = subprocess.run(command, capture_output=True, text=True, **options)
    assert finished.returncode == 0, finished.stdout + finished.stderr
    return finished.stdout


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """The working tree as a repository of its own, so that uncommitted changes are tested too."""
    if not (ROOT / ".git").exists():
        pytest.skip("needs a git checkout")
    copy = tmp_path_factory.mktemp("source")
    for name in run("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"]
    for arguments in (["init"], ["add", "."], [*identity, "commit", "-m", "Copy"]):
        run("git", *arguments, cwd=copy)
    return copy


@pytest.fixture(scope="module")
def wheel(source, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder, source)
    return next(folder.glob("*.whl"))


def test_the_wheel_holds_every_template_script_and_translation(source, wheel):
    tracked = run("git", "ls-files", cwd=source).splitlines()
    needed = {name for name in tracked if "/" in name and not name.startswith(NOT_SHIPPED) and not name.endswith(".po")}
    assert needed - set(zipfile.ZipFile(wheel).namelist()) == set()


def test_an_install_from_git_has_the_wheels_files(source, wheel, tmp_path):
    run(
        sys.executable,
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--no-compile",
        "--target",
        tmp_path,
        f"git+{source.as_uri()}",
    )
    packed = zipfile.ZipFile(wheel)
    names = [name for name in packed.namelist() if not name.endswith("/RECORD")]
    assert [name for name in names if (tmp_path / name).read_bytes() != packed.read(name)] == []


def test_an_installed_copy_runs_the_demo_without_torch(wheel, tmp_path):
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    run(sys.executable, "-m", "pip", "--python", tmp_path / "venv", "install", "--no-compile", wheel)
    assert not list(tmp_path.glob("venv/lib/*/site-packages/torch"))
    with Server(tmp_path) as server:
        server.program = tmp_path / "venv/bin/deixis"
        del server.environment["DEIXIS_DATA_DIR"]
        server.environment["DEIXIS_WEB_PROCESSES"] = "1"
        # A researcher's own script must not be taken for the package of the same name.
        (tmp_path / "jobs.py").write_text("raise SystemExit('the wrong jobs')")
        server.start("demo")
        lab = Lab(ApiClient(server.url, server.printed("API token")))
        browser = lab.api.session
        assert "何と言いますか" in browser.get(server.printed("Worker link") + "batches/5/").text
        assert "Demo in English" in browser.get(server.printed("Admin link")).text
        for path in (
            "frontend/worker.js",
            "annotation/task.css",
            "drf_spectacular_sidecar/swagger-ui-dist/swagger-ui.css",
        ):
            assert browser.get(f"{server.url}/static/{path}").ok
        lab.project = 1
        assert lab.rows(lab.release())
    assert (tmp_path / "deixis-data/deixis.sqlite3").exists()
