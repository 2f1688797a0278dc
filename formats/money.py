"""Converting and formatting money. Amounts are whole numbers of a minor unit: cents for USD, yen for JPY."""

from decimal import Decimal

from babel import numbers

from formats.words import locale_of


def is_currency(code: str) -> bool:
    return numbers.is_currency(code)


def decimal_places(currency: str) -> int:
    return numbers.get_currency_precision(currency)


def to_major(amount: int, currency: str) -> Decimal:
    return Decimal(amount).scaleb(-decimal_places(currency))


def to_minor(amount: Decimal, currency: str) -> int:
    """Return an amount in minor units. A fraction of one raises ValueError, as money is never rounded silently."""
    minor = amount.scaleb(decimal_places(currency))
    if minor != minor.to_integral_value():
        raise ValueError(f"The smallest step in {currency} is {to_major(1, currency)}.")
    return int(minor)


def format_money(amount: int, currency: str, language: str = "en") -> str:
    return numbers.format_currency(to_major(amount, currency), currency, locale=locale_of(language))
