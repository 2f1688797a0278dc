"""Creating and locking a project, changing its settings, and renaming what has no settings of its own."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from babel.core import get_global
from babel.numbers import get_territory_currencies
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Model
from django.http import Http404

from formats.money import format_money
from projects.errors import invalid
from projects.etags import Facts, etag_has_fact, require_etag
from projects.models import Project, Staff, audit

Named = TypeVar("Named", bound=Model)

# These countries' codes are often typed for their language, and are the code of none.
_COUNTRY_CODES = {"jp": "ja", "us": "en", "gb": "en", "cn": "zh", "cz": "cs", "dk": "da", "gr": "el", "vn": "vi"}
_USUAL_TIME_ZONES = {"ja": "Asia/Tokyo"}

_currency_locks: list[Callable[[Project], bool]] = []


def register_currency_lock(holds_amounts: Callable[[Project], bool]) -> None:
    """Fix a project's currency once `holds_amounts` finds any, since another would change their worth."""
    _currency_locks.append(holds_amounts)


def lock_project(project_id: int) -> Project:
    """Serialise changes to a project's items and rules until the transaction ends."""
    return Project.objects.select_for_update(no_key=True).get(pk=project_id)


@transaction.atomic
def create_project(actor: Staff, name: str, language: str, **settings: Any) -> Project:
    project = Project(name=name, language=checked_language(language))
    usual = {
        "currency": _usual_currency(project.language),
        "time_zone": _USUAL_TIME_ZONES.get(project.base_language, "UTC"),
    }
    _configure(project, usual | settings)
    project.save()
    project.members.add(actor)
    project.sharings.create(staff=actor)
    audit(actor, "project.create", project)
    return project


def checked_language(code: str) -> str:
    """Return a language's code as it is stored, or raise ValidationError."""
    project = Project(language=code.lower())
    project.clean_fields(exclude=["name"])
    if meant := _COUNTRY_CODES.get(project.base_language):
        raise invalid("language", f"{project.base_language} is a country's code. The language's is {meant}.")
    return project.language


def project_facts(project: Project) -> Facts:
    floor = None if project.wage_floor is None else format_money(project.wage_floor, project.currency)
    return {"Name": project.name, "Currency": project.currency, "Wage floor": floor, "Time zone": project.time_zone}


@transaction.atomic
def change_project(actor: Staff, project: Project, etag: str | None = None, **settings: Any) -> Project:
    project = lock_project(project.pk)
    require_etag(etag, project_facts(project))
    currency, had_floor = project.currency, project.wage_floor is not None
    _configure(project, settings)
    if project.currency != currency:
        if currency_is_fixed(project):
            raise invalid("currency", f"Rates or pay are already recorded in {currency}, so it cannot change.")
        if had_floor and "wage_floor" not in settings:
            raise invalid("wage_floor", f"The floor is in {currency}. Give it again, in {project.currency}.")
    project.save(update_fields=list(settings))
    audit(actor, "project.change", project, **{name: getattr(project, name) for name in settings})
    return project


def name_facts(row: Any) -> Facts:
    return {"Name": row.name}


@transaction.atomic
def rename(actor: Staff, row: Named, name: str, etag: str | None = None) -> Named:
    """Give a row another name. The etag may be any that covers its `name_facts`."""
    model = type(row)
    present: Any = model._base_manager.select_for_update(no_key=True).filter(pk=row.pk).first()
    if present is None:
        raise Http404("This has been deleted.")
    if etag is not None and not etag_has_fact(etag, "Name", present.name):
        require_etag(etag, name_facts(present))
    try:
        present.name = model._meta.get_field("name").clean(name.strip(), present)  # type: ignore[union-attr]
    except ValidationError as refusal:
        raise ValidationError({"name": refusal.messages}) from refusal
    present.save(update_fields=["name"])
    # The names are left out, since one may be a person's.
    kind = str(model._meta.model_name)
    audit(actor, f"{kind}.rename", getattr(present, "project", None), **{kind: row.pk})
    return cast(Named, present)


def currency_is_fixed(project: Project) -> bool:
    return any(holds_amounts(project) for holds_amounts in _currency_locks)


def _configure(project: Project, settings: dict[str, Any]) -> None:
    for name, value in settings.items():
        setattr(project, name, value)
    project.full_clean()


def _usual_currency(language: str) -> str:
    """Return the currency of the country in the code, as in en-gb, or else of the language's main country."""
    base, *subtags = language.split("-")
    likely_country = get_global("likely_subtags").get(base, "").split("_")[-1]
    for country in [*subtags, likely_country]:
        if currencies := get_territory_currencies(country.upper()):
            return currencies[0]
    return "USD"
