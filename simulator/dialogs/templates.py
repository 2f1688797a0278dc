"""The sentences and phrases of a dialog. A domain's own file replaces any of the built-in lists."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from formats.text import is_storable
from simulator.dialogs.phrase import GAP
from simulator.domains.files import read_tables
from simulator.errors import SimulationError

FILE = "templates.toml"
_DEEPEST_TABLE = 2


@dataclass(frozen=True)
class Choices:
    # Such as ("user", "REQUEST:GET") or ("phrases",).
    table: tuple[str, ...]
    templates: tuple[str, ...]


def load_templates(domain_folder: Path) -> dict[str, Choices]:
    built_in = read_tables(Path(__file__).parent, FILE)
    choices = {name: Choices(table, tuple(templates)) for table, name, templates in _lists(built_in)}
    if not (domain_folder / FILE).exists():
        return choices
    problems = []
    own = list(_lists(read_tables(domain_folder, FILE)))
    for table, name, templates in own:
        if causes := list(_faults(choices, table, name, templates)):
            problems += [f"{FILE}, {name}: {cause}" for cause in causes]
        else:
            choices[name] = replace(choices[name], templates=tuple(templates))
    if problems:
        raise SimulationError("\n".join(problems))
    # A domain that words sizes in its own way, perhaps in another language, means that for all of them.
    replaced = {name for _, name, _ in own}
    for prefix in ("with", "is"):
        if f"{prefix}_size" in replaced and f"{prefix}_named_size" not in replaced:
            choices[f"{prefix}_named_size"] = choices[f"{prefix}_size"]
    return choices


def _lists(tables: dict[str, Any], table: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], str, Any]]:
    for name, value in tables.items():
        if isinstance(value, dict) and len(table) < _DEEPEST_TABLE:
            yield from _lists(value, (*table, name))
        else:
            yield table, name, value


def _faults(choices: dict[str, Choices], table: tuple[str, ...], name: str, templates: Any) -> Iterator[str]:
    if name not in choices:
        hint = "".join(f" Did you mean {near}?" for near in get_close_matches(name, choices, 1))
        yield f"no list has this name.{hint}"
        return
    known = choices[name]
    if table != known.table:
        yield "it belongs under [{}].".format(".".join(f'"{key}"' if ":" in key else key for key in known.table))
    if not isinstance(templates, list) or not templates or not all(isinstance(one, str) for one in templates):
        yield 'it must be a list of one or more texts, such as ["…"].'
        return
    # Labels are read off what fills the gaps, so a gap that is dropped or repeated would change them.
    wanted = sorted(GAP.findall(known.templates[0]))
    for template in templates:
        if not template.strip() or not is_storable(template):
            yield "a text is empty, or holds a character that cannot be stored."
        elif sorted(GAP.findall(template)) != wanted or set(GAP.sub("", template)) & set("{}"):
            gaps = ", ".join(f"{{{gap}}}" for gap in wanted)
            yield f'"{template}" must have ' + (f"{gaps}, once each, and no other braces." if gaps else "no braces.")
