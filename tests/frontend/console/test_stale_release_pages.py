"""Freezing and deleting do what their page showed, or refuse."""

import pytest

from releases.models import Output, Release
from testkit import dialogs
from tests.support.console import Tab, signed_in
from tests.support.races import at_once
from tests.support.releases import import_images

BROAD_RULE = {"rules": [{"type": "contains", "value": "Reply"}]}


def test_a_form_from_before_a_rule_or_another_release_is_refused_once(lab):
    import_images(lab, range(3))
    address = f"/console/projects/{lab.project}/releases/"
    stale = Tab(signed_in(), address)
    lab.rules(body=BROAD_RULE)
    first = lab.release()
    refused = stale.press("Freeze", name="Mine")
    assert "Version of the filter rules: now 2" in refused.text and Release.objects.count() == 1
    refused.press("Freeze")
    mine = Release.objects.get(name="Mine")
    assert (mine.parent_id, mine.rule_set.version, mine.group_near_duplicates) == (first, 2, True)
    assert mine.dialog_ratios == [0.7, 0.05, 0.25]
    assert "Latest release: now Mine" in refused.press("Freeze").text and Release.objects.count() == 2


@pytest.mark.any_deployment
@pytest.mark.django_db(transaction=True)
def test_one_preview_freezes_one_release(lab, transactional_db):
    import_images(lab, range(3))
    preview = lab.api.get(f"releases/preview/?project={lab.project}")
    assert (preview["rule_set_version"], preview["latest_release"]) == (1, None)
    body = {"project": lab.project, "name": "v1", "etag": preview["etag"]}
    replies = at_once(
        lambda api: api.request("POST", "releases/", json=body), [lab.api.as_holder_of(lab.api.token)] * 3
    )
    assert sorted(reply.status_code for reply in replies) == [202, 409, 409]


@pytest.mark.deployment
def test_cancel_does_not_delete_an_export_that_has_since_finished(lab):
    import_images(lab, range(3))
    release = lab.release()
    started = lab.api.post("exports/", {"release": release, "format": "csv"})
    page = Tab(signed_in(), f"/console/projects/{lab.project}/releases/{release}/")
    lab.wait(started)
    assert lab.api.call("DELETE", f"exports/{started['id']}/", {"etag": started["etag"]}, 409)["reason"] == "changed"
    refused = page.press("Cancel")
    assert "Its job has ended: now yes" in refused.text and Output.objects.exists()
    refused.press("Delete")
    assert not Output.objects.exists()


def test_a_release_of_dialogs_offers_training(lab):
    lab.import_file("dialogs", dialogs.lines(dialogs.dialog()))
    release = lab.release()
    page = Tab(signed_in(), f"/console/projects/{lab.project}/releases/{release}/")
    (link,) = page.html.xpath("//a[text()='Train on it']/@href")
    form = Tab(page.client, link).html
    assert [form.xpath(f"//select[@name='{name}']")[0].value for name in ("release", "task")] == [
        str(release),
        "dialogs",
    ]
