"""The jobs that run rules over all of a project's answers."""

from collections.abc import Iterator
from typing import Any

from django.db.models import Count

from crowd.filters.hits import current_rule_set, find_hits_in_data, matcher_for, passages_of, rule_facts, store_hits
from crowd.filters.rules import Matcher, Rule
from crowd.kinds import AnswerData
from crowd.models import Answer, FilterHit, RuleSet
from crowd.questions import added_questions
from crowd.work.screening import CHUNK, update_derived_items
from jobs.context import JobContext
from jobs.files import chunked
from jobs.registry import JobType
from projects.actions import lock_project
from projects.etags import etag_of

EXAMPLES_PER_RULE = 30
_READ_AT_ONCE = 4000


def _chunks_of_answers(context: JobContext) -> Iterator[list[tuple[int, str, AnswerData]]]:
    """Yield the project's answers as id, kind and data. Making models would take longer than the rules do."""
    answers = Answer.objects.filter(project=context.job.project_id).order_by("id")
    total, seen, last_id = answers.count(), 0, 0
    while chunk := list(answers.filter(pk__gt=last_id).values_list("pk", "kind", "data")[:_READ_AT_ONCE]):
        yield chunk
        seen, last_id = seen + len(chunk), chunk[-1][0]
        context.progress(seen / max(total, seen), f"Checked {seen:,} answers")


def _preview(context: JobContext) -> dict[str, Any]:
    rules = [Rule.from_json(rule) for rule in context.job.parameters["rules"]]
    rule_set = current_rule_set(context.job.project)
    proposed, current = Matcher(rules), matcher_for(rule_set)
    found: dict[str, dict[str, Any]] = {rule.name: {"hits": 0, "new_hits": 0, "examples": []} for rule in rules}
    total = 0
    for chunk in _chunks_of_answers(context):
        total, added = total + len(chunk), added_questions(context.job.project)
        for answer_id, kind, data in chunk:
            context.stop_if_revoked()
            hits = find_hits_in_data(proposed, kind, data, added)
            already = {field for field, _ in find_hits_in_data(current, kind, data, added)} if hits else set()
            for name in {rule for _, rule in hits}:
                fields = [field for field, rule in hits if rule == name]
                entry = found[name]
                entry["hits"] += 1
                entry["new_hits"] += not already.issuperset(fields)
                passages = passages_of(kind, data, added)
                text = next(text for field, text in passages if name in proposed.hits(field, text))
                examples = entry["examples"]
                if len(examples) < EXAMPLES_PER_RULE and all(example["text"] != text for example in examples):
                    examples.append(
                        {
                            "answer": answer_id,
                            "field": fields[0],
                            "turn": next(iter(hits[fields[0], name]), None),
                            "text": text,
                        }
                    )
    results = [{"name": name, **entry} for name, entry in found.items()]
    return {"answers": total, "rules": results, "etag": etag_of(rule_facts(rule_set))}


def hit_counts(rule_set: RuleSet) -> dict[str, int]:
    """Return how many answers each rule hits."""
    counted = dict(rule_set.hits.values_list("rule").annotate(Count("answer", distinct=True)))
    return {rule["name"]: counted.get(rule["name"], 0) for rule in rule_set.rules}


def _apply(context: JobContext) -> dict[str, Any]:
    rule_set = RuleSet.objects.get(pk=context.job.parameters["rule_set"])
    total, matcher = 0, matcher_for(rule_set)
    for chunk in _chunks_of_answers(context):
        found, tried = {}, {answer_id: data for answer_id, _, data in chunk}
        added = added_questions(rule_set.project)
        for answer_id, kind, data in chunk:
            context.stop_if_revoked()
            found[answer_id] = find_hits_in_data(matcher, kind, data, added)
        stored = FilterHit.objects.filter(answer__gte=chunk[0][0], answer__lte=chunk[-1][0])
        # Only an answer that is hit now, or that was before, can have anything to change.
        touched = {answer_id for answer_id, hits in found.items() if hits}
        touched |= found.keys() & set(stored.values_list("answer", flat=True))
        for some in chunked(sorted(touched), CHUNK):
            with context.commit():
                if current_rule_set(lock_project(rule_set.project_id)) != rule_set:
                    break
                # One that was corrected meanwhile has the hits of its new text already.
                present = Answer.objects.filter(pk__in=some).values_list("pk", "data")
                store_hits(rule_set, {pk: found[pk] for pk, data in present if data == tried[pk]})
                update_derived_items(rule_set.project_id, Answer.objects.filter(pk__in=some))
        if (current := current_rule_set(rule_set.project)) != rule_set:
            return {"version": rule_set.version, "superseded_by": current.version}
        total += len(chunk)
    with context.commit():
        RuleSet.objects.filter(pk=rule_set.pk).update(applied=True)
        earlier = RuleSet.objects.filter(project=rule_set.project_id, version__lt=rule_set.version)
        FilterHit.objects.filter(rule_set__in=earlier).delete()
    return {"version": rule_set.version, "answers": total, "hits": hit_counts(rule_set)}


PREVIEW_RULES = JobType("preview_rules", _preview, queue="short", in_order=False)
APPLY_RULES = JobType("apply_rules", _apply)
