"""What a worker finds at their personal link."""

import pytest

from testkit.dialogs import GOOD, decide
from tests.support.console import Tab
from tests.support.paraphrasing import ANOTHER, import_templates, write_one


def test_the_record_shows_what_has_become_of_a_returned_answer(lab, client):
    def states():
        return [one["state"] for one in worker.api.get("me/feedback/")["results"]]

    def record():
        return Tab(client, f"{worker.link}record/").text

    import_templates(lab)
    batch, worker, first = write_one(lab)
    decide(lab, first, "return", feedback="Livelier, please.")
    assert states() == ["return"] and "Returned to you" in record()
    second = worker.answer(batch, {"turns": ANOTHER})
    assert states() == ["revised"] and "Revised by you" in record()
    decide(lab, second, "return", feedback="The first was better.")
    assert states() == ["return", "return"]
    third = worker.answer(batch, {"turns": GOOD})
    decide(lab, third, "accept")
    assert states() == ["accept", "accept"]
    assert "Accepted" in record() and "Returned to you" not in record()

    decide(lab, third, "return", feedback="Once more.")
    worker.skip(worker.claim(batch)["lease"])
    assert states() == ["not_revised"] * 3 and "Returned to you" not in record()


@pytest.mark.parametrize("ending", ["/。", "。", "。/", "/).", "/。次の文", "/%20", ""])
def test_a_link_works_with_the_punctuation_that_followed_it(lab, client, ending):
    worker, public = lab.worker(), lab.api.post("entrances/", {"batch": lab.batch(pictures=1), "kind": "public"})
    for link in (worker.link, f"{worker.link}record/", public["url"]):
        link = link.removeprefix("http://testserver")
        reply = client.get(f"{link.removesuffix('/')}{ending}?lang=ja")
        assert (reply.status_code, reply["Location"]) == (307, f"{link}?lang=ja")


@pytest.mark.parametrize("address", ["/w/dxw_0/。", "/w/dxw_0/no/such/page/", "/w/。", "/m/link/"])
def test_a_broken_link_gets_a_workers_page_in_their_language(client, db, address):
    page = client.get(address, headers={"Accept-Language": "ja"}, follow=True)
    assert page.status_code == 404 and '<html lang="ja">' in page.text and "/console/" not in page.text
