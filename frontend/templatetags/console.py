"""The console's navigation, and the tags and filters that its pages share."""

from dataclasses import dataclass
from typing import Any

from django import template
from django.urls import reverse
from django.utils.html import format_html

from crowd.kinds import KINDS, filterable_fields
from crowd.models import Participant
from crowd.quality.ranking import format_suspicion
from crowd.quality.signal_parameters import FLAGGED_SUSPICION, HIGH_SUSPICION, OPTIONAL_SIGNALS, SIGNALS
from crowd.workers.pausing import pause_facts
from formats.money import format_money
from projects.etags import Facts, etag_of
from projects.models import Project

register = template.Library()
register.filter("suspicion_percent", format_suspicion)
register.filter("pause_facts", pause_facts)


# Each tab is a label and the name of its page. A section's link leads to its first tab.
_FOR_ADMINS_FIRST = {
    "Overview": {"Overview": "project"},
    "Data": {"Imports": "data", "Gallery": "gallery", "Dialogs": "dialogs", "Erasures": "erasures"},
    "Batches": {
        "Batches": "batches",
        "Entrances": "entrances",
        "Onboarding": "onboardings",
        "Consent": "consent",
        "Workers’ text": "strings",
    },
    "Review": {
        "Queue": "queue",
        "By worker": "pilot",
        "Ranking": "ranking",
        "Relevance": "relevance",
        "Writers": "writers",
        "Answers": "answers",
        "Flags": "flags",
        "Filters": "filters",
        "Audits": "audits",
        "Decisions": "decisions",
    },
    "Pay": {"Balances": "pay", "Payouts": "payouts", "Ledger": "ledger", "Settings": "project_settings"},
}
_FOR_ALL = {
    "Simulations": {"Simulations": "simulations"},
    "Releases": {"Releases": "releases"},
    "Runs": {
        "Runs": "runs",
        "Grids": "grids",
        "Learning curves": "learning_curves",
        "Zero-shot": "new_zero_shot_run",
        "Upload predictions": "upload_predictions",
        "Endpoints": "endpoints",
    },
    "Jobs": {"Jobs": "jobs"},
}
_FOR_ADMINS_LAST = {"Events": {"Events": "events", "Webhooks": "webhooks"}, "Members": {"Members": "members"}}

# Pages whose path does not begin with that of their tab, by the first part of their path.
_BELONGS_TO = {"pictures": "gallery", "workers": "pilot"}


@dataclass(frozen=True)
class NavigationLink:
    label: str
    url: str
    is_current: bool


def project_links(project: Project, path: str, is_admin: bool) -> tuple[list[NavigationLink], list[NavigationLink]]:
    """Return the links to a project's sections, and to the tabs of the current one if it has several."""

    def url_of(page: str) -> str:
        return reverse(f"console:{page}", args=[project.pk])

    sections = {**_FOR_ADMINS_FIRST, **_FOR_ALL, **_FOR_ADMINS_LAST} if is_admin else _FOR_ALL
    first_part = path.removeprefix(url_of("project")).partition("/")[0]
    if first_part in _BELONGS_TO:
        path = url_of(_BELONGS_TO[first_part])
    urls = {page: url_of(page) for tabs in sections.values() for page in tabs.values()}
    # The overview's URL begins every other, so the longest that matches is the current page's.
    matching = [page for page, url in urls.items() if path.startswith(url)]
    current = max(matching, key=lambda page: len(urls[page]), default="")
    section_links, tab_links = [], []
    for section, tabs in sections.items():
        pages = list(tabs.values())
        section_links.append(NavigationLink(section, urls[pages[0]], current in pages))
        if current in pages and len(pages) > 1:
            tab_links = [NavigationLink(label, urls[page], page == current) for label, page in tabs.items()]
    return section_links, tab_links


@register.simple_tag(takes_context=True)
def nav_link(context: Any, label: str, page: str) -> str:
    """Link to a console page that all projects share."""
    url, path = reverse(f"console:{page}"), context["request"].path
    is_current = path == url or (page != "projects" and path.startswith(url))
    return format_html('<a href="{}" aria-current="{}">{}</a>', url, "page" if is_current else "false", label)


@register.inclusion_tag("console/parts/project_navigation.html", takes_context=True)
def project_navigation(context: Any) -> dict[str, Any]:
    sections, tabs = project_links(context["project"], context["request"].path, context["user"].is_admin)
    return {"project": context["project"], "sections": sections, "tabs": tabs}


@register.simple_tag
def etag_field(facts: Facts) -> str:
    return format_html('<input type="hidden" name="etag" value="{}">', etag_of(facts))


@register.simple_tag
def kind_stylesheets() -> list[str]:
    return sorted({kind.stylesheet for kind in KINDS.values()})


@register.filter
def money(amount: int | None, currency: str) -> str:
    return "–" if amount is None else format_money(amount, currency)


@register.filter
def percent(fraction: float | None, places: int = 0) -> str:
    return "–" if fraction is None else f"{fraction:.{places}%}"


@register.filter
def words(name: str) -> str:
    return name.replace("_", " ")


@register.filter
def field_label(name: str) -> str:
    return filterable_fields().get(name, name)


@register.filter
def signal_figures(participant: Participant) -> list[dict[str, Any]]:
    """Return a participant's signals in a fixed order. One that could not be judged has only its label."""
    shown = [name for name in SIGNALS if name in participant.signals or name not in OPTIONAL_SIGNALS]
    return [{**participant.signals.get(name, {}), "label": SIGNALS[name]} for name in shown]


@register.filter
def suspicion_level(suspicion: float) -> str:
    if suspicion >= HIGH_SUSPICION:
        return "high"
    return "raised" if suspicion >= FLAGGED_SUSPICION else "low"
