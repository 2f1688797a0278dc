from importlib import import_module

from django.apps import AppConfig


class CrowdConfig(AppConfig):
    name = "crowd"

    def ready(self) -> None:
        # These register their job types.
        for module in ("crowd.filling", "crowd.filters.jobs", "crowd.imports", "crowd.review.bulk"):
            import_module(module)
        import_module("crowd.pay.currency")
        import_module("crowd.signals.refresh")

        from crowd.access import hand_over_workers
        from projects.members import HAND_OVERS

        HAND_OVERS.append(hand_over_workers)
