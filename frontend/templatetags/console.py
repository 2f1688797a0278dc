from typing import Any

from django import template
from django.urls import reverse
from django.utils.html import format_html

from crowd.kinds import KINDS, filterable_fields
from formats.money import format_money

register = template.Library()


@register.simple_tag(takes_context=True)
def nav_link(context: Any, label: str, page: str, *also_current_on: str) -> str:
    """A link to a console page, of the present project if that page needs one."""
    in_project = page not in ("projects", "workers", "whitelists", "account")
    url = reverse(f"console:{page}", args=[context["project"].pk] if in_project else [])
    is_current = context["request"].resolver_match.url_name in (page, *also_current_on)
    return format_html('<a href="{}" aria-current="{}">{}</a>', url, "page" if is_current else "false", label)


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
