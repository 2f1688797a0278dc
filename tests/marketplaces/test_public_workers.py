"""Who a public link takes a browser for, and how they are paid."""

import csv
import io
from importlib import import_module

import pytest
from django.apps import apps
from django.core.management import call_command

from crowd.models import LedgerEntry, Seat, Worker
from jobs.runner import run_job
from marketplaces.models import PaymentDetails
from projects.models import Project
from releases.worker_names import WorkerNames
from testkit.entrances import EntranceClient, Visitor, new_browser
from testkit.lab import Lab
from tests.marketplaces.support import config_on
from tests.support.console import Tab, signed_in


@pytest.fixture
def public(lab, task):
    return EntranceClient(lab, task.batch, "public", name_question="Your e-mail address")


def payout_rows(lab):
    payout = lab.api.post("payouts/", {"project": lab.project})["id"]
    text = lab.api.request("GET", f"payouts/{payout}/file/").content.decode("utf-8-sig")
    return [(row["name"], row["payment_details"]) for row in csv.DictReader(io.StringIO(text))]


def replies():
    return list(PaymentDetails.objects.order_by("worker").values_list("reply", flat=True))


def test_a_browser_known_from_a_marketplace_is_asked_once_how_to_pay(lab, task, public):
    visitor = task.complete(0)
    door = Tab(visitor.browser, public.path)
    assert "Please answer this" in door.press("Start").text
    door.press("Start", name="one@example.org")
    visitor.work(1)
    another = EntranceClient(lab, task.batch, "public", name_question="Your e-mail address")
    assert not any("Your e-mail" in visitor.browser.get(one.path).text for one in (public, another))
    assert payout_rows(lab) == [(f"Marketplace worker {visitor.id}", "one@example.org")]


def test_the_reply_is_changed_in_the_record_and_erased_on_withdrawal(lab, public):
    visitor = public.enter(name="one@exmaple.org").work(1)
    record = Tab(visitor.browser, f"{visitor.link}record/")
    refused = record.press("Save", reply="x" * 201)
    assert "within 200" in refused.text and "x" * 201 in refused.reply.text
    assert "Saved." in record.press("Save", reply="one@example.org").text
    assert payout_rows(lab) == [(f"Public worker {visitor.id}", "one@example.org")]
    visitor.api.post("me/withdrawal/", {"confirm": True, "erase_now": True})
    assert not PaymentDetails.objects.exists()


def test_those_who_signed_up_before_there_was_a_question_are_asked(lab, task):
    public = EntranceClient(lab, task.batch, "public")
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
    assert replies() == ["one@example.org", "two@example.org"]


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
    newcomer, known, client = public.enter(name="one@example.org"), task.complete(0), new_browser()
    public.enter(client=known.browser, name="two@example.org")
    guest = Visitor(lab, client, client.post(task.links[1], {"personal_link": lab.worker().link})).work()
    guest.finish()
    stranger = task.complete(2)
    PaymentDetails.objects.all().delete()
    Worker.objects.filter(pk=newcomer.id).update(name="one@example.org")
    Seat.objects.update(quota=2)

    migration = import_module("marketplaces.migrations.0006_fill_payment_details_and_lift_quotas")
    migration.fill_payment_details(apps, None)
    migration.lift_quotas(apps, None)
    assert list(PaymentDetails.objects.values_list("worker", "reply")) == [(newcomer.id, "one@example.org")]
    assert list(Seat.objects.filter(quota=2).values_list("worker", flat=True)) == [stranger.id]

    import_module("marketplaces.migrations.0008_number_public_workers").number_public_workers(apps, None)
    names = dict(Worker.objects.values_list("pk", "name"))
    assert names[newcomer.id] == f"Public worker {newcomer.id}" and replies() == ["one@example.org"]
    assert names[known.id] == f"Marketplace worker {known.id}"


def test_each_project_sees_and_finds_only_the_reply_that_it_was_given(lab, public, staff_api):
    other = Lab(staff_api("other", "admin"), run_job=run_job)
    visitor = public.enter(name="Taro IBAN DE89 3704").work(1)
    door = EntranceClient(other, other.batch(pictures=2, rate=10), "public", name_question="Your e-mail address")
    door.enter(client=visitor.browser, name="taro@example.org").work(1)
    label = f"Public worker {visitor.id}"
    admins = [(lab, signed_in(), "IBAN", "taro@"), (other, signed_in("other"), "taro@", "IBAN")]
    for admin, console, own, foreign in admins:
        for address in ("/console/workers/", f"/console/projects/{admin.project}/workers/{visitor.id}/"):
            assert own in console.get(address).text and foreign not in console.get(address).text
        for text, found in ((own, 1), (foreign, 0)):
            assert (label in console.get("/console/workers/", {"name": text}).text) == bool(found)
            assert admin.api.get(f"projects/{admin.project}/balances/?name={text}")["count"] == found
            assert len(admin.answers(f"project={admin.project}&worker_name={text}")) == found
        assert [worker["name"] for worker in admin.api.get("workers/")["results"]] == [label]
        ((name, reply),) = payout_rows(admin)
        assert name == label and own in reply
    assert "'taro@example.org'" in call_command("worker", "find", "IBAN")


def test_releases_and_erasure_take_the_reply_for_the_workers_name(lab, public):
    visitor, namesake = public.enter(name="Ana Okafor").work(1), public.enter(name="Bo Lindqvist").work(1)
    twin = public.enter(name="Bo Lindqvist").work(1)
    assert WorkerNames(Project.objects.get()).masked("Ask Ana Okafor.") == "Ask [a worker]."
    bonus = {"project_id": lab.project, "worker_id": twin.id, "kind": "bonus", "amount": 1, "currency": "USD"}
    entry = LedgerEntry.objects.create(note="Bo Lindqvist helped Ana Okafor", **bonus)
    for one in (visitor, namesake):
        one.api.post("me/withdrawal/", {"confirm": True, "erase_now": True})
    entry.refresh_from_db()
    assert entry.note == f"Bo Lindqvist helped Withdrawn worker {visitor.id}"


def test_a_page_from_before_another_person_started_asks_who_they_are(public):
    client = new_browser()
    first, second = Tab(client, public.path), Tab(client, public.path)
    token = config_on(first.press("Start", name="one@example.org").reply)["token"]
    again = second.press("Start", name="two@example.org")
    assert again.reply.status_code == 409 and "since you opened this page" in again.text
    address = public.path + again.html.xpath("//a[starts-with(., 'Not you?')]/@href")[0]
    assert config_on(Tab(client, address).press("Start", name="two@example.org").reply)["token"] != token
    assert replies() == ["one@example.org", "two@example.org"]


def test_a_page_that_welcomed_someone_back_lets_in_nobody_else(task, public):
    visitor = public.enter(name="one@example.org")
    doors = [Tab(visitor.browser, public.path), Tab(visitor.browser, task.links[0])]
    visitor.browser.post("/m/sign-out/")
    assert [doors[0].press("Go on").reply.status_code, doors[1].press("Start").reply.status_code] == [409, 409]
    assert Worker.objects.count() == 1


def test_a_form_sent_again_makes_one_worker_and_drops_no_other_reply(public):
    door = Tab(new_browser(), public.path)
    tokens = {config_on(door.press("Start", name="one@example.org").reply)["token"] for _ in range(2)}
    again = door.press("Start", name="two@example.org")
    assert "A different reply was given" in again.text and "Not you?" in again.text
    assert len(tokens) == 1 and replies() == ["one@example.org"]
