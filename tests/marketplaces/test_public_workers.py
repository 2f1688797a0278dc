"""Who a public link takes a browser for, and how they are paid."""

import csv
import io
from importlib import import_module

import pytest
from django.apps import apps

from crowd.models import Seat, Worker
from marketplaces.models import PaymentDetails
from tests.marketplaces.market import Entrance, Visitor, browser, config_on
from tests.support.console import Tab


@pytest.fixture
def public(lab, task):
    return Entrance(lab, task.batch, "public", name_question="Your e-mail address")


def payout_rows(lab):
    payout = lab.api.post("payouts/", {"project": lab.project})["id"]
    text = lab.api.request("GET", f"payouts/{payout}/file/").content.decode("utf-8-sig")
    return [(row["name"], row["payment_details"]) for row in csv.DictReader(io.StringIO(text))]


def test_a_browser_known_from_a_marketplace_is_asked_once_how_to_pay(lab, task, public):
    visitor = task.complete(0)
    door = Tab(visitor.browser, public.path)
    assert "Please answer this" in door.press("Start").text
    door.press("Start", name="one@example.org")
    visitor.work(1)
    another = Entrance(lab, task.batch, "public", name_question="Your e-mail address")
    assert not any("Your e-mail" in visitor.browser.get(one.path).text for one in (public, another))
    assert payout_rows(lab) == [(f"Marketplace worker {visitor.id}", "one@example.org")]


def test_the_reply_is_changed_in_the_record_and_erased_on_withdrawal(lab, public):
    visitor = public.enter(name="one@exmaple.org").work(1)
    record = Tab(visitor.browser, f"{visitor.link}record/")
    refused = record.press("Save", reply="x" * 201)
    assert "within 200" in refused.text and "x" * 201 in refused.reply.text
    assert "Saved." in record.press("Save", reply="one@example.org").text
    assert payout_rows(lab) == [("one@example.org", "one@example.org")]
    visitor.api.post("me/withdrawal/", {"confirm": True, "erase_now": True})
    assert not PaymentDetails.objects.exists()


def test_those_who_signed_up_before_there_was_a_question_are_asked(lab, task):
    public = Entrance(lab, task.batch, "public")
    visitor = public.enter().work(1)
    assert "How we pay you" not in visitor.browser.get(f"{visitor.link}record/").text
    public.change(name_question="Your e-mail address", is_open=False)
    assert "Your e-mail address" in visitor.browser.get(f"{visitor.link}record/").text
    Tab(visitor.browser, public.path).press("Go on", name="one@example.org")
    assert payout_rows(lab)[0][1] == "one@example.org"


def test_a_second_person_in_a_shared_browser_is_asked_who_they_are(lab, public):
    first = public.enter(name="one@example.org")
    door = Tab(first.browser, public.path)
    assert "one@example.org" not in door.text and "Keep your personal link" in door.text
    assert config_on(door.press("Go on").reply)["token"] == first.token

    address = public.path + door.html.xpath("//a[starts-with(., 'Not you?')]/@href")[0]
    second = config_on(Tab(first.browser, address).press("Start", name="two@example.org").reply)["token"]
    assert second != first.token
    # Back, to the same address.
    assert config_on(Tab(first.browser, address).press("Go on").reply)["token"] == second
    assert sorted(Worker.objects.values_list("name", flat=True)) == ["one@example.org", "two@example.org"]


def test_signing_out_forgets_the_browser_and_keeps_the_link(public):
    visitor = public.enter(name="one@example.org")
    assert visitor.browser.cookies["deixis_worker"]["path"] == "/m/"
    visitor.browser.post("/m/sign-out/", headers={"Sec-Fetch-Site": "cross-site"})
    assert "Welcome back" in visitor.browser.get(public.path).text
    record = Tab(visitor.browser, f"{visitor.link}record/")
    assert f"http://testserver{visitor.link}" in record.text
    assert "has forgotten you" in record.press("Sign out").text
    assert "Welcome back" not in visitor.browser.get(public.path).text
    assert visitor.browser.get(f"{visitor.link}record/").status_code == 200


def test_stored_replies_and_seats_are_migrated(lab, task, public):
    newcomer, known, client = public.enter(name="one@example.org"), task.complete(0), browser()
    public.enter(client=known.browser, name="two@example.org")
    guest = Visitor(lab, client, client.post(task.links[1], {"personal_link": lab.worker().link})).work()
    guest.finish()
    stranger = task.complete(2)
    PaymentDetails.objects.all().delete()
    Seat.objects.update(quota=2)

    migration = import_module("marketplaces.migrations.0006_fill_payment_details_and_lift_quotas")
    migration.fill_payment_details(apps, None)
    migration.lift_quotas(apps, None)
    assert list(PaymentDetails.objects.values_list("worker", "reply")) == [(newcomer.id, "one@example.org")]
    assert list(Seat.objects.filter(quota=2).values_list("worker", flat=True)) == [stranger.id]
