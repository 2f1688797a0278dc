"""Generated files are up to date with the code."""

import gettext
import os
import shutil
import subprocess

import pytest
from django.core.management import call_command
from django.utils.translation import to_locale

from tests import ROOT


def test_every_model_change_has_its_migration(transactional_db, capsys):
    call_command("makemigrations", "--dry-run")
    assert "No changes detected" in capsys.readouterr().out


def test_the_openapi_schema_is_valid_and_complete(tmp_path):
    call_command("spectacular", "--validate", "--fail-on-warn", "--file", tmp_path / "schema.yaml")
    assert "/api/v1/leases/{id}/submit/" in (tmp_path / "schema.yaml").read_text()


def test_every_text_that_workers_see_is_compiled_in_every_language(tmp_path, monkeypatch, settings):
    if not shutil.which("xgettext"):
        pytest.skip("needs GNU gettext")
    packages = ("deixis", "frontend", "judgment", "annotation", "paraphrase", "marketplaces", "releases", "crowd")
    for package in packages:
        shutil.copytree(ROOT / package, tmp_path / package)
    monkeypatch.chdir(tmp_path)
    settings.LOCALE_PATHS = [tmp_path / "frontend/locale"]
    locales = [to_locale(code) for code, _name in settings.LANGUAGES if code != "en"]
    call_command("makemessages", locale=locales, no_obsolete=True, verbosity=0)
    for catalogue in (f"frontend/locale/{locale}/LC_MESSAGES/django" for locale in locales):
        command = ["msgfmt", "--check", "--statistics", "--output-file", "fresh.mo", f"{catalogue}.po"]
        counts = subprocess.run(command, capture_output=True, text=True, check=True, env={**os.environ, "LC_ALL": "C"})
        advice = f"run `make messages`, and translate what is new in {catalogue}.po"
        assert "fuzzy" not in counts.stderr and "untranslated" not in counts.stderr, advice
        assert translations(tmp_path / "fresh.mo") == translations(ROOT / f"{catalogue}.mo"), advice
        assert "Model-translated" in (ROOT / f"{catalogue}.po").read_text().splitlines()[0]


def translations(path):
    with path.open("rb") as file:
        return {source: text for source, text in gettext.GNUTranslations(file)._catalog.items() if source}
