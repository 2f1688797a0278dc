from importlib import import_module

from django.apps import AppConfig


class ModelingConfig(AppConfig):
    name = "modeling"

    def ready(self) -> None:
        # They register their job types and their report.
        for module in ("modeling.training_job", "modeling.relevance.job", "modeling.topics_report"):
            import_module(module)
