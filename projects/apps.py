from django.apps import AppConfig
from django.urls import register_converter
from django.urls.converters import IntConverter

# Bounded, so that every id in a path fits a 64-bit column.
ID_PATTERN = "[0-9]{1,18}"


class IdConverter(IntConverter):
    regex = ID_PATTERN


register_converter(IdConverter, "id")


class ProjectsConfig(AppConfig):
    name = "projects"
