"""The app's tables. Start at `batches.py`, which has batches, items, slots and leases."""

# ruff: noqa: F401
from crowd.models.answers import Answer, FilterHit, Origin, RuleSet
from crowd.models.batches import Batch, BatchState, Item, Lease, LeaseState, Seat, Slot, SlotState
from crowd.models.onboarding import Consent, ConsentText, Onboarding, OnboardingResult
from crowd.models.pay import EntryKind, LedgerEntry, Payout, PayoutLine, PayoutShare, PayoutState
from crowd.models.quality import PauseRule, Reading, Relevance, Scorecard, Watch
from crowd.models.review import AuditEntry, Decision, Flag, FlagState, QualityAudit, Review, Revision, Verdict
from crowd.models.workers import (
    Admission,
    ExtraToken,
    Participant,
    ProjectBlock,
    Whitelist,
    WhitelistChange,
    WhitelistMember,
    Worker,
    WorkerState,
)
