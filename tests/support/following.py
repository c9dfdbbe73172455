"""The real follower on a thread of the test process, against the simulator over HTTP."""

import asyncio
import threading
from dataclasses import replace

from dashboard.actions.remote.gateway import configured_connection
from dashboard.follower.service import following
from dashboard.simulator import Simulator, SimulatorServer
from dashboard.store.models import Event, Session, ToolRequest
from tests.support.waiting import until

KEY = "sk-simulated-0123456789-abcdefghij"
WORKSPACE = "wrkspc_ours"


class Rig:
    def __init__(self, settings, dialect="current"):
        self.sim = Simulator(dialect=dialect, api_key=KEY, keepalive=0.2, pace=0, workspace_id=WORKSPACE)
        self.server = SimulatorServer(self.sim, port=0)
        self._settings = settings
        self._thread = None

    def __enter__(self):
        self.server.start()
        self._settings.ANTHROPIC_BASE_URL = self.server.url
        self._settings.ANTHROPIC_API_KEY = KEY
        return self

    def __exit__(self, *_):
        self.stop()
        self.server.stop()

    def start(self, **connection):
        started, self._stopping = threading.Event(), threading.Event()

        async def follow():
            async with following(replace(configured_connection(), **connection)):
                started.set()
                await asyncio.to_thread(self._stopping.wait)

        self._thread = threading.Thread(target=asyncio.run, args=[follow()])
        self._thread.start()
        assert started.wait(20)

    def stop(self):
        if self._thread:
            self._stopping.set()
            self._thread.join(20)
            assert not self._thread.is_alive()
            self._thread = None

    def followed_session(self, **connection):
        """A new session, with its stream open and its log read."""
        session_id = self.sim.create_session()
        if not self._thread:
            self.start(**connection)
        until(lambda: self.sim.open_streams(session_id))
        until(Session.objects.filter(pk=session_id, behind_since=None).exists)
        return session_id

    def until_mirrored(self, session_id, timeout=20):
        """Waits until every log of the session equals the simulator's."""
        children = [thread["id"] for thread in self.sim.threads(session_id)[1:]]

        def mirrored():
            return all(stored(session_id, log) == self.sim.log(session_id, log or None) for log in ["", *children])

        until(mirrored, timeout)

    def requests_to(self, method, ending):
        return [got for got in self.sim.received if got.method == method and got.path.endswith(ending)]


def stored(session_id, log=""):
    return [row.data for row in Event.objects.filter(session_id=session_id, log=log).order_by("position", "id")]


def in_inbox(call_id, timeout=20):
    return until(ToolRequest.objects.inbox().filter(call_id=call_id).first, timeout)


def request_with(call_id, timeout=20, **fields):
    return until(ToolRequest.objects.filter(call_id=call_id, **fields).first, timeout)
