"""Tokens and links end, and attempts are limited."""

import re
from datetime import timedelta

import pytest
from django.core.management import call_command
from django.db.models import F
from django.test import Client, RequestFactory
from django.utils import timezone

from crowd.models import Worker
from projects import attempt_limits
from projects.credentials import set_password
from projects.models import ApiToken, Attempts, Staff
from testkit.entrances import offer_on
from tests.support.console import Tab, signed_in
from tests.support.races import at_once

PASSWORD = "a long enough phrase"


def sign_in(password, address="10.0.0.1", name="owner"):
    return Client(REMOTE_ADDR=address).post("/console/sign-in/", {"username": name, "password": password})


@pytest.fixture
def with_password(lab, settings):
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
    set_password(Staff.objects.get(), PASSWORD)


def test_a_staff_token_works_until_its_day(lab):
    page = signed_in().post("/console/account/tokens/", {"days": 30})
    api = lab.api.as_holder_of(re.search(r"dxs_\w+", page.text)[0])
    for days, status in ((29, 200), (2, 401)):
        ApiToken.objects.update(expires_at=F("expires_at") - timedelta(days=days))
        api.get("projects/", status)
    assert lab.api.get("projects/")["count"] == 1


def test_revoking_an_account_ends_its_tokens_password_and_sessions(lab, with_password):
    session = signed_in()
    assert session.get("/console/").status_code == 200
    call_command("revoke", "Owner")
    lab.api.get("projects/", 401)
    assert (session.get("/console/").status_code, sign_in(PASSWORD).status_code) == (302, 200)


def test_a_workers_link_expires_or_is_revoked_and_their_work_stays(lab, client):
    batch = lab.batch(pictures=2)
    invited = lab.api.post("workers/", {"name": "Brief", "days": 1})
    lab.api.as_holder_of(invited["token"]).post(f"batches/{batch}/claim/")
    Worker.objects.update(link_expires_at=F("link_expires_at") - timedelta(days=1))
    lab.api.as_holder_of(invited["token"]).post(f"batches/{batch}/claim/", expect=401)
    assert client.get(invited["link"]).status_code == 404
    assert "days" in lab.api.post(f"workers/{invited['id']}/link/", {"days": -1}, 400)

    for revoke in (
        lambda: lab.api.call("DELETE", f"workers/{invited['id']}/link/", expect=204),
        lambda: Tab(signed_in(), "/console/workers/").press("Revoke link"),
    ):
        renewed = lab.api.post(f"workers/{invited['id']}/link/")
        worker = lab.api.as_holder_of(renewed["token"])
        assert (renewed["link_expires_at"], worker.post(f"batches/{batch}/claim/")["answered"]) == (None, 0)
        revoke()
        worker.post(f"batches/{batch}/claim/", expect=401)
    assert "Link ended" in signed_in().get("/console/workers/").text


def public_entrance(lab):
    return lab.api.post("entrances/", {"batch": lab.batch(pictures=9), "kind": "public"})


def test_an_entrance_closes_at_its_time(lab, client):
    entrance = public_entrance(lab)
    for hours, status in ((1, 200), (-1, 403)):
        closes_at = (timezone.now() + timedelta(hours=hours)).isoformat()
        lab.api.call("PATCH", f"entrances/{entrance['id']}/", {"closes_at": closes_at})
        assert client.get(entrance["url"]).status_code == status


def test_guesses_sent_together_get_ten_tries_and_lock_out_only_their_address(with_password, transactional_db):
    statuses = at_once(lambda number: sign_in(f"guess {number}").status_code, range(16))
    assert sorted(statuses) == [200] * 10 + [429] * 6
    refused = sign_in(PASSWORD)
    assert (refused.status_code, 800 < int(refused["Retry-After"]) <= 900) == (429, True)
    assert sign_in(PASSWORD, "10.0.0.2").status_code == 302
    Attempts.objects.update(resets_at=timezone.now())
    assert sign_in(PASSWORD).status_code == 302


def test_signing_in_rightly_uses_nothing_up_and_trying_many_names_does(with_password):
    assert {sign_in(PASSWORD).status_code for _ in range(12)} == {302}
    assert [sign_in("guess", name=f"name {number}").status_code for number in range(51)] == [200] * 50 + [429]


def test_sign_ups_from_one_address_are_limited(lab, monkeypatch):
    monkeypatch.setattr("frontend.entrances.entry.SIGN_UPS", attempt_limits.AttemptLimit("sign-up", most=3, minutes=10))
    url = public_entrance(lab)["url"]

    def sign_up(address):
        client = Client(REMOTE_ADDR=address, headers={"Accept-Language": "ja"})
        return client.post(url, {"offer": offer_on(client.get(url))})

    assert [sign_up("10.0.0.1").status_code for _ in range(3)] == [302] * 3
    refused = sign_up("10.0.0.1")
    assert (refused.status_code, "秒" in refused.text, Worker.objects.count()) == (429, True, 3)
    assert sign_up("10.0.0.2").status_code == 302


@pytest.mark.parametrize("path", ["/w/{}/", "/m/link/{}/", "/console/enter/{}/", "/api/v1/projects/"])
def test_guessing_at_links_is_limited_and_holds_up_no_good_one(lab, client, path):
    def guess(number):
        return client.get(path.format(f"dxw_{number}"), headers={"Authorization": f"Token dxs_{number}"}).status_code

    # An open tab that goes on sending its replaced link is one guess.
    assert 429 not in [guess(0) for _ in range(5)] + [guess(number) for number in range(30)]
    assert guess(30) == 429
    assert client.get(lab.worker().link).status_code == 200


@pytest.mark.parametrize(
    ("proxies", "forwarded", "expected"),
    [
        (0, "1.1.1.1", "10.0.0.1"),
        (1, "6.6.6.6, 1.1.1.1", "1.1.1.1"),
        (1, "", "10.0.0.1"),
        (2, "6.6.6.6, 1.1.1.1:5000, 10.0.0.9", "1.1.1.1"),
        (1, "2001:db8::1:2", "2001:db8::/64"),
    ],
)
def test_only_our_own_proxies_say_who_is_calling(settings, proxies, forwarded, expected):
    settings.PROXIES = proxies
    request = RequestFactory().get("/", REMOTE_ADDR="10.0.0.1", HTTP_X_FORWARDED_FOR=forwarded)
    assert attempt_limits.client_address(request) == expected


def test_every_kind_of_page_allows_only_our_own_scripts(lab, client):
    worker, entrance = lab.worker(), public_entrance(lab)
    for path in (worker.link, f"{worker.link}record/", entrance["url"], "/console/sign-in/", "/w/wrong/", "/nowhere/"):
        policy = client.get(path, follow=True)["Content-Security-Policy"]
        assert "default-src 'self';" in policy and "object-src 'none'" in policy and "unsafe" not in policy
