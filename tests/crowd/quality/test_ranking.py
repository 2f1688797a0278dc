from datetime import timedelta

from django.db import connection
from django.db.models import F
from django.test.utils import CaptureQueriesContext

from crowd.models import Answer, Decision, LedgerEntry, Reading, Scorecard, Watch, Worker, WorkerState
from crowd.quality import ranking, refresh
from crowd.quality.refresh import refresh_step
from crowd.tasks import sweep
from crowd.work.screening import screen_all_projects
from projects.models import AuditEvent
from tests.crowd.quality.honest_crowd import JUNK, HonestCrowd, fresh_line
from tests.support.races import at_once


def standing_out(row):
    return {name for name, figure in row["signals"].items() if figure["stands_out"]}


def test_the_sweep_ranks_bad_workers_first_with_their_reasons(scene):
    theirs = iter(Answer.objects.filter(worker=scene.honest[0].id).order_by("id"))
    planted = {
        "speed": scene.worker(seconds=2, count=15),
        "prompt": scene.worker(lambda item: {"verbal": item["utterance"], "non_verbal": None}),
        "copying": scene.worker(lambda item: next(theirs).data),
        "dummy": scene.worker({"verbal": "x", "non_verbal": None}),
        "filters": scene.worker(JUNK),
        "language": scene.worker({"verbal": "写真を撮る", "non_verbal": None}),
        "repetition": scene.worker({"verbal": "Very nice", "non_verbal": "Nod"}),
        "typing": scene.worker(pasted=True, count=15),
    }
    ranking = scene.ranking()
    rows = {row["worker"]: row for row in ranking}
    assert [row["suspicion"] for row in ranking] == sorted((row["suspicion"] for row in ranking), reverse=True)
    assert {row["worker"] for row in scene.ranking("only=flagged")} == {one.id for one in planted.values()}
    for signal, worker in planted.items():
        assert signal in standing_out(rows[worker.id])
    assert rows[planted["copying"].id]["reasons"][0].endswith(f"(10 match worker #{scene.honest[0].id}).")
    assert all(rows[one.id]["reasons"] == [] and rows[one.id]["answers"] == 10 for one in scene.honest)
    assert not any(row["paused_at"] for row in ranking)


def test_a_kind_without_text_is_ranked_by_speed_and_repetition(lab):
    lab.import_photos(10)
    batch, (lazy, *others) = lab.batch("gaze", answers_per_item=3), lab.workers(3)
    for number in range(10):
        lazy.answer(batch, {"eye": [0.5, 0.5 + number / 1000], "gaze": [0.5, 0.6]})
        for worker in others:
            worker.answer(batch, {"eye": [number / 10, 0.3], "gaze": [0.8, 0.7]})
    Answer.objects.update(seconds=9)
    sweep()
    first, second, _ = lab.api.get(f"projects/{lab.project}/ranking/")["results"]
    assert (first["worker"], standing_out(first)) == (lazy.id, {"repetition"})
    assert first["signals"].keys() == {"speed", "repetition"}
    assert first["suspicion"] > 0.9 > 0.2 > second["suspicion"]


def test_suspicion_and_pauses_never_touch_pay_or_decisions(scene):
    bad = scene.worker(JUNK)
    ledger = list(LedgerEntry.objects.order_by("id").values())
    lease = bad.claim(scene.batch)["lease"]
    scene.set_rule(enabled=True)
    assert scene.standing(bad)["paused_at"]
    assert list(LedgerEntry.objects.order_by("id").values()) == ledger
    bad.submit(lease, JUNK)
    sweep()
    assert list(LedgerEntry.objects.filter(worker=bad.id).values_list("amount", flat=True)) == [25] * 11
    assert not Decision.objects.exists() and not Answer.objects.exclude(hold="").exists()


def test_only_workers_with_new_answers_or_filter_results_are_scored_again(scene):
    def rescored_by(change):
        before = dict(Scorecard.objects.values_list("participant__worker", "scored_at"))
        change()
        sweep()
        return {
            one for one, at in Scorecard.objects.values_list("participant__worker", "scored_at") if at != before[one]
        }

    spammer = scene.worker(lambda item: {"verbal": f"{fresh_line()} buy now", "non_verbal": None})
    assert scene.standing(spammer)["suspicion"] < 0.2
    assert rescored_by(lambda: None) == set()
    assert rescored_by(lambda: scene.work(scene.honest[0], count=1)) == {scene.honest[0].id}
    rule = {"rules": [{"type": "contains", "value": "buy now"}]}
    assert rescored_by(lambda: scene.lab.rules(body=rule)) == {spammer.id}
    assert scene.standing(spammer)["reasons"] == ["10 of 10 answers are hit by a filter rule."]
    assert rescored_by(lambda: scene.lab.rules("undo/")) == {spammer.id}
    assert scene.standing(spammer)["reasons"] == []


def test_an_early_worker_is_judged_again_once_there_is_a_crowd(lab):
    scene = HonestCrowd(lab, honest=0)
    quick = scene.worker(seconds=2, count=15)
    assert "speed" not in scene.standing(quick)["signals"]
    scene.worker(), scene.worker()
    sweep()
    assert standing_out(scene.standing(quick)) == {"speed"}


def test_small_steps_reach_the_same_ranking_as_one_refresh(scene, monkeypatch):
    def figures():
        rows = scene.api.get(f"{scene.base}ranking/")["results"]
        return [(row["worker"], row["suspicion"], row["reasons"], row["signals"]) for row in rows]

    for _ in range(2):
        scene.worker(JUNK)
    assert scene.lab.wait(scene.api.post(f"{scene.base}ranking/refresh/", expect=202))["result"] == {"workers": 5}
    at_one_go, marks = figures(), list(Reading.objects.order_by("pk").values())
    for model in (Reading, Scorecard, Watch):
        model.objects.all().delete()
    monkeypatch.setattr(refresh, "CHUNK", 7)
    monkeypatch.setattr(refresh, "CHUNKS_PER_STEP", 1)
    monkeypatch.setattr(ranking, "WORKERS_PER_STEP", 2)
    refresh_step(scene.lab.project)
    assert Reading.objects.count() == 7
    while refresh_step(scene.lab.project):
        pass
    assert list(Reading.objects.order_by("pk").values()) == marks
    assert figures() == at_one_go


def test_a_step_looks_back_on_a_workers_last_twenty_answers_in_its_own_project(lab):
    here, elsewhere = HonestCrowd(lab, honest=0), HonestCrowd(lab.another_project(), honest=0)
    lines = ["Mind the step", "Shall we go home", "Lovely weather today"]
    first, second, foreign = ({"verbal": line, "non_verbal": None} for line in lines)
    worker = here.worker(first, count=1)
    here.work(worker, second, count=1)
    here.work(worker, count=18)
    elsewhere.work(worker, foreign, count=1)
    here.work(worker, count=1)

    def is_repeated(answer):
        sweep()
        here.work(worker, answer, count=1)
        sweep()
        return Reading.objects.latest("pk").marks["repeated:verbal"]

    assert [is_repeated(answer) for answer in (second, first, foreign)] == [True, False, False]


def test_a_step_makes_no_statement_for_each_worker(scene):
    def statements_for(workers):
        sweep()
        for worker in workers:
            scene.work(worker, count=1)
        screen_all_projects()
        with CaptureQueriesContext(connection) as queries:
            refresh_step(scene.lab.project)
        return len(queries)

    assert statements_for(scene.honest[:1]) == statements_for(scene.honest)


def test_the_cursor_passes_neither_an_unscreened_answer_nor_a_recent_one(scene):
    sweep()
    Reading.objects.filter(answer=Answer.objects.filter(worker=scene.honest[0].id).first()).delete()
    sweep()
    assert Reading.objects.count() == 30

    scene.work(scene.honest[0], count=1)
    Answer.objects.update(created_at=F("created_at") - timedelta(hours=1))
    refresh_step(scene.lab.project)
    newest = Answer.objects.latest("id").pk
    assert (Reading.objects.count(), Watch.objects.get().read_through) == (30, newest - 1)
    sweep()
    assert (Reading.objects.count(), Watch.objects.get().read_through) == (31, newest)
    with CaptureQueriesContext(connection) as idle:
        assert not refresh_step(scene.lab.project)
    assert len(idle) == 5


def test_overlapping_sweeps_read_each_answer_once_and_pause_once(scene, transactional_db):
    bad = scene.worker(JUNK)
    scene.set_rule(enabled=True)
    screen_all_projects()
    at_once(refresh_step, [scene.lab.project] * 4)
    assert [row["worker"] for row in scene.ranking("only=paused")] == [bad.id]
    assert Reading.objects.count() == 40
    assert AuditEvent.objects.filter(action="worker.pause").count() == 1


def test_the_list_costs_no_query_per_row_and_leaves_out_the_withdrawn(scene):
    Worker.objects.filter(pk=scene.honest[0].id).update(state=WorkerState.WITHDRAWN)
    assert scene.standing(scene.honest[0])["signals"] == {}
    with CaptureQueriesContext(connection) as queries:
        assert scene.api.get(f"{scene.base}ranking/")["count"] == 2
    assert sum("crowd_" in one["sql"] for one in queries) == 2
    assert "only" in scene.api.get(f"{scene.base}ranking/?only=bad", 400)
