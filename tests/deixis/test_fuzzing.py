"""Readers take damaged files, and routes take anything that the schema suggests, without crashing.

DEIXIS_TEST_FUZZ=50 runs fifty times as many cases, and other ones each time.
"""

import copy
import io
import json
import os
from collections import Counter
from contextlib import suppress

import pytest
from django.db import transaction
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from crowd.filters.rules import RuleError, parse_rules
from crowd.models import Worker
from crowd.workers.invitations import issue_extra_token
from formats import (
    dialogs,
    frame_boxes,
    gazefollow,
    images,
    marketplace_files,
    media_sources,
    vfd,
    vfd_selection,
    worker_lists,
)
from formats.errors import FormatError
from formats.simmc import catalogue, scenes
from formats.simmc import dialogs as simmc
from testkit import dialogs as sample_dialogs
from testkit import files
from testkit.full_project import fill_project
from testkit.routes import address_of
from tests.formats.files import workbook
from tests.support.paraphrasing import simmc_files

EFFORT = int(os.environ.get("DEIXIS_TEST_FUZZ") or 1)
PIECES = [
    b"\0",
    b'"',
    b"\t",
    b",",
    b"\r",
    b"\n",
    b"\xff\xfe",
    b"\x83",
    b"-1",
    b"1e999",
    b"nan",
    b"9" * 5000,
    b"\\ud800",
]
ODD = st.recursive(
    st.sampled_from([None, True, -1, 0, 10**400, 1.5, float("nan"), float("inf"), "", "x", "\0", "\ud800"]),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.sampled_from(["0", "x", "type"]), inner, max_size=2),
    max_leaves=4,
)


def fuzzing(examples):
    return settings(
        max_examples=examples * EFFORT,
        derandomize=EFFORT == 1,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )


@st.composite
def damaged(draw, whole):
    data = bytearray(whole)
    for _ in range(draw(st.integers(1, 4))):
        start = draw(st.integers(0, len(data)))
        piece = draw(st.sampled_from(PIECES) | st.binary(max_size=4))
        data[start : start + draw(st.sampled_from([len(piece), len(piece), 0, 8, 10_000]))] = piece
    return bytes(data)


@st.composite
def altered(draw, whole):
    """Valid JSON, with one value replaced or removed."""

    def places(value):
        for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
            yield value, key
            yield from places(value[key])

    document = json.loads(whole)
    holder, key = draw(st.sampled_from(list(places(document))))
    holder[key] = draw(ODD)
    if draw(st.integers(0, 5)) == 5:
        del holder[key]
    return json.dumps(document).encode()


def read_zip(data):
    source = media_sources.open_zip(io.BytesIO(data))
    return [source.read(name) for name in source.names]


def read_rules(data):
    with suppress(RuleError, json.JSONDecodeError, UnicodeError):
        parse_rules(json.loads(data.replace(b"9" * 5000, b"9")))


def from_file(reader, *arguments):
    return lambda data: reader(io.BytesIO(data), *arguments)


def readers():
    """By name: the reader, a good file, and whether that is JSON."""
    document, parts = simmc_files()
    scene, products = (
        next(data.encode() for name, data in parts.items() if word in name) for word in ("scene", "metadata")
    )
    selection_file = b"utterance,image_path,ground_truth,negative_1\nHello,a.jpg,Yes,No\n"
    rows = files.dialogue(2)
    rules = [{"type": "pattern", "value": "a+b"}, {"type": "contains", "value": "x", "name": "Mine"}]
    return {
        "gaze": (from_file(gazefollow.read_gazefollow), files.gaze_table(["a.jpg", "b.jpg"]), False),
        "vfd": (from_file(vfd.read_vfd), files.vfd_table(rows), False),
        "workbook": (from_file(vfd.read_vfd), workbook([files.VFD_HEADER.split("\t"), *rows]), False),
        "selection": (from_file(vfd_selection.read_selection), selection_file, False),
        "results": (
            from_file(marketplace_files.read_results, ["DXABCDEFGHJK"], {}),
            b"code,time\nDXABCDEFGHJK,12\n",
            False,
        ),
        "template": (from_file(marketplace_files.read_template), b"id\turl\n1\t{link}\n", False),
        "workers": (lambda data: list(worker_lists.read_worker_list(io.BytesIO(data))), b"id,name\n1,Worker\n", False),
        "zip": (read_zip, files.zipped({"a/1.png": files.picture(1), "表.txt": "text"}), False),
        "png": (images.prepare_image, files.picture(1), False),
        "jpeg": (images.prepare_image, files.marked_photo(6), False),
        "dialogs": (lambda data: list(dialogs.DialogLines(data)), sample_dialogs.lines(sample_dialogs.dialog()), True),
        "boxes": (
            frame_boxes.read_boxes,
            frame_boxes.FrameBoxes([frame_boxes.FrameSpan(0, 5, (9, 9), {"1": [1, 1, 2, 2]})]).as_lines(),
            True,
        ),
        "simmc": (simmc.read_dialogs, json.dumps(document).encode(), True),
        "scene": (scenes.read_scene, scene, True),
        "catalogue": (catalogue.read_catalogue, products, True),
        "rules": (read_rules, json.dumps(rules).encode(), True),
    }


@pytest.mark.parametrize("name", readers())
def test_a_reader_reads_a_damaged_file_or_names_the_cause(name):
    read, whole, is_json = readers()[name]
    read(whole)

    @fuzzing(100)
    @given(damaged(whole) | altered(whole) if is_json else damaged(whole))
    def check(data):
        try:
            read(data)
        except FormatError as error:
            assert str(error)

    check()


def test_schemathesis_draws_no_server_error(lab, openapi_schema):
    import schemathesis

    ids, statuses, failures = fill_project(lab, "Text"), Counter(), []
    for_workers = issue_extra_token(Worker.objects.get(pk=ids["workers"]))
    own = {"project": lab.project, "batch": ids["batches"], "release": ids["releases"], "worker": ids["workers"]}

    def fuzz(operation):
        token = for_workers if "work" in operation.tags else lab.api.token

        @fuzzing(3)
        @given(st.one_of([operation.as_strategy(generation_mode=mode) for mode in schemathesis.GenerationMode]))
        def check(case):
            # With ids that exist, or nearly every case would end at a 404.
            if isinstance(case.body, dict):
                case.body |= {name: value for name, value in own.items() if isinstance(case.body.get(name), int)}
            if "project" in (case.query or {}):
                case.query["project"] = lab.project
            sent = case.as_transport_kwargs(base_url="http://testserver")
            sent["url"] = f"http://testserver{address_of(operation.path, ids)}"
            sent["headers"] = {"Content-Type": case.media_type, "Authorization": f"Token {token}"}
            with transaction.atomic():
                reply = lab.api.session.request(**sent)
                transaction.set_rollback(True)
            statuses[reply.status_code] += 1
            if reply.status_code >= 500:
                failures.append((operation.label, case.query, case.body))

        check()

    for found in schemathesis.openapi.from_dict(copy.deepcopy(openapi_schema)).get_all_operations():
        fuzz(found.ok())
    print(statuses)
    assert failures == []
    assert min(statuses[200], statuses[400]) > 50
