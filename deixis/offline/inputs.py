"""Opening the text files that are named on the command line."""

import argparse
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

from formats.decoding import encoding_of


def add_encoding_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--encoding", default="", help="such as cp932 or mac-roman (default: detect it)")


@contextmanager
def open_input(path: Path, named: str) -> Iterator[tuple[BinaryIO, str]]:
    """Yield the file and its encoding, which is reported if it had to be guessed."""
    with ExitStack() as stack:
        file: BinaryIO = stack.enter_context(path.open("rb"))
        if not file.seekable():
            pipe, file = file, stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(pipe, file)
        encoding = encoding_of(file, named)
        if encoding and not named and not encoding.startswith("utf"):
            print(f"Read as {encoding}: {path}. If that is wrong, give --encoding.", file=sys.stderr)
        yield file, encoding
