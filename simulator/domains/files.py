"""Reads a domain's files, which may come from anyone, and gathers their problems to report all at once."""

import tomllib
from collections.abc import Iterable
from difflib import get_close_matches
from io import BytesIO
from pathlib import Path, PureWindowsPath
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator
from pydantic_core import ErrorDetails, PydanticCustomError

from formats.cells import quote_cell
from formats.decoding import detect_encoding, open_text, why_unstorable
from formats.errors import FormatError
from simulator.errors import SimulationError

MAX_SHOWN = 30
MAX_LISTED = 20

MAX_TOML_BYTES = 1024**2

Name = Annotated[str, Field(min_length=1, max_length=60, pattern=r"^[^\x00-\x1f]*$")]
Hex = Annotated[str, Field(pattern=r"^#[0-9a-fA-F]{6}$")]
Length = Annotated[float, Field(ge=0.005, le=40)]
Size = tuple[Length, Length, Length]


class DomainProblems:
    def __init__(self) -> None:
        self._lines: dict[str, None] = {}

    def __len__(self) -> int:
        return len(self._lines)

    def add(self, file: str, place: str, cause: str) -> None:
        self._lines[f"{file}, {place}: {cause}" if place else f"{file}: {cause}"] = None

    def raise_if_any(self) -> None:
        lines = list(self._lines)
        if len(lines) > MAX_SHOWN:
            lines[MAX_SHOWN:] = [f"… and {len(lines) - MAX_SHOWN} more."]
        if lines:
            raise SimulationError("\n".join(lines))


def describe_unknown(what: str, name: str, known: Iterable[str], advice: str = "") -> str:
    names = sorted(known)
    if close := get_close_matches(name[:100].casefold(), names, n=1, cutoff=0.7):
        advice = f'Did you mean "{close[0]}"? {advice}'
    elif 0 < len(names) <= MAX_LISTED:
        advice = f"Choose from {', '.join(names)}. {advice}"
    return f"Unknown {what} {quote_cell(name)}. {advice}".strip()


class Section(BaseModel):
    """A table of a TOML file."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, str_strip_whitespace=True, defer_build=True)

    @model_validator(mode="wrap")
    @classmethod
    def _suggest_keys(cls, data: Any, handler: Any) -> Any:
        """Describe the errors here, where the table's valid keys are known."""
        try:
            return handler(data)
        except ValidationError as error:
            details: list[Any] = [
                {
                    "type": PydanticCustomError("described", "{cause}", {"cause": _describe_error(one, cls)}),
                    "loc": one["loc"],
                }
                for one in error.errors()
            ]
            raise ValidationError.from_exception_data(error.title, details) from None


S = TypeVar("S", bound=Section)


class BadFile(Exception):
    """An unusable file. The message is the cause, without the file's name."""


def path_inside(folder: Path, name: str) -> Path:
    path = folder / name
    if PureWindowsPath(name).anchor or ".." in PureWindowsPath(name).parts or not _resolves_inside(path, folder):
        raise BadFile("The path leads out of the domain's folder.")
    return path


def read_bytes(path: Path, limit: int) -> bytes:
    try:
        if not path.is_file():
            raise BadFile("There is no such file.")
        if path.stat().st_size > limit:
            raise BadFile(f"The file is larger than {limit // 1024**2} MB.")
        return path.read_bytes()
    except OSError as error:
        raise BadFile(f"{error.strerror}.") from error


def decode_text(data: bytes) -> str:
    file = BytesIO(data)
    try:
        text = open_text(file, detect_encoding(file) or "utf-8").read().strip("\ufeff\x1a")
    except FormatError as error:
        raise BadFile("The file's encoding cannot be told. Save it as UTF-8.") from error
    if why_unstorable(text):
        raise BadFile("The file is not text, or its encoding is unknown. Save it as UTF-8.")
    return text


def read_tables(folder: Path, name: str) -> dict[str, Any]:
    try:
        return _parse_toml(folder, name)
    except BadFile as error:
        raise SimulationError(f"{name}: {error}") from error


def read_toml(folder: Path, name: str, model: type[S], problems: DomainProblems) -> S | None:
    try:
        return validate_section(_parse_toml(folder, name), model, name, "", problems)
    except BadFile as error:
        problems.add(name, "", str(error))
        return None


def _parse_toml(folder: Path, name: str) -> dict[str, Any]:
    try:
        return tomllib.loads(decode_text(read_bytes(path_inside(folder, name), MAX_TOML_BYTES)))
    except (ValueError, RecursionError) as error:
        raise BadFile(f"This is not valid TOML: {error}.") from error


def validate_section(data: Any, model: type[S], file: str, within: str, problems: DomainProblems) -> S | None:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        for one in error.errors():
            # People count from 1.
            steps = "".join(f" {step + 1}" if isinstance(step, int) else f".{step[:60]}" for step in one["loc"])
            problems.add(file, ", ".join(filter(None, (within, steps.lstrip(".")))), _describe_error(one, model))
        return None


def _resolves_inside(path: Path, folder: Path) -> bool:
    try:
        return path.resolve().is_relative_to(folder.resolve())
    except (OSError, RuntimeError):
        return False


def _describe_error(error: ErrorDetails, model: type[Section]) -> str:
    context = error.get("ctx", {})
    match error["type"]:
        case "described":
            return error["msg"]
        case "extra_forbidden":
            return describe_unknown("key", str(error["loc"][-1]), model.model_fields)
        case "missing":
            return "This is missing."
        case "value_error":
            return str(context["error"])
        case "model_type" | "dict_type":
            expected = "This should be a table of keys and values"
        case "tuple_type" | "list_type":
            expected = "This should be a list in square brackets"
        case "string_pattern_mismatch":
            expected = 'Write a colour as "#rrggbb"' if "#" in context["pattern"] else "Write this on one line"
        case "too_long" | "too_short":
            return error["msg"].replace(" after validation", "").replace("Tuple", "List") + "."
        case _:
            expected = error["msg"].replace("Input", "This")
    return f"{expected}; it is {quote_cell(str(error['input']))}."
