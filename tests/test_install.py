"""What `make` installs, at which versions, and what it leaves out on a Mac."""

import re
import shutil
import subprocess
import sys
import tomllib
from types import SimpleNamespace

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from deixis import platforms
from deixis.management.commands.doctor import check_settings
from tests import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = PROJECT["optional-dependencies"]


def test_every_dependency_has_a_tested_version_that_any_index_can_supply():
    lines = [line for line in (ROOT / "constraints.txt").read_text().splitlines() if not line.startswith("#")]
    plain = re.compile(r'([\w.-]+)==([\w.]+)(; sys_platform != "darwin")?')
    assert [line for line in lines if not plain.fullmatch(line)] == []
    tested = {canonicalize_name(match[1]): match[2] for match in map(plain.fullmatch, lines)}
    for needed in map(Requirement, sum(EXTRAS.values(), PROJECT["dependencies"])):
        version = tested.get(canonicalize_name(needed.name))
        assert version and version in needed.specifier, f"Install {needed}, and run `make constraints`."


@pytest.fixture
def make(tmp_path):
    """Run make in a copy of the checkout whose pip and deixis only print their arguments."""
    for name in ("Makefile", "pyproject.toml", "constraints.txt"):
        shutil.copy(ROOT / name, tmp_path)
    (tmp_path / "deixis").symlink_to(ROOT / "deixis")
    (programs := tmp_path / ".venv/bin").mkdir(parents=True)
    (programs / "python").symlink_to(sys.executable)
    for name in ("pip", "deixis"):
        (programs / name).write_text(f'#!/bin/sh\necho {name} "$@"\n')
        (programs / name).chmod(0o755)

    def run(*arguments):
        # An outer make would hand down its own variables.
        command = ["env", "-u", "MAKEFLAGS", "make", "--silent", *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    return run


def installed_by(finished):
    """Return the extras that pip was asked for, or None if it was not asked."""
    assert finished.returncode == 0, finished.stderr
    asked = re.search(r"--constraint constraints.txt .*--editable \.(?:\[(.+)\])?$", finished.stdout, re.MULTILINE)
    return asked and set(re.findall(r"\w+", asked[1] or ""))


def test_the_demo_installs_every_extra_but_the_development_tools(make):
    available = EXTRAS.keys() - platforms.unavailable_extras().keys()
    assert installed_by(demo := make("demo")) == available - {"dev"}
    assert "deixis demo" in demo.stdout
    assert installed_by(make("install-app")) is None
    assert installed_by(make("install")) == available


def test_the_demo_installs_nothing_after_the_development_tools(make):
    assert "dev" in installed_by(make("install"))
    assert installed_by(make("demo")) is None


def test_fewer_extras_can_be_installed_and_the_rest_later(make):
    assert installed_by(make("demo", "EXTRAS=")) == set()
    assert installed_by(make("demo", "EXTRAS=publish,s3")) == {"publish", "s3"}
    assert "score" in installed_by(make("demo"))


def test_without_a_supported_python_nothing_is_installed(make, tmp_path):
    shutil.rmtree(tmp_path / ".venv")
    refused = make("demo", "PYTHON=absent-python false")
    assert refused.returncode and "needs Python 3.11 to 3.14" in refused.stderr
    assert not (tmp_path / ".venv").exists()


@pytest.mark.parametrize(
    ("system", "machine", "macos", "python", "kept"),
    [
        ("Linux", "x86_64", "", (3, 14), "train,simulate,speech,publish,dev"),
        ("Darwin", "arm64", "14.0", (3, 14), "train,simulate,speech,publish,dev"),
        ("Darwin", "arm64", "13.7.1", (3, 11), "publish"),
        ("Darwin", "x86_64", "15.1", (3, 13), "simulate,speech,publish"),
        ("Darwin", "x86_64", "15.1", (3, 14), "simulate,publish"),
    ],
)
def test_extras_without_a_build_are_left_out_and_named(monkeypatch, capsys, system, machine, macos, python, kept):
    described = SimpleNamespace(system=lambda: system, machine=lambda: machine, mac_ver=lambda: (macos,))
    monkeypatch.setattr(platforms, "platform", described)
    monkeypatch.setattr(platforms, "sys", SimpleNamespace(version_info=python, stderr=sys.stderr))
    platforms.main(wanted := "train,simulate,speech,publish,dev")
    printed, left_out = capsys.readouterr(), set(wanted.split(",")) - set(kept.split(","))
    assert printed.out == f"{kept}\n"
    assert set(re.findall(r"The (\w+) extra is left out", printed.err)) == left_out
    by_doctor = " ".join(result.text for result in check_settings())
    assert set(re.findall(r"The (\w+) extra cannot be installed", by_doctor)) & set(wanted.split(",")) == left_out
