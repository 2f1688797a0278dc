"""Changes to a project's rules: from stale pages, at the same moment, and without holding up other writers."""

import importlib
import pkgutil

import pytest
import re2
from django.apps import apps
from django.db import connection

from crowd import migrations
from crowd.filters import hits, rules
from crowd.models import FilterHit, Item, RuleSet
from crowd.work.screening import screen_new_answers
from testkit import dialogs
from tests.support.console import Tab, signed_in
from tests.support.races import at_once

HUGE = {"name": "Huge", "type": "pattern", "values": [r"\pL{60}1"], "fields": []}


def banning(word):
    return {"rules": [{"name": word, "type": "contains", "value": word}]}


def names(lab):
    return [rule["name"] for rule in lab.api.get(f"projects/{lab.project}/rules/")["rules"]]


def filters_page(lab):
    return Tab(signed_in(), f"/console/projects/{lab.project}/filters/")


def finish_jobs(lab):
    for job in lab.api.get(f"jobs/?project={lab.project}")["results"][::-1]:
        lab.wait({"job": job["id"]})


def import_dialog(lab, *turns):
    dialog = dialogs.dialog()
    for turn, text in zip(dialog["turns"], turns, strict=True):
        turn["text"] = text
    lab.import_file("dialogs", dialogs.lines(dialog), text="finished")


@pytest.mark.parametrize("button", ["Undo", "Remove"])
def test_a_tab_from_before_another_change_is_refused_with_that_change(lab, button):
    lab.import_dialogue([("Look.", "a.jpg", "1", "A melon", "Nod")])
    lab.rules(body=banning("melon"))
    stale = filters_page(lab)
    assert "Undo goes back to version 1. It removes “melon” (1 answer hit)." in stale.text
    lab.rules(body=banning("lemon"))
    refused = stale.press(button)
    assert "Last change: now Added “lemon”" in refused.text and names(lab)[-2:] == ["melon", "lemon"]
    refused.press(button)
    assert names(lab)[-1] == "melon"


def test_a_preview_made_under_other_rules_is_not_applied_until_it_is_made_again(lab):
    started = filters_page(lab).press("Preview", values="melon", name="melon")
    finish_jobs(lab)
    stale = Tab(started.client, started.address)
    lab.rules(body=banning("lemon"))
    refused = stale.press("Apply")
    assert "Nothing was done" in refused.text and "melon" not in names(lab)
    again = refused.press("Preview again")
    finish_jobs(lab)
    Tab(again.client, again.address).press("Apply")
    assert names(lab)[-2:] == ["lemon", "melon"]


@pytest.mark.parametrize(
    ("method", "path", "body"), [("POST", "", banning("fig")), ("PUT", "", banning("fig")), ("POST", "undo/", {})]
)
def test_rest_takes_the_etag_of_the_rules_or_of_a_preview(lab, method, path, body):
    address = f"projects/{lab.project}/rules/"
    stale = lab.api.get(address)["etag"]
    lab.rules(body=banning("lemon"))
    assert lab.api.call(method, address + path, {**body, "etag": stale}, 409)["reason"] == "changed"
    fresh = lab.rules("preview/", banning("fig"))["etag"]
    assert lab.api.call(method, address + path, {**body, "etag": fresh}, 202)["version"] == 3


@pytest.mark.parametrize(("guarded", "added"), [(True, 1), (False, 4)])
def test_of_rules_added_at_once_none_is_lost_and_one_etag_serves_once(lab, guarded, added, transactional_db):
    address, before = f"projects/{lab.project}/rules/", len(names(lab))
    guard = {"etag": lab.api.get(address)["etag"]} if guarded else {}

    def add(word):
        return lab.api.as_holder_of(lab.api.token).request("POST", address, json=banning(word) | guard).status_code

    assert sorted(at_once(add, ["fig", "lime", "plum", "pear"])) == [202] * added + [409] * (4 - added)
    assert len(names(lab)) == before + added


def test_nothing_is_compiled_or_matched_inside_a_transaction(lab, monkeypatch, transactional_db):
    calls = []

    def watch(owner, name):
        real = getattr(owner, name)

        def watched(*arguments):
            calls.append((name, connection.in_atomic_block))
            return real(*arguments)

        monkeypatch.setattr(owner, name, watched)

    for owner, name in ((re2, "compile"), (re2.Set, "Compile"), (rules.Matcher, "hits")):
        watch(owner, name)
    hits._compile.cache_clear()
    lab.import_dialogue([("Look.", "a.jpg", "1", "A melon", "Nod")])
    import_dialog(lab, *dialogs.GOOD)
    answer = lab.worker().answer(lab.batch(pictures=1), {"text": "What a melon."})
    screen_new_answers(lab.project)
    pattern = {"rules": [{"type": "pattern", "value": "mel+on"}]}
    lab.rules("preview/", pattern)
    lab.rules(body=pattern)
    lab.wait(lab.api.post(f"answers/{answer}/rule/", {"part": "melon"}))
    hits._compile.cache_clear()
    for verdict in ("reject", "accept"):
        lab.api.post(f"answers/{answer}/decision/", {"verdict": verdict})
    assert Item.objects.get(source=answer).withdrawn
    lab.rules(body=banning("fig"), method="PUT")
    assert not Item.objects.get(source=answer).withdrawn
    assert set(calls) == {("compile", False), ("Compile", False), ("hits", False)}


def test_an_answer_accepted_before_the_rules_see_it_is_not_passed_on_unfiltered(lab):
    answer = lab.worker().answer(lab.batch(pictures=1), {"text": "qwertyuiop"})
    lab.api.post(f"answers/{answer}/decision/", {"verdict": "accept"})
    assert not Item.objects.filter(source=answer, withdrawn=False).exists()
    screen_new_answers(lab.project)
    assert Item.objects.get(source=answer).withdrawn


def test_a_stored_pattern_above_the_limit_still_works_and_can_be_kept(lab):
    names(lab)
    assert "too large" in lab.api.post(f"projects/{lab.project}/rules/", {"rules": [HUGE]}, 400)["rules"][0]
    RuleSet.objects.update(rules=[HUGE])
    lab.import_dialogue([("Look.", "a.jpg", "1", "a" * 60 + "1", "Nod")])
    assert lab.rules(body=banning("fig"))["hits"] == {"Huge": 1, "fig": 0}
    assert lab.rules(body={"rules": [HUGE]}, method="PUT")["hits"] == {"Huge": 1}


def test_a_dialog_with_an_honest_none_is_kept_and_a_hit_names_its_turns(lab):
    import_dialog(lab, "Which melon do you have?", "None.", "No melon at all?", "Nothing.")
    assert lab.answers()[0]["hits"] == []
    assert lab.rules("preview/", banning("no melon"))["rules"][0]["examples"][0]["turn"] == 2
    lab.rules(body=banning("melon"))
    assert lab.answers()[0]["hits"] == [{"field": "turns", "rule": "melon", "turns": [0, 2]}]
    assert "melon, in turns 1, 3" in Tab(signed_in(), f"/console/projects/{lab.project}/answers/").text


def test_a_length_rule_judges_each_turn_and_a_rule_made_from_a_dialog_hits_it_whole(lab):
    import_dialog(lab, *dialogs.GOOD)
    lab.rules(body={"rules": [{"type": "length", "max_length": max(map(len, dialogs.GOOD))}]})
    (answer,) = lab.answers()
    assert answer["hits"] == [] and len(lab.rows(lab.release(), "dialogs")) == 1
    lab.rules(body={"rules": lab.api.post(f"answers/{answer['id']}/rule/", {})["rules"]})
    assert [hit["turns"] for hit in lab.answers()[0]["hits"]] == [[]]


def test_an_upgrade_mends_stored_default_rules_with_their_hits_and_items(lab):
    names(lab)
    stored = [
        {key: value for key, value in rule.items() if key not in ("unless", "except_fields")}
        for rule in RuleSet.objects.get().rules
    ]
    RuleSet.objects.update(rules=stored)
    lab.rules(body=banning("melon"))
    lab.import_dialogue([(text, "a.jpg", "1", "Yes", "Nod") for text in ("まあDVもあったしね。", "55555", "あｓｄｆ")])
    import_dialog(lab, "Any hats?", "None.", "A melon, then.", "Fine.")
    assert len(lab.answers("status=filtered")) == 4
    FilterHit.objects.update(turns=[])

    (name,) = (one.name for one in pkgutil.iter_modules(migrations.__path__) if "default_rule_exceptions" in one.name)
    importlib.import_module(f"crowd.migrations.{name}").add_exceptions(apps, None)
    screen_new_answers(lab.project)
    assert list(FilterHit.objects.filter(field="turns").values_list("rule", "turns")) == [("melon", [2])]
    assert [item.source.data for item in Item.objects.filter(withdrawn=True)] == [{"text": "あｓｄｆ"}]
    lab.rules("undo/")
    assert [one["answer"] for one in lab.answers("status=filtered")] == [{"text": "あｓｄｆ"}]


def test_an_upgrade_lets_known_words_through_the_stored_rule_against_mashing(lab):
    names(lab)
    stored = [{key: value for key, value in one.items() if key != "unless_word"} for one in RuleSet.objects.get().rules]
    RuleSet.objects.update(rules=stored)
    lab.import_dialogue([(text, "a.jpg", "1", "Yes", "Nod") for text in ("gdansk", "xml", "Thousandths!", "fjdksl")])
    assert {"gdansk", "xml", "fjdksl"} <= {one["answer"]["text"] for one in lab.answers("status=filtered")}

    (name,) = (one.name for one in pkgutil.iter_modules(migrations.__path__) if "spare_known_words" in one.name)
    importlib.import_module(f"crowd.migrations.{name}").spare_known_words(apps, None)
    screen_new_answers(lab.project)
    assert [one["answer"] for one in lab.answers("status=filtered")] == [{"text": "fjdksl"}]
    assert [item.source.data for item in Item.objects.filter(withdrawn=True)] == [{"text": "fjdksl"}]
