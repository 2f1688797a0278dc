from importlib import import_module

from django.apps import AppConfig

# They register their job types, formats and reports, in the order that these are offered.
_MODULES = (
    "freezing",
    *(f"exports.{name}" for name in ("hub", "copies", "published", "spreadsheets")),
    *(f"reports.{name}" for name in ("analysis", "leaks", "comparison")),
)


class ReleasesConfig(AppConfig):
    name = "releases"

    def ready(self) -> None:
        from crowd.identities import BEFORE_ERASURE
        from releases.worker_names import record_answers_naming

        for module in _MODULES:
            import_module(f"releases.{module}")
        BEFORE_ERASURE.append(record_answers_naming)
