from django.apps import AppConfig
from django.urls import register_converter
from django.urls.converters import IntConverter

# A number of at most this many digits fits a 64-bit column.
MAX_NUMBER_DIGITS = 18
ID_PATTERN = f"[0-9]{{1,{MAX_NUMBER_DIGITS}}}"


class IdConverter(IntConverter):
    regex = ID_PATTERN


class ProjectsConfig(AppConfig):
    name = "projects"

    def ready(self) -> None:
        register_converter(IdConverter, "id")
