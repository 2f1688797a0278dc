"""Changing a project's rules. Every change, an undo too, is a new version."""

from typing import Any

from django.db import transaction

from crowd.filters.current import current_rule_set
from crowd.filters.jobs import APPLY_RULES, PREVIEW_RULES
from crowd.filters.rules import RuleError, parse_rules
from crowd.kinds import filterable_fields
from crowd.models import RuleSet
from jobs.actions import enqueue
from jobs.models import Job
from projects.actions import lock_project
from projects.audit import audit
from projects.errors import Conflict, invalid
from projects.models import Project, Staff

Rules = list[dict[str, Any]]


def _checked(rules: object) -> Rules:
    try:
        return [rule.to_json() for rule in parse_rules(rules, filterable_fields())]
    except RuleError as error:
        raise invalid("rules", str(error)) from error


@transaction.atomic
def preview_rules(actor: Staff, project: Project, rules: object) -> Job:
    """Count what these rules would hit, and change nothing."""
    return enqueue(actor, project, PREVIEW_RULES, "Preview filter rules", rules=_checked(rules))


@transaction.atomic
def replace_rules(actor: Staff, project: Project, rules: object, note: str = "") -> tuple[RuleSet, Job]:
    current = current_rule_set(lock_project(project.pk))
    return _add_version(actor, current, _checked(rules), note or "Replaced the rules", undoes_to=current)


@transaction.atomic
def add_rules(actor: Staff, project: Project, rules: object) -> tuple[RuleSet, Job]:
    current = current_rule_set(lock_project(project.pk))
    added = _checked(rules)
    if not added:
        raise invalid("rules", "Give at least one rule.")
    if present := [rule["name"] for rule in added if rule in current.rules]:
        raise Conflict("already_applied", f"The rule “{present[0]}” is already applied.")
    note = "Added " + ", ".join(f"“{rule['name']}”" for rule in added)
    return _add_version(actor, current, _checked(current.rules + added), note, undoes_to=current)


@transaction.atomic
def remove_rule(actor: Staff, project: Project, name: str) -> tuple[RuleSet, Job]:
    current = current_rule_set(lock_project(project.pk))
    kept = [rule for rule in current.rules if rule["name"] != name]
    if len(kept) == len(current.rules):
        raise Conflict("no_such_rule", f"The current rules have none named “{name}”.")
    return _add_version(actor, current, kept, f"Removed “{name}”", undoes_to=current)


@transaction.atomic
def undo_rules(actor: Staff, project: Project) -> tuple[RuleSet, Job]:
    """Go back one change. Undoing again goes back further."""
    current = current_rule_set(lock_project(project.pk))
    earlier = current.undoes_to
    if earlier is None:
        raise Conflict("nothing_to_undo", "These are the project's first rules, so there is nothing to undo.")
    return _add_version(actor, current, earlier.rules, f"Went back to version {earlier.version}", earlier.undoes_to)


@transaction.atomic
def reapply_rules(actor: Staff, project: Project) -> Job:
    """Run the current rules over every answer, as after a job that failed or was cancelled."""
    return _enqueue_apply(actor, current_rule_set(project))


def _add_version(
    actor: Staff, current: RuleSet, rules: Rules, note: str, undoes_to: RuleSet | None
) -> tuple[RuleSet, Job]:
    rule_set = RuleSet.objects.create(
        project=current.project,
        version=current.version + 1,
        rules=rules,
        note=note[:300],
        undoes_to=undoes_to,
        created_by=actor,
    )
    return rule_set, _enqueue_apply(actor, rule_set)


def _enqueue_apply(actor: Staff, rule_set: RuleSet) -> Job:
    audit(actor, "rules.apply", rule_set.project, version=rule_set.version)
    title = f"Apply filter rules, version {rule_set.version}"
    return enqueue(actor, rule_set.project, APPLY_RULES, title, rule_set=rule_set.pk)
