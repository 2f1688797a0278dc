from crowd.models import Consent, Lease
from tests.support.console import Tab, signed_in
from tests.support.onboarding import MARKUP, add_consent, hidden_fields
from tests.support.races import at_once


def test_consent_comes_before_any_work_and_again_after_a_new_version(lab):
    batch, worker = lab.batch(pictures=3), lab.worker()
    path = f"batches/{batch}/consent/"
    worker.api.get(path, 404)
    add_consent(lab, "First.")
    assert worker.claim(batch)["reason"] == "consent_needed" and not Lease.objects.exists()
    assert worker.api.get(path) == {"version": 1, "text": "First.", "agreed": False}
    worker.api.post(path, {"version": 1})
    in_hand = worker.claim(batch)

    add_consent(lab, "Second.")
    assert worker.submit(in_hand["lease"], {"text": "Begun before."}, next=True)["next"]["reason"] == "consent_needed"
    assert worker.api.post(path, {"version": 1}, 409)["reason"] == "changed"
    worker.api.post(path, {"version": 2})
    assert worker.claim(batch)["lease"]

    base = f"projects/{lab.project}/consent/"
    assert [(one["version"], one["agreed"]) for one in lab.api.get(base)["results"]] == [(2, 1), (1, 1)]
    (agreement,) = lab.api.get(f"{base}agreements/?version=1")["results"]
    assert (agreement["worker"], agreement["name"], bool(agreement["created_at"])) == (worker.id, worker.name, True)


def test_a_text_or_an_agreement_that_is_sent_twice_at_once_is_stored_once(lab, transactional_db):
    batch, worker = lab.batch(pictures=1), lab.worker()

    def statuses(api, path, body):
        return sorted(
            at_once(lambda _: api.as_holder_of(api.token).request("POST", path, json=body).status_code, "abc")
        )

    assert statuses(lab.api, f"projects/{lab.project}/consent/", {"text": "One\r\ntext"}) == [201, 409, 409]
    assert statuses(worker.api, f"batches/{batch}/consent/", {"version": 1}) == [200] * 3
    assert Consent.objects.get().text.text == "One\ntext"
    for bad in (" \u200b", "\0", "x" * 50_001, None):
        assert "text" in add_consent(lab, bad, 400)


def test_the_page_records_only_the_version_that_it_showed(lab, client):
    batch, worker = lab.batch(pictures=1), lab.worker()
    add_consent(lab, f"Old {MARKUP}")
    form = client.get(worker.link, follow=True)
    path = form.request["PATH_INFO"]
    assert "Old &lt;script&gt;" in form.text and MARKUP not in form.text
    add_consent(lab, "New terms")
    again = client.post(path, hidden_fields(form))
    assert again.status_code == 409 and "New terms" in again.text and not Consent.objects.exists()
    assert client.post(path, hidden_fields(again)).url.endswith(f"/batches/{batch}/")
    assert Consent.objects.get().text.version == 2 and not client.cookies
    assert "New terms" in client.get(f"{worker.link}record/").text
    add_consent(lab, "Newer")
    assert "has changed since you agreed" in client.get(worker.link, follow=True).text


def test_declining_records_nothing_and_can_be_thought_better_of(lab, client):
    batch, worker = lab.batch(pictures=1), lab.worker()
    add_consent(lab)
    decline = f"{worker.link}batches/{batch}/declined/"
    assert decline.removeprefix("http://testserver") in client.get(worker.link, follow=True).text
    assert "You chose not to take part" in client.get(decline).text
    assert not Consent.objects.exists() and "I agree" in client.get(worker.link, follow=True).text


def test_the_console_adds_versions_and_shows_who_agreed(lab):
    batch, admin, path = lab.batch(pictures=1), signed_in(), f"/console/projects/{lab.project}/consent/"
    assert "no consent text" in admin.get(path).text
    assert "agree to version 1" in Tab(admin, path).press("Add", text=MARKUP).text
    assert "text of version 1" in Tab(admin, path).press("Add").text
    agreed, undecided = lab.workers(2)
    agreed.api.post(f"batches/{batch}/consent/", {"version": 1})
    page = admin.get(path).text
    assert f"{agreed.name} <" in page and f"{undecided.name} <" not in page and MARKUP not in page
    assert f"{agreed.name} <" not in admin.get(path, {"version": 2}).text


def test_a_text_does_not_supersede_a_version_that_its_writer_has_not_seen(lab):
    first = add_consent(lab)
    stale = Tab(signed_in(), f"/console/projects/{lab.project}/consent/")
    add_consent(lab, "We publish your answers, under CC BY.")
    lab.api.post(f"projects/{lab.project}/consent/", {"text": "By a script", "etag": first["etag"]}, 409)
    refused = stale.press("Add", text="My own wording")
    assert "Latest version: now 2" in refused.text and "under CC BY" in refused.text
    assert "agree to version 3" in refused.press("Add").text
    assert lab.api.get(f"projects/{lab.project}/consent/")["results"][0]["text"] == "My own wording"
