import heapq
import random
import statistics
from collections import deque

import pytest

from crowd.work import MAX_RETRY_SECONDS, MIN_RETRY_SECONDS
from deixis.load_shedding import (
    CALM_SECONDS,
    LEAST_SHARE,
    LONG_QUEUE,
    PATIENCE,
    RETRIES_PER_SECOND,
    SERVED_BEFORE_ALL,
    SHORT_QUEUE,
    Load,
)
from deixis.request_queue import THREADS, TURNS

# The seconds that a modelled process takes for each part of a request. An answer needs them all.
COSTS = {"submit": 0.003, "claim": 0.001, "grant": 0.0012, "picture": 0.0013}
CAPACITY = 1 / sum(COSTS.values())


def load_after(queue_lengths):
    load = Load()
    for waiting in queue_lengths:
        load.note_turn(waiting, now=0)
    return load


def turned_away(load, waiting, now, claims=10):
    return sum(load.retry_seconds(waiting, now) is not None for _ in range(claims))


@pytest.mark.parametrize(
    "queue_lengths",
    [[LONG_QUEUE - 1] * 10 * PATIENCE, range(PATIENCE, -1, -1), ([LONG_QUEUE] * (PATIENCE - 1) + [0]) * 10],
    ids=["always busy", "a burst", "bursts that are worked off"],
)
def test_a_server_that_keeps_up_turns_nobody_away(queue_lengths):
    assert turned_away(load_after(queue_lengths), LONG_QUEUE, now=0) == 0


def test_past_capacity_a_share_of_claims_waits_while_there_is_a_queue_and_until_it_has_been_calm():
    load = load_after([LONG_QUEUE] * PATIENCE + [0])
    assert turned_away(load, 0, now=1) == 0
    for now in (CALM_SECONDS - 1, 2 * CALM_SECONDS - 2):
        load.note_turn(SHORT_QUEUE, now)
        assert turned_away(load, SHORT_QUEUE, now) == pytest.approx(10 * LEAST_SHARE, abs=1)
    assert turned_away(load, SHORT_QUEUE, now=3 * CALM_SECONDS) == 0


def test_a_queue_that_stays_long_turns_all_away_with_retries_spaced_out_up_to_a_limit():
    load = load_after([LONG_QUEUE] * SERVED_BEFORE_ALL)
    waits = [load.retry_seconds(LONG_QUEUE, now=0) for _ in range(100 * RETRIES_PER_SECOND)]
    assert waits[10 * RETRIES_PER_SECOND] == pytest.approx(MIN_RETRY_SECONDS + 10)
    assert waits == sorted(waits) and (waits[0], waits[-1]) == (MIN_RETRY_SECONDS, MAX_RETRY_SECONDS)


def simulate_crowd(workers, pace, spread, seconds):
    """Return how long each submit took in a model of one process, whose workers wait as their page does."""
    load, rng, queue, now, waits = Load(), random.Random(0), deque(), 0, []
    coming = sorted((rng.uniform(0, pace), "claim") for _ in range(workers))
    while now < pace + seconds:
        now = now if queue else max(now, coming[0][0])
        while coming and coming[0][0] <= now:
            queue.append(heapq.heappop(coming))
        sent, request = queue.popleft()
        waiting = min(max(len(queue) + 1 - TURNS, 0), THREADS - TURNS)
        if request == "picture":
            parts, pause, following = {request}, pace * rng.uniform(1 - spread, 1 + spread), "submit"
        elif retry := load.retry_seconds(waiting, now):
            parts, pause, following = {request, "claim"}, retry + rng.uniform(1, 5), "claim"
        else:
            parts, pause, following = {request, "claim", "grant"}, 0, "picture"
        # A sweep takes part of the machine every five seconds.
        speed = 0.7 if now % 5 < 1.25 else 1.1
        now += sum(COSTS[part] for part in sorted(parts)) * rng.uniform(0.5, 1.5) / speed
        load.note_turn(waiting, now)
        heapq.heappush(coming, (now + pause, following))
        if request == "submit":
            waits.append(now - sent)
    return waits


@pytest.mark.parametrize(("demand", "pace", "spread"), [(2, 3, 0), (1.3, 10, 0.8), (2, 10, 0.8), (4, 3, 0.5)])
def test_past_capacity_the_server_stays_busy_and_submits_stay_quick(demand, pace, spread):
    waits = simulate_crowd(round(demand * CAPACITY * pace), pace, spread, seconds=60)
    assert len(waits) / 60 > 0.75 * CAPACITY
    assert statistics.quantiles(waits[len(waits) // 2 :], n=20)[-1] < 0.4
