from importlib import import_module

from django.apps import AppConfig


class ModelingConfig(AppConfig):
    name = "modeling"

    def ready(self) -> None:
        # They register their job types and their report.
        for module in ("modeling.training", "modeling.relevance.job", "modeling.topics"):
            import_module(module)
