"""What a release may say of its filter rules. A rule is often made from the very text that must not be published."""

from collections.abc import Mapping, Sequence
from typing import Any

from crowd.filters.current import matcher_for
from crowd.filters.defaults import default_rules, is_dummy_rule
from crowd.models import RuleSet
from releases.names import words_of

Rule = dict[str, Any]

# All other keys, such as `values`, may hold text.
_WITHOUT_TEXT = ("type", "fields", "except_fields", "min_length", "max_length")


def public_rules(rule_set: RuleSet, names: Sequence[str]) -> list[Rule]:
    """Return a default rule whole, and any other without its text.

    `names` are the rules' names with workers masked. One that gives away any rule's text is replaced by a number.
    """
    defaults = [rule.to_json() for rule in default_rules("en")]
    default_names = {rule["name"] for rule in defaults}
    own = {
        rule["name"]: rule["values"]
        for rule in rule_set.rules
        if rule["name"] not in default_names and "values" in rule
    }
    withheld = {word for values in own.values() for value in values for word in words_of(value)}
    matcher, public = matcher_for(rule_set), dict[str, Rule]()

    def gives_text_away(rule: Rule) -> bool:
        name = rule["name"]
        hits = {hit for field in {"", *rule["fields"]} for hit in matcher.hits(field, name)}
        return name.startswith(f"{rule['type']}: ") or bool(hits & own.keys() or withheld.intersection(words_of(name)))

    for number, (rule, name) in enumerate(zip(rule_set.rules, names, strict=True), 1):
        if rule["name"] in default_names:
            name = rule["name"]
        elif gives_text_away(rule):
            # Reports tell dummy rules by their names.
            name = f"Dummy rule {number}" if is_dummy_rule(name) else f"Rule {number}"
        while name in public:
            name = f"{name} ({number})"
        text = {"values": [], "withheld_values": len(rule["values"])} if "values" in rule else {}
        shown = rule if rule in defaults else {key: rule[key] for key in _WITHOUT_TEXT if key in rule} | text
        public[name] = shown | {"name": name}
    return list(public.values())


def with_public_rules(manifest: Mapping[str, Any], rule_set: RuleSet, names: Sequence[str]) -> dict[str, Any]:
    """Return a manifest that holds its rules as they are stored, with those that may be published in their place."""
    if not (stored := manifest["rule_set"]["rules"]):
        return dict(manifest)
    rules = public_rules(rule_set, names)
    renamed = {old["name"]: new["name"] for old, new in zip(stored, rules, strict=True)}
    tasks = {task: dict(entry) for task, entry in manifest["tasks"].items()}
    for entry in tasks.values():
        if "filtered_by" in entry:
            entry["filtered_by"] = {renamed[name]: rows for name, rows in entry["filtered_by"].items()}
    return {**manifest, "rule_set": {**manifest["rule_set"], "rules": rules, "text_withheld": True}, "tasks": tasks}
