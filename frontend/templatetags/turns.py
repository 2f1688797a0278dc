from typing import Any

from django import template

register = template.Library()


@register.filter
def turns(item: dict[str, Any]) -> list[tuple[str, str]]:
    """Return what was said and what was done in each turn of a presented item's dialogue."""
    return list(zip([*item["history"], item["utterance"]], item["history_actions"], strict=True))
