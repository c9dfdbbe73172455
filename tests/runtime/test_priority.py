import asyncio
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from dashboard.runtime import priority
from dashboard.runtime.priority import MAX_PAUSE_SECONDS, BulkPause
from dashboard.store.database.transactions import DatabaseThread, pausing_bulk_work


@pytest.fixture
def clock(monkeypatch):
    """Time that passes only while something sleeps."""

    def sleep(seconds):
        clock.now += seconds

    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now, sleep=sleep)
    monkeypatch.setattr(priority, "time", clock)
    monkeypatch.setattr(priority, "_budget_full_at", 0.0)
    return clock


def wait_of_a_query(clock, *, is_bulk=True, query=lambda: None):
    async def run():
        async with DatabaseThread("test", is_bulk=is_bulk) as database:
            began = clock.now
            await database.run(query)
            return clock.now - began

    return asyncio.run(run())


def test_only_bulk_queries_wait_for_a_decision_and_not_for_long(clock):
    with pausing_bulk_work():
        assert wait_of_a_query(clock, is_bulk=False) == 0
        assert wait_of_a_query(clock) == pytest.approx(MAX_PAUSE_SECONDS, abs=0.01)


def test_bulk_work_goes_on_at_once_after_a_decision(clock):
    with pausing_bulk_work():
        pass
    assert wait_of_a_query(clock) == 0


def test_one_decision_ending_does_not_end_the_pause_of_another(clock):
    with BulkPause() as first, BulkPause():
        first.end()
        assert wait_of_a_query(clock) > 0


def test_a_rule_that_decides_on_a_bulk_thread_does_not_wait_for_itself(clock):
    def decide():
        with pausing_bulk_work():
            priority.block_while_paused()

    assert wait_of_a_query(clock, query=decide) == 0


def test_decisions_that_hang_one_after_another_leave_bulk_work_half_of_the_time(clock):
    steps, step = 500, 0.1
    with ExitStack() as hanging:
        for _ in range(steps):
            hanging.enter_context(BulkPause())
            priority.block_while_paused()
            clock.sleep(step)
    assert steps * step / clock.now == pytest.approx(0.5, abs=0.03)
