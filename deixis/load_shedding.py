"""Deciding when a web process is past capacity, and which claims it then turns away."""

from crowd.work import MAX_RETRY_SECONDS, MIN_RETRY_SECONDS

# A process is past capacity once this many requests have waited, without a break, while this many others were served.
LONG_QUEUE, PATIENCE = 64, 300
# It stays so until fewer than this many have waited for some time.
SHORT_QUEUE, CALM_SECONDS = 32, 10

# The share of claims that a short queue turns away when nobody is waiting to retry, and when the wait is longest.
LEAST_SHARE, MOST_SHARE = 0.3, 0.7
# A long queue that is not worked off adds to that, and turns all claims away by the time this many have been served.
SERVED_BEFORE_ALL = 300
# Those who come back are new load, so they must be few beside what a process serves.
RETRIES_PER_SECOND = 30


class Load:
    """Tells a queue that the server is not working off from a burst, or from a server that is only busy."""

    def __init__(self) -> None:
        self._served_from_long_queue = 0
        self._past_capacity_until = self._last_retry_at = self._refusals_due = 0.0

    def note_turn(self, waiting: int, now: float) -> None:
        self._served_from_long_queue = self._served_from_long_queue + 1 if waiting >= LONG_QUEUE else 0
        if self._served_from_long_queue >= PATIENCE or (waiting >= SHORT_QUEUE and now < self._past_capacity_until):
            self._past_capacity_until = now + CALM_SECONDS

    def retry_seconds(self, waiting: int, now: float) -> float | None:
        """Return how long a new claim must wait, or None if it may go ahead.

        The times are spaced out, so that asking again takes little of the server however many are turned away.
        """
        if now >= self._past_capacity_until:
            return None
        self._refusals_due += self._share_to_turn_away(waiting, now)
        if self._refusals_due < 1:
            return None
        self._refusals_due -= 1
        wait = self._last_retry_at + 1 / RETRIES_PER_SECOND - now
        wait = min(max(wait, MIN_RETRY_SECONDS), MAX_RETRY_SECONDS)
        self._last_retry_at = now + wait
        return wait

    def _share_to_turn_away(self, waiting: int, now: float) -> float:
        """Return a share that grows with the queue.

        A refusal spares the server a submit only when that would have come, so the queue is slow to show its effect.
        To turn everyone away until it does would leave the server idle for as long afterwards.
        """
        crowding = max(self._last_retry_at - now, 0) / MAX_RETRY_SECONDS
        share = (LEAST_SHARE + crowding * (MOST_SHARE - LEAST_SHARE)) * min(waiting / SHORT_QUEUE, 1)
        return min(share + self._served_from_long_queue / SERVED_BEFORE_ALL, 1)
