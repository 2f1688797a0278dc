from typing import Any

from django import template
from django.urls import reverse
from django.utils.html import format_html

from crowd.kinds import KINDS, filterable_fields
from formats.money import format_money
from frontend.console.navigation import project_links
from projects.etags import Facts, etag_of

register = template.Library()


@register.simple_tag(takes_context=True)
def nav_link(context: Any, label: str, page: str) -> str:
    """A link to a console page that all projects share."""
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
    return filterable_fields()[name]
