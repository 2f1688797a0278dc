from importlib import import_module

from django.apps import AppConfig


class MarketplacesConfig(AppConfig):
    name = "marketplaces"

    def ready(self) -> None:
        # These register their job types, and what crowd asks of them.
        for module in ("rewards", "reconciling", "payment_details"):
            import_module(f"marketplaces.{module}")
        for module in ("approval", "bonuses", "erasing"):
            import_module(f"marketplaces.prolific.{module}")

        from crowd.dashboard.finish_estimate import OPEN_ENTRANCES
        from crowd.sweeping import register_sweep_step
        from marketplaces.prolific.groups import finish_group_removals
        from marketplaces.visits import end_abandoned_visits

        register_sweep_step(end_abandoned_visits)
        register_sweep_step(finish_group_removals)
        OPEN_ENTRANCES.append(lambda batch: any(entrance.admits for entrance in batch.entrances.all()))
