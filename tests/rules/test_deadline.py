"""The deadline counts only the time in which a person could answer."""

import signal
import time
from datetime import timedelta

import pytest
from django.utils import timezone
from hypothesis import given
from hypothesis import strategies as st

from dashboard.actions import rules
from dashboard.actions.access import people
from dashboard.automation import clock
from dashboard.simulator import Simulator, SimulatorServer
from dashboard.store.models import DeadlinePause, Follower, Policy, Session, ToolRequest
from dashboard.trace.workspace import KeyCheck
from tests.rules.test_enforcing import S, enforce
from tests.support.events import ask, store
from tests.support.following import KEY
from tests.support.server import Server, submit
from tests.support.waiting import until

__all__ = ["enforce"]

SECOND = timedelta(seconds=1)


class World:
    """A call with ten seconds left, and a time that moves only when told."""

    def __init__(self, monkeypatch, enforce):
        self.now, self._enforce = timezone.now(), enforce
        monkeypatch.setattr(timezone, "now", lambda: self.now)
        rules.set_deadline(people.COMMAND_LINE, 10, "")
        store(S, ask())

    def serve(self, seconds, *, restarted=False):
        clock.tick(is_first=restarted)
        for _ in range(seconds):
            self.now += SECOND
            clock.tick()
            self._enforce()

    def only_follow(self, seconds):
        self.now += seconds * SECOND
        self._enforce()

    @property
    def is_denied(self):
        return ToolRequest.objects.get().decider_type == "deadline"


@pytest.fixture
def world(db, monkeypatch, enforce):
    return World(monkeypatch, enforce)


@pytest.mark.parametrize(("down_for", "restarted"), [(3600, True), (2, True), (3600, False)])
def test_downtime_neither_counts_nor_resets_the_count(world, down_for, restarted):
    for _ in range(3):
        world.serve(3, restarted=restarted)
        world.only_follow(down_for)
    world.serve(0, restarted=restarted)
    assert not world.is_denied
    world.serve(1)
    assert world.is_denied


def test_the_card_shows_the_time_that_is_left_and_is_redrawn_after_downtime(world, admin):
    world.serve(4)
    world.only_follow(600)
    assert (world.now + 6 * SECOND).isoformat() in admin.get("/").text
    drawn_at = Session.objects.get().change
    world.serve(2)
    assert ToolRequest.objects.get().change == drawn_at + 1
    assert (world.now + 4 * SECOND).isoformat() in admin.get("/").text


def test_the_clock_stops_and_the_countdown_goes_while_the_key_is_another_workspaces(world, admin):
    world.serve(4)
    follower = Follower.objects.create(
        pk="us", alive_until=world.now + timedelta(days=1), key_check=KeyCheck.OTHER_WORKSPACE
    )
    world.serve(30)
    assert "Will be denied" not in admin.get("/").text
    follower.delete()
    world.serve(5)
    assert (world.now + SECOND).isoformat() in admin.get("/").text
    world.serve(1)
    assert world.is_denied


def test_pauses_are_dropped_once_no_call_needs_them(world):
    for _ in range(5):
        world.only_follow(60)
        world.serve(1)
    ToolRequest.objects.update(state="closed")
    world.only_follow(60)
    world.serve(1)
    assert DeadlinePause.objects.count() == 1


@given(st.lists(st.booleans(), max_size=30), st.integers(0, 30), st.integers(1, 20))
def test_the_deadline_is_the_end_of_the_last_answerable_second(was_up, asked_at, seconds):
    start = timezone.now()
    policy = Policy(deadline_seconds=seconds, changed_at=start)
    policy._pauses = [(start + at * SECOND, start + (at + 1) * SECOND) for at, up in enumerate(was_up) if not up]
    counted = [at for at, up in enumerate(was_up + [True] * 60) if up and at >= asked_at]
    deadline = policy.deadline_of(ToolRequest(due_at=start + asked_at * SECOND))
    assert deadline == start + (counted[seconds - 1] + 1) * SECOND


@pytest.mark.slow
def test_a_killed_server_and_a_lone_follower_use_up_none_of_the_deadline(tmp_path):
    sim, seconds = Simulator(api_key=KEY, pace=0), 4
    with SimulatorServer(sim, port=0) as upstream:
        settings = {"ANTHROPIC_BASE_URL": upstream.url, "ANTHROPIC_API_KEY": KEY}
        server = Server(tmp_path, **settings)
        server.add_user("root", "admin")
        with server, server.signed_in("root") as root:
            submit(root, "/rules/", "/rules/deadline/", amount=seconds, unit="seconds")
            server.stop(signal.SIGKILL)
            session_id = sim.create_session()
            call_id = sim.ask(session_id)
            with Server(tmp_path, "follow", **settings):
                until(lambda: sim.open_streams(session_id), 60)
                time.sleep(seconds + 2)  # Long enough for a deadline that did run.
            assert sim.replies(session_id, call_id) == []
            restarted_at = time.monotonic()
            server.start()
            assert until(lambda: sim.replies(session_id, call_id), 60)[0]["result"] == "deny"
            assert time.monotonic() - restarted_at > seconds
