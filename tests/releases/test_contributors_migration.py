"""Releases that were frozen without a count of each worker's rows."""

from importlib import import_module

import pytest
from django.apps import apps
from django.core.files.storage import default_storage

from crowd.work.screening import screen_all_projects
from releases.models import Release


@pytest.mark.deployment
def test_their_files_are_counted_and_one_without_files_is_still_listed(lab):
    author, responder = lab.workers(2)
    author.work_through(lab.batch(pictures=2))
    screen_all_projects()
    responder.work_through(lab.batch("response"))
    whole, lost = (Release.objects.get(pk=lab.release()) for _ in range(2))
    default_storage.delete(lost.files["verbal/train.jsonl"])
    Release.objects.update(contributors=None)

    import_module("releases.migrations.0006_count_contributors").count_contributors(apps, None)

    assert Release.objects.get(pk=whole.pk).contributors == whole.contributors
    listed = lab.api.get(f"workers/{author.id}/withdrawal/")["releases"]
    assert [(one["id"], one["rows"]) for one in listed] == [(whole.pk, 4), (lost.pk, None)]
