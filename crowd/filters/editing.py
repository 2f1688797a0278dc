"""Changing a project's rules. Every change, an undo too, is a new version.

Checking rules compiles their patterns, so it is done before the transaction that stores them.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from django.db import transaction

from crowd.filters.hits import current_rule_set, rule_facts, text_fields_of, texts_of
from crowd.filters.jobs import APPLY_RULES, PREVIEW_RULES
from crowd.filters.rules import Rule, RuleError, parse_rules
from crowd.models import Answer, RuleSet
from jobs.actions import enqueue
from jobs.models import Job
from projects.actions import lock_project
from projects.errors import Conflict, invalid
from projects.etags import require_etag
from projects.models import Project, Staff, audit

Rules = list[dict[str, Any]]


class _Change(NamedTuple):
    rules: Rules
    note: str
    undoes_to: RuleSet | None


def _check_rules(rules: object, current: RuleSet) -> Rules:
    in_use = [Rule.from_json(rule) for rule in current.rules]
    # A rule in use may name a question that has since been dropped, or whose batch was deleted.
    named = {field for rule in in_use for field in (*rule.fields, *rule.except_fields)}
    try:
        return [rule.to_json() for rule in parse_rules(rules, {*text_fields_of(current.project), *named}, in_use)]
    except RuleError as error:
        raise invalid("rules", str(error)) from error


def preview_rules(actor: Staff, project: Project, rules: object) -> Job:
    """Count what these rules would hit, and change nothing."""
    checked = _check_rules(rules, current_rule_set(project))
    with transaction.atomic():
        return enqueue(actor, project, PREVIEW_RULES, "Preview filter rules", rules=checked)


def replace_rules(
    actor: Staff, project: Project, rules: object, note: str = "", etag: str | None = None
) -> tuple[RuleSet, Job]:
    def replace(current: RuleSet) -> _Change:
        return _Change(_check_rules(rules, current), note or "Replaced the rules", undoes_to=current)

    return _add_version(actor, project, replace, etag)


def add_rules(actor: Staff, project: Project, rules: object, etag: str | None = None) -> tuple[RuleSet, Job]:
    def add(current: RuleSet) -> _Change:
        added = _check_rules(rules, current)
        if not added:
            raise invalid("rules", "Give at least one rule.")
        if present := [rule["name"] for rule in added if rule in current.rules]:
            raise Conflict("already_applied", f"The rule “{present[0]}” is already applied.")
        note = "Added " + ", ".join(f"“{rule['name']}”" for rule in added)
        return _Change(_check_rules(current.rules + added, current), note, undoes_to=current)

    return _add_version(actor, project, add, etag)


def remove_rule(actor: Staff, project: Project, name: str, etag: str | None = None) -> tuple[RuleSet, Job]:
    def remove(current: RuleSet) -> _Change:
        kept = [rule for rule in current.rules if rule["name"] != name]
        if len(kept) == len(current.rules):
            raise Conflict("no_such_rule", f"The current rules have none named “{name}”.")
        return _Change(kept, f"Removed “{name}”", undoes_to=current)

    return _add_version(actor, project, remove, etag)


def undo_rules(actor: Staff, project: Project, etag: str | None = None) -> tuple[RuleSet, Job]:
    """Go back one change. Undoing again goes back further."""

    def undo(current: RuleSet) -> _Change:
        earlier = current.undoes_to
        if earlier is None:
            raise Conflict("nothing_to_undo", "These are the project's first rules, so there is nothing to undo.")
        return _Change(earlier.rules, f"Went back to version {earlier.version}", earlier.undoes_to)

    return _add_version(actor, project, undo, etag)


@transaction.atomic
def reapply_rules(actor: Staff, project: Project) -> Job:
    """Run the current rules over every answer, as after a job that failed or was cancelled."""
    return _enqueue_apply(actor, current_rule_set(project))


def _add_version(
    actor: Staff, project: Project, change_of: Callable[[RuleSet], _Change], etag: str | None
) -> tuple[RuleSet, Job]:
    """Work out a change to the current rules, and store it. Start again if another change got in between."""
    while True:
        current = current_rule_set(project)
        require_etag(etag, rule_facts(current))
        change = change_of(current)
        with transaction.atomic():
            if current_rule_set(lock_project(project.pk)) == current:
                return _store_version(actor, current, change)


def store_rules(actor: Staff, project: Project, rules: Rules, note: str) -> None:
    """Add a version of rules that need no checking, such as default ones. Needs the project's lock."""
    current = current_rule_set(project)
    _store_version(actor, current, _Change(rules, note, undoes_to=current))


def _store_version(actor: Staff, current: RuleSet, change: _Change) -> tuple[RuleSet, Job]:
    rule_set = RuleSet.objects.create(
        project=current.project,
        version=current.version + 1,
        rules=change.rules,
        note=change.note[:300],
        undoes_to=change.undoes_to,
        created_by=actor,
    )
    return rule_set, _enqueue_apply(actor, rule_set)


def _enqueue_apply(actor: Staff, rule_set: RuleSet) -> Job:
    audit(actor, "rules.apply", rule_set.project, version=rule_set.version)
    title = f"Apply filter rules, version {rule_set.version}"
    return enqueue(actor, rule_set.project, APPLY_RULES, title, rule_set=rule_set.pk)


def rule_against(answer: Answer, field: str = "", part: str = "") -> dict[str, Any]:
    """Return a rule that hits an answer's whole text or, given `part`, any text that contains that part."""
    texts = texts_of(answer)
    if not texts:
        raise invalid("field", "This answer has no text to make a rule from.")
    if not field and len(texts) == 1:
        (field,) = texts
    if field not in texts:
        raise invalid("field", f"Name the field to make a rule from: {' or '.join(texts)}.")
    if part.strip():
        return {"type": "contains", "values": [part.strip()], "fields": [field]}
    return {"type": "exact", "values": [texts[field]], "fields": [field]}
