"""Filter rules: what one is, how a list of them is read from JSON, and which of them hit a text."""

import unicodedata
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from crowd.filters.re2_patterns import PatternError, PatternSet, compiled_size, escape, fold_pattern
from formats.text import comparison_key, key_of_normalised, normalise
from formats.words import is_known_word

RULE_TYPES = ("exact", "contains", "pattern", "length")

MAX_RULES = 200
MAX_NAME_LENGTH = 100
MAX_VALUES = 1_000
MAX_VALUE_LENGTH = 10_000
MAX_TOTAL_LENGTH = 200_000
MAX_TOTAL_PATTERN_SIZE = 200_000
MAX_BOUND = 1_000_000

TURNS = "turns"

_EXCEPTION_KEYS = ("except_fields", "unless", "unless_word")
_KEYS = ("name", "type", "value", "values", "min_length", "max_length", "fields", *_EXCEPTION_KEYS)


class RuleError(ValueError):
    """A rule that cannot be used. The message is written for the admin who typed it."""


class AddedText(str):
    """The answer to an added question. A rule for all fields spares it if the rule spares a dialog's turns."""


@dataclass(frozen=True)
class Rule:
    name: str
    type: str
    values: tuple[str, ...] = ()
    min_length: int | None = None
    max_length: int | None = None
    fields: tuple[str, ...] = ()
    except_fields: tuple[str, ...] = ()
    # Patterns that spare a text. Unlike values, they tell case apart.
    unless: tuple[str, ...] = ()
    # It spares a text that is one known word.
    unless_word: bool = False

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Rule":
        """Read what `to_json` wrote. No limit applies, so a stored rule always opens."""
        values: dict[str, Any] = {key: tuple(one) if isinstance(one, list) else one for key, one in stored.items()}
        return cls(**values)

    def judges(self, field: str, text: str = "") -> bool:
        # An added question may honestly be answered with "None" or a bare number, as a dialog's turn may.
        if isinstance(text, AddedText) and not self.fields and TURNS in self.except_fields:
            return False
        return field not in self.except_fields and (not self.fields or field in self.fields)

    def patterns(self) -> list[tuple[str, bool]]:
        """Return each RE2 pattern that the rule holds, and whether it tells case apart."""
        values = self.values if self.type == "pattern" else ()
        return [(value, False) for value in values] + [(pattern, True) for pattern in self.unless]

    def to_json(self) -> dict[str, Any]:
        test: dict[str, Any] = {"values": list(self.values)}
        if self.type == "length":
            test = {"min_length": self.min_length, "max_length": self.max_length}
        exceptions = {
            "except_fields": list(self.except_fields),
            "unless": list(self.unless),
            "unless_word": self.unless_word,
        }
        exceptions = {key: value for key, value in exceptions.items() if value}
        return {"name": self.name, "type": self.type, **test, "fields": list(self.fields), **exceptions}


def parse_rules(raw: object, known_fields: Collection[str] | None = None, in_use: Sequence[Rule] = ()) -> list[Rule]:
    """Read and check rules. It compiles their patterns, so it belongs outside any transaction.

    A pattern that one of the rules `in_use` holds is never refused for its size.
    """
    if not isinstance(raw, list):
        raise RuleError("Rules must be a list.")
    if len(raw) > MAX_RULES:
        raise RuleError(f"A rule set holds at most {MAX_RULES} rules, not {len(raw)}.")
    rules: dict[str, Rule] = {}
    total = 0
    budget = _PatternBudget(in_use)
    for number, entry in enumerate(raw, start=1):
        try:
            rule = _parse_rule(entry, known_fields)
            if not rule.name:
                rule = replace(rule, name=_made_name(rule, number))
            if rule.name in rules:
                raise RuleError(f"duplicate name: an earlier rule is also called {rule.name!r}")
            total += sum(map(len, rule.values + rule.unless))
            if total > MAX_TOTAL_LENGTH:
                raise RuleError(f"the values of a rule set hold at most {MAX_TOTAL_LENGTH} characters in all")
            budget.spend_on(rule)
        except RuleError as error:
            name = entry.get("name") if isinstance(entry, dict) else None
            label = f"Rule {number} ({_show(name)})" if name else f"Rule {number}"
            raise RuleError(f"{label}: {error}.") from None
        rules[rule.name] = rule
    return list(rules.values())


class _PatternBudget:
    """Adds up the compiled sizes of a rule set's patterns, and refuses the first that does not fit."""

    def __init__(self, in_use: Sequence[Rule]) -> None:
        self._in_use = {pattern for rule in in_use for pattern in rule.patterns()}
        self._spent = 0
        self._has_new = False

    def spend_on(self, rule: Rule) -> None:
        for pattern, case_sensitive in rule.patterns():
            is_new = (pattern, case_sensitive) not in self._in_use
            self._has_new |= is_new
            try:
                self._spent += compiled_size(pattern, case_sensitive)
            except PatternError as error:
                if is_new:
                    raise RuleError(f"{_show(pattern)} {error}") from None
            if self._has_new and self._spent > MAX_TOTAL_PATTERN_SIZE:
                raise RuleError(
                    f"the patterns of a rule set compile to at most {MAX_TOTAL_PATTERN_SIZE:,} instructions in all"
                )


def _show(value: object) -> str:
    shown = repr(value)
    return shown if len(shown) <= 60 else f"{shown[:59]}…"


def _made_name(rule: Rule, number: int) -> str:
    if rule.type == "length":
        bounds = (("under", rule.min_length), ("over", rule.max_length))
        name = "length " + " or ".join(f"{word} {bound}" for word, bound in bounds if bound is not None)
    else:
        name = f"{rule.type}: {', '.join(rule.values)}"
    if rule.fields:
        name += f" in {', '.join(rule.fields)}"
    name = " ".join(name.split())
    # Two long values may begin alike, so a shortened name carries the rule's position.
    return name if len(name) <= MAX_NAME_LENGTH else f"{name[: MAX_NAME_LENGTH - 10]}… ({number})"


def _parse_rule(entry: object, known_fields: Collection[str] | None) -> Rule:
    if not isinstance(entry, dict):
        raise RuleError("a rule must be an object with a type")
    for key in entry:
        if key not in _KEYS:
            raise RuleError(f"unknown key {_show(key)}; the keys are {', '.join(_KEYS)}")
    # Forms send every key, with nothing in those that do not apply.
    given = {key: value for key, value in entry.items() if value not in (None, "", [])}
    kind = given.get("type")
    if kind not in RULE_TYPES:
        cause = "no type" if kind is None else f"unknown type {_show(kind)}"
        raise RuleError(f"{cause}; the types are {', '.join(RULE_TYPES)}")
    for key in ("value", "values") if kind == "length" else ("min_length", "max_length"):
        if key in given:
            raise RuleError(f"{key} does not apply to the type {kind}")
    name = _text(given.get("name", ""), "the name", MAX_NAME_LENGTH).strip()
    unless = _texts(given.get("unless", []), "unless", "a pattern in unless", MAX_VALUE_LENGTH)
    if not all(pattern.strip() for pattern in unless):
        raise RuleError("a pattern in unless is empty")
    fields, except_fields = (_fields(given.get(key, []), key, known_fields) for key in ("fields", "except_fields"))
    if not isinstance(unless_word := given.get("unless_word", False), bool):
        raise RuleError(f"unless_word must be true or false, not {_show(unless_word)}")
    rule = Rule(name, kind, fields=fields, except_fields=except_fields, unless=unless, unless_word=unless_word)
    if kind == "length":
        low, high = _bounds(given)
        return replace(rule, min_length=low, max_length=high)
    return replace(rule, values=_values(given))


def _text(value: object, what: str, limit: int) -> str:
    if not isinstance(value, str):
        raise RuleError(f"{what} must be text, not {_show(value)}")
    if len(value) > limit:
        raise RuleError(f"{what} holds at most {limit} characters, not {len(value)}")
    # JSON can carry both of these, but PostgreSQL cannot store them.
    if "\0" in value:
        raise RuleError(f"{what} holds a NUL character")
    if any("\ud800" <= character <= "\udfff" for character in value):
        raise RuleError(f"{what} is not valid Unicode")
    return value


def _texts(raw: object, key: str, what: str, limit: int) -> tuple[str, ...]:
    if not isinstance(raw, list):
        raise RuleError(f"{key} must be a list")
    if len(raw) > MAX_VALUES:
        raise RuleError(f"a rule holds at most {MAX_VALUES} {key}, not {len(raw)}")
    return tuple(dict.fromkeys(_text(value, what, limit) for value in raw))


def _fields(raw: object, key: str, known: Collection[str] | None) -> tuple[str, ...]:
    fields = _texts(raw, key, "a field name", MAX_NAME_LENGTH)
    for field in fields:
        if not field.strip():
            raise RuleError("a field name is empty")
        if known is not None and field not in known:
            raise RuleError(f"unknown field {_show(field)}; the fields are {', '.join(sorted(known))}")
    return fields


def _values(given: dict[str, Any]) -> tuple[str, ...]:
    if "value" in given and "values" in given:
        raise RuleError("give value or values, not both")
    values = _texts(given.get("values", [given.get("value", "")]), "values", "a value", MAX_VALUE_LENGTH)
    if not all(map(normalise, values)):
        raise RuleError("a value is missing or empty")
    return values


def _bounds(given: dict[str, Any]) -> tuple[int | None, int | None]:
    low, high = given.get("min_length"), given.get("max_length")
    for key, bound in (("min_length", low), ("max_length", high)):
        if bound is not None and (type(bound) is not int or not 0 <= bound <= MAX_BOUND):
            raise RuleError(f"{key} must be a whole number from 0 to {MAX_BOUND}, not {_show(bound)}")
    if low is None and high is None:
        raise RuleError("a length rule needs min_length, max_length or both")
    if low is not None and high is not None and low > high:
        raise RuleError(f"min_length {low} is above max_length {high}")
    return low, high


class JoinedTurns(str):
    """A dialog's turns as one text, for rules whose values span turns. Length rules judge only single turns."""


class Matcher:
    """Rules compiled for many texts. Safe to share between threads."""

    def __init__(self, rules: Sequence[Rule]) -> None:
        self._rules = tuple(rules)
        self._exact: dict[str, list[int]] = {}
        self._lengths: list[tuple[int, int, float]] = []
        self._owners: list[int] = []
        patterns = []
        for index, rule in enumerate(self._rules):
            if rule.type == "length":
                high = float("inf") if rule.max_length is None else rule.max_length
                self._lengths.append((index, rule.min_length or 0, high))
            elif rule.type == "exact":
                for value in rule.values:
                    self._exact.setdefault(comparison_key(value), []).append(index)
            else:
                for value in rule.values:
                    patterns.append(fold_pattern(value) if rule.type == "pattern" else escape(normalise(value)))
                    self._owners.append(index)
        self._patterns = PatternSet(patterns)
        self._sparing = PatternSet([pattern for rule in self._rules for pattern in rule.unless], case_sensitive=True)
        self._spared = [index for index, rule in enumerate(self._rules) for _ in rule.unless]
        # A key begins as its normalised text does, which spares most texts the cost of making one.
        self._initials = {key[:1] for key in self._exact}

    def suspects(self, normalised: Collection[str]) -> set[str]:
        """Return those of many normalised texts that a rule may hit. It is far quicker than `hits` for each."""
        found = self._patterns.matching(normalised)
        initials, exact = self._initials, self._exact
        found.update(text for text in normalised if text[:1] in initials and key_of_normalised(text) in exact)
        for _, low, high in self._lengths:
            found.update(text for text in normalised if not low <= len(text) <= high)
        return found

    def hits(self, field: str, text: str) -> list[str]:
        """Return the names of the rules that hit a text in a field, in the order of the rules."""
        folded = normalise(text)
        found = [self._owners[position] for position in self._patterns.search(folded)]
        if folded[:1] in self._initials:
            found += self._exact.get(comparison_key(text), ())
        for index, low, high in self._lengths:
            if not low <= len(folded) <= high and not isinstance(text, JoinedTurns):
                found.append(index)
        if not found:
            return []
        # As typed, and with full-width letters made plain.
        forms = {text.strip(), unicodedata.normalize("NFKC", text).strip()}
        spared = {self._spared[position] for form in forms for position in self._sparing.search(form)}
        rules = (self._rules[index] for index in sorted(set(found) - spared))
        judging = (rule for rule in rules if rule.judges(field, text))
        return [rule.name for rule in judging if not (rule.unless_word and is_known_word(folded))]
