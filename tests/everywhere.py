"""`make test`: every test on SQLite, and beside that the database and job tests on PostgreSQL and Redis.

With `--quick`, as in `make quick`, it runs the quick tests on SQLite alone.
"""

import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from xml.etree import ElementTree

import pytest

from testkit import services

IN_PARALLEL = ["--numprocesses", "logical", "--maxprocesses", "4", "--dist", "loadgroup", "--no-loadscope-reorder"]
# The second pass is one process, so that it starts one shared server. These folders hold none of its tests.
_LEFT_OUT = [f"--ignore=tests/{name}" for name in ("modeling/learn", "frontend/browser", "simulator", "formats")]
SECOND_DEPLOYMENT = ["-m", "deployment", *_LEFT_OUT, "-p", "no:cacheprovider"]


@contextmanager
def second_deployment():
    with services.postgresql() as (database_url, _), services.redis() as redis_url:
        yield {**os.environ, "DEIXIS_TEST_DATABASE_URL": database_url, "DEIXIS_TEST_REDIS_URL": redis_url}


def pytest_command(*arguments):
    return [sys.executable, "-m", "pytest", *arguments, *sys.argv[1:]]


def failures_in(report):
    """Yield a line for each failure in a JUnit report."""
    if report.exists():
        for case in ElementTree.parse(report).iter("testcase"):
            for fault in [*case.iter("failure"), *case.iter("error")]:
                message = " ".join(fault.get("message", "").split())[:300]
                yield f"Failed on {report.stem}: {case.get('classname')}::{case.get('name')}: {message}"


def main():
    # The tests start Deixis some hundreds of times, and each start would compile it again.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    # Each process that imports numpy would start threads that spin for a while.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    print("On SQLite and the filesystem queue", flush=True)
    if "--quick" in sys.argv:
        return subprocess.run(pytest_command(*IN_PARALLEL)).returncode
    if not services.are_installed():
        status = subprocess.run(pytest_command(*IN_PARALLEL)).returncode
        print("PostgreSQL or Redis is not installed, so the second deployment was not tested. .ci/run installs both.")
        return 1 if os.environ.get("CI") else status
    with second_deployment() as environment, TemporaryFile("w+") as output, TemporaryDirectory() as folder:
        reports = [Path(folder, f"{name}.xml") for name in ("SQLite", "PostgreSQL")]
        first = pytest_command(*IN_PARALLEL, f"--junitxml={reports[0]}")
        command = pytest_command(*SECOND_DEPLOYMENT, f"--junitxml={reports[1]}")
        # At the same time, since each spends much of its own waiting for servers.
        with subprocess.Popen(command, env=environment, stdout=output, stderr=output) as second:
            # The second pass can use only one core, so it goes first. Otherwise it would end long after this one.
            status = subprocess.run(["nice", "-n", "5", *first]).returncode
            print("On PostgreSQL and Redis", flush=True)
        output.seek(0)
        print(output.read(), end="")
        # The first pass's summary is far above by now, and a CI service may keep only the end of the log.
        for report in reports:
            for failure in failures_in(report):
                print(failure)
    return status or (0 if second.returncode == pytest.ExitCode.NO_TESTS_COLLECTED else second.returncode)


if __name__ == "__main__":
    sys.exit(main())
