"""Small files, made in memory."""

import csv
import io
import zipfile

import openpyxl
from PIL import Image


def delimited(rows, separator=",", **options):
    out = io.StringIO()
    csv.writer(out, delimiter=separator, **options).writerows(rows)
    return out.getvalue()


def workbook(*sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    out = io.BytesIO()
    book.save(out)
    return out.getvalue()


def zipped(members, method=zipfile.ZIP_STORED):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", method) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return out.getvalue()


def zipped_with_raw_names(members):
    """By names in bytes, which are not marked as UTF-8."""
    stand_ins = {name: chr(ord("A") + number) * len(name) for number, name in enumerate(members)}
    data = zipped({stand_ins[name]: content for name, content in members.items()})
    for name, stand_in in stand_ins.items():
        data = data.replace(stand_in.encode(), name)
    return data


def saved(image=None, kind="PNG", **options):
    out = io.BytesIO()
    (image or Image.new("RGB", (8, 8), "red")).save(out, kind, **options)
    return out.getvalue()


def opened(data):
    return io.BytesIO(data.encode() if isinstance(data, str) else data)
