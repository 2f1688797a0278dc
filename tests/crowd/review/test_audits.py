import pytest

from crowd.review.audits import wilson_interval
from testkit import files


@pytest.mark.parametrize(
    ("count", "total", "interval"),
    # Newcombe (1998), "Two-sided confidence intervals for the single proportion", the score method.
    [(81, 263, (0.2553, 0.3662)), (15, 148, (0.0624, 0.1605)), (0, 20, (0, 0.1611)), (1, 29, (0.0061, 0.1718))],
)
def test_intervals_match_published_ones(count, total, interval):
    assert wilson_interval(count, total) == pytest.approx(interval, abs=5e-5)


def draw(lab, expect=201, **settings):
    return lab.api.post("audits/", {"project": lab.project, "name": "Before release", **settings}, expect)


def sample_of(lab, audit):
    return [entry["answer"] for entry in lab.api.get(f"audits/{audit['id']}/entries/?page_size=1000")["results"]]


def test_the_seed_fixes_the_sample_which_holds_only_kept_answers(lab, reviewer):
    lab.import_dialogue(files.dialogue(30))
    out = reviewer.found("kind=response")[:5]
    reviewer.decide("exclude", out)
    same, again, other = (sample_of(lab, draw(lab, size=20, seed=seed)) for seed in (1, 1, 2))
    assert same == again != other and len(set(same)) == 20
    everything = draw(lab, search={"kind": "response"})
    assert sorted(sample_of(lab, everything)) == reviewer.found("kind=response")[5:]


def test_rates_are_of_what_has_been_read(lab, reviewer):
    lab.import_dialogue(files.dialogue(10))
    audit = draw(lab, size=8, categories=["Spam", "Rude", " Spam "])
    assert audit["report"]["any_fault"]["rate"] is None
    path = f"audits/{audit['id']}/"
    for position, faults in [(1, ["Spam"]), (1, []), (2, ["Spam", "Rude"]), (3, ["Rude"]), (4, [])]:
        lab.api.call("PUT", f"{path}entries/{position}/", {"faults": faults})
    assert "Spam; Rude" in lab.api.call("PUT", f"{path}entries/5/", {"faults": ["Dull"]}, 400)["faults"][0]
    report = lab.api.get(path)["report"]
    assert (report["read"], report["size"], report["any_fault"]["rate"]) == (4, 8, 0.5)
    assert [(one["category"], one["count"], one["rate"]) for one in report["rates"]] == [
        ("Spam", 1, 0.25),
        ("Rude", 2, 0.5),
    ]
    assert (report["rates"][0]["low"], report["rates"][0]["high"]) == pytest.approx((0.0456, 0.6994), abs=1e-4)
    assert set(reviewer.verdicts()) == {None}


def test_an_audit_needs_answers_and_categories(lab):
    assert draw(lab, 409)["reason"] == "no_answers"
    assert "categories" in draw(lab, 400, categories=[])
