from datetime import timedelta

from django.db.models import F

from crowd.models import Worker
from crowd.workers.whitelists import add_to_whitelist, create_whitelist
from marketplaces.models import Visit
from projects.models import Staff
from testkit.entrances import EntranceClient, LinkEntrance, Visitor, code_on, new_browser, offer_on
from tests.marketplaces.support import paid_payouts, payable_by_worker
from tests.support.races import at_once


def test_the_code_comes_only_after_the_work_and_again_on_reopening(lab, task):
    """Row 14."""
    visitor = task.enter(task.links[0]).work(1)
    assert (
        visitor.finish()["Location"]
        == visitor.browser.get(task.links[0])["Location"]
        == f"{visitor.link}batches/{task.batch}/"
    )
    visitor.work(1)

    # They closed the tab before asking for the code, and come back in a browser that keeps no cookies.
    elsewhere = new_browser().get(task.links[0])
    code = code_on(elsewhere)
    assert code.startswith("DX") and visitor.token not in elsewhere.text
    assert code_on(visitor.finish()) == code_on(visitor.browser.get(task.links[0])) == code
    assert code_on(visitor.browser.post(task.links[0])) == code
    assert visitor.claim(task.batch)["reason"] == "visit_done"
    assert task.visits("outcome", "answers", "code") == [("completed", 2, code)]
    assert Worker.objects.count() == 1


def test_previews_and_other_sites_forms_use_up_nothing(lab, task):
    public = EntranceClient(lab, task.batch, "public", max_sign_ups=1)
    for path in (task.links[0], public.path):
        page = new_browser().get(path)
        assert (page.status_code, new_browser().head(path).status_code) == (200, 200)
        assert not page.cookies and "X-Frame-Options" not in page
        assert (
            new_browser().post(path, {"offer": offer_on(page)}, headers={"Sec-Fetch-Site": "cross-site"}).status_code
            == 200
        )
        assert new_browser().post(path, {"offer": "dxw_" + "0" * 48}).status_code == 400
    assert not Worker.objects.exists()
    assert new_browser().get("/m/link/dxe_0/").status_code == new_browser().get("/m/join/%00/").status_code == 404


def test_of_several_people_at_one_link_one_gets_in(lab, task, transactional_db):
    offers = [offer_on(new_browser().get(task.links[0])) for _ in range(4)]
    replies = at_once(lambda offer: new_browser().post(task.links[0], {"offer": offer}), offers)
    assert sorted(reply.status_code for reply in replies) == [302, 403, 403, 403]
    assert "already been used" in new_browser().get(task.links[0]).text
    assert Worker.objects.count() == Visit.objects.count() == 1


def test_a_double_click_without_cookies_makes_one_worker(lab, task, transactional_db):
    offer = offer_on(new_browser().get(task.links[0]))
    replies = at_once(lambda _: new_browser().post(task.links[0], {"offer": offer}), range(3))
    assert len({reply["Location"] for reply in replies}) == Worker.objects.count() == Visit.objects.count() == 1


def test_a_returning_worker_is_the_same_worker_and_passes_a_whitelist(lab, task):
    known = task.complete(0)
    whitelist = create_whitelist(Staff.objects.get(), "Good")
    add_to_whitelist(Staff.objects.get(), whitelist, [known.id])
    lab.api.call("PATCH", f"batches/{task.batch}/", {"whitelist": whitelist.pk})

    refused = task.press_start(task.links[1], new_browser())
    assert refused.status_code == 403 and "only for selected workers" in refused.text
    assert Worker.objects.count() == 1

    assert "We do not know" in new_browser().post(task.links[1], {"personal_link": "dxw_" + "0" * 48}).text
    phone = new_browser()
    again = Visitor(lab, phone, phone.post(task.links[1], {"personal_link": f" http://testserver{known.link} "}))
    assert again.id == known.id
    assert code_on(again.work().finish()) != known.code
    assert code_on(phone.get(task.links[0])) == known.code


def test_two_workers_who_are_given_one_row_are_stored_and_paid_apart(lab, task):
    """Row 15: the first worker's time runs out, and the marketplace offers the row again."""
    slow = task.enter(task.links[0]).work(1)
    Visit.objects.update(started_at=F("started_at") - timedelta(minutes=61))
    second = task.complete(0)
    slow.code = code_on(slow.work(1).finish())
    assert slow.id != second.id and slow.code != second.code

    question = task.questions[0]
    report = task.reconcile(f"id,code\n{question},{second.code}\n{question},{slow.code}\n")
    assert [(row["finding"], row["worker"]) for row in report["rows"]] == [("matched", second.id), ("matched", slow.id)]
    task.record(report)
    assert paid_payouts("link and code") == [{slow.id: 20, second.id: 20}]


def test_a_link_can_be_meant_for_several_people(lab, task):
    task.change(people_per_link=2)
    assert task.complete(0).code != task.complete(0).code
    third = new_browser().get(task.links[0])
    assert third.status_code == 403 and code_on(third) is None


def test_answers_from_an_abandoned_visit_count_towards_the_next(lab, task):
    visitor = task.enter(task.links[0]).work(1)
    Visit.objects.update(started_at=F("started_at") - timedelta(minutes=61))
    assert code_on(task.enter(task.links[1], visitor.browser).work(1).finish())
    assert task.visits("outcome", "answers", "reward_state") == [("left", 0, "unpaid"), ("completed", 2, "pending")]
    assert payable_by_worker(lab) == {}
    assert task.complete(0).id != visitor.id


def test_work_that_runs_out_earns_the_code_unless_none_was_done_or_most_was_skipped(lab):
    task = LinkEntrance(lab, lab.batch(pictures=3, answers_per_item=2, rate=10), answers_per_visit=5)
    skipper, keen, late = (task.enter(link) for link in task.links[:3])
    skipper.work(1)
    for _ in range(2):
        skipper.skip(skipper.claim(task.batch)["lease"])
    assert code_on(skipper.finish()) is None

    page = keen.work(3).finish()
    assert code_on(page) and "still counts as complete" in page.text
    offer = offer_on(new_browser().get(task.links[3]))
    lab.api.post(f"batches/{task.batch}/close/")
    assert "There is no completion code" in late.finish().text
    assert task.visits("outcome") == [("no_work",), ("completed",), ("no_work",)]
    assert payable_by_worker(lab) == {skipper.id: 10}

    assert "has closed" in new_browser().post(task.links[3], {"offer": offer}).text
    assert Worker.objects.count() == 3


def test_a_closed_entrance_lets_visits_under_way_finish(lab, task):
    visitor = task.enter(task.links[0])
    task.change(is_open=False)
    assert "not taking new workers" in new_browser().get(task.links[1]).text
    assert code_on(visitor.work().finish())


def test_a_public_link_keeps_its_limit_and_knows_a_returning_browser(lab, task, transactional_db):
    public = EntranceClient(lab, task.batch, "public", max_sign_ups=3)
    first = public.enter()
    offers = [offer_on(new_browser().get(public.path)) for _ in range(5)]
    replies = at_once(lambda offer: new_browser().post(public.path, {"offer": offer}), offers)
    assert sorted(reply.status_code for reply in replies) == [302, 302, 403, 403, 403]
    assert "all the workers that it needs" in new_browser().get(public.path).text

    public.change(is_open=False, max_sign_ups=None)
    assert "not taking new workers" in new_browser().get(public.path).text
    assert public.enter(client=first.browser).id == first.id
    assert len(first.work_through(task.batch)) == 4
    assert payable_by_worker(lab) == {first.id: 40}
    assert Worker.objects.count() == lab.api.get(f"entrances/{public.id}/")["arrivals"] == 3

    lab.import_pictures(1, first=10)
    assert first.claim(lab.batch(), expect=403)["reason"] == "not_admitted"


def test_the_file_follows_the_template(lab, task):
    names = ["設問ID(半角英数字20文字以内)", "チェック設問有無(0:無 1:有)", "F01:ラベル", "F02:リンクボタン（ＵＲＬ）"]
    header = "\t".join([*names, "F03:テキストエリア"])
    template = f"{header}\r\n\t\t①髙橋です\t\t\r\n".encode("cp932")
    lines = task.download(task.make_links(2, template, encoding="shift_jis")).content.decode("cp932").split("\r\n")
    assert lines[0] == header and lines[3] == ""
    question, check, label, link, answer = lines[1].split("\t")
    assert (question, check, label, answer) == (f"T{task.id}Q00006", "0", "①髙橋です", "")
    assert new_browser().get(link).status_code == 200

    assert "10,500" in task.make_links(10_501, expect=400)["count"][0]
    assert "the character <" in task.make_links(1, b"id\turl\tnote\n\t\t<b>\n", expect=400)["template"][0]
    assert "fixed code" in task.make_links(1, b"id\turl\tnote\n\t\t{code}\n", expect=400)["template"][0]
    assert lab.api.get(f"link-files/?entrance={task.id}")["count"] == 2


def test_a_public_link_can_ask_for_what_a_payout_needs(lab, task):
    public, client = EntranceClient(lab, task.batch, "public", name_question="Your e-mail address"), new_browser()
    door = client.get(public.path)
    assert "Your e-mail address" in door.text and "Each answer earns $0.10" in door.text
    for name in (" ", "x" * 201, "\0"):
        assert "Please answer this" in client.post(public.path, {"offer": offer_on(door), "name": name}).text
    assert lab.api.get("workers/")["count"] == 0
    Visitor(lab, client, client.post(public.path, {"offer": offer_on(door), "name": " one@example.org "})).work()
    payout = lab.api.post("payouts/", {"project": lab.project})["id"]
    assert ",one@example.org\r\n" in lab.api.request("GET", f"payouts/{payout}/file/").text


def test_an_oversized_template_is_refused(task):
    assert "1 MB" in task.make_links(1, b"id,url\n" + b" " * 1_000_000, expect=400)["template"][0]
    assert "20,000 characters" in task.make_links(1, b"id,url,note\n,," + b"x" * 20_001, expect=400)["template"][0]


def test_templates_and_results_say_how_they_were_read_and_can_be_told(lab, task):
    made = task.make_links(1, "id,url,note\n,,Ж\n".encode("cp1251"), template_encoding="cp1251")
    assert (made["template_encoding"], made["pattern"][2]) == ("cp1251", "Ж")
    results = ("r.csv", f"code,name\n{task.complete(0).code},Ж\n".encode("cp1251"))
    data = {"entrance": task.id, "encoding": "cp1251"}
    report = lab.api.request("POST", "reconciliations/", data=data, files={"file": results}).json()
    assert (report["encoding"], report["counts"]) == ("cp1251", {"matched": 1})
    assert task.reconcile(f"id\n{task.questions[0]}\n")["encoding"] == "utf-8"
