"""`python -m tests.repeats` rewrites repeats.txt: the tests that send PostgreSQL nothing that others do not."""

import os
import re
import sys
import time
from pathlib import Path

import pytest

from tests.everywhere import SECOND_DEPLOYMENT, second_deployment

LISTING = Path(__file__).with_name("repeats.txt")
# Here the rows matter as much as the statements: work, money, searches and odd input.
_ALWAYS = re.compile(
    r"api/test_(access|claim|submit|jobs|import)|test_importing|pay/test_(ledger|payouts)|review/test_finding"
)
# Their statements come from other processes or in no fixed order, so they are never listed.
_UNSEEN_FILES, _UNSEEN_FIXTURES = re.compile(r"races|test_model\.py"), {"server", "own_server", "blank_server"}
_LENGTHS = [
    (r"\d+", "0"),
    (r"%s(::\w+)?(, ?%s(::\w+)?)+", "%s"),
    (r"(\([^()]*\))(, \1)+", r"\1"),
    (r"( ?WHEN \([^()]*\) THEN \S+)+", " WHEN"),
]


def listed():
    return set() if os.environ.get("DEIXIS_TEST_REPEATS") else set(LISTING.read_text().splitlines())


def shape_of(statement):
    """Without its numbers, and with each list as one member."""
    for pattern, replacement in _LENGTHS:
        statement = re.sub(pattern, replacement, statement)
    return statement


def needless(shapes, seconds):
    """What is left once tests are taken for the most new shapes a second, until every shape is had."""
    left = {test: own for test, own in shapes.items() if not _ALWAYS.search(test)}
    had = set().union(*(own for test, own in shapes.items() if test not in left))
    while any(own - had for own in left.values()):
        had |= left.pop(max(left, key=lambda test: len(left[test] - had) / seconds[test]))
    return sorted(left)


class Recorder:
    def __init__(self):
        self.shapes, self.seconds = {}, {}

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items):
        items[:] = [
            one
            for one in items
            if _UNSEEN_FIXTURES.isdisjoint(one.fixturenames) and not _UNSEEN_FILES.search(one.nodeid)
        ]

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item):
        from django.db.backends.utils import CursorWrapper

        # Django's own hook is for one connection, and each thread has another.
        execute, sent, began = CursorWrapper._execute_with_wrappers, set(), time.process_time()

        def record(cursor, statement, *arguments, **options):
            sent.add(str(statement))
            return execute(cursor, statement, *arguments, **options)

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(CursorWrapper, "_execute_with_wrappers", record)
            result = yield
        self.seconds[item.nodeid] = time.process_time() - began
        self.shapes[item.nodeid] = {shape_of(one) for one in sent if "SAVEPOINT" not in one}
        return result


def main():
    with second_deployment() as environment:
        os.environ.update(environment, DEIXIS_TEST_REPEATS="1")
        if status := pytest.main(["-q", *SECOND_DEPLOYMENT], [recorder := Recorder()]):
            return status
    LISTING.write_text("".join(f"{test}\n" for test in needless(recorder.shapes, recorder.seconds)))
    return 0


if __name__ == "__main__":
    sys.exit(main())
