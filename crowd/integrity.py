"""What must always hold of slots, answers, pay and counters. Each rule is one query, so it holds while people work."""

from crowd import sql
from crowd.counters.digests import find_wrong_digests
from crowd.models.counters import IDS_PER_BLOCK, StoredCount, all_counters
from crowd.review.text_index import count_wrong_blocks

# Each query finds the ids of the rows that its key describes.
_VIOLATION_QUERIES = {
    "items have more slots than their batch wants answers": """
        SELECT s.item_id FROM crowd_slot s JOIN crowd_batch b ON b.id = s.batch_id
        WHERE s.item_id NOT IN (SELECT id FROM crowd_item WHERE on_demand)
        GROUP BY s.item_id, b.id, b.answers_per_item HAVING COUNT(*) > b.answers_per_item
    """,
    "items have slots in a batch that does not hold them, or none in one that does": """
        SELECT DISTINCT item_id FROM (
            SELECT DISTINCT item_id, batch_id FROM crowd_slot UNION ALL SELECT item_id, batch_id FROM crowd_batchitem
        ) AS pairs WHERE item_id NOT IN (SELECT id FROM crowd_item WHERE on_demand)
        GROUP BY item_id, batch_id HAVING COUNT(*) = 1
    """,
    "items have more of their responses continued than a batch's cap allows": """
        SELECT a.item_id FROM crowd_batch b JOIN crowd_batchitem h ON h.batch_id = b.id
        JOIN crowd_item i ON i.id = h.item_id JOIN crowd_answer a ON a.id = i.source_id
        WHERE b.max_branches IS NOT NULL AND i.depth > 0
        GROUP BY a.item_id, b.id, b.max_branches HAVING COUNT(*) > b.max_branches
    """,
    "later turns lack a part of their history, or are in use after a withdrawn one": """
        SELECT i.id FROM crowd_item i JOIN crowd_answer a ON a.id = i.source_id JOIN crowd_item p ON p.id = a.item_id
        WHERE i.depth > 0 AND ((p.withdrawn AND NOT i.withdrawn)
            OR (SELECT COUNT(*) FROM crowd_earlierturn t WHERE t.item_id = i.id) <> i.depth + 1)
    """,
    "slots disagree with their leases": """
        SELECT s.id FROM crowd_slot s LEFT JOIN crowd_lease l ON l.slot_id = s.id
        WHERE l.item_id <> s.item_id OR l.batch_id <> s.batch_id OR CASE
            WHEN l.id IS NULL THEN s.state IN ('leased', 'answered')
            WHEN l.state = 'active' THEN s.state <> 'leased'
            WHEN l.state IN ('submitted', 'returned') THEN s.state <> 'answered'
            ELSE TRUE END
    """,
    "leases disagree with their answers": """
        SELECT l.id FROM crowd_lease l LEFT JOIN crowd_answer a ON a.lease_id = l.id
        WHERE (a.id IS NOT NULL) <> (l.state IN ('submitted', 'returned')) OR (l.state = 'active' AND l.slot_id IS NULL)
    """,
    "answers fill no slot, and no review has replaced them": """
        SELECT a.id FROM crowd_answer a JOIN crowd_lease l ON l.id = a.lease_id
        WHERE l.slot_id IS NULL AND NOT EXISTS (SELECT 1 FROM crowd_review_answers r WHERE r.answer_id = a.id)
    """,
    "answers have not earned exactly once": """
        SELECT a.id FROM crowd_answer a
        LEFT JOIN crowd_revision r ON r.answer_id = a.id
        LEFT JOIN crowd_ledgerentry e ON e.answer_id = a.id AND e.kind = 'earning'
        WHERE a.worker_id IS NOT NULL AND a.batch_id IS NOT NULL
            AND ((e.id IS NULL) = (r.answer_id IS NULL) OR e.worker_id <> a.worker_id)
    """,
    "answers' pay does not follow their verdict": """
        SELECT e.answer_id FROM crowd_ledgerentry e
        LEFT JOIN crowd_decision d ON d.answer_id
            = COALESCE((SELECT MAX(r.answer_id) FROM crowd_revision r WHERE r.first_id = e.answer_id), e.answer_id)
        WHERE e.kind = 'earning' AND 0 <> (
            SELECT SUM(own.amount) FROM crowd_ledgerentry own WHERE own.answer_id = e.answer_id
                AND (own.kind = 'correction' OR d.verdict = 'reject' AND own.kind IN ('earning', 'repricing'))
        )
    """,
    "answers are repriced below zero, or without having earned": """
        SELECT answer_id FROM crowd_ledgerentry WHERE kind IN ('earning', 'repricing')
            AND answer_id IN (SELECT answer_id FROM crowd_ledgerentry WHERE kind = 'repricing')
        GROUP BY answer_id HAVING SUM(amount) < 0 OR MIN(kind) <> 'earning'
    """,
    "answers are counted under another verdict than their own": """
        SELECT a.id FROM crowd_answer a LEFT JOIN crowd_decision d ON d.answer_id = a.id
        WHERE a.decided_as <> COALESCE(d.verdict, '')
    """,
    "payouts differ from the sum of their entries": """
        SELECT DISTINCT payout_id FROM (
            SELECT l.payout_id, e.worker_id, e.amount
            FROM crowd_payoutline l JOIN crowd_ledgerentry e ON e.id = l.entry_id
            UNION ALL SELECT payout_id, worker_id, -amount FROM crowd_payoutshare
        ) AS amounts GROUP BY payout_id, worker_id HAVING SUM(amount) <> 0
    """,
    "payouts list another number of entries than they have": f"""
        SELECT DISTINCT payout_id FROM (
            SELECT payout_id, entry_id / {IDS_PER_BLOCK} AS number, 1 AS count FROM crowd_payoutline
            UNION ALL SELECT payout_id, number, -count FROM crowd_payoutblock
        ) AS counts GROUP BY payout_id, number HAVING SUM(count) <> 0
    """,
    "workers' counts of answers differ from what they earned for": """
        SELECT s.worker_id FROM crowd_seat s WHERE s.answered <> (
            SELECT COUNT(*) FROM crowd_ledgerentry e
            WHERE e.batch_id = s.batch_id AND e.worker_id = s.worker_id AND e.kind = 'earning'
        )
    """,
}


def find_violations() -> list[str]:
    """Return a sentence for each rule that is broken, and for each counter that is wrong."""
    return find_broken_rules() + find_wrong_counters()


def find_broken_rules() -> list[str]:
    sentences = []
    for fault, query in _VIOLATION_QUERIES.items():
        if ids := sorted(row_id for (row_id,) in sql.fetch_all(query)):
            sentences.append(f"{len(ids):,} {fault} (ids {', '.join(map(str, ids[:5]))}).")
    return sentences


def find_wrong_counters() -> list[str]:
    sentences = []
    for counter in all_counters():
        if wrong := _count_wrong_totals(counter):
            table = counter._meta.db_table
            sentences.append(f"{wrong:,} totals in {table} differ from their rows. Run `deixis recount`.")
    if batches := ", ".join(map(str, find_wrong_digests())):
        sentences.append(f"The digests of batches {batches} differ from their answers. Run `deixis recount`.")
    if wrong := count_wrong_blocks():
        sentences.append(f"{wrong:,} blocks of the text index differ from their answers. Run `deixis recount`.")
    return sentences


def _count_wrong_totals(counter: type[StoredCount]) -> int:
    taken_away = counter.rows_sql("0", f"(SELECT MAX(id) FROM {counter.source})", sign=-1)
    wrong = f"""
        SELECT 1 FROM ({counter.exact_sql()} UNION ALL {taken_away}) AS parts
        GROUP BY {", ".join(counter.keys)} HAVING {" OR ".join(f"SUM({name}) <> 0" for name in counter.sums)}
    """
    return int(sql.fetch_all(f"SELECT COUNT(*) FROM ({wrong}) AS wrong")[0][0])
