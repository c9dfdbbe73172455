"""Sockets that note when each frame arrives, and read the frames only afterwards."""

import asyncio
import re
import threading
import time
from contextlib import contextmanager
from datetime import datetime

import uvloop
from websockets.asyncio.client import connect

from tests.support.waiting import until

EVENT_ID = re.compile(r"sevt_[0-9A-Za-z]+")


@contextmanager
def viewing(subject, session_id, count=1, keep=True):
    """Yields a list of (time, frame) for each socket."""
    url, headers, subscription = subject.socket_of(session_id)
    heard, opened, done = [[] for _ in range(count)], [], threading.Event()

    async def view(frames):
        async with connect(url, additional_headers=headers, max_size=None, proxy=None, open_timeout=60) as socket:
            if subscription:
                await socket.send(subscription)
                await socket.recv()
            opened.append(socket)
            async for frame in socket:
                if keep:
                    frames.append((time.time(), frame))

    async def view_all():
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(view(frames)) for frames in heard]
            await asyncio.to_thread(done.wait)
            for task in tasks:
                task.cancel()

    thread = threading.Thread(target=uvloop.run, args=[view_all()])
    thread.start()
    try:
        until(lambda: len(opened) == count, timeout=60)
        yield heard
    finally:
        done.set()
        thread.join()


def delays(heard, log):
    """Milliseconds from each message's and each call's stamp to each socket, and how many never came.

    A result is left out, because it changes its call's row and has none of its own.
    """
    with_rows = (event for event in log if event["type"] in ("agent.message", "agent.tool_use"))
    written = {event["id"]: datetime.fromisoformat(event["processed_at"]).timestamp() for event in with_rows}
    taken, lost = [], 0
    for frames in heard:
        arrived = {event_id: at for at, frame in reversed(frames) for event_id in EVENT_ID.findall(frame)}
        taken += [1000 * (arrived[event_id] - at) for event_id, at in written.items() if event_id in arrived]
        lost += len(written.keys() - arrived.keys())
    return taken, lost
