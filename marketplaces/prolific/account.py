"""A project's Prolific account: its encrypted API token, and the checks that come before any money moves."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime

from cryptography.fernet import Fernet, InvalidToken
from django.db import transaction
from django.db.models import QuerySet

from formats.money import format_money
from jobs.context import JobFailed
from jobs.models import UNFINISHED, Job
from marketplaces.models import Entrance, ProlificAccount
from marketplaces.prolific.client import ProlificClient, ProlificError, Study
from projects.actions import lock_project
from projects.credentials import cipher_for
from projects.errors import Conflict, invalid
from projects.etags import Facts, require_etag
from projects.models import Project, Staff, audit

CURRENCIES = ("GBP", "USD")
_NO_TOKEN = "This project has no Prolific API token. Save one first."


def _cipher() -> Fernet:
    # Stored tokens are encrypted under this salt, so it must not follow the module's name.
    return cipher_for("marketplaces.prolific.account")


def token_saved_at(project: Project) -> datetime | None:
    return ProlificAccount.objects.filter(project=project).values_list("saved_at", flat=True).first()


def account_facts(project: Project) -> Facts:
    return {"Token saved at": token_saved_at(project)}


@transaction.atomic
def save_account(actor: Staff, project: Project, token: str, currency: str, etag: str | None = None) -> ProlificAccount:
    project = lock_project(project.pk)
    require_etag(etag, account_facts(project))
    token, currency = token.strip().removeprefix("Token "), currency.upper()
    if not re.fullmatch("[!-~]{10,1000}", token):
        raise invalid("token", "This is not an API token: one has 10 or more ASCII characters, and no spaces.")
    if currency not in CURRENCIES:
        raise invalid("currency", f"A Prolific workspace pays in {' or '.join(CURRENCIES)}, and nothing is converted.")
    if currency != project.currency:
        raise invalid("currency", currency_mismatch(project, currency))
    values = {"sealed_token": _cipher().encrypt(token.encode()).decode(), "currency": currency}
    account, _ = ProlificAccount.objects.update_or_create(project=project, defaults=values)
    audit(actor, "prolific.save_token", project)
    return account


@transaction.atomic
def forget_account(actor: Staff, project: Project, etag: str | None = None) -> None:
    lock_project(project.pk)
    require_etag(etag, account_facts(project))
    ProlificAccount.objects.filter(project=project).delete()
    audit(actor, "prolific.forget_token", project)


def client_for(project_id: int, someone_waits: bool = False) -> ProlificClient:
    account = ProlificAccount.objects.filter(project=project_id).first()
    if account is None:
        raise ProlificError(_NO_TOKEN)
    try:
        return ProlificClient(_cipher().decrypt(account.sealed_token).decode(), someone_waits)
    except InvalidToken:
        raise ProlificError("The server's secret key has changed. Save the Prolific API token again.") from None


@contextmanager
def failures_as_conflicts() -> Iterator[None]:
    """Refuse a request, with Prolific's reason, if a call that it waits for fails."""
    try:
        yield
    except ProlificError as error:
        raise Conflict("prolific", str(error)) from None


def require_account(project: Project) -> None:
    account = ProlificAccount.objects.filter(project=project).first()
    if account is None:
        raise Conflict("no_token", _NO_TOKEN)
    if account.currency != project.currency:
        raise Conflict("other_currency", currency_mismatch(project, account.currency))


def payment_jobs(project: Project) -> QuerySet[Job]:
    return project.jobs.filter(type__in=["prolific_approve", "prolific_bonuses"]).order_by("-id")


def lock_for_payment(project_id: int) -> Project:
    """Lock and return the project, unless a payment job is under way: Prolific wants one request at a time."""
    project = lock_project(project_id)
    require_account(project)
    if payment_jobs(project).filter(state__in=UNFINISHED).exists():
        raise Conflict("busy", "Another job is talking to Prolific for this project. Wait for it to end.")
    return project


def currency_mismatch(project: Project, currency: str) -> str:
    return (
        f"The project counts in {project.currency} and the workspace pays in {currency}. "
        "Amounts are never converted, so the two must be the same."
    )


def require_same_currency(study: Study, project: Project) -> None:
    if study.currency != project.currency:
        raise JobFailed(currency_mismatch(project, study.currency))


def require_same_reward(study: Study, entrance: Entrance) -> None:
    """Fail unless the study pays the entrance's reward.

    A reward that is recorded as too small is paid again as a bonus, and one too large leaves earnings unpaid.
    """
    project = entrance.batch.project
    require_same_currency(study, project)
    if study.reward != entrance.reward:
        theirs, ours = (format_money(amount or 0, project.currency) for amount in (study.reward, entrance.reward))
        raise JobFailed(
            f"The study's reward on Prolific is {theirs}, and this entrance's is {ours}. Nothing was paid or recorded. "
            "Save the right reward in the entrance's settings, and correct any visits that began with a wrong one."
        )
