import json

import pytest

from crowd.filters.rules import MAX_RULES, MAX_VALUE_LENGTH, MAX_VALUES, Rule, RuleError, parse_rules


def test_rules_survive_json():
    rules = [
        Rule("Crosses", "exact", ("x", "×"), fields=("verbal",)),
        Rule("Long", "length", max_length=200),
        Rule("Any", "length", min_length=0),
        Rule("Spared", "pattern", ("a+",), except_fields=("turns",), unless=("^A$",)),
    ]
    assert parse_rules(json.loads(json.dumps([rule.to_json() for rule in rules]))) == rules
    assert [Rule.from_json(rule.to_json()) for rule in rules] == rules


def test_a_single_value_is_accepted_and_names_the_rule():
    assert parse_rules([{"type": "contains", "value": "spam"}]) == [Rule("contains: spam", "contains", ("spam",))]


def test_made_names_tell_similar_rules_apart():
    raw = [
        {"type": "exact", "value": "x", "fields": ["verbal"]},
        {"type": "exact", "value": "x", "fields": ["text"]},
        {"type": "exact", "value": "a" * 200 + "b"},
        {"type": "exact", "value": "a" * 200 + "c"},
        {"type": "length", "min_length": 2, "max_length": 9},
    ]
    rules = parse_rules(raw)
    assert rules[-1].name == "length under 2 or over 9"
    assert parse_rules([rule.to_json() for rule in rules]) == rules


def test_blank_keys_from_a_form_are_ignored():
    raw = {"name": "", "type": "length", "values": [], "min_length": None, "max_length": 5, "fields": []}
    assert parse_rules([raw]) == [Rule("length over 5", "length", max_length=5)]


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        ({"type": "exact", "value": "x", "feilds": []}, "unknown key 'feilds'"),
        ({"type": "regex", "value": "x"}, "unknown type 'regex'"),
        ({"type": ["exact"], "value": "x"}, "unknown type"),
        ({"value": "x"}, "no type"),
        ({"type": "exact", "value": "x", "fields": ["speech"]}, "unknown field 'speech'"),
        ({"type": "exact", "value": "x", "fields": "text"}, "fields must be a list"),
        ({"type": "exact"}, "empty"),
        ({"type": "contains", "values": ["x", "\u200b　"]}, "empty"),
        ({"type": "exact", "value": 3}, "must be text"),
        ({"type": "exact", "value": "x", "values": ["y"]}, "not both"),
        ({"type": "exact", "value": "a\0"}, "NUL"),
        ({"type": "pattern", "value": "a\ud800"}, "not valid Unicode"),
        ({"type": "exact", "value": "x", "min_length": 1}, "does not apply"),
        ({"type": "exact", "value": "x" * (MAX_VALUE_LENGTH + 1)}, "at most"),
        ({"type": "exact", "values": ["x"] * (MAX_VALUES + 1)}, "at most"),
        ({"type": "exact", "values": [f"{number:01000}" for number in range(300)]}, "in all"),
        ({"type": "pattern", "value": "(a"}, "missing )"),
        ({"type": "pattern", "value": r"(a)\1"}, "invalid escape sequence"),
        ({"type": "pattern", "value": r"\pL{1000}"}, "too large"),
        ({"type": "pattern", "value": r"\pL{300}1"}, "at most 50,000 instructions"),
        ({"type": "pattern", "value": r"\pL{45}"}, "at most 50,000 instructions"),
        ({"type": "pattern", "values": [rf"\pL{{40}}{number}" for number in range(50)]}, "instructions in all"),
        ({"type": "exact", "value": "x", "unless": [r"\pL{300}1"]}, "too large"),
        ({"type": "exact", "value": "x", "unless": ["(a"]}, "missing )"),
        ({"type": "exact", "value": "x", "unless": [""]}, "empty"),
        ({"type": "exact", "value": "x", "except_fields": ["speech"]}, "unknown field 'speech'"),
        ({"type": "length"}, "needs min_length"),
        ({"type": "length", "min_length": True}, "whole number"),
        ({"type": "length", "max_length": -1}, "whole number"),
        ({"type": "length", "min_length": 3, "max_length": 2}, "above"),
    ],
)
def test_a_bad_rule_is_named_with_its_cause_and_nothing_is_logged(rule, cause, capfd):
    with pytest.raises(RuleError) as caught:
        parse_rules([{"type": "exact", "value": "ok"}, {"name": "Mine", **rule}], known_fields={"text"})
    assert str(caught.value).startswith("Rule 2 ('Mine'): ")
    assert cause in str(caught.value)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(
    ("raw", "cause"),
    [
        ({"type": "exact"}, "must be a list"),
        (["x"], "must be an object"),
        ([{"name": "A", "type": "exact", "value": value} for value in "xy"], "duplicate name"),
        ([{"type": "exact", "value": str(number)} for number in range(MAX_RULES + 1)], "at most"),
    ],
)
def test_a_bad_list_is_refused(raw, cause):
    with pytest.raises(RuleError, match=cause):
        parse_rules(raw)
