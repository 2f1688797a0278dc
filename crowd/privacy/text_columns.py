"""Every column in which text can lie, and reading and rewriting the text in it.

The columns are found from the models, so a new one is searched unless it is named here as one that must not be.
"""

import json
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

from django.apps import apps
from django.contrib.sessions.models import Session
from django.db import IntegrityError, models, transaction
from django.db.models import Q, QuerySet
from django.db.models.functions import Cast
from django.db.models.lookups import In

from crowd import sql
from crowd.access import workers_of
from crowd.filters.re2_patterns import PatternError, compiled_size
from crowd.models import Batch, FilterHit, LedgerEntry, RuleSet, Whitelist, WhitelistChange, Worker
from crowd.models.imports import STORED_FILES, ImportNote
from formats.text import MASK, squeeze
from projects.models import AuditEvent, Project

Replace = Callable[[str], str]
Model = type[models.Model]

# Columns and JSON keys of these names hold Deixis's own codes, hashes and file names, which a passage may equal.
_CODE_NAMES = """
    act action assignment channel code completed_code content_hash currency decided_as digest domain encoding etag
    except_fields failed_check_code field fields file files fingerprint fixed_code flow format group_id habits judged
    kind language marks media mode name_encoding no_consent_code norms parities participant_id path phase prolific_id
    pseudonym_salt recipe renderer renderers sealed_token settings sha256 side size source_ids source_sha256 speaker
    speakers speech split state status storage_folder storage_name storage_names stored_catalogue stored_domain
    stored_lines study_id system task template_encoding time_zone timing type verdict
"""
_CODES = frozenset(_CODE_NAMES.split())
_LEFT_ALONE = {
    # Workers are paid by these. They go when the worker withdraws.
    "crowd.Worker.name",
    "crowd.Worker.former_names",
    "marketplaces.PaymentDetails.reply",
    # A change to an answer's data must redo what follows from it, so answers are rewritten whole.
    "crowd.Answer.data",
    "crowd.Answer.search_text",
    "crowd.Answer.corrected",
    "crowd.Answer.hold",
    # These must match a release's files, with which `releases` rewrites them.
    "releases.Release.manifest",
    "releases.Release.contributors",
    "releases.Output.result",
    # It is Deixis's own text, by which an override is found.
    "projects.Override.source",
    # A second import knows a dialog by this.
    "paraphrase.Dialog.name",
    # Undoing an import, and finishing or checking an erasure, go by these.
    "crowd.ImportNote.subject",
    "crowd.Erasure.details",
    "crowd.ErasedText.passage",
    "crowd.ErasedText.quotes",
    # These hold only numbers.
    "crowd.Digest.comparison",
    "crowd.Digest.left_out",
    "crowd.Digest.questions",
    # These hold ids, codes, encrypted secrets and a receiver's address, which a change would break.
    "webhooks.Event.data",
    "webhooks.Webhook.events",
    "webhooks.Webhook.sealed_old_secret",
    "webhooks.Webhook.sealed_secret",
    "webhooks.Webhook.url",
}
_ROWS_AT_ONCE = 2000


class Column(NamedTuple):
    rows: QuerySet[Any]
    name: str


def text_fields(model: Model) -> list[str]:
    """Return the names of a model's fields that can hold what someone wrote."""
    return [
        field.name
        for field in model._meta.concrete_fields
        if isinstance(field, models.CharField | models.TextField | models.JSONField)
        and not (field.choices or field.unique or field.name in _CODES)
        and f"{model._meta.label}.{field.name}" not in _LEFT_ALONE
    ]


def text_columns(projects: Collection[Project]) -> list[Column]:
    """Return the columns of text in the records of these projects, of their workers and of their whitelists."""
    if not projects:
        return []
    workers = Worker.objects.filter(Q(*(Q(pk__in=workers_of(one).values("pk")) for one in projects), _connector=Q.OR))
    changed = WhitelistChange.objects.filter(worker__in=workers).values("whitelist")
    lists = Q(pk__in=changed) | Q(pk__in=Batch.objects.filter(project__in=projects).values("whitelist"))
    shared: dict[Model, Q] = {
        Worker: Q(pk__in=workers),
        Whitelist: lists,
        WhitelistChange: Q(whitelist__in=Whitelist.objects.filter(lists)),
        AuditEvent: Q(project__in=projects) | Q(project=None),
        ImportNote: Q(record__project__in=projects) & ~Q(subject=STORED_FILES),
    }
    columns = []
    for model in apps.get_models():
        if (names := text_fields(model)) and (own := shared.get(model) or _owned_by(projects, model)):
            rows = model._base_manager.filter(own)
            columns += [Column(rows, name) for name in names]
    return columns


def _owned_by(projects: Collection[Project], model: Model) -> Q | None:
    path, ids = path_to_project(model), [project.pk for project in projects]
    if path and path.endswith(("answer__project", "item__project")):
        # SQLite would otherwise start from each of the project's answers or items, to find a few drafts or corrections.
        return Q(In(sql.unindexed(path), ids))
    return Q(**{f"{path}__in": ids}) if path else None


@cache
def path_to_project(model: Model) -> str | None:
    """Return the shortest lookup from a model to the project that owns its rows."""
    if model is Project:
        return "pk"
    # A job's project may be empty, but a job that has one is that project's.
    if any(field.name == "project" for field in model._meta.concrete_fields):
        return "project"
    links = [field for field in model._meta.concrete_fields if isinstance(field, models.ForeignKey) and not field.null]
    paths = [f"{link.name}__{rest}" for link in links if (rest := path_to_project(link.related_model))]
    return min(paths, key=lambda path: path.count("__"), default=None)


def cells_of(column: Column) -> Iterator[tuple[Any, Any]]:
    """Yield the key and value of each row that is not empty. No query stays open, so the caller may write."""
    return _cells(column, column.name)


def cells_that_may_hold(column: Column, passages: Collection[str]) -> Iterator[tuple[Any, Any]]:
    """Yield those of `cells_of` that have a passage once squeezed, or an escape that could hide one."""
    squeezed = list(map(squeeze, passages))
    is_json = isinstance(column.rows.model._meta.get_field(column.name), models.JSONField)
    for pk, text in _cells(column, Cast(column.name, models.TextField())):
        if text and ("\\" in text or any(map(squeeze(text).__contains__, squeezed))):
            yield pk, json.loads(text) if is_json else text


def _cells(column: Column, value: str | Cast) -> Iterator[tuple[Any, Any]]:
    rows = column.rows.exclude(**{column.name: ""}).order_by("pk").values_list("pk", value)
    chunk = list(rows[:_ROWS_AT_ONCE])
    while chunk:
        yield from chunk
        chunk = list(rows.filter(pk__gt=chunk[-1][0])[:_ROWS_AT_ONCE]) if len(chunk) == _ROWS_AT_ONCE else []


def texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for member in value.values() if isinstance(value, dict) else value:
            yield from texts_in(member)


def text_of(value: Any) -> str:
    """Return all the text in an answer's data, or in one field of it."""
    return value if isinstance(value, str) else "\n".join(texts_in(value))


def replaced_in(value: Any, replace: Replace) -> Any:
    """Return a text or a JSON value with `replace` applied to each text in it."""
    if isinstance(value, str):
        return replace(value)
    if isinstance(value, list):
        return [replaced_in(member, replace) for member in value]
    if isinstance(value, dict):
        return {
            replaced_key(key, replace): member if is_code(key, value) else replaced_in(member, replace)
            for key, member in value.items()
        }
    return value


def replaced_key(key: str, replace: Replace) -> str:
    """Return a JSON key, replaced unless it is a field's name. Hits, for one, are counted under their rules' names."""
    return key if key.isascii() and (key.isdecimal() or (key.isidentifier() and key.islower())) else replace(key)


def is_code(key: str, record: dict[str, Any]) -> bool:
    # A question's name is the key of its answers, so it must stay as they do.
    if (key == "name" and {"type", "required"} <= record.keys()) or (key == "question" and "choice" in record):
        return True
    return key in _CODES and not any(" " in text for text in texts_in(record[key]))


def changed_cell(value: Any, change: Callable[[Any], Any]) -> Any:
    """Apply `change` to a cell. Drafts and dialogs are JSON in a text column, where escapes would hide a passage."""
    if isinstance(value, str) and value.startswith(("{", "[", '"')):
        with suppress(ValueError, RecursionError):
            parsed = json.loads(value)
            changed = change(parsed)
            if changed == parsed:
                return value
            # Half a surrogate pair, which a draft may hold, can be stored only as an escape.
            return json.dumps(changed, ensure_ascii=value.isascii())
    return change(value)


@transaction.atomic
def rewrite_cell(column: Column, pk: Any, change: Callable[[Any], Any]) -> None:
    """Apply `change` to a row's present value. The row is locked, so that no write in between is lost."""
    model = column.rows.model
    row = model._base_manager.filter(pk=pk)
    for before in row.select_for_update(no_key=True).values_list(column.name, flat=True):
        if (value := changed_cell(before, change)) == before:
            return
        if limit := model._meta.get_field(column.name).max_length:
            value = value[:limit]
        if model is RuleSet and column.name == "rules":
            value = _usable_rules(before, value)
        if model is LedgerEntry:
            LedgerEntry.objects.filter(pk=pk).rewrite_note(value)
        elif model is FilterHit:
            _rename_hit(pk, value)
        else:
            row.update(**{column.name: value})


def _rename_hit(pk: int, rule: str) -> None:
    try:
        with transaction.atomic():
            FilterHit.objects.filter(pk=pk).update(rule=rule)
    except IntegrityError:
        # Two rules' names have become one, and the answer has that hit already.
        FilterHit.objects.filter(pk=pk).delete()


def _usable_rules(before: list[dict[str, Any]], rules: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Return rewritten rules with names that still differ, and patterns that still compile."""
    names = set()
    for number, (old, rule) in enumerate(zip(before, rules, strict=True), 1):
        while rule["name"] in names:
            rule["name"] = f"{rule['name'][:90]} ({number})"
        names.add(rule["name"])
        for key in ("values", "unless") if rule["type"] == "pattern" else ("unless",):
            if rule.get(key) != old.get(key):
                rule[key] = [pattern if _compiles(pattern) else MASK * len(pattern) for pattern in rule[key]]
    return rules


def _compiles(pattern: str) -> bool:
    try:
        compiled_size(pattern)
    except PatternError:
        return False
    return True


def rewrite_waiting_messages(replace: Replace) -> None:
    """Rewrite the console's messages that have yet to be shown. Those too long for a cookie wait in the session."""
    for session in Session.objects.iterator():
        data = session.get_decoded()
        messages = data.get("_messages", "")
        if (changed := changed_cell(messages, lambda value: replaced_in(value, replace))) != messages:
            Session.objects.save(session.pk, data | {"_messages": changed}, session.expire_date)
