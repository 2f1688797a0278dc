"""`make test`: every test on SQLite, and beside that the database and job tests on PostgreSQL and Redis.

With `--quick`, as in `make quick`, it runs the quick tests on SQLite alone.
"""

import os
import subprocess
import sys
from contextlib import contextmanager
from tempfile import TemporaryFile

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
    with second_deployment() as environment, TemporaryFile("w+") as output:
        command = pytest_command(*SECOND_DEPLOYMENT)
        # At the same time, since each spends much of its own waiting for servers.
        with subprocess.Popen(command, env=environment, stdout=output, stderr=output) as second:
            # The second pass can use only one core, so it goes first. Otherwise it would end long after this one.
            status = subprocess.run(["nice", "-n", "5", *pytest_command(*IN_PARALLEL)]).returncode
            print("On PostgreSQL and Redis", flush=True)
        output.seek(0)
        print(output.read(), end="")
    return status or (0 if second.returncode == pytest.ExitCode.NO_TESTS_COLLECTED else second.returncode)


if __name__ == "__main__":
    sys.exit(main())
