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


def repeat_during(writes, *repeated):
    """Run each write once, and each other action again and again until the writes have ended, all at once."""
    running = set(writes)

    def run(action):
        if action not in running:
            while running:
                action()
            return
        try:
            action()
        finally:
            running.remove(action)

    at_once(run, [*writes, *repeated])
