from typing import Any

from django import template

from crowd.models import Participant
from crowd.participants import pause_facts
from crowd.signals.checks import ON_REQUEST, SIGNALS
from crowd.signals.limits import ALARM, HIGH
from crowd.signals.reasons import as_percent

register = template.Library()
register.filter("suspicion_percent", as_percent)
register.filter("pause_facts", pause_facts)


@register.filter
def signal_figures(participant: Participant) -> list[dict[str, Any]]:
    """Every signal in a fixed order. One that could not be judged has only its label."""
    shown = [name for name in SIGNALS if name in participant.signals or name not in ON_REQUEST]
    return [{**participant.signals.get(name, {}), "label": SIGNALS[name]} for name in shown]


@register.filter
def suspicion_level(suspicion: float) -> str:
    return "high" if suspicion >= HIGH else "raised" if suspicion >= ALARM else "low"
