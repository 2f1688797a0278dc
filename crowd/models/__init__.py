"""The app's tables. Start at `batches.py`, which has batches, items, slots and leases."""

# ruff: noqa: F401
from crowd.models.answers import Answer, Correction, FilterHit, Origin, RuleSet, Wording
from crowd.models.batches import (
    LIVE_STATES,
    MAX_TURNS,
    Batch,
    BatchItem,
    BatchState,
    EarlierTurn,
    Item,
    Lease,
    LeaseState,
    Seat,
    Slot,
    SlotState,
)
from crowd.models.counters import (
    AnswerBlockCount,
    AnswerCount,
    BatchItemCount,
    DurationCount,
    HourCount,
    ItemCount,
    LedgerBlockCount,
    LedgerCount,
    MinuteCount,
    ReviewCount,
    SlotCount,
)
from crowd.models.imports import Import, ImportedRow, ImportNote
from crowd.models.onboarding import (
    CHECK_ATTEMPTS,
    MAX_CONSENT_LENGTH,
    Consent,
    ConsentText,
    Declaration,
    Onboarding,
    OnboardingEntry,
    OnboardingResult,
)
from crowd.models.pay import EntryKind, LedgerEntry, Payout, PayoutBlock, PayoutLine, PayoutShare, PayoutState
from crowd.models.quality import Crosscheck, PauseRule, Reading, Relevance, Scorecard, Watch
from crowd.models.review import (
    AuditEntry,
    Decision,
    ErasedText,
    Erasure,
    ErasureKind,
    Flag,
    FlagState,
    Purge,
    QualityAudit,
    Review,
    Revision,
    Tombstone,
    Verdict,
)
from crowd.models.text_index import TextBitmap, TextBlock
from crowd.models.workers import (
    MAX_NAME_LENGTH,
    MAX_REASON_LENGTH,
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
