"""Real concurrency, for tests that ask for `transactional_db`."""

import threading
from concurrent.futures import ThreadPoolExecutor

from django.db import connection


def at_once(action, arguments):
    """Run the action on each argument in a thread of its own, all released together."""
    arguments = list(arguments)
    barrier = threading.Barrier(len(arguments))

    def run(argument):
        barrier.wait()
        try:
            return action(argument)
        finally:
            connection.close()

    with ThreadPoolExecutor(len(arguments)) as pool:
        return list(pool.map(run, arguments))
