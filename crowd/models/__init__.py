from crowd.models.answers import Answer, Decision, FilterHit, Origin, RuleSet, Verdict
from crowd.models.batches import Batch, BatchState, Item
from crowd.models.slots import Lease, LeaseState, Seat, Slot, SlotState
from crowd.models.workers import Whitelist, WhitelistMember, Worker

__all__ = [
    "Answer",
    "Batch",
    "BatchState",
    "Decision",
    "FilterHit",
    "Item",
    "Lease",
    "LeaseState",
    "Origin",
    "RuleSet",
    "Seat",
    "Slot",
    "SlotState",
    "Verdict",
    "Whitelist",
    "WhitelistMember",
    "Worker",
]
