"""What a default installation keeps to itself."""

import json
import os
import re
import subprocess
import sys
import tomllib

import pytest

from deixis.management.commands.doctor import check_privacy
from tests import ROOT

SEND_A_REQUEST = """
import django, json
django.setup()
from django.db import connection
from django.middleware.security import SecurityMiddleware
from django.http import HttpResponse
from django.test import RequestFactory
from django.conf import settings
connection.cursor().execute("CREATE TABLE IF NOT EXISTS written (id)")
reply = SecurityMiddleware(lambda request: HttpResponse())(RequestFactory().get("/", secure=True))
modes = {path.name: path.stat().st_mode & 0o777 for path in settings.DATA_DIR.iterdir()}
print(json.dumps({"hsts": reply.get("Strict-Transport-Security"), "modes": modes}))
"""


def load_settings(folder, **variables):
    """Load the real settings in a new process, with the usual umask."""
    own = {"DJANGO_SETTINGS_MODULE": "deixis.settings", "DEIXIS_DATA_DIR": str(folder), "PYTHONPATH": str(ROOT)}
    command, environment = [sys.executable, "-c", SEND_A_REQUEST], {"PATH": os.environ["PATH"], **own, **variables}
    return json.loads(subprocess.run(command, env=environment, umask=0o022, check=True, capture_output=True).stdout)


def test_files_are_private_in_a_data_folder_that_others_can_enter(tmp_path):
    tmp_path.chmod(0o755)
    modes = load_settings(tmp_path)["modes"]
    assert {"deixis.sqlite3", "deixis.sqlite3-wal", "secret_key", "media", "queue", "scratch"} <= modes.keys()
    assert set(modes.values()) == {0o600, 0o700}
    for path in tmp_path.iterdir():
        path.chmod(path.stat().st_mode | 0o044)
    assert load_settings(tmp_path)["modes"] == modes


def test_the_doctor_names_what_others_can_read(tmp_path, settings):
    settings.DATA_DIR = tmp_path
    (tmp_path / "copy.sqlite3").touch()
    (tmp_path / "copy.sqlite3").chmod(0o644)
    found = []
    for mode in (0o700, 0o755, 0o777):
        tmp_path.chmod(mode)
        found += check_privacy()
    assert [finding.level for finding in found] == ["ok", "warning", "warning"] and "copy.sqlite3" in found[1].text


@pytest.mark.parametrize(("scope", "more"), [("", ""), ("preload", "; includeSubDomains; preload")])
def test_https_is_insisted_on_for_this_host_alone_unless_asked(tmp_path, scope, more):
    header = load_settings(tmp_path, DEIXIS_PUBLIC_URL="https://deixis.example.org", DEIXIS_HSTS_SCOPE=scope)["hsts"]
    assert header == f"max-age={30 * 24 * 3600}{more}"


def test_an_image_is_built_from_the_source_and_nothing_else_in_the_checkout():
    first, *rules = [line for line in (ROOT / ".dockerignore").read_text().splitlines() if not line.startswith("#")]
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    packages = {name.rstrip("*") for name in project["tool"]["setuptools"]["packages"]["find"]["include"]}
    copied = set(re.findall(r"^COPY (\S+)", (ROOT / "Dockerfile").read_text(), re.MULTILINE)) - {"."}
    allowed = {rule[1:] for rule in rules if rule.startswith("!")}
    described_by = {"pyproject.toml", "constraints.txt", project["project"]["readme"], "LICENSE"}
    assert first == "*" and allowed == packages | copied | described_by
