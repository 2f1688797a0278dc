"""Entrances and marketplaces."""

from django.urls import URLPattern, URLResolver

within_project: list[URLPattern | URLResolver] = []
urlpatterns: list[URLPattern | URLResolver] = []
