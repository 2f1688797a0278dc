"""A Celery worker: python -m deixis.launcher.job_worker NODE_NAME QUEUES PROCESSES

The `celery` command would do the same, but it also loads an interactive shell, at 11 MB for each worker.
"""

import sys

from celery.utils.nodenames import host_format

from deixis.celery import app


def main(node_name: str, queues: str, processes: str) -> int | None:
    worker = app.Worker(
        hostname=host_format(node_name),
        queues=queues,
        concurrency=int(processes),
        quiet=True,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
    )
    worker.start()
    exit_code: int | None = worker.exitcode
    return exit_code


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
