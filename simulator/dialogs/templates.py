"""Loading and filling the templates of templates.toml. A domain's own file replaces any of the built-in lists."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from formats.text import is_storable
from simulator.domains.files import read_tables
from simulator.errors import SimulationError

PLACEHOLDER = re.compile(r"\{(\w+)\}")

Label = dict[str, Any]

FILE = "templates.toml"
_DEEPEST_TABLE = 2


@dataclass(frozen=True)
class Phrase:
    """Text with its facts and mentions, whose spans stay right as it is put into longer text."""

    text: str
    facts: tuple[Label, ...] = ()
    mentions: tuple[Label, ...] = ()

    def __add__(self, other: "Phrase") -> "Phrase":
        by = len(self.text)
        facts, mentions = _shift_spans(other.facts, by), _shift_spans(other.mentions, by)
        return Phrase(self.text + other.text, self.facts + facts, self.mentions + mentions)

    def with_fact(self, name: str, value: Any, about: int | None = None, **more: Any) -> "Phrase":
        fact = {"name": name, "value": value, "span": [0, len(self.text)]}
        return replace(self, facts=(*self.facts, fact | ({} if about is None else {"object": about}) | more))

    def with_mention(self, object_id: int, kind: str, **more: Any) -> "Phrase":
        mention = {"object": object_id, "span": [0, len(self.text)], "kind": kind, **more}
        return replace(self, mentions=(mention, *self.mentions))

    def capitalised(self) -> "Phrase":
        # The capital of ß is two letters, which would move every span.
        first = self.text[:1].upper()
        return replace(self, text=first + self.text[1:]) if len(first) == 1 else self


def fill_template(template: str, gaps: Mapping[str, Phrase], *, sentence: bool = False) -> tuple[Phrase, list[Label]]:
    """Return the filled template and its placeholders. What fills a gap is never searched for gaps."""
    lead, *pieces = PLACEHOLDER.split(template)
    whole, placeholders = Phrase(lead), []
    for name, following in zip(pieces[::2], pieces[1::2], strict=True):
        starts_a_sentence = sentence and (not whole.text or whole.text.endswith((". ", "? ", "! ")))
        part, start = gaps[name].capitalised() if starts_a_sentence else gaps[name], len(whole.text)
        placeholders.append({"name": name, "value": part.text, "span": [start, start + len(part.text)]})
        whole += part + Phrase(following)
    return whole, placeholders


def join_phrases(phrases: Sequence[Phrase], between: str = " ") -> Phrase:
    whole = phrases[0]
    for phrase in phrases[1:]:
        whole += Phrase(between) + phrase
    return whole


@dataclass(frozen=True)
class TemplateList:
    # Such as ("user", "REQUEST:GET") or ("phrases",).
    table: tuple[str, ...]
    templates: tuple[str, ...]


def load_templates(domain_folder: Path) -> dict[str, TemplateList]:
    built_in = read_tables(Path(__file__).parent, FILE)
    choices = {name: TemplateList(table, tuple(templates)) for table, name, templates in _walk_lists(built_in)}
    if not (domain_folder / FILE).exists():
        return choices
    problems = []
    own = list(_walk_lists(read_tables(domain_folder, FILE)))
    for table, name, templates in own:
        if causes := list(_template_problems(choices, table, name, templates)):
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


def _walk_lists(tables: dict[str, Any], table: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], str, Any]]:
    for name, value in tables.items():
        if isinstance(value, dict) and len(table) < _DEEPEST_TABLE:
            yield from _walk_lists(value, (*table, name))
        else:
            yield table, name, value


def _template_problems(
    choices: dict[str, TemplateList], table: tuple[str, ...], name: str, templates: Any
) -> Iterator[str]:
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
    wanted = sorted(PLACEHOLDER.findall(known.templates[0]))
    for template in templates:
        if not template.strip() or not is_storable(template):
            yield "a text is empty, or holds a character that cannot be stored."
        elif sorted(PLACEHOLDER.findall(template)) != wanted or set(PLACEHOLDER.sub("", template)) & set("{}"):
            gaps = ", ".join(f"{{{gap}}}" for gap in wanted)
            yield f'"{template}" must have ' + (f"{gaps}, once each, and no other braces." if gaps else "no braces.")


def _shift_spans(labels: tuple[Label, ...], by: int) -> tuple[Label, ...]:
    return tuple({**label, "span": [label["span"][0] + by, label["span"][1] + by]} for label in labels)
