"""A project's sections, and the tabs within each."""

from dataclasses import dataclass

from django.urls import reverse

from projects.models import Project

# Each tab is a label and the name of its page. A section's link leads to its first tab.
_FOR_ADMINS_FIRST = {
    "Overview": {"Overview": "project"},
    "Data": {"Imports": "data", "Dialogs": "dialogs"},
    "Batches": {"Batches": "batches", "Entrances": "entrances", "Onboarding": "onboardings", "Consent": "consent"},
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
    "Runs": {"Runs": "runs", "Grids": "grids"},
    "Jobs": {"Jobs": "jobs"},
}
_FOR_ADMINS_LAST = {"Members": {"Members": "members"}}

# Pages whose path does not begin with that of their tab, by the first part of their path.
_BELONGS_TO = {"items": "data", "workers": "pilot"}


@dataclass(frozen=True)
class Link:
    label: str
    url: str
    is_current: bool


def project_links(project: Project, path: str, is_admin: bool) -> tuple[list[Link], list[Link]]:
    """The sections, and the tabs of the current one if it has several."""

    def url_of(page: str) -> str:
        return reverse(f"console:{page}", args=[project.pk])

    sections = {**_FOR_ADMINS_FIRST, **_FOR_ALL, **_FOR_ADMINS_LAST} if is_admin else _FOR_ALL
    if home := _BELONGS_TO.get(path.removeprefix(url_of("project")).partition("/")[0]):
        path = url_of(home)
    urls = {page: url_of(page) for tabs in sections.values() for page in tabs.values()}
    current = max(
        (page for page, url in urls.items() if path.startswith(url)), key=lambda page: len(urls[page]), default=""
    )
    links = [Link(label, urls[next(iter(tabs.values()))], current in tabs.values()) for label, tabs in sections.items()]
    tabs = next((tabs for tabs in sections.values() if current in tabs.values() and len(tabs) > 1), {})
    return links, [Link(label, urls[page], page == current) for label, page in tabs.items()]
