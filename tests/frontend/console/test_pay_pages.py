import re

import pytest

from crowd.models import Consent, ConsentText, Payout, Worker
from frontend.console.urls import within_project
from tests.support.console import Tab, signed_in
from tests.support.pay import adjust, balance, change, csv_rows, erase, owner, pay_out, project_of, work

MARKUP = "<script>alert(1)</script>"


@pytest.fixture
def base(lab):
    return f"/console/projects/{lab.project}/"


def words_of(reply):
    return " ".join(re.sub(r"<[^>]+>", "", reply.text).split())


def test_pay_is_for_the_projects_own_admins_and_shows_text_as_text(lab, base, staff_api):
    batch, worker = lab.batch(pictures=2, rate=5, name=MARKUP), lab.worker()
    Worker.objects.filter(pk=worker.id).update(name=MARKUP)
    work(worker, batch, 5)
    payout = pay_out(lab)["id"]
    adjust(lab, "bonuses", [worker], 5, note=MARKUP)
    change(lab, wage_floor=10**6)
    ids = {"<id:worker_id>": str(worker.id), "<id:payout_id>": str(payout), "<id:batch_id>": str(batch)}
    routes = [one for one in within_project if ".pay." in one.lookup_str or one.name == "project_settings"]
    pages = [base + re.sub(r"<.+?>", lambda part: ids[part[0]], str(one.pattern)) for one in routes]
    replies = [signed_in().get(page) for page in [*pages, base, f"{base}batches/{batch}/"] if "file" not in page]
    assert {reply.status_code for reply in replies} == {200, 405}
    assert not any(MARKUP in reply.text for reply in replies)
    assert sum("&lt;script&gt;" in reply.text for reply in replies) == 8

    within = ["ledger", "ledger/file", "balances", "dashboard", f"workers/{worker.id}/dashboard"]
    routes = [
        *(("GET", f"projects/{lab.project}/{route}/") for route in within),
        *(("POST", f"projects/{lab.project}/{route}/") for route in ("bonuses", "corrections")),
        *(("GET", f"payouts/{payout}/{route}") for route in ("", "file/")),
        *(("POST", f"payouts/{payout}/{route}/") for route in ("paid", "void")),
        *[("GET", f"batches/{batch}/dashboard/"), ("PATCH", f"projects/{lab.project}/")],
    ]
    outsider, reader = staff_api("outsider", "admin"), staff_api("reader", "researcher")
    lab.api.post(f"projects/{lab.project}/members/", {"name": "reader", "role": "researcher"})
    for api, status in [(outsider, 404), (reader, 403), (worker.api, 403)]:
        assert {api.request(*route).status_code for route in routes} == {status}
    for route in ("payouts/", "payouts/preview/"):
        assert "project" in outsider.post(route, {"project": lab.project}, 400)
        reader.post(route, {"project": lab.project}, 403)
    assert outsider.get("payouts/")["count"] == 0
    for client, status in [(signed_in("outsider"), 404), (signed_in("reader"), 403)]:
        assert {send(page).status_code for page in pages for send in (client.get, client.post)} == {status}


def test_empty_pages_say_what_to_do(lab, base):
    for page in ("pay/", "pay/ledger/", "pay/payouts/", "pay/payouts/new/", f"workers/{lab.worker().id}/"):
        assert re.search(r'class="(card )?empty"', signed_in().get(base + page).text), page
    for page in ("pay/ledger/?since=soon", "pay/ledger/file/?worker=x", "pay/payouts/new/?minimum=0.001"):
        assert "errorlist" in signed_in().get(base + page, follow=True).text, page


def test_the_warning_names_the_rate_on_each_page(lab, base):
    batch, client = lab.batch(pictures=2, rate=10), signed_in()
    work(lab.worker(), batch, 60)
    pages = [base, f"{base}pay/", f"{base}batches/{batch}/"]
    assert not any("under the floor" in client.get(page).text for page in pages)
    form = {"name": "Mine", "wage_floor": "12", "time_zone": "Europe/London"}
    Tab(client, f"{base}pay/settings/").press("Save", **form)
    warning = "$6.00 an hour, under the floor of $12.00. A rate of $0.20 an answer would meet it; the rate is $0.10."
    assert all(warning in words_of(client.get(page)) for page in pages)
    lab.api.call("PATCH", f"batches/{batch}/", {"rate": 20})
    assert "the present $0.20 is enough" in words_of(client.get(pages[2]))


def test_the_floor_is_read_in_the_currency_beside_it(lab, base):
    form = {"name": "Mine", "currency": "jpy", "wage_floor": "1100.5", "time_zone": "UTC"}
    assert "smallest step in JPY" in Tab(signed_in(), f"{base}pay/settings/").press("Save", **form).text
    Tab(signed_in(), f"{base}pay/settings/").press("Save", **form | {"wage_floor": "1100"})
    assert (project_of(lab).currency, project_of(lab).wage_floor) == ("JPY", 1100)


def test_a_resent_form_pays_once_and_a_changed_one_pays_again(lab, base):
    batch, (one, other, idle), client = lab.batch(pictures=2), lab.workers(3), signed_in()
    for worker in (one, other):
        work(worker, batch, 5)
    key = re.search(r'name="key" value="(\w+)"', client.get(f"{base}pay/").text)[1]
    form = {"key": key, "kind": "bonus", "recipients": "batch", "batch": batch, "amount": "1.50"}
    asked = Tab(client, client.post(f"{base}pay/", form))
    first, again = (asked.confirm().text for _ in range(2))
    assert "$3.00 in all, was added" in first and "already added" in again
    assert "Tick at least one" in client.post(f"{base}pay/", {**form, "recipients": "ticked"}).text
    Tab(client, client.post(f"{base}pay/", {**form, "recipients": "ticked", "workers": [one.id]})).confirm()
    correction = {**form, "kind": "correction", "amount": "-0.25"}
    refused = client.post(f"{base}workers/{other.id}/", correction).text
    assert "Say what this corrects" in refused and 'value="-0.25"' in refused
    client.post(f"{base}workers/{other.id}/", {**correction, "note": "Too much"})
    assert [balance(lab, worker).get("earned") for worker in (one, other, idle)] == [300, 125, None]


def test_a_payout_is_previewed_made_downloaded_and_marked_paid(lab, base):
    (small, large, gone), client = lab.workers(3), signed_in()
    adjust(lab, "bonuses", [small, large, gone], 100)
    adjust(lab, "bonuses", [large], 900)
    erase(gone)
    assert "$1.00 is owed to workers who withdrew" in words_of(client.get(f"{base}pay/"))
    new = f"{base}pay/payouts/new/?minimum=5"
    assert "$10.00 to 1 worker" in client.get(new).text
    previewed = Tab(client, new)
    made = previewed.press("Create payout")
    page = made.address
    assert (previewed.press("Create payout").address, Payout.objects.count()) == (f"{base}pay/payouts/", 1)
    assert [row["amount"] for row in csv_rows(client.get(f"{page}file/").content)] == ["10.00"]
    made.press("Mark paid")
    assert balance(lab, large) == {"earned": 1000, "paid": 1000}


def test_a_workers_page_shows_their_lists_and_consent(lab, base):
    worker = lab.worker()
    work(worker, lab.batch(pictures=1), 42)
    lab.whitelist(worker)
    texts = [
        ConsentText.objects.create(project_id=lab.project, version=n, text="?", created_by=owner()) for n in (1, 2)
    ]
    Consent.objects.create(worker_id=worker.id, text=texts[0])
    page = words_of(signed_in().get(f"{base}workers/{worker.id}/"))
    for expected in ("Whitelists List ", "Agreed to version 1", "not yet to version 2", "median 42 s"):
        assert expected in page
