import pytest


@pytest.fixture
def pilot(lab, reviewer):
    """Workers named for how many of their answers were accepted, of how many reviewed."""
    batch, cast = lab.batch(pictures=5, answers_per_item=4, name="Pilot"), {}
    for accepted, reviewed in [(5, 5), (4, 5), (3, 5), (2, 2)]:
        worker = cast[f"{accepted}/{reviewed}"] = lab.worker()
        answers = [worker.answer(batch) for _ in range(5)]
        reviewer.decide("accept", answers[:accepted])
        if reviewed > accepted:
            reviewer.decide("exclude", answers[accepted:reviewed])
    return {"project": lab.project, "batch": batch, "min_reviewed": 3, "min_accepted_percent": 80}, cast


def ids_in(reply):
    return [one["worker"] for one in reply["workers"]]


def test_a_rule_promotes_exactly_those_of_its_preview_and_says_why(lab, pilot):
    (rule, cast), whitelist = pilot, lab.whitelist()
    path, good = f"whitelists/{whitelist}/", [cast["5/5"].id, cast["4/5"].id]
    assert ids_in(lab.api.post(f"{path}promote/preview/", rule)) == good
    assert lab.api.get(path)["size"] == 0
    assert ids_in(lab.api.post(f"{path}promote/", {**rule, "only": [good[0], cast["3/5"].id]})) == good[:1]
    assert ids_in(lab.api.post(f"{path}promote/", rule)) == good[1:]
    assert ids_in(lab.api.post(f"{path}promote/", rule)) == []
    history = lab.api.get(f"{path}history/")["results"]
    assert [(one["by"], one["reason"]) for one in history] == [
        ("owner", "At least 3 reviewed and 80% accepted in “Pilot”")
    ] * 2

    later = lab.another_project().batch(pictures=2, whitelist=whitelist)
    assert cast["4/5"].claim(later)["lease"]
    assert cast["3/5"].claim(later, 403)["reason"] == "not_admitted"


def test_blocked_workers_and_other_batches_do_not_count(lab, pilot):
    (rule, cast), path = pilot, f"whitelists/{lab.whitelist()}/promote/preview/"
    lab.api.post(f"workers/{cast['5/5'].id}/block/")
    assert ids_in(lab.api.post(path, {**rule, "batch": None})) == [cast["4/5"].id]
    assert ids_in(lab.api.post(path, {**rule, "batch": lab.draft_batch()["id"]})) == []
    assert "batch" in lab.api.post(path, {**rule, "batch": lab.another_project().draft_batch()["id"]}, 400)
