"""One failure, or one bad event, stops no background loop."""

import asyncio
import sys
from contextlib import ExitStack, suppress

from dashboard.actions import decisions
from dashboard.follower import heartbeat, sender, supervisor
from dashboard.simulator import Simulator, SimulatorServer
from dashboard.store import search
from dashboard.store.audit import Actor
from dashboard.store.ingest import writer
from dashboard.store.search import text
from tests.notify.receiver import Receiver
from tests.support.events import message, store
from tests.support.following import in_inbox, request_with
from tests.support.outages import fail_once
from tests.support.server import Server
from tests.support.waiting import until
from tests.web.live.test_socket import listening, read_until, subscription_of


def test_a_call_is_decided_after_each_part_of_the_follower_has_died(rig, monkeypatch):
    def die_once(part):
        real, deaths = part.run, []

        async def run(self):
            if not deaths:
                deaths.append(True)
                with suppress(TimeoutError):
                    await asyncio.wait_for(real(self), 0.1)  # It releases its thread, as after any failure.
                raise RuntimeError("died")
            await real(self)

        monkeypatch.setattr(part, "run", run)
        return deaths

    deaths = [
        die_once(part) for part in (writer.Writer, heartbeat.Heartbeat, supervisor.Supervisor, sender.DecisionSender)
    ]
    session_id = rig.followed_session()
    in_inbox(call_id := rig.sim.ask(session_id))
    decisions.decide(Actor("user", "approver", role="admin"), session_id, call_id, "allow", "")
    request_with(call_id, state="answered")
    assert all(deaths)


def test_an_event_that_cannot_be_indexed_keeps_no_other_out_of_search(db, monkeypatch):
    store("sesn_1", message("first"), message("second"))
    has_failed = fail_once(monkeypatch, text, "searchable_text")
    search.index_some()
    assert (has_failed(), search.backlog()) == (True, 0)


def test_an_input_nested_1000_deep_stops_no_feed_no_alert_and_no_indexing(tmp_path):
    sim = Simulator(pace=0)
    with ExitStack() as stack:
        api, receiver = stack.enter_context(SimulatorServer(sim)), stack.enter_context(Receiver())
        alerts = {"THREADBOARD_NOTIFY_URLS": receiver.url, "THREADBOARD_NOTIFY_AFTER": 0, "THREADBOARD_NOTIFY_INPUT": 1}
        server = stack.enter_context(
            Server(tmp_path, ANTHROPIC_BASE_URL=api.url, ANTHROPIC_API_KEY="sim-key", **alerts)
        )
        server.add_user("viewer", "viewer")
        viewer = stack.enter_context(server.signed_in("viewer"))
        live = stack.enter_context(listening(server, viewer, subscription_of(viewer, "/")))
        nested = []
        for _ in range(1000):
            nested = [nested]
        stack.callback(sys.setrecursionlimit, sys.getrecursionlimit())
        sys.setrecursionlimit(10_000)  # For the simulator only: the server is another process.
        calls = [sim.ask(sim.create_session(), input=given) for given in ({"nested": nested}, {"command": "ls"})]

        received = ""
        while not all(call_id in received for call_id in calls):
            received += read_until(live, "data-call-id")[0]
        until(lambda: all(receiver.naming(call_id) for call_id in calls), 90)
        with server.api("viewer") as client:
            until(lambda: "threadboard_search_backlog_events 0" in client.get(f"{server.url}/metrics").text)
    assert "Traceback" not in server.output
