"""`deixis read`: show what an import would take from a file."""

import argparse
import json
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

from formats.any_table import match_columns, open_table, table_rows
from formats.decoding import detect_encoding
from formats.dialogs import DialogLines
from formats.errors import FormatError, Problem
from formats.gazefollow import read_gazefollow
from formats.json_files import json_line
from formats.simmc.dialogs import DialogProblem, read_dialogs
from formats.tables import no_usable_row
from formats.vfd import read_vfd

RecordsAndProblems = tuple[Iterable[dict[str, object]], Iterable[Problem | DialogProblem]]


def _gazefollow_records(file: BinaryIO, encoding: str) -> RecordsAndProblems:
    found = read_gazefollow(file, encoding)
    return ({"image": person.image, "eye": person.eye, "gaze": person.gaze} for person in found.people), found.problems


def _vfd_records(file: BinaryIO, encoding: str) -> RecordsAndProblems:
    found = read_vfd(file, encoding)
    return (
        {"utterance": row.utterance, "image": row.image or None, "verbal": row.verbal, "non_verbal": row.non_verbal}
        for row in found.rows
    ), found.problems


def _table_records(file: BinaryIO, encoding: str) -> RecordsAndProblems:
    table, records, problems = open_table(file, encoding), [], []
    for row in table_rows(table, match_columns(table.header, None)):
        if isinstance(row, Problem):
            problems.append(row)
        else:
            filled = {
                name: value for name, value in row._asdict().items() if name != "line" and value not in (None, "")
            }
            records.append(filled | {"metadata": json.loads(row.metadata)})
    if not records:
        raise no_usable_row(problems)
    return records, problems


def _simmc_records(file: BinaryIO, encoding: str) -> RecordsAndProblems:
    found = read_dialogs(file, encoding)
    return found.dialogs, found.problems


def _dialogs_records(file: BinaryIO, encoding: str) -> RecordsAndProblems:
    dialogs, problems = [], []
    for found in DialogLines(file, encoding):
        if isinstance(found, Problem):
            problems.append(found)
        else:
            _line_number, dialog = found
            dialogs.append(dialog)
    if not dialogs:
        raise no_usable_row(problems)
    return dialogs, problems


_READERS: dict[str, Callable[[BinaryIO, str], RecordsAndProblems]] = {
    "gazefollow": _gazefollow_records,
    "vfd": _vfd_records,
    "table": _table_records,
    "simmc": _simmc_records,
    "dialogs": _dialogs_records,
}


def read_command(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="deixis read",
        description="Check a file before import. Prints JSON lines, and each bad row or dialog on stderr.",
    )
    parser.add_argument("format", choices=_READERS)
    parser.add_argument(
        "file", type=Path, help="a CSV, TSV, xlsx or JSON table, SIMMC's dialog JSON, or dialogs as JSON lines"
    )
    add_encoding_option(parser)
    args = parser.parse_args(argv)
    try:
        with open_input(args.file, args.encoding) as (file, encoding):
            records, problems = _READERS[args.format](file, encoding)
    except FormatError as error:
        print(error, file=sys.stderr)
        return 1
    try:
        sys.stdout.buffer.writelines(json_line(record).encode() for record in records)
        sys.stdout.buffer.flush()
    except BrokenPipeError:
        # The reader has seen enough. Python would complain once more when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    for problem in problems:
        print(f"line {problem.line}: {problem.cause}" if isinstance(problem, Problem) else problem, file=sys.stderr)
    return 0


def add_encoding_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--encoding", default="", help="such as cp932 or mac-roman (default: detect it)")


@contextmanager
def open_input(path: Path, named: str) -> Iterator[tuple[BinaryIO, str]]:
    """Yield the file and its encoding, which is reported if it had to be guessed. Errors are given the file's name."""
    try:
        with ExitStack() as stack:
            file: BinaryIO = stack.enter_context(path.open("rb"))
            if not file.seekable():
                pipe, file = file, stack.enter_context(tempfile.TemporaryFile())
                shutil.copyfileobj(pipe, file)
            encoding = detect_encoding(file, named)
            if encoding and not named and not encoding.startswith("utf"):
                print(f"Read as {encoding}: {path}. If that is wrong, give --encoding.", file=sys.stderr)
            yield file, encoding
    except (OSError, FormatError) as error:
        raise FormatError(f"{path}: {getattr(error, 'strerror', None) or error}") from error
