"""Adding and changing webhooks, over REST and in the console, and what other housekeeping does to them."""

import io
import re

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.core.management import call_command

from deixis.settings.environment import webhook_origins
from projects.models import AuditEvent
from tests.support.console import Tab, signed_in
from webhooks.delivery import claim_delivery, dispatch_events, record_outcome
from webhooks.models import Delivery, Event, Webhook
from webhooks.request import Outcome


def test_the_operators_list_is_read_or_refused_by_name(monkeypatch):
    assert webhook_origins() == []
    monkeypatch.setenv("DEIXIS_WEBHOOK_HOSTS", "Hooks.example.org, a.example:8443 http://[::1]:9000/,https://a.example")
    listed = ["https://hooks.example.org", "https://a.example:8443", "http://[::1]:9000", "https://a.example"]
    assert list(map(str, webhook_origins())) == listed
    for entry in ("*", "*.example.org", "a.example/hooks", "ftp://a.example", "a.example:0", "me@a.example"):
        monkeypatch.setenv("DEIXIS_WEBHOOK_HOSTS", entry)
        with pytest.raises(ImproperlyConfigured, match=re.escape(f"DEIXIS_WEBHOOK_HOSTS, '{entry}'")):
            webhook_origins()


def test_no_host_is_allowed_by_default(lab, bystander):
    refusal = lab.api.post("webhooks/", {"project": lab.project, "url": bystander.url}, 400)
    assert "DEIXIS_WEBHOOK_HOSTS" in refusal["url"][0]


def test_a_url_is_refused_with_its_cause_when_added_or_changed(lab, receiver, bystander, add_webhook):
    path, other = f"webhooks/{add_webhook()['id']}/", bystander.url.removeprefix("http://")
    add_webhook(f"{receiver.url}/taken")
    for url, cause in [
        (bystander.url, f"only to {receiver.url}. Ask its operator to add {bystander.url}"),
        (receiver.url.replace("http", "https"), "only to"),
        (f"{receiver.url}@{other}", "host or port|user name"),
        (f"{bystander.url}\\@{receiver.url[7:]}", "user name"),
        (f"{bystander.url}#{receiver.url}", "#"),
        (f"{receiver.url}/a\r\nHost: {other}", "no spaces"),
        (f"{receiver.url}/受信", "ASCII"),
        (f"{receiver.url}99999", "host or port"),
        (receiver.url[7:], "must start with"),
        (f"{receiver.url}/taken", "already has"),
    ]:
        for refusal in (add_webhook(url, 400), lab.api.call("PATCH", path, {"url": url}, 400)):
            assert re.search(cause, refusal["url"][0]), url
    for events in ([], ["batch.done"], ["webhook.test"]):
        assert "events" in add_webhook(f"{receiver.url}/new", 400, events=events)
    assert (lab.api.get(path)["url"], receiver.connections, bystander.connections) == (receiver.url, 0, 0)


def test_a_project_has_at_most_ten(receiver, add_webhook):
    for number in range(10):
        add_webhook(f"{receiver.url}/{number}")
    assert add_webhook(expect=409)["reason"] == "too_many"


def test_a_webhook_whose_host_is_no_longer_allowed_can_still_be_paused(lab, add_webhook, settings):
    webhook, settings.WEBHOOK_ORIGINS = add_webhook(), []
    changed = lab.api.call("PATCH", f"webhooks/{webhook['id']}/", {"paused": True, "url": webhook["url"]})
    assert (changed["paused"], changed["events"]) == (True, webhook["events"])


def test_a_secret_is_shown_once_and_stored_only_encrypted(lab, receiver, add_webhook):
    webhook = add_webhook(f"{receiver.url}/receivers-own-key")
    secrets = [webhook["secret"], lab.api.post(f"webhooks/{webhook['id']}/secret/")["secret"]]
    call_command("dumpdata", stdout=(dump := io.StringIO()))
    page = signed_in().get(f"/console/projects/{lab.project}/webhooks/{webhook['id']}/").text
    everything = dump.getvalue() + page + str(lab.api.get("webhooks/"))
    assert not any(secret.removeprefix("whsec_") in everything for secret in secrets)
    audited = AuditEvent.objects.filter(action__startswith="webhook.").values()
    assert len(audited) == 2 and "receivers-own-key" not in str(list(audited))


def test_erasing_a_passage_breaks_no_webhook(lab, receiver, add_webhook):
    add_webhook(f"{receiver.url}/finished")
    before = list(Webhook.objects.values())
    answer = lab.worker().answer(lab.batch(pictures=1), {"text": "Have you finished yet?"})
    lab.wait(lab.api.post(f"answers/{answer}/erase/", {"passage": "finished", "confirm": True}))
    assert "finished" not in lab.answers()[0]["answer"]["text"]
    assert list(Webhook.objects.values()) == before


def test_a_copy_has_no_webhooks_and_a_project_being_deleted_sends_and_records_nothing(lab, add_webhook, cause_event):
    webhook, worker = add_webhook(), cause_event()
    dispatch_events()
    copy = lab.api.post(f"projects/{lab.project}/copy/", {"name": "Copy"})["id"]
    assert [lab.api.get(f"{name}/?project={copy}")["count"] for name in ("webhooks", "events")] == [0, 0]
    started = lab.api.call("DELETE", f"projects/{lab.project}/")
    call_command("worker", "withdraw", str(worker), "--yes", stdout=io.StringIO())
    assert (claim_delivery(webhook["id"]), Event.objects.filter(project=lab.project).count()) == (None, 1)
    lab.wait(started)
    assert (Webhook.objects.count(), Delivery.objects.count(), Event.objects.get().project_id) == (0, 0, copy)


def test_the_console_from_adding_to_deleting(lab, receiver, bystander, cause_event):
    base, admin = f"/console/projects/{lab.project}/", signed_in()
    form = Tab(admin, f"{base}webhooks/")
    refused = form.press("Add", url=bystander.url)
    assert "Ask its operator" in refused.text and bystander.url in refused.html.xpath("//input/@value")
    assert "whsec_" in form.press("Add", url=receiver.url, events=["worker.paused"]).text
    assert "already has" in form.press("Add", url=receiver.url).text

    webhook, worker = Webhook.objects.get(), cause_event()
    dispatch_events()
    record_outcome(claim_delivery(webhook.pk), Outcome("gone", 410))
    assert f"Worker paused Worker {worker}" in (listed := Tab(admin, f"{base}events/").text) and "given up" in listed
    stale = Tab(admin, f"{base}webhooks/{webhook.pk}/")
    assert "it is gone" in stale.text and "status 410" in stale.text
    page = stale.press("Resend 1 given up").press("Resume, and send 1")
    assert "Paused: now no" in stale.press("Save", events=["job.failed"]).text
    page.press("Send a test"), page.press("Send a test")
    assert [one.event.type for one in Delivery.objects.filter(state="waiting").order_by("id")] == [
        "worker.paused",
        "webhook.test",
    ]
    asked = page.press("Save", events=["job.failed"]).press("Replace the secret")
    assert Webhook.objects.get().events == ["job.failed"]
    assert "whsec_" in asked.confirm().text and "Nothing was done" in asked.confirm().text
    assert "Add a webhook to" in Tab(admin, page.address).press("Delete").confirm().text
    assert f"Webhook {webhook.pk} (deleted)" in Tab(admin, f"{base}events/").text
