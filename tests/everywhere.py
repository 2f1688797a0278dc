"""`make test`: every test on SQLite, then the database and job tests again on PostgreSQL and Redis."""

import os
import subprocess
import sys

import pytest

from tests.support import services

IN_PARALLEL = ["--numprocesses", "logical", "--maxprocesses", "4", "--dist", "worksteal"]


def run_pytest(*arguments, **environment):
    command = [sys.executable, "-m", "pytest", *IN_PARALLEL, *arguments, *sys.argv[1:]]
    return subprocess.run(command, env={**os.environ, **environment}).returncode


def main():
    # The tests start Deixis some hundreds of times, and each start would compile it again.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    print("On SQLite and the filesystem queue", flush=True)
    status = run_pytest()
    if not services.are_installed():
        print("PostgreSQL or Redis is not installed, so the second deployment was not tested. .ci/run installs both.")
        return 1 if os.environ.get("CI") else status
    print("On PostgreSQL and Redis", flush=True)
    with services.postgresql() as (database_url, _), services.redis() as redis_url:
        second = run_pytest("-m", "deployment", DEIXIS_TEST_DATABASE_URL=database_url, DEIXIS_TEST_REDIS_URL=redis_url)
    return status or (0 if second == pytest.ExitCode.NO_TESTS_COLLECTED else second)


if __name__ == "__main__":
    sys.exit(main())
