"""No click, second tab or verdict costs a worker their completion code."""

from crowd.models import Worker
from testkit import dialogs
from testkit.entrances import EntranceClient, LinkEntrance, Visitor, code_on, new_browser, offer_on
from tests.marketplaces.support import ProlificStudy, config_on, payable_by_worker
from tests.support.console import Tab
from tests.support.paraphrasing import import_templates


def task_config(visitor):
    return config_on(visitor.browser.get(f"{visitor.link}batches/{visitor.batch}/"))


def test_flagged_items_do_not_count_as_skipped(lab):
    task = LinkEntrance(lab, lab.batch(pictures=4, rate=10), answers_per_visit=3)
    visitor = task.enter(task.links[0]).work(1)
    for _ in range(3):
        visitor.api.post(f"leases/{visitor.claim(task.batch)['lease']}/flag/", {"reason": "Nobody is there"})
    assert code_on(visitor.finish()).startswith("DX")


def test_a_second_link_warns_of_an_unfinished_visit_and_each_tab_gets_its_own_code(lab, task):
    client = new_browser()
    first_tab, second_tab = Tab(client, task.links[0]), Tab(client, task.links[1])
    first_end = config_on(first_tab.press("Start").reply)["finish"]
    assert "the earlier one ends without a code" in second_tab.press("Start").text
    assert task.visits("outcome") == [("working",)]

    Visitor(lab, client, client.get(task.links[0])).work()
    second_end = config_on(second_tab.press("Start").reply)["finish"]
    visitor = Visitor(lab, client, client.get(task.links[1])).work()
    codes = [code_on(client.get(end)) for end in (first_end, second_end)]
    assert len(set(codes)) == 2 and task.visits("code") == [(code,) for code in codes]
    assert all(code in client.get(f"{visitor.link}record/").text for code in codes)


def test_a_visit_that_is_given_up_never_shows_the_next_ones_code(lab, task):
    visitor = task.enter(task.links[0]).work(1)
    first_end = task_config(visitor)["finish"]
    second_end = config_on(Tab(visitor.browser, task.links[1]).press("Start").press("Give it up").reply)["finish"]
    visitor.work(1)
    assert "ended before you finished" in visitor.browser.get(first_end).text
    assert code_on(visitor.browser.get(second_end)) and not code_on(visitor.browser.get(first_end))


def test_a_second_study_warns_of_an_unfinished_one(lab, study, prolific):
    visitor, other = study.enter().work(1), ProlificStudy(lab, prolific, study.batch)
    query, client = other.submission(visitor.participant), new_browser()
    warning = Tab(client, other.open(query, client))
    assert study.visits("outcome") == [("working",)] and other.visits("outcome") == []
    (give_up,) = warning.html.xpath("//a[starts-with(., 'Give it up')]/@href")
    assert Visitor(lab, client, client.get(other.path + give_up)).id == visitor.id
    assert study.visits("outcome") == [("left",)]


def test_an_answer_that_is_returned_does_not_hold_back_the_code(lab):
    import_templates(lab)
    batch = lab.batch("paraphrase")
    task = LinkEntrance(lab, batch, answers_per_visit=1)
    visitor = task.enter(task.links[0])
    dialogs.decide(lab, visitor.answer(batch, {"turns": dialogs.GOOD}), "return", feedback="Livelier, please.")
    assert code_on(visitor.finish()) and visitor.claim(batch)["returned"]


def test_a_block_that_is_lifted_lets_the_visit_start_again(lab, task):
    visitor = task.enter(task.links[0]).work(1)
    Worker.objects.update(state="blocked")
    assert "cannot go on" in visitor.finish().text and "cannot go on" in visitor.browser.get(task.links[0]).text
    Worker.objects.update(state="active")
    assert code_on(task.complete(0, visitor.browser).finish())


def test_an_ended_submissions_ids_give_its_code_but_not_the_workers_record(study, prolific):
    done, unfinished = study.complete(), study.enter().work(1)
    prolific.set_status(unfinished.query, "TIMED-OUT")
    replies = [
        new_browser().get(study.path, done.query, headers={"Sec-Fetch-Dest": "iframe"}),
        study.open(unfinished.query),
    ]
    assert code_on(replies[0]) == "DONE1" and "already ended" in replies[1].text
    assert not any(reply.cookies or "dxw_" in reply.text for reply in replies)


def test_invited_and_public_workers_work_on_after_a_visit(lab, task):
    client, invited = new_browser(), lab.worker()
    guest = Visitor(lab, client, client.post(task.links[0], {"personal_link": invited.link})).work()
    public = EntranceClient(lab, task.batch, "public").enter()
    task.enter(task.links[1], public.browser).work()
    for visitor in (guest, public):
        assert visitor.claim(task.batch)["reason"] == "visit_done"
        assert code_on(visitor.finish())
        assert task_config(visitor)["finish"] is None and len(visitor.work_through(task.batch)) == 2
    assert task.visits("answers") == [(2,), (2,)] and payable_by_worker(lab) == {guest.id: 20, public.id: 20}


def test_a_repeat_visit_counts_only_its_own_answers(task):
    visitor = task.enter(task.links[1], task.complete(0).browser).work(1)
    config = task_config(visitor)
    assert (config["visitAnswers"], config["terms"]["quota"] - config["terms"]["answered"]) == (2, 1)


def test_a_visit_starts_only_on_the_terms_that_its_page_showed(lab, task):
    shown = Tab(new_browser(), task.links[0])
    assert "Reward: $0.20" in shown.text
    task.change(answers_per_visit=3, reward=5)
    again = shown.press("Start")
    assert "terms have changed" in again.text and "Reward: $0.05" in again.text and not Worker.objects.exists()
    again.press("Start")
    task.change(answers_per_visit=4, reward=1)
    assert task.visits("wanted", "reward") == [(3, 5)]


def test_no_link_offers_to_start_a_batch_that_takes_nobody(lab, task):
    public = EntranceClient(lab, task.batch, "public")
    for action, notice in (("pause", "Try again later"), ("close", "has closed")):
        lab.api.post(f"batches/{task.batch}/{action}/")
        for page in map(new_browser().get, (public.path, task.links[0])):
            assert notice in page.text and 'name="offer"' not in page.text

    full = EntranceClient(lab, lab.batch(pictures=1), "public")
    assert offer_on(new_browser().get(full.path))
    lab.worker().work_through(full.batch)
    assert 'name="offer"' not in new_browser().get(full.path).text
