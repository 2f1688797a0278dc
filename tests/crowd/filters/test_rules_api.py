import pytest

from crowd.models import FilterHit

RESPONSES = ["Ｎｉｃｅ ｓｈｏｔ！", "What a nice shot that was", "Mind your head", "qwertyuiop"]
EXACT = {"name": "Stock praise", "type": "exact", "value": "nice shot"}


@pytest.fixture
def lab(lab):
    lab.import_dialogue([("Watch this.", "a.jpg", "1", text, "Clap") for text in RESPONSES])
    return lab


def current(lab):
    return lab.api.get(f"projects/{lab.project}/rules/")


def released(lab):
    return [row["response"] for row in lab.rows(lab.release())]


def test_the_defaults_apply_from_the_start(lab):
    assert [answer["answer"]["verbal"] for answer in lab.answers("status=filtered")] == ["qwertyuiop"]
    assert released(lab) == RESPONSES[:3]


def test_a_preview_counts_and_shows_hits_and_changes_nothing(lab):
    before = current(lab)
    rules = [EXACT, {"name": "Has t", "type": "pattern", "value": "t", "fields": ["verbal"]}]
    exact, pattern = lab.rules("preview/", {"rules": rules})["rules"]
    assert (exact["hits"], [example["text"] for example in exact["examples"]]) == (1, RESPONSES[:1])
    assert (pattern["hits"], pattern["new_hits"]) == (3, 2)
    assert current(lab) == before


def test_a_rule_is_counted_removes_only_its_field_and_changes_no_text(lab):
    assert lab.rules(body={"rules": [EXACT]})["hits"]["Stock praise"] == current(lab)["hits"]["Stock praise"] == 1
    release = lab.release()
    assert (len(lab.rows(release)), len(lab.rows(release, "non_verbal"))) == (2, 4)
    assert [answer["answer"]["verbal"] for answer in lab.answers("kind=response")] == RESPONSES


def test_undo_walks_back_one_change_at_a_time(lab):
    lab.rules(body={"rules": [EXACT]})
    lab.rules(body={"rules": [{"type": "length", "max_length": 15, "fields": ["verbal"]}]})
    assert released(lab) == ["Mind your head"]
    lab.rules("undo/")
    assert released(lab) == RESPONSES[1:3]
    lab.rules("undo/")
    assert released(lab) == RESPONSES[:3]
    assert lab.api.post(f"projects/{lab.project}/rules/undo/", expect=409)["reason"] == "nothing_to_undo"
    versions = lab.api.get(f"projects/{lab.project}/rules/versions/")["results"]
    assert [version["version"] for version in versions] == [5, 4, 3, 2, 1]
    assert set(FilterHit.objects.values_list("rule_set__version", flat=True)) == {5}


def test_running_again_changes_no_count(lab):
    before = current(lab)["hits"]
    assert lab.rules("apply/")["hits"] == before


def test_a_release_uses_the_new_rules_even_if_their_job_was_cancelled(lab):
    started = lab.api.call("PUT", f"projects/{lab.project}/rules/", {"rules": [EXACT]})
    lab.api.post(f"jobs/{started['job']}/cancel/")
    assert not current(lab)["applied"]
    assert released(lab) == RESPONSES[1:]


@pytest.mark.parametrize(
    ("rule", "cause"),
    [({"type": "pattern", "value": "(a)\\1"}, "RE2"), ({**EXACT, "fields": ["speech"]}, "speech"), ("x", "object")],
)
def test_a_bad_rule_is_refused_with_its_cause(lab, rule, cause):
    assert cause in lab.api.post(f"projects/{lab.project}/rules/", {"rules": [rule]}, 400)["rules"][0]
    assert current(lab)["version"] == 1
