import ipaddress
import json
import socket
import ssl
import sys
import time
from datetime import datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from django.core.management import call_command
from django.utils import timezone
from standardwebhooks import WebhookVerificationError

from crowd.models import Answer
from crowd.tasks import sweep
from testkit.lab import ApiClient, Lab
from testkit.polling import eventually
from tests.support.races import at_once
from tests.webhooks.receiver import PRIVATE_REPLY, Receiver, deliver, skip_the_wait, wait_for_senders
from webhooks.delivery import claim_delivery, dispatch_events, record_outcome, start_senders
from webhooks.models import Delivery, Webhook
from webhooks.origins import read_origins
from webhooks.request import Outcome

pytestmark = pytest.mark.usefixtures("transactional_db")


def deliveries(lab, query=""):
    return lab.api.get(f"deliveries/?{query}")["results"][::-1]


def result_of_test(lab, webhook):
    queued = lab.api.post(f"webhooks/{webhook['id']}/test/", expect=201)
    deliver()
    delivery = lab.api.get(f"deliveries/{queued['id']}/")
    return delivery["state"], delivery["problem"], delivery["status"]


def test_an_event_is_signed_and_sent_once_to_the_webhooks_that_want_it(lab, receiver, add_webhook, cause_event):
    cause_event()
    webhook = add_webhook(f"{receiver.url}/hooks?key=a%20b")
    add_webhook(f"{receiver.url}/runs", events=["run.finished"])
    lab.api.post("webhooks/", {"project": lab.another_project().project, "url": f"{receiver.url}/other"})
    worker = cause_event()
    at_once(lambda _: (dispatch_events(), start_senders()), range(4))
    wait_for_senders()
    deliver()

    (request,), (delivery,) = receiver.received, deliveries(lab)
    payload, event = request.verified(webhook["secret"]), delivery["event"]
    assert datetime.fromisoformat(payload.pop("timestamp")) == datetime.fromisoformat(event["created_at"])
    assert payload == {"type": "worker.paused", "data": {"project": lab.project, "worker": worker}}
    assert (request.path, request.headers["webhook-id"]) == ("/hooks?key=a%20b", event["message_id"])
    assert (delivery["state"], delivery["status"], delivery["error"]) == ("delivered", 200, None)


def test_retries_back_off_keep_their_id_give_up_and_can_begin_again(lab, receiver, add_webhook, cause_event, caplog):
    webhook, receiver.status, waits = add_webhook(), 503, []
    cause_event()
    deliver()
    while (delivery := Delivery.objects.get()).state == "waiting":
        waits.append(delivery.next_attempt_at - delivery.attempted_at)
        if delivery.attempts == 2:
            deliver()
            assert len(receiver.received) == 2
        skip_the_wait()
        start_senders(), wait_for_senders()
    assert waits == sorted(waits) and timedelta(days=3) < sum(waits, timedelta()) < timedelta(days=4)
    assert (delivery.state, delivery.status, len(receiver.received)) == ("failed", 503, 10)
    assert lab.api.get(f"webhooks/{webhook['id']}/")["failed"] == 1 and "Gave up" in caplog.text
    assert PRIVATE_REPLY not in json.dumps(list(Delivery.objects.values()), default=str) + caplog.text

    receiver.status = 204
    assert lab.api.post(f"webhooks/{webhook['id']}/resend/") == {"deliveries": 1}
    deliver()
    assert lab.api.post(f"deliveries/{delivery.pk}/resend/")["state"] == "waiting"
    deliver()
    assert (len(receiver.received), len(deliveries(lab, "state=delivered"))) == (12, 1)
    assert len({(request.headers["webhook-id"], request.body) for request in receiver.received}) == 1
    assert all(request.verified(webhook["secret"]) for request in receiver.received)


def test_an_attempt_whose_process_died_is_made_again_and_cannot_report_late(lab, receiver, add_webhook, cause_event):
    webhook = add_webhook()
    cause_event()
    dispatch_events()
    lost = claim_delivery(webhook["id"])
    deliver()
    assert receiver.received == []
    assert lab.api.post(f"deliveries/{lost.pk}/resend/", expect=409)["reason"] == "sending"
    skip_the_wait()
    deliver()
    record_outcome(lost, Outcome("timed_out"))
    assert [(one["state"], one["attempts"]) for one in deliveries(lab)] == [("delivered", 2)]

    lab.api.post(f"webhooks/{webhook['id']}/test/")
    claim_delivery(webhook["id"])
    skip_the_wait()
    deliver()
    assert [one["problem"] for one in deliveries(lab, "state=failed")] == ["cut_off"]


def test_a_slow_receiver_holds_up_only_itself(lab, receiver, bystander, add_webhook, cause_event, settings):
    settings.WEBHOOK_ORIGINS = read_origins(f"{receiver.url} {bystander.url}")
    slow, _ = add_webhook(), add_webhook(bystander.url)
    receiver.may_answer.clear()
    for count in (1, 2):
        cause_event()
        eventually(lambda count=count: sweep() or (len(bystander.received), len(receiver.received)) == (count, 1))
        assert not Answer.objects.filter(screened=False).exists()
    assert [one["state"] for one in deliveries(lab, f"webhook={slow['id']}")] == ["sending", "waiting"]
    lab.api.call("DELETE", f"webhooks/{slow['id']}/", expect=204)
    receiver.may_answer.set()
    wait_for_senders()
    assert (len(receiver.received), lab.api.get("events/")["count"]) == (1, 2)


def test_a_paused_webhook_is_sent_what_it_missed_when_it_is_resumed(lab, receiver, add_webhook, cause_event):
    webhook, receiver.status = add_webhook(), 410
    path = f"webhooks/{webhook['id']}/"
    cause_event()
    deliver()
    missed = [cause_event(), cause_event()]
    deliver()
    now = lab.api.get(path)
    assert (now["paused"], now["failed"], now["pending"], len(receiver.received)) == (True, 1, 2, 1)
    assert lab.api.post(f"{path}test/", expect=409)["reason"] == "paused"
    receiver.status = 200
    lab.api.call("PATCH", path, {"paused": False})
    deliver()
    assert [json.loads(request.body)["data"]["worker"] for request in receiver.received[1:]] == missed


def test_no_redirect_or_proxy_is_followed_and_the_list_is_checked_again(
    lab, receiver, bystander, add_webhook, settings, monkeypatch
):
    webhook, receiver.location = add_webhook(), bystander.url
    monkeypatch.setenv("http_proxy", bystander.url)
    monkeypatch.setenv("no_proxy", "")
    for receiver.status in (302, 307):
        assert result_of_test(lab, webhook) == ("failed", "redirected", receiver.status)
    settings.WEBHOOK_ORIGINS = []
    assert result_of_test(lab, webhook) == ("failed", "not_allowed", None)
    assert (receiver.connections, bystander.connections) == (2, 0)


def test_each_way_of_not_answering_is_named(lab, receiver, add_webhook, settings, monkeypatch):
    def trickle(stream):
        for byte in b"HTTP/1.1" + b" " * 2000:
            stream.write(bytes([byte]))
            time.sleep(0.02)

    webhook = add_webhook()
    receiver.answer = lambda stream: stream.write(b"Hello.\r\n")
    assert result_of_test(lab, webhook) == ("failed", "not_http", None)
    with socket.socket() as dead_end:
        dead_end.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{dead_end.getsockname()[1]}"
        settings.WEBHOOK_ORIGINS = read_origins(f"{receiver.url} {url}")
        assert result_of_test(lab, add_webhook(url)) == ("failed", "unreachable", None)
    receiver.answer = trickle
    monkeypatch.setattr("webhooks.request.TIMEOUT_SECONDS", 0.2)
    assert result_of_test(lab, webhook) == ("failed", "timed_out", None)


def write_certificate(path):
    key, name, now = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=Test"), timezone.now()
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    draft = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
    pem = serialization.Encoding.PEM
    certificate = draft.add_extension(address, critical=False).sign(key, hashes.SHA256()).public_bytes(pem)
    path.write_bytes(
        certificate + key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )


def test_https_needs_a_trusted_certificate(lab, add_webhook, settings, tmp_path, monkeypatch):
    write_certificate(certificate := tmp_path / "receiver.pem")
    (tls := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(certificate)
    with Receiver(tls) as secure:
        settings.WEBHOOK_ORIGINS = read_origins(f"127.0.0.1:{secure.server_port}")
        webhook = add_webhook(secure.url)
        assert (result_of_test(lab, webhook), secure.received) == (("failed", "tls", None), [])
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        assert result_of_test(lab, webhook) == ("delivered", None, 200)


def test_the_old_secret_signs_for_a_day_and_a_new_one_mends_a_changed_key(lab, receiver, add_webhook, settings):
    webhook = add_webhook()
    path = f"webhooks/{webhook['id']}/secret/"
    old, new = webhook["secret"], lab.api.post(path, {"etag": webhook["etag"]})["secret"]
    assert lab.api.post(path, {"etag": webhook["etag"]}, 409)["reason"] == "changed"
    result_of_test(lab, webhook)
    assert receiver.received[0].verified(old) == receiver.received[0].verified(new)
    Webhook.objects.update(rotated_at=timezone.now() - timedelta(hours=25))
    result_of_test(lab, webhook)
    assert receiver.received[1].verified(new)["data"] == {"project": lab.project, "webhook": webhook["id"]}
    with pytest.raises(WebhookVerificationError):
        receiver.received[1].verified(old)

    settings.SECRET_KEY = "another key"
    assert result_of_test(lab, webhook) == ("failed", "no_secret", None)
    newest = lab.api.post(path)["secret"]
    result_of_test(lab, webhook)
    assert receiver.received[2].verified(newest)


def test_a_restored_server_sends_only_new_events_and_what_is_asked_for(
    lab, receiver, add_webhook, cause_event, blank_server, tmp_path
):
    webhook = add_webhook()
    cause_event()
    dispatch_events()
    cause_event()
    call_command("backup", tmp_path / "backup.zip", verbosity=0)
    blank_server.environment["DEIXIS_WEBHOOK_HOSTS"] = receiver.url
    assert "unless an admin resends them: 2." in blank_server.run("restore", tmp_path / "backup.zip").stderr

    api = ApiClient(blank_server.url, lab.api.token)
    with blank_server.service("web"), blank_server.service("worker"), blank_server.service("scheduler"):
        restored = Lab(api)
        restored.project, (old, other) = lab.project, api.get("deliveries/")["results"]
        assert (old["problem"], other["problem"]) == ("restored", "restored")
        api.post(f"deliveries/{old['id']}/resend/")
        restored.import_file("vfd", b"no table", state="failed")
        eventually(lambda: api.get("deliveries/?state=delivered")["count"] == 2)
    assert [one.verified(webhook["secret"])["type"] for one in receiver.received] == ["worker.paused", "job.failed"]
    assert receiver.received[0].headers["webhook-id"] == old["event"]["message_id"]


def test_a_restore_that_is_cut_off_while_it_counts_sends_no_old_event(
    transactional_db, add_webhook, cause_event, tmp_path, settings, monkeypatch
):
    add_webhook()
    cause_event()
    call_command("backup", tmp_path / "backup.zip", verbosity=0)
    call_command("flush", interactive=False)
    monkeypatch.setenv("DEIXIS_SECRET_KEY", settings.SECRET_KEY)
    monkeypatch.setattr("deixis.management.commands.restore.recount", sys.exit)
    with pytest.raises(SystemExit):
        call_command("restore", tmp_path / "backup.zip")
    assert Delivery.objects.get().problem == "restored"
