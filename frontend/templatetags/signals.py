from typing import Any

from django import template

from crowd.models import Participant
from crowd.quality.ranking import format_suspicion
from crowd.quality.signals import FLAGGED_SUSPICION, HIGH_SUSPICION, OPTIONAL_SIGNALS, SIGNALS
from crowd.workers.pausing import pause_facts

register = template.Library()
register.filter("suspicion_percent", format_suspicion)
register.filter("pause_facts", pause_facts)


@register.filter
def signal_figures(participant: Participant) -> list[dict[str, Any]]:
    """Every signal in a fixed order. One that could not be judged has only its label."""
    shown = [name for name in SIGNALS if name in participant.signals or name not in OPTIONAL_SIGNALS]
    return [{**participant.signals.get(name, {}), "label": SIGNALS[name]} for name in shown]


@register.filter
def suspicion_level(suspicion: float) -> str:
    return "high" if suspicion >= HIGH_SUSPICION else "raised" if suspicion >= FLAGGED_SUSPICION else "low"
