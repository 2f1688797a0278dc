"""What an action on visits will do. It is shown first, and the action is refused if it has changed since."""

from dataclasses import dataclass

from django.db.models import QuerySet

from formats.money import format_money
from marketplaces.models import Entrance, Visit
from marketplaces.visits import with_amounts
from projects.etags import Facts


@dataclass(frozen=True)
class Effect:
    visits: list[int]
    # The sum of their rewards, in minor units.
    total: int
    currency: str
    facts: Facts


def effect_on(entrance: Entrance, visits: QuerySet[Visit], label: str, more: Facts | None = None) -> Effect:
    """Describe an action on these visits. `label` names the sum of their rewards."""
    currency = entrance.batch.project.currency
    amounts = dict(with_amounts(visits).order_by("id").values_list("pk", "amount"))
    total = sum(amounts.values())
    facts = {
        "Visits": len(amounts),
        label: format_money(total, currency),
        **(more or {}),
        "Which visits": list(amounts),
    }
    return Effect(list(amounts), total, currency, facts)
