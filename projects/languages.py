"""The language that workers are addressed in, and a project's overrides of what is said to them.

An override is stored under its string's English text, with every placeholder written as {name}. It is a text, or for
a string with a count, a text for each of the language's plural categories.
"""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property, lru_cache

from django.conf import settings
from django.db.models import QuerySet
from django.utils import translation
from django.utils.translation import trans_real

from formats.text import MASK
from formats.words import base_language, locale_of
from projects.models import Override, Project

# The languages that have a catalogue, each with its own name for itself.
LANGUAGES = dict(settings.LANGUAGES)
SOURCE_LANGUAGE = settings.LANGUAGE_CODE
PLACEHOLDER = re.compile(r"\{(\w+)\}")
_PERCENT_PLACEHOLDER = re.compile(r"%\((\w+)\)[sd]")
_TRADITIONAL_CHINESE = {"hant", "tw", "hk", "mo"}
_CATEGORIES = ("zero", "one", "two", "few", "many", "other")

Text = str | dict[str, str]
# By language, and then by source.
Overrides = Mapping[str, Mapping[str, Text]]


def page_language(code: str) -> str:
    """Return the language of pages for a project's code: de for de-AT, and zh-hans for zh or zh-CN."""
    base, subtags = base_language(code), set(code.lower().split("-"))
    if base != "zh":
        return base
    return "zh-hant" if subtags & _TRADITIONAL_CHINESE and "hans" not in subtags else "zh-hans"


def name_of(language: str) -> str:
    """Return a language's own name for itself, or its code if that is unknown."""
    locale = locale_of(language)
    is_known = locale.language == base_language(language)
    return LANGUAGES.get(language) or (locale.display_name if is_known else None) or language


def is_model_translated(language: str) -> bool:
    return language in LANGUAGES and language != SOURCE_LANGUAGE


@lru_cache(maxsize=100)
def plural_categories(language: str) -> dict[str, list[int]]:
    """Return each plural category that the language has for counts, with those below 200 that fall in it."""
    category_of = locale_of(language).plural_form
    counts = {name: [count for count in range(200) if category_of(count) == name] for name in _CATEGORIES}
    return {name: found for name, found in counts.items() if found}


def plural_forms(translate: Callable[[int], str]) -> dict[str, str]:
    """Return a counted string in each plural category of the active language."""
    return {name: translate(counts[-1]) for name, counts in plural_categories(translation.get_language()).items()}


def forms_of(text: Text) -> dict[str, str]:
    """Return a text by plural category. That of a string without a count has the category ""."""
    return text if isinstance(text, dict) else {"": text}


def with_braces(message: str) -> str:
    """Return a catalogue's text as admins see and write it, with each placeholder as {name}."""
    return _PERCENT_PLACEHOLDER.sub(r"{\1}", message).replace("%%", "%")


def _written_like(message: str, text: str) -> str:
    """Return an override with its placeholders and percent signs as the code that shows `message` expects them."""
    placeholders = {match[1]: match[0] for match in _PERCENT_PLACEHOLDER.finditer(message)}
    if not placeholders and "%%" not in message:
        return text
    return PLACEHOLDER.sub(lambda match: placeholders.get(match[1], match[0]), text.replace("%", "%%"))


class _Catalogue:
    """Stands in for Django's active catalogue. It reads the overrides only when a string is first asked for."""

    def __init__(self, language: str, read_overrides: Callable[[], Overrides]) -> None:
        self.language, self.read_overrides = language, read_overrides
        self._standard = trans_real.translation(language if language in LANGUAGES else SOURCE_LANGUAGE)

    @cached_property
    def _texts(self) -> Mapping[str, Text]:
        return self.read_overrides().get(self.language, {})

    def to_language(self) -> str:
        return self.language

    def gettext(self, message: str) -> str:
        text = self._texts and self._texts.get(with_braces(message))
        return _written_like(message, text) if isinstance(text, str) else self._standard.gettext(message)

    def ngettext(self, singular: str, plural: str, count: int) -> str:
        forms = self._texts and self._texts.get(with_braces(plural))
        if isinstance(forms, dict) and (text := forms.get(locale_of(self.language).plural_form(count))):
            return _written_like(plural, text)
        return self._standard.ngettext(singular, plural, count)


def _set_catalogue(catalogue: object) -> None:
    # Django has no public way to set one of another class. It replaces `_active` when a test changes a setting.
    trans_real._active.value = catalogue  # type: ignore[attr-defined]


def activate(language: str, read_overrides: Callable[[], Overrides] = dict) -> None:
    """Switch to a language and its overrides, until the `using_language` around the caller ends."""
    _set_catalogue(_Catalogue(language, read_overrides))


@contextmanager
def using_language(language: str, read_overrides: Callable[[], Overrides] = dict) -> Iterator[None]:
    """Use a language within the block. Unlike Django's `override`, it then restores the earlier overrides too."""
    earlier = trans_real.catalog()
    activate(language, read_overrides)
    try:
        yield
    finally:
        _set_catalogue(earlier)


def using_project_language(project: Project) -> AbstractContextManager[None]:
    """Use a project's own language and overrides, as for a text that is stored for its workers."""
    return using_language(page_language(project.language), lambda: overrides_of([project]))


def note_project(project: Project) -> None:
    """Say which project a worker's request is about, so that one without overrides costs no query to learn that."""
    catalogue = trans_real.catalog()
    if isinstance(catalogue, _Catalogue) and not project.has_overrides:
        catalogue.read_overrides = dict


def overrides_of(projects: Collection[Project]) -> Overrides:
    """Return the overrides that all these projects have in common."""
    if not projects or not all(project.has_overrides for project in projects):
        return {}
    project_ids = {project.pk for project in projects}
    return read_overrides(Override.objects.filter(project__in=project_ids), len(project_ids))


def read_overrides(rows: QuerySet[Override], projects: int = 1) -> Overrides:
    """Return those of these overrides that are the same in this many projects."""
    texts: dict[tuple[str, str], list[Text]] = {}
    for language, source, text in rows.values_list("language", "source", "text"):
        texts.setdefault((language, source), []).append(text)
    overrides: dict[str, dict[str, Text]] = {}
    for (language, source), given in texts.items():
        if given.count(given[0]) == projects and all(_is_whole(source, one) for one in forms_of(given[0]).values()):
            overrides.setdefault(language, {})[source] = given[0]
    return overrides


def _is_whole(source: str, text: str) -> bool:
    """Return whether a stored text can still be used. An erasure may have changed part of it, even a placeholder."""
    return MASK not in text and not has_stray_braces(source, text)


def has_stray_braces(source: str, text: str) -> bool:
    """Return whether a text has a brace that the filling in of its source's placeholders would stumble on."""
    placeholders = [match[0] for match in PLACEHOLDER.finditer(source)]
    for placeholder in placeholders:
        text = text.replace(placeholder, "")
    return bool(placeholders) and ("{" in text or "}" in text)
