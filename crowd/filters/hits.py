"""Finding and storing the hits of a project's current rules."""

import json
from collections.abc import Mapping
from functools import lru_cache

from crowd import sql
from crowd.filters.defaults import default_rules
from crowd.filters.rules import Matcher, Rule
from crowd.kinds import KINDS, AnswerData, filterable_fields
from crowd.models import Answer, FilterHit, RuleSet
from crowd.questions import AddedQuestions, added_questions, added_texts
from projects.etags import Facts
from projects.models import Project

# By field and rule name, the turns that the rule hits. They are empty where it hits a field as a whole.
Hits = dict[tuple[str, str], list[int]]


def current_rule_set(project: Project) -> RuleSet:
    """Return a project's latest rules. Version 1 copies the defaults on first use, so upgrades leave it alone."""
    if latest := project.rule_sets.order_by("-version").first():
        return latest
    rules = [rule.to_json() for rule in default_rules(project.language)]
    first = {"rules": rules, "note": "The default rules", "applied": True}
    return RuleSet.objects.get_or_create(project=project, version=1, defaults=first)[0]


def rule_facts(rule_set: RuleSet) -> Facts:
    """Return the facts about a project's rules that an etag covers."""
    return {"Version of the rules": rule_set.version, "Last change": rule_set.note}


def matcher_for(rule_set: RuleSet) -> Matcher:
    """Compile a stored version. That can be slow, so it belongs outside any transaction."""
    return _compile(json.dumps(rule_set.rules))


@lru_cache(maxsize=32)
def _compile(rules: str) -> Matcher:
    return Matcher([Rule.from_json(rule) for rule in json.loads(rules)])


def text_fields_of(project: Project) -> dict[str, str]:
    """Return the label of each field that a rule can name: those of every kind, and the added text questions."""
    added = added_questions(project).values()
    return filterable_fields() | {one.name: f"{one.label} ({one.name})" for one in added if one.type == "text"}


def texts_of(answer: Answer) -> dict[str, str]:
    """Return all that was written in an answer, by field."""
    return KINDS[answer.kind].texts(answer.data) | added_texts(added_questions(answer.project), answer.data)


def passages_of(kind: str, data: AnswerData, added: AddedQuestions) -> list[tuple[str, str]]:
    """Return each field and text that a rule is tried on, given the project's added questions."""
    return [*KINDS[kind].passages(data), *added_texts(added, data).items()]


def find_hits(matcher: Matcher, answer: Answer, added: AddedQuestions | None = None) -> Hits:
    return find_hits_in_data(matcher, answer.kind, answer.data, added)


def find_hits_in_data(matcher: Matcher, kind: str, data: AnswerData, added: AddedQuestions | None = None) -> Hits:
    """Try the rules on one answer. It can be slow, so it belongs outside any transaction."""
    task_kind = KINDS[kind]
    hits: Hits = {}
    for number, (field, text) in enumerate(passages_of(kind, data, added or {})):
        for rule in matcher.hits(field, text):
            turns = hits.setdefault((field, rule), [])
            # An answer's parts are its first passages.
            if number < task_kind.count_parts(data):
                turns.append(number)
    return hits


def store_hits(rule_set: RuleSet, hits_by_answer: Mapping[int, Hits]) -> None:
    """Replace these answers' stored hits, of whichever version. Needs the project's lock."""
    FilterHit.objects.filter(answer__in=sql.listed(hits_by_answer)).delete()
    FilterHit.objects.bulk_create(
        FilterHit(rule_set=rule_set, rule=rule, answer_id=answer_id, field=field, turns=turns)
        for answer_id, hits in hits_by_answer.items()
        for (field, rule), turns in hits.items()
    )
