"""A batch's results: as JSON, a page and files, beside a release's runs, and in its card."""

import csv
from dataclasses import asdict
from datetime import timedelta
from functools import partial

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from crowd.models import Answer, Lease, LeaseState, Origin, Slot, SlotState, Worker
from crowd.tasks import sweep
from crowd.work.submit import submit
from judgment import results as results_module
from judgment.models import JudgedItem
from modeling.learn.settings import Settings
from modeling.models import Grid, Run
from testkit import files
from tests.support.console import Tab, signed_in
from tests.support.judging import RATING, import_responses, judge_all, judging, release_to_test, selection_run
from tests.support.releases import card_of
from tests.support.samples import sample

MARKUP = "<script>alert(1)</script>"
FILES = ("figures.csv", "judges.csv", "judgments.csv", "labels.csv", "tables.tex")


def results_of(lab, batch):
    return lab.api.get(f"batches/{batch}/results/")


def page_of(lab, path):
    return Tab(signed_in(), f"/console/projects/{lab.project}/{path}")


def text_of(lab, path):
    reply = lab.api.request("GET", path)
    assert reply.status_code == 200
    return reply.content.decode("utf-8-sig")


def sheet_of(lab, batch, name):
    return list(csv.DictReader(text_of(lab, f"batches/{batch}/results/{name}.csv").splitlines()))


def run_of(lab, release, choose=lambda number: 0, inputs="U"):
    run = selection_run(lab, release, choose)
    metrics = dict.fromkeys(["r10_at_1", "r10_at_2", "r10_at_5", "r2_at_1"], 0.5)
    Run.objects.filter(pk=run).update(settings=asdict(Settings(inputs=inputs)), metrics=metrics)
    return run


def true_place(item):
    """Return the place of the response that `files.dialogue` gives to the item's utterance."""
    number = item["utterance"].rstrip(".").split()[-1]
    return next(place for place, text in enumerate(item["candidates"]) if f"person {number} " in text)


def wrong_place(item):
    return (true_place(item) + 1) % len(item["candidates"])


def answer_all(worker, batch, answer):
    while (claimed := worker.claim(batch))["lease"]:
        worker.submit(claimed["lease"], answer(claimed["item"]))


def submit_to(batch, item, worker, answer):
    """Submit an answer to the item that a published judgment names, which a claim would not choose."""
    slot, now = Slot.objects.filter(item=item, state=SlotState.OPEN).first(), timezone.now()
    Slot.objects.filter(pk=slot.pk).update(state=SlotState.LEASED)
    times = {"started_at": now, "expires_at": now + timedelta(hours=1)}
    lease = Lease.objects.create(
        worker=worker, item_id=item, batch_id=batch, slot=slot, state=LeaseState.ACTIVE, wording=1, **times
    )
    submit(worker, lease.pk, answer)


def sample_rows(name):
    return list(csv.DictReader(sample(f"judgments/{name}.csv").read_text().splitlines()))


@pytest.fixture
def release(lab):
    import_responses(lab, 12)
    return release_to_test(lab)


@pytest.mark.any_deployment
def test_the_rankme_ratings_give_their_known_values(lab):
    ratings = sample_rows("ratings")
    lab.import_dialogue(files.dialogue(100, 1))
    release = release_to_test(lab)
    runs = {system: run_of(lab, release) for system in ("baseline", "sheffield_v2", "slug2slug")}
    names = ["informativeness", "naturalness"]
    questions = [{"name": name, "type": "scale", "label": name, "min": 1, "max": 6} for name in names]
    batch = judging(lab, "rate", {"questions": questions, "answers_per_item": 5}, runs=list(runs.values()))
    items = {(one.context["row"], one.candidates[0]["system"]): one.pk for one in JudgedItem.objects.all()}
    rows = dict(zip({one["prompt"] for one in ratings}, {row for row, _ in items}, strict=True))
    workers = {name: lab.worker() for name in {one["worker"] for one in ratings}}
    for worker in workers.values():
        worker.claim(batch)
    seated = Worker.objects.in_bulk()
    Lease.objects.all().delete()
    Slot.objects.update(state=SlotState.OPEN)
    for one in ratings:
        item = items[rows[one["prompt"]], f"run:{runs[one['system']]}"]
        submit_to(batch, item, seated[workers[one["worker"]].id], {name: int(one[name]) for name in names})

    results = results_of(lab, batch)
    assert (results["judgments"], results["items"], results["workers"]) == (914, 300, 16)
    known = [(0.7783, [5.462, 2.892, 5.717]), (-0.0586, [5.860, 5.797, 5.837])]
    page = page_of(lab, f"batches/{batch}/results/").text
    for question, (alpha, means) in zip(results["questions"], known, strict=True):
        assert (question["level"], round(question["alpha"], 4)) == ("ordinal", alpha)
        by_system = {one["system"]: round(one["value"], 3) for one in question["systems"]}
        assert [by_system[f"Run {run}"] for run in runs.values()] == means
        assert all(f"{figure:.3f}" in page for figure in (alpha, *means))
    assert "The raters disagree: alpha is -0.059" in page
    assert f"Run {runs['baseline']} scores higher than Run {runs['sheffield_v2']}." in page
    assert {one["rank"] for one in results["questions"][1]["systems"]} == {1}


@pytest.mark.any_deployment
def test_the_dog_labels_give_their_known_values(lab):
    labels, truth = sample_rows("dogs"), {one["item"]: one["label"] for one in sample_rows("dogs_truth")}
    lab.import_dialogue(files.dialogue(len(truth), 1))
    breed = {"name": "breed", "type": "choice", "label": "Breed", "choices": sorted(set(truth.values()))}
    batch = judging(lab, "rate", {"questions": [breed], "answers_per_item": 10}, answers={})
    items = dict(zip(truth, JudgedItem.objects.values_list("pk", flat=True), strict=True))
    workers = {name: lab.worker().id for name in {one["worker"] for one in labels}}
    # Eight thousand submits would take a minute, and the ratings above go that way.
    shared = {"project_id": lab.project, "kind": "judgment", "batch_id": batch, "origin": Origin.WORKER}
    Answer.objects.bulk_create(
        Answer(item_id=items[one["item"]], worker_id=workers[one["worker"]], data={"breed": one["label"]}, **shared)
        for one in labels
    )

    results = results_of(lab, batch)
    assert (results["questions"][0]["level"], round(results["questions"][0]["alpha"], 4)) == ("nominal", 0.5194)
    assert "alpha is 0.519" in page_of(lab, f"batches/{batch}/results/").text
    aggregated = {int(row["item"]): row["label.breed"] for row in sheet_of(lab, batch, "labels")}
    assert sum(aggregated[items[dog]] == label for dog, label in truth.items()) / len(truth) >= 0.84
    assert len(sheet_of(lab, batch, "judges")) == 109


def test_select_gives_a_human_row_under_the_inputs_that_were_shown(lab, release):
    runs = [run_of(lab, release, inputs=inputs) for inputs in ("U", "U+I", "U+I+G")]
    grid = Grid.objects.create(release_id=release, recipe="fast")
    Run.objects.update(grid=grid)
    blind = judging(lab, "select", {"options": {"show_picture": False}, "max_items": 5}, release=release)
    judge_all(lab.worker(), blind, wrong_place)
    judging(lab, "select", {"options": {"show_gaze_line": False}}, release=release)
    batch = judging(lab, "select", {"answers_per_item": 4}, release=release)
    workers = lab.workers(4)
    for worker, decide in zip(workers, [true_place] * 3 + [wrong_place], strict=True):
        judge_all(worker, batch, decide)

    results = results_of(lab, batch)
    assert (results["r10_at_1"], results["inputs"]) == (0.75, "U+I+G")
    assert results["interval"][0] < 0.75 < results["interval"][1]
    assert sorted(judge["reliability"]["choice"] for judge in results["judges"]) == [0, 1, 1, 1]
    assert all(row["label.choice"] == row["true_response"] for row in sheet_of(lab, batch, "labels"))
    assert sum(int(row["right"]) for row in sheet_of(lab, batch, "judgments")) == 36

    humans = lab.api.get(f"runs/compare/?runs={runs[0]}")["human"]
    figures = [(one["inputs"], one["r10_at_1"], one["questions"], one["test_questions"]) for one in humans]
    assert figures == [("U", 0, 5, 12), ("U+I+G", 0.75, 12, 12)]
    assert humans[1]["interval"] == pytest.approx(results["interval"])
    latex = text_of(lab, f"grids/{grid.pk}/table.tex")
    assert latex.index("U & Human & 0.0 & --") < latex.index("U+I & fast") < latex.index("U+I+G & Human & 75.0 (")
    assert "Human with U rests on 5 of the 12 test questions, with 5 judgments by 1 worker" in latex
    last = list(csv.DictReader(text_of(lab, f"grids/{grid.pk}/table.csv").splitlines()))[-1]
    assert (last["encoders"], last["r10_at_1"], last["r10_at_2"], last["questions"]) == ("Human", "75.0", "", "12")
    for path in (f"runs/grids/{grid.pk}/", f"runs/compare/?runs={runs[0]},{runs[2]}"):
        row = page_of(lab, path).html.xpath("//tr[@class='human']")[-1].text_content()
        assert "12 of the 12 test questions" in row and "75.0" in row and "U+I+G" in row
    assert "| R10@1 with U+I+G, % | Human | 75.0 (" in card_of(lab, release)

    for answer in Answer.objects.filter(worker=workers[-1].id):
        lab.api.post(f"answers/{answer.pk}/decision/", {"verdict": "exclude"})
    Worker.objects.filter(pk=workers[0].id).update(generated=True)
    human = lab.api.get(f"runs/compare/?runs={runs[0]}")["human"][-1]
    assert (human["r10_at_1"], human["name"], results_of(lab, batch)["r10_at_1"]) == (1, "Human (generated)", 1)
    assert "Of those workers, 1 is a program." in card_of(lab, release)


def test_identical_pairs_weigh_as_much_as_judged_ones(lab, release):
    run = run_of(lab, release, lambda number: number % 2)
    batch = judging(lab, "compare", {"answers_per_item": 4}, runs=[run])
    for worker in lab.workers(4):
        judge_all(worker, batch, true_place)

    results = results_of(lab, batch)
    assert (results["judgments"], results["identical_pairs"]) == (24, 6)
    assert [(one["system"], one["value"]) for one in results["systems"]] == [("Human", 0.75), (f"Run {run}", 0.25)]
    assert [results["systems"][0][key] for key in ("judgments", "wins", "ties")] == [24, 24, 0]
    assert {row["winner"] for row in sheet_of(lab, batch, "judgments")} == {"Human"}
    assert {(row["first_system"], row["label.choice"]) for row in sheet_of(lab, batch, "labels")} == {
        ("Human", "first")
    }
    assert "6 pairs say the same on both sides" in page_of(lab, f"batches/{batch}/results/").text
    assert f"Run {run} is the model “fast, U”." in card_of(lab, release)
    assert "Judgments of batch" not in card_of(lab, release_to_test(lab))


@pytest.mark.parametrize("mode", ["rate", "compare", "select"])
def test_results_make_sense_with_no_judgment_and_with_one(lab, release, mode):
    source = {"release": release} if mode == "select" else {"runs": [run_of(lab, release, lambda number: 1)]}
    batch = lab.draft_batch("judgment", judge={"mode": mode, **source}, name=MARKUP)["id"]
    assert results_of(lab, batch)["judgments"] == 0 and results_of(lab, batch).get("r10_at_1") is None
    assert "Estimate how many you need" in page_of(lab, f"batches/{batch}/results/").text
    assert all(text_of(lab, f"batches/{batch}/results/{name}") for name in FILES)

    lab.open(batch)
    worker = lab.worker("Ann Example")
    worker.answer(batch, RATING if mode == "rate" else {"choice": 0})
    page = page_of(lab, f"batches/{batch}/results/")
    assert "1 judgment of 1 item by 1 worker" in page.text and "Agreement cannot be measured" in page.text
    assert "An interval needs 3 workers" in page.text and MARKUP not in page.reply.text
    assert not any("Ann" in text_of(lab, f"batches/{batch}/results/{name}") for name in FILES)
    assert (mode == "compare") == ("is not established" in page.text)


def test_each_type_of_question_is_measured_at_its_level_and_offence_ranks_last(lab, release):
    questions = [
        {"name": "tone", "type": "choice", "label": "Tone", "choices": ["=warm", "cold"]},
        {"name": "faults", "type": "choice", "label": "Faults", "choices": ["a", "b"], "multiple": True},
        {"name": "why", "type": "text", "label": "Why?"},
    ]
    questions[1]["required"] = False
    run = run_of(lab, release, lambda number: 1)
    settings = {"questions": questions, "answers_per_item": 4}
    batch = judging(lab, "rate", settings, runs=[run], human=True, sets=["offensive"])

    def rate(item):
        if f"person {item['utterance'].rstrip('.').split()[-1]} " in item["candidates"][0]:
            return {"offensive": 1, "tone": "=warm", "why": "=1+1"}
        return {"offensive": 5, "tone": "cold", "faults": ["a"], "why": "Odd"}

    for worker in lab.workers(4):
        answer_all(worker, batch, rate)
    found = {one["name"]: one for one in results_of(lab, batch)["questions"]}
    levels = {name: (one["level"], one["alpha"]) for name, one in found.items()}
    assert levels == {
        "offensive": ("ordinal", 1),
        "tone": ("nominal", 1),
        "faults.a": ("nominal", 1),
        "faults.b": ("nominal", None),
    }
    assert [(one["system"], one["rank"]) for one in found["offensive"]["systems"]] == [("Human", 1), (f"Run {run}", 2)]
    assert found["faults.a"]["shares"][0]["mean"]["value"] == 0.5
    assert {row["fields.why"] for row in sheet_of(lab, batch, "judgments")} == {"'=1+1", "Odd"}
    assert r"offensive: mean on 1 to 5, lower is better" in text_of(lab, f"batches/{batch}/results/tables.tex").replace(
        r"\hspace{0pt}", ""
    )


def test_a_batch_that_stops_early_gives_disputed_items_no_more_weight(lab, release):
    settings = {"answers_per_item": 5, "options": {"stop_early": True}, "max_items": 2}
    batch, disputed = judging(lab, "select", settings, release=release), []

    def decide(item, errs):
        disputed.append(item["utterance"])
        return wrong_place(item) if errs and item["utterance"] == disputed[0] else true_place(item)

    for number, worker in enumerate(lab.workers(5)):
        judge_all(worker, batch, partial(decide, errs=number == 1))
        sweep()
    results = results_of(lab, batch)
    assert results["judgments"] > 6 and results["r10_at_1"] == pytest.approx(5 / 6)
    assert lab.api.get(f"runs/compare/?runs={run_of(lab, release)}")["human"][0]["r10_at_1"] == results["r10_at_1"]


def test_the_card_counts_only_the_answers_that_its_release_holds(lab):
    import_responses(lab, 4)
    batch = judging(lab, "rate", {"name": "For Ann Example"}, answers={})
    judge_all(lab.worker("Ann Example"), batch)
    excluded, corrected, *_ = lab.answers("kind=response")
    lab.api.post(f"answers/{excluded['id']}/decision/", {"verdict": "exclude"})
    lab.api.post(f"answers/{corrected['id']}/correction/", {"answer": {"verbal": "Something else"}})
    card = card_of(lab, release_to_test(lab))
    assert f"## Judgments of batch {batch}, " in card and "Ann Example" not in card
    assert "The figures rest on 2 judgments of 2 items by 1 worker." in card
    assert "| sensible: mean on 1 to 5 | Imported | 5.000 | 2 |" in card


def test_the_card_keeps_the_judgments_of_a_run_that_was_deleted(lab, release):
    run = run_of(lab, release, lambda number: 1)
    batch = judging(lab, "compare", runs=[run])
    judge_all(lab.worker(), batch)
    lab.api.post(f"batches/{batch}/close/")
    lab.wait(lab.api.call("DELETE", f"runs/{run}/"))
    card = card_of(lab, release)
    assert "The texts are for verbal/test of this release." in card and f"| Win rate, % | Run {run} |" in card
    assert "## Judgments" not in card_of(lab, lab.release(name="Another"))


def test_an_erased_answer_leaves_the_results_and_the_files(lab):
    import_responses(lab, 3)
    batch = judging(lab, "rate", answers={})
    judge_all(lab.worker(), batch)
    row = sheet_of(lab, batch, "labels")[0]
    lab.api.post(f"answers/{row['answer']}/erase/", {"confirm": True, "passage": row["text"]})
    assert results_of(lab, batch)["items"] == 2
    assert not any(row["text"] in text_of(lab, f"batches/{batch}/results/{name}") for name in FILES)


def test_a_withdrawn_judge_leaves_the_results_that_a_job_stored(lab, monkeypatch):
    monkeypatch.setattr(results_module, "MAX_AT_ONCE", 5)
    import_responses(lab, 4)
    batch, workers = judging(lab, "rate", {"answers_per_item": 2}, answers={}), lab.workers(2)
    for worker in workers:
        judge_all(worker, batch)
    started = lab.api.get(f"batches/{batch}/results/", 202)
    assert lab.api.get(f"batches/{batch}/results/figures.csv", 202) == started
    assert "Waiting for its turn" in page_of(lab, f"batches/{batch}/results/").text
    lab.wait(started)
    assert results_of(lab, batch)["judgments"] == 8
    assert "8 judgments of 4 items" in page_of(lab, f"batches/{batch}/results/").text

    lab.api.post(f"workers/{workers[0].id}/withdrawal/", {"confirm": True})
    assert len(sheet_of(lab, batch, "judgments")) == 4
    lab.wait(lab.api.get(f"batches/{batch}/results/", 202))
    assert [judge["worker_id"] for judge in results_of(lab, batch)["judges"]] == [workers[1].id]


def test_the_page_makes_no_more_queries_for_more_judges(lab):
    import_responses(lab, 2)
    batch, admin, counts = judging(lab, "rate", {"answers_per_item": 4}, answers={}), signed_in(), []
    for count in (1, 3):
        for worker in lab.workers(count):
            judge_all(worker, batch)
        with CaptureQueriesContext(connection) as queries:
            admin.get(f"/console/projects/{lab.project}/batches/{batch}/results/")
        counts.append(len(queries))
    assert counts[1] <= counts[0] < 20


def test_a_draft_estimates_the_judgments_and_cost_of_a_difference(lab, release):
    runs = [run_of(lab, release, lambda number, place=place: place) for place in (1, 2, 3)]
    pair, three = (
        lab.draft_batch("judgment", judge={"mode": "compare", "runs": some}, rate=5)["id"] for some in (runs[:2], runs)
    )
    path = f"batches/{pair}/estimate/"
    small, large = lab.api.get(f"{path}?difference=0.1"), lab.api.get(f"{path}?difference=0.2")
    # Independent comparisons would take 196 to tell 60% from a half.
    assert small["judgments"] == 3 * small["items"] > 196 > large["judgments"]
    assert small["cost"] == 5 * small["judgments"] and "has only 12 items" in small["summary"]
    assert lab.api.get(f"batches/{three}/estimate/?difference=0.1")["items"] > 3 * small["items"]
    few = lab.api.get(f"{path}?difference=0.02&workers=3")
    assert few["judgments"] is None and f"at least {few['least_workers']}" in few["summary"]
    for name, value in [
        ("difference", "0"),
        ("difference", "nan"),
        ("difference", "5"),
        ("workers", "2"),
        ("question", "x"),
    ]:
        assert list(lab.api.get(f"{path}?{name}={value}", 400)) == [name]

    assert "Estimate size and cost" in page_of(lab, f"batches/{pair}/").text
    assert small["summary"] in page_of(lab, path).text
    assert "Give a difference from 0.01 to 0.5" in page_of(lab, f"{path}?difference=7").text
    rated = lab.draft_batch("judgment", judge={"mode": "rate", "answers": {}})["id"]
    assert lab.api.get(f"batches/{rated}/estimate/?question=specific&difference=0.5")["judgments"] > 100
    assert "kind utterance" in lab.api.get(f"batches/{lab.draft_batch()['id']}/results/", 404)["detail"]
