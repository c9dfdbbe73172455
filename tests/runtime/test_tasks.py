import asyncio
from contextlib import suppress

import pytest

from dashboard.runtime.tasks import Jobs, supervising


def test_leaving_ends_even_a_nested_task_that_swallows_its_first_cancellation():
    async def stubborn(started):
        started.set()
        with suppress(asyncio.CancelledError):
            await asyncio.Future()
        await asyncio.Future()

    async def parent(started):
        async with Jobs() as jobs:
            jobs.ensure("child", lambda: stubborn(started))
            await asyncio.Future()

    async def tasks_left():
        started = asyncio.Event()
        async with Jobs() as jobs:
            jobs.ensure("parent", lambda: parent(started))
            await started.wait()
        return asyncio.all_tasks() - {asyncio.current_task()}

    assert asyncio.run(tasks_left()) == set()


@pytest.mark.parametrize("failure", [RecursionError, asyncio.CancelledError])
@pytest.mark.slow
def test_a_loop_that_keeps_dying_is_restarted_and_logged_once(failure, caplog):
    failures = [failure(), failure()]

    async def supervise():
        recovered = asyncio.Event()

        async def loop():
            if failures:
                raise failures.pop()
            recovered.set()
            await asyncio.Future()

        async with supervising({"Counting": loop}):
            await recovered.wait()

    asyncio.run(asyncio.wait_for(supervise(), 60))
    assert caplog.messages == ["Counting failed"]
