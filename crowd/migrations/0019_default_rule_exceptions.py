"""Give stored default rules the exceptions that spare real text, and drop the hits that these undo."""

from typing import Any

from django.db import migrations

from crowd.filters.defaults import default_rules
from crowd.filters.hits import find_hits_in_data
from crowd.filters.rules import Matcher, Rule
from jobs.files import chunked


def with_exceptions(rule: dict[str, Any], defaults: dict[tuple[str, str], dict[str, Any]]) -> dict[str, Any]:
    default = defaults.get((rule["name"], rule["type"]), {})
    # An admin who named the rule's fields has chosen where it applies.
    keys = ["unless"] if rule["fields"] else ["unless", "except_fields"]
    return {key: default[key] for key in keys if key in default} | rule


def add_exceptions(apps: Any, schema_editor: Any) -> None:
    defaults = {(rule.name, rule.type): rule.to_json() for rule in default_rules("en")}
    rule_sets = apps.get_model("crowd", "RuleSet").objects
    # Earlier versions too, or an undo would bring back what is mended here. A release holds its own copy.
    for rule_set in rule_sets.iterator(20):
        rule_set.rules = [with_exceptions(rule, defaults) for rule in rule_set.rules]
        rule_set.save(update_fields=["rules"])
        if rule_set.hits.exists():
            recheck_hits(apps, rule_set)


def recheck_hits(apps: Any, rule_set: Any) -> None:
    matcher = Matcher([Rule.from_json(rule) for rule in rule_set.rules])
    hits, answers, cards = (apps.get_model("crowd", name).objects for name in ("FilterHit", "Answer", "Scorecard"))
    for some in chunked(list(rule_set.hits.values_list("pk", flat=True)), 500):
        undone = []
        for hit in hits.filter(pk__in=some).select_related("answer"):
            turns = find_hits_in_data(matcher, hit.answer.kind, hit.answer.data).get((hit.field, hit.rule))
            if turns is None:
                undone.append(hit)
            elif turns:
                hits.filter(pk=hit.pk).update(turns=turns)
        hits.filter(pk__in=[hit.pk for hit in undone]).delete()
        # Screening then restores the items that were made from them.
        answers.filter(pk__in=[hit.answer_id for hit in undone]).update(screened=False)
        workers = {hit.answer.worker_id for hit in undone}
        cards.filter(participant__project=rule_set.project_id, participant__worker__in=workers).update(stale=True)


class Migration(migrations.Migration):
    dependencies = [("crowd", "0018_fill_workers_by_project")]

    operations = [migrations.RunPython(add_exceptions, migrations.RunPython.noop)]
