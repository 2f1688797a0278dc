"""Installed copies, run outside the checkout."""

import shutil
import subprocess
import sys
import zipfile

import pytest

from testkit.lab import ApiClient, Lab
from testkit.server import Server
from tests import ROOT
from tests.support.api_guide import run_pipeline

# pip builds in an environment of its own, which it fetches from the package index.
pytestmark = pytest.mark.server

NOT_SHIPPED = ("tests/", "testkit/", "benchmarks/", "docs/", "deploy/", ".ci/")


@pytest.fixture(scope="module", autouse=True)
def without_the_checkout():
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("PYTHONPATH", raising=False)
        yield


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


@pytest.fixture(scope="module")
def venv(wheel, tmp_path_factory):
    """An environment with the wheel and no extra."""
    folder = tmp_path_factory.mktemp("venv")
    run(sys.executable, "-m", "venv", "--without-pip", folder)
    tested = ["--prefer-binary", "--constraint", ROOT / "constraints.txt"]
    run(sys.executable, "-m", "pip", "--python", folder, "install", "--no-compile", *tested, wheel)
    return folder


@pytest.fixture(scope="module")
def from_git(source, venv, tmp_path_factory):
    """A folder with Deixis from a git URL. On PYTHONPATH, it comes before the wheel and borrows its dependencies."""
    folder = tmp_path_factory.mktemp("from-git")
    options = ["--no-deps", "--no-compile", "--target", folder]
    run(sys.executable, "-m", "pip", "--python", venv, "install", *options, f"git+{source.as_uri()}")
    return folder


def run_pipeline_from(installed, venv, server, token):
    """Run the API guide's script, having checked that it and the server import the copy under `installed`."""
    python = venv / "bin/python"
    where = run(
        python, "-c", "import deixis.client as it; print(it.__file__)", env=server.environment, cwd=server.folder
    )
    assert where.startswith(str(installed))
    run_pipeline(server.url, token, server.folder / "script", python, server.environment)


def test_an_install_from_git_has_the_wheels_files(wheel, from_git):
    packed = zipfile.ZipFile(wheel)
    names = [name for name in packed.namelist() if not name.endswith("/RECORD")]
    assert [name for name in names if (from_git / name).read_bytes() != packed.read(name)] == []


@pytest.mark.any_deployment
def test_an_install_from_git_runs_the_clients_pipeline(from_git, venv, own_server):
    own_server.program = from_git / "bin/deixis"
    own_server.environment["PYTHONPATH"] = str(from_git)
    run_pipeline_from(from_git, venv, own_server.start(), own_server.token)


def test_an_installed_copy_runs_the_demo_and_the_clients_pipeline_without_torch(venv, tmp_path):
    assert not list(venv.glob("lib/*/site-packages/torch"))
    with Server(tmp_path) as server:
        server.program = venv / "bin/deixis"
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
        run_pipeline_from(venv, venv, server, lab.api.token)
    assert (tmp_path / "deixis-data/deixis.sqlite3").exists()
