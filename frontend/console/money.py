from decimal import Decimal
from typing import Any

from django import forms

from formats.money import to_major, to_minor


class MoneyField(forms.DecimalField):
    """Typed as people write it, 0.25, and cleaned to minor units, 25."""

    def __init__(self, currency: str, label: str, **options: Any) -> None:
        super().__init__(label=f"{label} ({currency})", max_digits=12, **options)
        self.currency = currency

    def prepare_value(self, value: Any) -> Any:
        return to_major(value, self.currency) if isinstance(value, int) else value

    def clean(self, value: Any) -> int | None:
        amount: Decimal | None = super().clean(value)
        try:
            return None if amount is None else to_minor(amount, self.currency)
        except ValueError as error:
            raise forms.ValidationError(str(error)) from error
