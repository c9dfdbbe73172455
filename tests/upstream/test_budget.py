"""These run on a loop whose clock jumps instead of waiting, so that minutes of budget take no time."""

import asyncio
from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st

from dashboard.upstream.bucket import Bucket
from dashboard.upstream.budget import Priority, ReadBudget

QUEUED = [priority for priority in Priority if priority > Priority.PERSON]


class JumpingLoop(asyncio.SelectorEventLoop):
    now = 0.0

    def __init__(self):
        super().__init__()
        self._selector.select = self._jump

    def _jump(self, timeout):
        self.now += timeout
        return []

    def time(self):
        return self.now


def reads_granted(per_minute, urgencies, seconds, paused_for=0, is_overloaded=False):
    """When each of some insatiable readers got to read, and with which priority."""
    granted = []

    async def read(budget, urgency):
        while True:
            async with budget.read(urgency):
                granted.append((asyncio.get_running_loop().time(), urgency()))
                await asyncio.sleep(0.05)

    async def main():
        budget = ReadBudget(Bucket(per_minute, asyncio.get_running_loop().time))
        await budget.bucket.pause(paused_for, "A rate limit.")
        turns = budget.run(lambda: is_overloaded)
        tasks = [asyncio.create_task(work) for work in (turns, *(read(budget, each) for each in urgencies))]
        await asyncio.wait(tasks, timeout=seconds)

    with asyncio.Runner(loop_factory=JumpingLoop) as runner:
        runner.run(main())
    return granted


def always(priority):
    return lambda: priority


def test_an_overload_slows_queued_reads_but_starves_none_and_leaves_decisions_alone():
    urgencies = map(always, [Priority.DECISION, Priority.POLL, Priority.HISTORY])
    granted = Counter(priority for _, priority in reads_granted(6000, urgencies, seconds=20, is_overloaded=True))
    assert granted[Priority.POLL] + granted[Priority.HISTORY] <= 81
    assert granted[Priority.HISTORY] > 0
    assert granted[Priority.DECISION] > 300


@settings(max_examples=15)
@given(st.integers(30, 400), st.lists(st.sampled_from(QUEUED), min_size=1, max_size=12))
def test_no_minute_holds_more_reads_than_the_limit_and_no_class_starves(per_minute, priorities):
    granted = reads_granted(per_minute, map(always, priorities), seconds=180)
    times = [at for at, _ in granted]
    assert all(later - earlier >= 60 for earlier, later in zip(times, times[per_minute:], strict=False))
    assert len(times) > 2.5 * per_minute
    assert {priority for _, priority in granted} == set(priorities)


def test_a_contested_budget_is_spent_in_order_of_priority():
    counts = Counter(priority for _, priority in reads_granted(300, map(always, QUEUED * 3), seconds=120))
    assert [priority for priority, _ in counts.most_common()] == QUEUED


def test_a_read_that_becomes_urgent_passes_the_history_ahead_of_it():
    def wakes():
        return Priority.LIVE if asyncio.get_running_loop().time() > 5 else Priority.HISTORY

    granted = reads_granted(300, [*[always(Priority.HISTORY)] * 200, wakes], seconds=10)
    assert next(at for at, priority in granted if priority is Priority.LIVE) < 5.5


def test_checking_on_a_decision_never_queues():
    granted = reads_granted(30, [*[always(Priority.LIVE)] * 20, always(Priority.DECISION)], seconds=1.01)
    assert sum(priority is Priority.DECISION for _, priority in granted) > 15


def test_nothing_is_read_during_a_pause():
    granted = reads_granted(300, map(always, [Priority.DECISION, *QUEUED]), seconds=20, paused_for=15)
    assert min(at for at, _ in granted) >= 15


def test_a_person_reads_from_a_reserve_that_the_follower_cannot_spend():
    granted = reads_granted(300, [*[always(Priority.LIVE)] * 20, always(Priority.PERSON)], seconds=30)
    assert sum(priority is Priority.PERSON for at, priority in granted if at > 10) > 80
