from importlib import import_module

from django.apps import AppConfig


class SimulationsConfig(AppConfig):
    name = "simulations"

    def ready(self) -> None:
        # They register their job types.
        for module in ("simulations.job_types", "simulations.storage"):
            import_module(module)
