"""Making exports and reports, and the projects that several tests share."""

import csv
import io
import json
import zipfile

from testkit import files
from tests.support.samples import sample

SPLITS = ("train", "validation", "test")
AWKWARD = [
    "NA",
    "null",
    "007",
    "=1+1",
    "<b>",
    'a\ttab, a "quote"',
    "two\nlines",
    "lone\rreturn",
    "①髙〜～😀",
    "line\u2028break",
]


def export(lab, release, format, **options):
    started = lab.api.post("exports/", {"release": release, "format": format, **options}, 202)
    lab.wait(started)
    return zipfile.ZipFile(io.BytesIO(lab.api.request("GET", f"exports/{started['id']}/export.zip").content))


def card_of(lab, release):
    return export(lab, release, "csv", media=False).read("README.md").decode()


def unpacked(lab, release, format, folder, **options):
    export(lab, release, format, **options).extractall(folder)
    return folder


def report(lab, release, kind, **options):
    started = lab.api.post("reports/", {"release": release, "kind": kind, **options}, 202)
    lab.wait(started)
    return lab.api.get(f"reports/{started['id']}/")


def report_file(lab, made, name):
    return lab.api.request("GET", f"reports/{made['id']}/files/{name}").content


def manifest_of(lab, release):
    return lab.api.get(f"releases/{release}/")["manifest"]


def splits_by_value(lab, release, task="verbal", key="image"):
    """Return the splits in which each value of the key occurs."""
    found = {}
    for split in SPLITS:
        for row in lab.rows(release, task, [split]):
            found.setdefault(row[key], set()).add(split)
    return found


def import_images(lab, numbers, non_verbal_every=1):
    """Import three responses for each of these images, which have no files."""
    rows = [
        (f"Line {n}?", f"{n}.jpg", "1", f"Reply {n} of {k}", "x" if n % non_verbal_every else f"Move {n} by {k}")
        for n in numbers
        for k in range(3)
    ]
    return lab.import_dialogue(rows)


def awkward_release(lab, **settings):
    """Return a release with pictures, and with texts that spreadsheet readers like to change."""
    lab.rules(body={"rules": []}, method="PUT")
    lab.import_pictures(len(AWKWARD))
    table = io.StringIO()
    rows = ([text, f"p/{number}.png", "", text, f"{text} too"] for number, text in enumerate(AWKWARD))
    csv.writer(table).writerows([files.VFD_HEADER.split("\t"), *rows])
    lab.import_file("vfd", table.getvalue().encode())
    return lab.release(**settings)


def real_vfd(lab):
    lab = lab.another_project("ja")
    lab.import_file("gazefollow", sample("vfd/train_annotations.txt").read_bytes())
    lab.import_file("vfd", sample("vfd/vfd.tsv").read_bytes())
    return lab


def import_selection(lab, tables, state="done"):
    """Import selection files: the first under its own name, and the others in a zip."""
    (name, first), *others = tables.items()
    parts = {"file": (name, first)} | ({"media": ("more.zip", files.zipped(dict(others)))} if others else {})
    started = lab.api.request("POST", f"projects/{lab.project}/imports/", data={"format": "vfd-selection"}, files=parts)
    job = lab.wait(started.json(), state)
    return job["result"] or job["error"]


def json_lines(data):
    return [json.loads(line) for line in data.split(b"\n") if line]
