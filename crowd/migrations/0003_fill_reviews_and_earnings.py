from typing import Any

from django.db import migrations

EARNINGS = """
    INSERT INTO crowd_ledgerentry (project_id, worker_id, kind, amount, currency, batch_id, answer_id, note, created_at)
    SELECT a.project_id, a.worker_id, 'earning', 0, p.currency, a.batch_id, a.id, '', a.created_at
    FROM crowd_answer a JOIN projects_project p ON p.id = a.project_id WHERE a.lease_id IS NOT NULL
"""

ADDITIONS = """
    INSERT INTO crowd_whitelistchange (whitelist_id, worker_id, added, reason, created_at)
    SELECT whitelist_id, worker_id, TRUE, '', created_at FROM crowd_whitelistmember ORDER BY id
"""

# Screening fills in the text that the search reads.
SCREEN_AGAIN = "UPDATE crowd_answer SET screened = FALSE"


def give_each_decision_a_review(apps: Any, schema_editor: Any) -> None:
    reviews, decisions = apps.get_model("crowd", "Review").objects, apps.get_model("crowd", "Decision").objects
    for decision in list(decisions.select_related("answer").order_by("decided_at")):
        review = reviews.create(
            project_id=decision.answer.project_id, verdict=decision.verdict, reviewer_id=decision.reviewer_id
        )
        review.answers.add(decision.answer)
        reviews.filter(pk=review.pk).update(created_at=decision.decided_at)
        decisions.filter(pk=decision.pk).update(review=review)


class Migration(migrations.Migration):
    dependencies = [("crowd", "0002_review_pay_and_gates"), ("projects", "0002_pay_and_time_zone")]

    operations = [
        migrations.RunPython(give_each_decision_a_review),
        migrations.RunSQL([EARNINGS, ADDITIONS, SCREEN_AGAIN]),
    ]
