from datetime import datetime
from zoneinfo import ZoneInfo

from babel.dates import format_date
from django import template
from django.utils.translation import get_language

from formats.money import format_money
from projects.models import Project

register = template.Library()


@register.filter
def local_money(amount: int, currency: str) -> str:
    return format_money(amount, currency, get_language() or "en")


@register.filter
def local_amounts(by_currency: dict[str, int]) -> str:
    return " + ".join(local_money(amount, currency) for currency, amount in by_currency.items())


@register.filter
def day_in(moment: datetime, project: Project) -> str:
    return format_date(moment.astimezone(ZoneInfo(project.time_zone)).date(), locale=get_language())
