"""Counters: stored totals of the tables that grow with a project, which pages read in place of the rows.

A query on a counter adds three parts in one statement, and so is exact at any moment: the stored totals of the rows up
to a watermark, the changes to those rows that triggers have noted since, and a count of the rows beyond the watermark.
`crowd/counters/` keeps the last two small.
"""

from collections import Counter
from typing import Any, ClassVar

from django.apps import apps
from django.db import connection, models
from django.db.models import Q, Sum
from django.db.models.sql import Query
from django.db.models.sql.datastructures import BaseTable

# A power of two, so that multiplying a float by it is exact.
STEPS_PER_SECOND = 8
# Rows are also counted by blocks of ids, so that a list can go straight to any of its pages.
IDS_PER_BLOCK = 8192
_BLOCK = f"{{row}}.id / {IDS_PER_BLOCK}"


class Watermark(models.Model):
    """How far a table's rows are in the stored totals. Without a watermark, none is."""

    source = models.CharField(max_length=50, primary_key=True)
    through = models.BigIntegerField(default=0)

    class Meta:
        db_table = "counter_watermark"


class _ExactTable(BaseTable):
    """The FROM clause of a query on a counter."""

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, tuple[()]]:
        (counter,) = (one for one in all_counters() if one._meta.db_table == self.table_name)
        # Code that reads whole rows of every model, as `dumpdata` does, asks for the other two columns.
        rows = f"SELECT 0 AS id, 0 AS changed_row, parts.* FROM ({counter.exact_sql()}) AS parts"
        return f"({rows}) {compiler.quote_name_unless_alias(self.table_alias)}", ()


class _ExactQuery(Query):
    base_table_class = _ExactTable


class Totals(models.QuerySet[Any]):
    """A counter's rows. Several can have the same key and some are negative, so only their sums mean anything."""

    def __init__(self, model: Any = None, query: Any = None, using: Any = None, hints: Any = None) -> None:
        super().__init__(model, query or _ExactQuery(model), using, hints)

    def total(self, of: str = "count") -> int:
        return int(self.aggregate(total=Sum(of, default=0))["total"])

    def totals_by(self, *keys: str, of: str = "count") -> Counter[Any]:
        """Return the totals that are not zero, by one key's value or by a tuple of several."""
        rows = self.values_list(*keys).annotate(total=Sum(of))
        return Counter({key[0] if len(keys) == 1 else tuple(key): total for *key, total in rows if total})


class StoredCount(models.Model):
    """The base of all counters. Their SQL is about one row of the source, which it calls `{row}`."""

    source: ClassVar[str]
    keys: ClassVar[dict[str, str]]
    sums: ClassVar[dict[str, str]] = {"count": "1"}
    condition: ClassVar[str] = "TRUE"
    # When an update is noted. By default it is whenever it changes a column that the SQL above reads.
    has_changed: ClassVar[str] = ""

    changed_row = models.BigIntegerField(help_text="The id of the row whose change this notes, or 0 in a stored total.")
    count = models.BigIntegerField()

    objects: ClassVar[Totals] = Totals.as_manager()  # type: ignore[assignment]

    class Meta:
        abstract = True
        indexes = [models.Index(fields=["changed_row"], condition=Q(changed_row__gt=0), name="%(class)s_changes")]

    @classmethod
    def columns(cls) -> str:
        return ", ".join([*cls.keys, *cls.sums])

    @classmethod
    def values_sql(cls, row: str, sign: int = 1) -> str:
        """Return the select list of what one row adds to the counter, or with a sign of -1 takes from it."""
        if connection.vendor == "postgresql":
            minute = f"FLOOR(date_part('epoch', {row}.created_at) / 60)"
            step = f"FLOOR({row}.seconds * {STEPS_PER_SECOND})"
        else:
            # The fraction is cut off first, since SQLite would round it.
            minute = f"strftime('%%s', substr({row}.created_at, 1, 19)) / 60"
            step = f"{row}.seconds * {STEPS_PER_SECOND}"
        values = cls.keys | {name: f"{sign} * {value}" for name, value in cls.sums.items()}
        types = {field.name: field.db_type(connection) for field in cls._meta.concrete_fields}
        # Only if its parts have the same types does a database apply a query's conditions within a union.
        casts = ", ".join(f"CAST({value} AS {types[name]}) AS {name}" for name, value in values.items())
        return casts.format(row=row, minute=f"CAST({minute} AS bigint)", step=step)

    @classmethod
    def rows_sql(cls, after: str, through: str, sign: int = 1) -> str:
        """Return the query for what the source's rows in a range of ids add to the counter."""
        return f"""
            SELECT {cls.values_sql("r", sign)} FROM {cls.source} r
            WHERE r.id > {after} AND r.id <= {through} AND {cls.condition.format(row="r")}
        """

    @classmethod
    def changes_sql(cls, through: str) -> str:
        return f"SELECT {cls.columns()} FROM {cls._meta.db_table} WHERE changed_row > 0 AND changed_row <= {through}"

    @classmethod
    def exact_sql(cls) -> str:
        through = f"(SELECT COALESCE(MAX(through), 0) FROM counter_watermark WHERE source = '{cls.source}')"
        # With no upper bound, PostgreSQL would expect a third of the table, and read all of it.
        return f"""
            SELECT {cls.columns()} FROM {cls._meta.db_table} WHERE changed_row = 0
            UNION ALL {cls.changes_sql(through)}
            UNION ALL {cls.rows_sql(through, f"(SELECT MAX(id) FROM {cls.source})")}
        """


def all_counters() -> list[type[StoredCount]]:
    return [model for model in apps.get_app_config("crowd").get_models() if issubclass(model, StoredCount)]


def _one_total_for_each(*keys: str) -> list[models.BaseConstraint]:
    return [models.UniqueConstraint(fields=keys, condition=Q(changed_row=0), name="%(class)s_totals")]


def _id(name: str) -> str:
    # This also keeps the planner to the range of ids, and off the column's own index.
    return f"COALESCE({{row}}.{name}_id, 0)"


class AnswerCount(StoredCount):
    source = "crowd_answer"
    keys = {
        "project": _id("project"),
        "batch": _id("batch"),
        "worker": _id("worker"),
        "kind": "{row}.kind",
        "decided_as": "{row}.decided_as",
        "held": "{row}.hold <> '' AND {row}.decided_as = ''",
    }
    sums = {"count": "1", "id_sum": "{row}.id"}

    project = models.BigIntegerField()
    batch = models.BigIntegerField()
    worker = models.BigIntegerField()
    kind = models.CharField(max_length=30)
    decided_as = models.CharField(max_length=10)
    held = models.BooleanField()
    id_sum = models.BigIntegerField(help_text="It tells apart two sets of answers of the same size.")

    class Meta(StoredCount.Meta):
        db_table = "counter_answers"
        constraints = _one_total_for_each("project", "batch", "worker", "kind", "decided_as", "held")


class AnswerBlockCount(StoredCount):
    source = "crowd_answer"
    keys = {
        "project": _id("project"),
        "batch": _id("batch"),
        "kind": "{row}.kind",
        "decided_as": "{row}.decided_as",
        "block": _BLOCK,
    }
    sums = {"count": "1", "id_sum": "{row}.id"}

    project = models.BigIntegerField()
    batch = models.BigIntegerField()
    kind = models.CharField(max_length=30)
    decided_as = models.CharField(max_length=10)
    block = models.BigIntegerField()
    id_sum = models.BigIntegerField()

    class Meta(StoredCount.Meta):
        db_table = "counter_answer_blocks"
        constraints = _one_total_for_each("project", "batch", "kind", "decided_as", "block")


class ReviewCount(StoredCount):
    """The answers that each review was given to."""

    source = "crowd_review_answers"
    keys = {"review": _id("review")}

    review = models.BigIntegerField()

    class Meta(StoredCount.Meta):
        db_table = "counter_reviews"
        constraints = _one_total_for_each("review")


class MinuteCount(StoredCount):
    """A batch's answers by the minute in which they came, counted from 1970."""

    source = "crowd_answer"
    keys = {"batch": _id("batch"), "minute": "{minute}"}
    condition = f"{_id('batch')} <> 0"

    batch = models.BigIntegerField()
    minute = models.BigIntegerField()

    class Meta(StoredCount.Meta):
        db_table = "counter_minutes"
        constraints = _one_total_for_each("batch", "minute")


class HourCount(StoredCount):
    """A batch's answers by the hour in which they came, counted from 1970."""

    source = "crowd_answer"
    keys = {"batch": _id("batch"), "hour": "{minute} / 60"}
    condition = f"{_id('batch')} <> 0"

    batch = models.BigIntegerField()
    hour = models.BigIntegerField()

    class Meta(StoredCount.Meta):
        db_table = "counter_hours"
        constraints = _one_total_for_each("batch", "hour")


class DurationCount(StoredCount):
    """A batch's answers by how long they took, in whole steps of an eighth of a second."""

    source = "crowd_answer"
    keys = {"batch": _id("batch"), "steps": "{step}"}
    condition = f"{_id('batch')} <> 0 AND {{row}}.seconds + 0 >= 0"

    batch = models.BigIntegerField()
    steps = models.BigIntegerField()

    class Meta(StoredCount.Meta):
        db_table = "counter_durations"
        constraints = _one_total_for_each("batch", "steps")


class LedgerCount(StoredCount):
    source = "crowd_ledgerentry"
    keys = {
        "project": _id("project"),
        "batch": _id("batch"),
        "worker": _id("worker"),
        "kind": "{row}.kind",
        "rate": "CASE {row}.kind WHEN 'earning' THEN {row}.amount ELSE 0 END",
    }
    sums = {"count": "1", "amount": "{row}.amount"}

    project = models.BigIntegerField()
    batch = models.BigIntegerField()
    worker = models.BigIntegerField()
    kind = models.CharField(max_length=10)
    rate = models.BigIntegerField(default=0, help_text="The amount of each, if they are earnings.")
    amount = models.BigIntegerField()

    class Meta(StoredCount.Meta):
        db_table = "counter_ledger"
        constraints = _one_total_for_each("project", "batch", "worker", "kind", "rate")


class LedgerBlockCount(StoredCount):
    source = "crowd_ledgerentry"
    keys = {"project": _id("project"), "batch": _id("batch"), "kind": "{row}.kind", "block": _BLOCK}
    sums = {"count": "1", "amount": "{row}.amount"}

    project = models.BigIntegerField()
    batch = models.BigIntegerField()
    kind = models.CharField(max_length=10)
    block = models.BigIntegerField()
    amount = models.BigIntegerField()

    class Meta(StoredCount.Meta):
        db_table = "counter_ledger_blocks"
        constraints = _one_total_for_each("project", "batch", "kind", "block")


class SlotCount(StoredCount):
    """A batch's slots by state. A leased one counts as open, so that a claim changes nothing here."""

    source = "crowd_slot"
    keys = {"batch": _id("batch"), "state": "CASE {row}.state WHEN 'leased' THEN 'open' ELSE {row}.state END"}
    # PostgreSQL parses this anew for each claim and submit, so it is kept short.
    has_changed = "OLD.state <> 'open' OR NEW.state <> 'leased' OR OLD.batch_id <> NEW.batch_id"

    batch = models.BigIntegerField()
    state = models.CharField(max_length=10)

    class Meta(StoredCount.Meta):
        db_table = "counter_slots"
        constraints = _one_total_for_each("batch", "state")


class ItemCount(StoredCount):
    source = "crowd_item"
    keys = {
        "project": _id("project"),
        "kind": "{row}.kind",
        "withdrawn": "{row}.withdrawn",
        "removed": "{row}.removed",
        "on_demand": "{row}.on_demand",
        "block": _BLOCK,
    }

    project = models.BigIntegerField()
    kind = models.CharField(max_length=30)
    withdrawn = models.BooleanField()
    removed = models.BooleanField()
    on_demand = models.BooleanField()
    block = models.BigIntegerField(default=0)

    class Meta(StoredCount.Meta):
        db_table = "counter_items"
        constraints = _one_total_for_each("project", "kind", "withdrawn", "removed", "on_demand", "block")


class BatchItemCount(StoredCount):
    source = "crowd_batchitem"
    keys = {"batch": _id("batch"), "block": f"{{row}}.item_id / {IDS_PER_BLOCK}"}

    batch = models.BigIntegerField()
    block = models.BigIntegerField(default=0, help_text="Of the items' ids.")

    class Meta(StoredCount.Meta):
        db_table = "counter_batch_items"
        constraints = _one_total_for_each("batch", "block")


class Digest(models.Model):
    """Each worker's sums over what their answers in a large batch say. See `crowd/counters/digests.py`."""

    batch = models.BigIntegerField(unique=True)
    fingerprint = models.CharField(max_length=64, help_text="A hash of the questions that the sums follow.")
    version = models.BigIntegerField(default=0, help_text="Rises with each write, so that overtaken work is dropped.")
    through = models.BigIntegerField(default=0, help_text="The sums hold the answers up to this id.")
    left_out = models.JSONField(default=list, help_text="The workers whose sums must be worked out again.")
    comparison = models.JSONField(default=dict)
    questions = models.JSONField(default=dict)

    class Meta:
        db_table = "counter_digests"


class DigestChange(models.Model):
    """A trigger's note that an answer has changed in a way that a digest may show."""

    batch = models.BigIntegerField(db_index=True)
    worker = models.BigIntegerField()
    answer = models.BigIntegerField()

    class Meta:
        db_table = "counter_digest_changes"
