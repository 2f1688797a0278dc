"""Make the stored default rule against mashing spare known words, and have its hits screened again."""

from typing import Any

from django.db import migrations

RULE = "Mashing: Latin letters"


def spare_known_words(apps: Any, schema_editor: Any) -> None:
    # Earlier versions too, or an undo would bring back what is mended here.
    for rule_set in apps.get_model("crowd", "RuleSet").objects.iterator(20):
        rule_set.rules = [rule | {"unless_word": True} if rule["name"] == RULE else rule for rule in rule_set.rules]
        rule_set.save(update_fields=["rules"])
    hits = apps.get_model("crowd", "FilterHit").objects.filter(rule=RULE)
    apps.get_model("crowd", "Answer").objects.filter(pk__in=hits.values("answer")).update(screened=False)
    scorecards = apps.get_model("crowd", "Scorecard").objects
    scorecards.filter(participant__worker__in=hits.values("answer__worker")).update(stale=True)


class Migration(migrations.Migration):
    dependencies = [("crowd", "0038_gold_and_votes")]

    operations = [migrations.RunPython(spare_known_words, migrations.RunPython.noop)]
