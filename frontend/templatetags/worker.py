import unicodedata
from datetime import datetime
from zoneinfo import ZoneInfo

from babel.dates import format_date
from django import template
from django.utils.html import format_html
from django.utils.safestring import SafeString
from django.utils.translation import get_language

from crowd.models import Batch
from formats.markdown import markdown_to_html
from formats.money import format_money
from formats.words import locale_of
from projects.models import Project

register = template.Library()

_STRONG = {"L": "ltr", "R": "rtl", "AL": "rtl"}


@register.filter
def local_money(amount: int, currency: str) -> str:
    return format_money(amount, currency, get_language() or "en")


@register.filter
def local_amounts(by_currency: dict[str, int]) -> str:
    return " + ".join(local_money(amount, currency) for currency, amount in by_currency.items())


@register.filter
def day_in(moment: datetime, project: Project) -> str:
    return format_date(moment.astimezone(ZoneInfo(project.time_zone)).date(), locale=locale_of(get_language()))


@register.filter
def direction(text: str) -> str:
    """Return a `dir` by the majority of strong letters. It is "auto" wherever the first letter agrees with them."""
    kinds = (unicodedata.bidirectional(character) for character in text if character.isalpha())
    sides = [_STRONG[kind] for kind in kinds if kind in _STRONG]
    others = [side for side in sides if side != sides[0]]
    return others[0] if len(others) * 2 > len(sides) else "auto"


@register.filter
def instructions(batch: Batch) -> SafeString:
    """Render the batch's instructions as workers see them."""
    text = batch.instructions
    if batch.plain_instructions:
        body = format_html('<p class="plain">{}</p>', text)
    else:
        body = SafeString(markdown_to_html(text))
    return format_html(
        '<div class="markdown" dir="{}" lang="{}">{}</div>', direction(text), batch.project.language, body
    )
