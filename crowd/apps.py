from importlib import import_module

from django.apps import AppConfig


class CrowdConfig(AppConfig):
    name = "crowd"

    def ready(self) -> None:
        # These register their job types.
        for module in ("crowd.batches.opening", "crowd.filters.jobs", "crowd.imports.job", "crowd.review.bulk"):
            import_module(module)
        import_module("crowd.pay.ledger")
        import_module("crowd.quality.refresh")

        from crowd.access import hand_over_workers
        from projects.staff_members import HAND_OVERS

        HAND_OVERS.append(hand_over_workers)
