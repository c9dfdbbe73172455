"""Shares the streams, and the reads that repeat on a timer, among all followed logs."""

import random
import time
from collections import Counter

from dashboard.follower.logs import LogFollower, Rank
from dashboard.upstream.budget import ReadBudget

# For each rank, with and without a stream: the share of the read budget, and the shortest interval in seconds.
_PACE = {
    (Rank.ACTIVE_SESSION, True): (0.15, 10),
    (Rank.ACTIVE_SESSION, False): (0.25, 2),
    (Rank.WATCHED_CHILD, True): (0.05, 15),
    (Rank.WATCHED_CHILD, False): (0.1, 2),
    (Rank.CHILD, True): (0.05, 20),
    (Rank.CHILD, False): (0.05, 5),
    (Rank.IDLE_SESSION, True): (0.05, 20),
    (Rank.IDLE_SESSION, False): (0.05, 5),
}


class StreamScheduler:
    def __init__(self, budget: ReadBudget, max_streams: int) -> None:
        self._budget = budget
        self._max_streams = max_streams
        self._logs: dict[LogFollower, float] = {}
        self._with_slot: set[LogFollower] = set()

    async def follow(self, log: LogFollower) -> None:
        """Follows a log until cancelled."""
        # Jitter each log's interval, or logs that start together would be read in bursts and memory would peak.
        self._logs[log] = random.uniform(0.85, 1.15)
        if len(self._with_slot) < self._max_streams:
            self._with_slot.add(log)
            log.give_slot(True)
        else:
            log.read_soon()
        try:
            await log.run()
        finally:
            del self._logs[log]
            self._with_slot.discard(log)
            log.give_slot(False)

    def review(self, followers: int) -> None:
        """Moves streams to the logs that need them most, and starts the reads that are due."""
        ranks = {log: log.rank() for log in self._logs}
        in_order = sorted(ranks, key=lambda log: (ranks[log], not log.is_new_work(), not log.has_slot))
        self._with_slot = set(in_order[: self._max_streams])
        alike = Counter((rank, log.is_streaming) for log, rank in ranks.items())
        intervals = {kind: self._budget.interval(count * followers, *_PACE[kind]) for kind, count in alike.items()}
        now = time.monotonic()
        for log, rank in ranks.items():
            interval = self._logs[log] * intervals[rank, log.is_streaming]
            if log.last_read_at and now - log.last_read_at > interval:
                log.read_soon()
            if log.has_slot != (log in self._with_slot):
                log.give_slot(not log.has_slot)
                if not log.has_slot:
                    log.read_soon()  # Its first read may have been waiting for the stream to open.
