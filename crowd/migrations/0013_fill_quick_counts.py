from django.db import migrations

VERDICTS = """
    UPDATE crowd_answer SET decided_as = (SELECT d.verdict FROM crowd_decision d WHERE d.answer_id = crowd_answer.id)
    WHERE id IN (SELECT answer_id FROM crowd_decision)
"""
SHARES = """
    INSERT INTO crowd_payoutshare (payout_id, worker_id, amount)
    SELECT l.payout_id, e.worker_id, SUM(e.amount) FROM crowd_payoutline l JOIN crowd_ledgerentry e ON e.id = l.entry_id
    GROUP BY l.payout_id, e.worker_id
"""


class Migration(migrations.Migration):
    dependencies = [("crowd", "0012_expiry_and_quick_counts")]
    operations = [migrations.RunSQL([VERDICTS, SHARES], ["DELETE FROM crowd_payoutshare"])]
