"""Listing the strings that workers see, and checking and storing a project's overrides of them."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from babel.messages.mofile import read_mo
from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils.translation import gettext, ngettext

from crowd.batches.editing import replace_instructions, translated_instructions, usual_instructions
from formats.text import MASK, is_storable, normalise
from projects import languages
from projects.actions import lock_project
from projects.errors import invalid
from projects.etags import Facts, etag_of, require_etag
from projects.languages import PLACEHOLDER, Text, forms_of, with_braces
from projects.models import Override, Project, Staff, audit

MAX_OVERRIDE_LENGTH = 1000
# These are shown where no project is known, so no override could reach them.
OUTSIDE_PROJECTS = (
    "Too many attempts or requests. Please try again in {seconds} seconds.",
    "This link is not valid. Check that you copied all of it, or ask for a new one.",
    "If you have withdrawn, your link has been erased.",
    "This browser has forgotten you.",
    "Your personal link still works. On a shared computer, also remove it from the browser's history.",
)


@dataclass(frozen=True)
class WorkerString:
    source: str
    standard: Text
    override: Text | None

    @property
    def placeholders(self) -> list[str]:
        return PLACEHOLDER.findall(self.source)

    @property
    def facts(self) -> Facts:
        return {f"“{self.source}”": self.override}

    @property
    def etag(self) -> str:
        return etag_of(self.facts)

    def has(self, words: str) -> bool:
        texts = [self.source, *forms_of(self.standard).values(), *forms_of(self.override or "").values()]
        return any(normalise(words) in normalise(text) for text in texts)


def catalogue_messages() -> list[tuple[str, ...]]:
    """Return each string's English text, or its singular and plural. Every catalogue has them all."""
    with Path(settings.LOCALE_PATHS[0], "de/LC_MESSAGES/django.mo").open("rb") as file:
        ids = [message.id for message in read_mo(file) if message.id]
    return [(one,) if isinstance(one, str) else tuple(one) for one in ids]


@cache
def _messages() -> dict[str, tuple[str, ...]]:
    """Return the messages that a project can override, by source."""
    by_source = {with_braces(message[-1]): message for message in catalogue_messages()}
    return {source: by_source[source] for source in sorted(by_source, key=str.lower) if source not in OUTSIDE_PROJECTS}


def override_languages(project: Project) -> dict[str, str]:
    """Return the names of the languages that a project can override, by code: its own, and those with a catalogue."""
    return {code: languages.name_of(code) for code in (languages.page_language(project.language), *languages.LANGUAGES)}


def checked_language(project: Project, code: str | None) -> str:
    language = languages.page_language(code or project.language)
    if language not in (known := override_languages(project)):
        raise invalid("language", f"Choose one of: {', '.join(known)}.")
    return language


def list_strings(
    project: Project, language: str | None = None, search: str = "", overridden: bool = False
) -> list[WorkerString]:
    language = checked_language(project, language)
    stored = dict(project.overrides.filter(language=language).values_list("source", "text"))
    with languages.using_language(language):
        strings = [WorkerString(source, _standard(ids), stored.get(source)) for source, ids in _messages().items()]
    if search:
        # The shortest string that has the words is the closest match, such as the button "Skip".
        strings = sorted((one for one in strings if one.has(search)), key=lambda one: len(one.source))
    return [one for one in strings if one.override or not overridden]


def _standard(message: tuple[str, ...]) -> Text:
    if len(message) == 1:
        return with_braces(gettext(message[0]))
    forms = languages.plural_forms(partial(ngettext, message[0], message[1]))
    return {category: with_braces(text) for category, text in forms.items()}


def change_overrides(
    actor: Staff,
    project: Project,
    overrides: Mapping[str, object],
    language: str | None = None,
    etag: str | None = None,
) -> list[WorkerString]:
    """Set overrides by source, or remove them with None, and return those strings. One bad text refuses them all."""
    language = checked_language(project, language)
    wanted = _clean_overrides(overrides, language)
    with transaction.atomic():
        project = lock_project(project.pk)
        present = {one.source: one for one in list_strings(project, language)}
        # So a form that is sent twice is no conflict.
        if changes := {source: text for source, text in wanted.items() if text != present[source].override}:
            require_etag(etag, {label: text for source in wanted for label, text in present[source].facts.items()})
            _store(project, language, changes)
            audit(actor, "project.change_overrides", project, language=language, strings=len(changes))
    return [WorkerString(source, present[source].standard, text) for source, text in wanted.items()]


def _store(project: Project, language: str, changes: Mapping[str, Text | None]) -> None:
    """Store the changes, and carry them into the instructions that nobody has edited."""
    earlier = usual_instructions(project)
    project.overrides.filter(language=language, source__in=changes).delete()
    Override.objects.bulk_create(
        Override(project=project, language=language, source=source, text=text)
        for source, text in changes.items()
        if text is not None
    )
    project.has_overrides = project.overrides.exists()
    project.save(update_fields=["has_overrides"])
    if (now := usual_instructions(project)) != earlier:
        replace_instructions(translated_instructions(project, earlier, now))


def copy_overrides(project: Project, copy: Project) -> None:
    rows = project.overrides.values("language", "source", "text")
    Override.objects.bulk_create(Override(project=copy, **row) for row in rows)
    copy.has_overrides = project.has_overrides
    copy.save(update_fields=["has_overrides"])


def _clean_overrides(given: Mapping[str, object], language: str) -> dict[str, Text | None]:
    cleaned: dict[str, Text | None] = {}
    reasons = []
    for source, text in given.items():
        try:
            cleaned[source] = _clean_override(source, text, language)
        except ValidationError as fault:
            start = source if len(source) <= 60 else f"{source[:60]}…"
            named = start if is_storable(source) else ascii(start)
            reasons.append(f"“{named}”: {fault.message}")
    if reasons:
        raise ValidationError({"overrides": reasons})
    return cleaned


def _clean_override(source: str, text: object, language: str) -> Text | None:
    if source not in _messages():
        raise ValidationError("this is no string that a project can override. Give its `source` as it is listed.")
    if text is None:
        return None
    if len(_messages()[source]) == 1:
        return _clean_text(source, text)
    categories = languages.plural_categories(language)
    forms = text if isinstance(text, dict) else dict.fromkeys(categories, text)
    if forms.keys() != categories.keys():
        raise ValidationError(f"give a text for each of these plural forms: {', '.join(categories)}.")
    # A form that stands for one number alone may spell it out.
    return {name: _clean_text(source, forms[name], len(counts) == 1) for name, counts in categories.items()}


def _clean_text(source: str, text: object, may_omit_count: bool = False) -> str:
    if not isinstance(text, str) or not normalise(text):
        raise ValidationError("give a text that is not empty.")
    if len(text) > MAX_OVERRIDE_LENGTH:
        raise ValidationError(f"a text has at most {MAX_OVERRIDE_LENGTH:,} characters.")
    if not is_storable(text) or MASK in text:
        raise ValidationError(f"the text holds a broken character, or {MASK}, which marks erased text.")
    needed, used = PLACEHOLDER.findall(source), Counter(PLACEHOLDER.findall(text))
    for name, times in used.items():
        if name not in needed:
            known = ", ".join(f"{{{one}}}" for one in needed) or "none"
            raise ValidationError(f"{{{name}}} is not a placeholder of this string, which has {known}.")
        if times > 1:
            raise ValidationError(f"the placeholder {{{name}}} may appear only once.")
    for name in needed:
        if name not in used and not may_omit_count:
            raise ValidationError(f"the placeholder {{{name}}} is missing.")
    if languages.has_stray_braces(source, text):
        raise ValidationError("use { and } only around a placeholder.")
    return " ".join(text.strip().splitlines())
