from importlib import import_module

from django.apps import AppConfig


class DeixisConfig(AppConfig):
    name = "deixis"

    def ready(self) -> None:
        # Not in the package's __init__, which `deixis read` imports without Django.
        import_module("deixis.celery")
