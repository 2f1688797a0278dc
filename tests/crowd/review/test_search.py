from crowd.models import Participant
from crowd.work.screening import screen_all_projects
from testkit import files


def test_search_ignores_width_and_case_and_takes_wildcards_as_text(lab, reviewer):
    batch, (one, other) = lab.batch(pictures=3), lab.workers(2)
    wide = one.answer(batch, {"text": "Is that ＴＥＡ in the pot?"})
    percent = other.answer(batch, {"text": "I am 100% sure of it."})
    other.answer(batch, {"text": "Who has 1000 cats?"})
    screen_all_projects()
    assert [reviewer.found(query) for query in ("text=Tea+in", "text=0%25", "text=_")] == [[wide], [percent], []]
    assert reviewer.found(f"worker={one.id}") == reviewer.found(f"worker_name={one.name.upper()}") == [wide]
    assert reviewer.found(f"worker={other.id}&up_to={percent}") == [percent]


def test_the_queue_goes_worker_by_worker_with_the_most_suspect_first_and_imports_last(lab, reviewer):
    batch, workers = lab.batch(pictures=6), lab.workers(3)
    first, second, third = zip(*([worker.answer(batch) for worker in workers] for _ in range(2)), strict=True)
    lab.import_dialogue(files.dialogue(1))
    Participant.objects.create(project_id=lab.project, worker_id=workers[2].id, suspicion=0.9)
    reviewer.decide("accept", [first[0]])
    imported = [one["id"] for one in lab.answers() if one["worker"] is None]
    assert reviewer.queue() == [*third, first[1], *second, *imported]
    assert reviewer.queue(f"batch={batch}&count=3") == [*third, first[1]]


def test_one_request_turns_an_answer_into_a_previewed_rule(lab, reviewer):
    batch, workers = lab.batch(pictures=3), lab.workers(3)
    texts = ["Visit my (shop) today!", "ＶＩＳＩＴ my (shop) today", "Is my (shop) open?"]
    answers = [worker.answer(batch, {"text": text}) for worker, text in zip(workers, texts, strict=True)]
    whole, part = (lab.api.post(f"answers/{answers[0]}/rule/", body, 202) for body in ({}, {"part": "my (shop"}))
    assert [lab.wait(started)["result"]["rules"][0]["hits"] for started in (whole, part)] == [2, 3]
    assert reviewer.found("status=filtered") == []
    lab.rules(body={"rules": whole["rules"]})
    assert reviewer.found("status=filtered") == answers[:2]


def test_a_rule_from_an_answer_with_two_texts_needs_the_field(lab):
    lab.worker().answer(lab.batch(pictures=1))
    answer = lab.worker().answer(lab.batch("response"))
    assert "verbal or non_verbal" in lab.api.post(f"answers/{answer}/rule/", {}, 400)["field"][0]
    assert lab.api.post(f"answers/{answer}/rule/", {"field": "non_verbal"})["rules"][0]["fields"] == ["non_verbal"]
