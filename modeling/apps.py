from importlib import import_module

from django.apps import AppConfig


class ModelingConfig(AppConfig):
    name = "modeling"

    def ready(self) -> None:
        # It registers its job type.
        import_module("modeling.training")
