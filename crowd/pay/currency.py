"""Rates and ledger entries fix their project's currency."""

from crowd.models import Lease
from projects.actions import AMOUNT_KEEPERS
from projects.models import Project


def _keeps_amounts(project: Project) -> bool:
    # Unpaid work leaves earnings of zero, which are the same in every currency.
    promised = Lease.objects.filter(batch__project=project, rate__gt=0)
    return project.batches.filter(rate__gt=0).exists() or project.ledger.exclude(amount=0).exists() or promised.exists()


AMOUNT_KEEPERS.append(_keeps_amounts)
