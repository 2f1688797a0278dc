"""The cells of an xlsx workbook, as text."""

import datetime
import re
import warnings
import zipfile
from collections.abc import Iterator
from itertools import islice
from typing import Any, BinaryIO

from formats.csv_rows import Row
from formats.errors import FormatError
from formats.zip_limits import open_archive

_MAX_UNPACKED_BYTES = 1024**3
_MAX_TEXT_BYTES = 256 * 1024**2
_DAMAGED = "The workbook is damaged. Open it in a spreadsheet program and save it again as xlsx or CSV."
# How Excel stores control characters, such as the CR of a line break. openpyxl leaves them so.
_ESCAPE = re.compile("_x(00[01][0-9A-Fa-f])_")


class Workbook:
    def __init__(self, file: BinaryIO, pads_numbers: bool = False) -> None:
        self._file, self._pads_numbers = file, pads_numbers
        _check_archive(file)
        self._book = self._load(values=False)
        self.sheets: list[str] = [sheet.title for sheet in self._book.worksheets if sheet.sheet_state == "visible"]

    def rows(self, sheet: str) -> Iterator[Row]:
        """Yield a sheet's rows. A formula gives its saved result, or its own text where none was saved."""
        results = None
        try:
            for number, row in enumerate(_cells(self._book, sheet), 1):
                values = [cell.value for cell in row]
                formulas = [i for i, cell in enumerate(row) if cell.data_type == "f"]
                # openpyxl gives formulas or results, never both, and most workbooks need no second reading.
                if formulas and results is None:
                    results = islice(_cells(self._load(values=True), sheet), number - 1, None)
                if results is not None:
                    saved = next(results)
                    for i in formulas:
                        if saved[i].value is not None or saved[i].data_type == "str":
                            values[i] = saved[i].value
                if self._pads_numbers:
                    values = [_padded(value, cell.number_format) for value, cell in zip(values, row, strict=True)]
                yield Row(number, [_text(value) for value in values])
        except Exception as error:  # openpyxl passes on whatever its zip and XML parsers raise.
            raise FormatError(_DAMAGED) from error

    def _load(self, *, values: bool) -> Any:
        import openpyxl  # Slow to import, and most tables are text.

        try:
            with warnings.catch_warnings(action="ignore"):
                return openpyxl.load_workbook(self._file, read_only=True, data_only=values)
        except Exception as error:
            raise FormatError(_DAMAGED) from error


def _check_archive(file: BinaryIO) -> None:
    try:
        archive = open_archive(file, small=16 * 1024**2)
        members = {info.filename: info.file_size for info in archive.infolist()}
    except (zipfile.BadZipFile, ValueError, NotImplementedError) as error:
        raise FormatError("The file is a damaged zip archive or workbook. Save or upload it again.") from error
    if "content.xml" in members:
        raise FormatError("The file is an OpenDocument file. Save the table as xlsx or CSV.")
    if "xl/workbook.xml" not in members:
        raise FormatError("The file is a zip archive, not a table. Give the table on its own, and the zip as media.")
    if sum(members.values()) > _MAX_UNPACKED_BYTES:
        raise FormatError("The workbook unpacks to more than 1 GB. Save the table as CSV.")
    # Only the sheets are read as a stream.
    if sum(size for name, size in members.items() if name.endswith("sharedStrings.xml")) > _MAX_TEXT_BYTES:
        raise FormatError("The workbook holds more than 256 MB of text. Save the table as CSV.")


def _cells(book: Any, name: str) -> Iterator[Any]:
    sheet = book[name]
    sheet.reset_dimensions()  # Some programs record a wrong size, which would cut the table short.
    return sheet.iter_rows()


def _padded(value: object, number_format: str | None) -> object:
    """Return 11 as 00011 if its format is 00000, which is how a spreadsheet keeps such ids."""
    if type(value) is int and number_format and not number_format.strip("0"):
        return str(value).zfill(len(number_format))
    return value


def _text(value: object) -> str:
    match value:
        case None:
            return ""
        case str():
            return _ESCAPE.sub(lambda found: chr(int(found[1], 16)), value) if "_x" in value else value
        case bool():
            return str(value).upper()
        case float() if value.is_integer():
            return str(int(value))
        case datetime.datetime() if value.time() == datetime.time():
            return value.date().isoformat()
    return str(value)
