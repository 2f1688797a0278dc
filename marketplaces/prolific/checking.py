"""Comparing a study, as Prolific has it now, with its entrance, and finding its price."""

from collections.abc import Iterator
from dataclasses import dataclass
from urllib.parse import parse_qs, urlsplit

from formats.money import format_money
from marketplaces.entrances import CODE_SETTINGS, SETTING_LABELS, entrances_to, require_kind
from marketplaces.models import Entrance, EntranceKind, PublicationState
from marketplaces.prolific.account import CURRENCIES, client_for, currency_mismatch, failures_as_conflicts
from marketplaces.prolific.client import AUTOMATIC_APPROVAL, UNPUBLISHED, Study
from marketplaces.prolific.planning import answers_wanted, least_reward
from marketplaces.visits import batches_behind

_OWN_MACHINE = ("localhost", "127.0.0.1", "::1")


@dataclass(frozen=True)
class StudyCheck:
    entrance: Entrance
    study: Study
    # What all of its places cost, with Prolific's fees and tax, in minor units.
    price: int
    # The differences that would turn participants away or pay them wrongly. Any of them stops publishing.
    problems: list[str]
    warnings: list[str]


def check_study(entrance: Entrance, url: str) -> StudyCheck:
    """Read the study from Prolific, and compare it with the entrance, whose address is `url`."""
    require_kind(entrance, EntranceKind.PROLIFIC)
    with failures_as_conflicts():
        prolific = client_for(entrance.batch.project_id, someone_waits=True)
        study = prolific.study(entrance.study_id)
        price = prolific.price(study)
    problems = [*_pay_problems(entrance, study), *_url_problems(study, url), *_code_problems(entrance, study)]
    return StudyCheck(entrance, study, price, problems, list(_warnings(entrance, study, url)))


def _pay_problems(entrance: Entrance, study: Study) -> Iterator[str]:
    project = entrance.batch.project
    if study.currency != project.currency or study.currency not in CURRENCIES:
        yield currency_mismatch(project, study.currency)
        return
    theirs, ours = (format_money(amount or 0, study.currency) for amount in (study.reward, entrance.reward))
    if study.reward != entrance.reward:
        yield f"The study's reward is {theirs}, and the entrance's is {ours}."
    if study.reward < (least := least_reward(study.minutes, study.currency)):
        least_shown = format_money(least, study.currency)
        yield f"Prolific asks for at least {least_shown} for {study.minutes:,} minutes, and the reward is {theirs}."


def _url_problems(study: Study, url: str) -> Iterator[str]:
    ours = urlsplit(url)
    address, _mark, query = study.url.partition("?")
    if address != url.partition("?")[0]:
        yield "The study's URL is not this entrance's. Copy it from the entrance's page."
    elif lacking := [name for name, blank in parse_qs(ours.query).items() if blank != parse_qs(query).get(name)]:
        yield f"The study's URL does not pass on {', '.join(lacking)}. Copy it from the entrance's page."


def _code_problems(entrance: Entrance, study: Study) -> Iterator[str]:
    for setting in CODE_SETTINGS:
        if (code := getattr(entrance, setting)) and code not in study.codes:
            yield f"The study has no completion code {code}, which is the entrance's {SETTING_LABELS[setting].lower()}."
    for code, actions in study.codes.items():
        if AUTOMATIC_APPROVAL in actions:
            yield f"The code {code} approves by itself, so it pays anyone who learns it. Set it to manual review."


def _warnings(entrance: Entrance, study: Study, url: str) -> Iterator[str]:
    if urlsplit(url).hostname in _OWN_MACHINE:
        yield "The study's URL works only on this computer. Set DEIXIS_PUBLIC_URL to an address that others can reach."
    if study.status != UNPUBLISHED:
        return
    answers, wanted = entrance.answers_per_visit or 0, answers_wanted(entrance.batch)
    if wanted and (study.places - 1) * answers >= wanted:
        yield (
            f"Its places ask for {study.places * answers:,} answers, and the batch wants {wanted:,}. "
            "A visit that runs out of work still earns the whole reward."
        )
    others = entrances_to(entrance.batch).exclude(pk=entrance.pk)
    if other := others.filter(publications__state__in=[PublicationState.PUBLISHED, PublicationState.UNKNOWN]).first():
        yield f"The study “{other.name}” has already been sent out for this batch. This one is paid for as well."
    batches = batches_behind(entrance)
    if (beyond := answers * max(batch.rate for batch in batches) - study.reward) > 0:
        total = format_money(beyond * study.places, entrance.batch.project.currency)
        yield f"A visit's answers earn more than its reward. Up to {total} will be owed as bonuses, beyond the price."
    if any(batch.whitelist_id for batch in batches) and not study.has_allowlist:
        yield "The batch has a whitelist, and the study is not limited to a list. Others will be turned away."
