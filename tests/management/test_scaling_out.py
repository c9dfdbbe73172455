"""Web processes and followers as real processes, over a real Postgres and Redis."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from dashboard.simulator import Simulator, SimulatorServer
from tests.support.deployment import Deployment
from tests.support.server import Server
from tests.support.waiting import until


@pytest.fixture(scope="module")
def sim():
    return Simulator(pace=0)


@pytest.fixture(scope="module")
def scaled(sim, tmp_path_factory):
    folder = tmp_path_factory.mktemp("scaled")
    with (
        SimulatorServer(sim) as api,
        Deployment(folder, api.url, scaled=True, THREADBOARD_READS_PER_MINUTE=600) as deployment,
    ):
        deployment.web.add_user("approver")
        with deployment.web.api("approver") as deployment.api:
            yield deployment


def state_of(scaled, session_id):
    listed = scaled.api.get("/requests", params={"session_id": session_id}).json().get("data", [])
    return [request["state"] for request in listed]


def approve(scaled, session_id, call_id):
    scaled.api.post(f"/sessions/{session_id}/requests/{call_id}/decision", json={"result": "allow"}).raise_for_status()


def holders(scaled):
    return dict(scaled.query("SELECT id, follower FROM store_session WHERE follower <> ''"))


def shared_sessions(scaled, sim):
    """New sessions that each wait on a call, once both followers hold some of them."""
    until(lambda: len(scaled.query("SELECT 1 FROM store_follower WHERE alive_until > now()")) == 2)
    calls = {}

    def are_followed():
        return all(state_of(scaled, each) == ["pending"] and sim.open_streams(each) == 1 for each in calls)

    for _ in range(4):  # A follower that has just joined may get all of the first ones.
        calls |= {(session_id := sim.create_session()): sim.ask(session_id) for _ in range(8)}
        until(are_followed, 60)
        if len({holder for session_id, holder in holders(scaled).items() if session_id in calls}) == 2:
            return calls
    pytest.fail("One follower took every session.")


def delivered_once(scaled, sim, calls):
    until(lambda: all(state_of(scaled, session_id) == ["answered"] for session_id in calls), 60)
    return [len(sim.replies(*call)) for call in calls.items()] == [1] * len(calls)


def refusal(folder, *arguments, **settings):
    done = Server(folder, **settings).run(*arguments)
    assert done.returncode == 1
    (line,) = done.stderr.splitlines()
    return line


def test_a_call_can_be_approved_while_more_requests_wait_for_the_api_than_the_pool_has_connections(scaled, sim):
    slow, asking, count = sim.create_session(), sim.create_session(), 30
    call_id = sim.ask(asking)
    until(lambda: state_of(scaled, asking) == ["pending"] and scaled.api.get(f"/sessions/{slow}").is_success, 60)
    hold = sim.faults.hold(times=count, method="POST", path=slow)
    with ThreadPoolExecutor(count) as people:
        send = partial(scaled.api.post, f"/sessions/{slow}/messages", json={"text": "Go on"}, timeout=60)
        replies = [people.submit(send) for _ in range(count)]
        try:
            until(lambda: sum(got.method == "POST" and slow in got.path for got in sim.received) == count)
            approve(scaled, asking, call_id)
            assert delivered_once(scaled, sim, {asking: call_id})
        finally:
            hold.release()
    assert all(reply.result().is_success for reply in replies)


def test_a_process_without_redis_may_not_join(scaled, tmp_path):
    assert "REDIS_URL" in refusal(tmp_path, "follow", **scaled.settings | {"REDIS_URL": ""})


def test_a_web_process_with_another_secret_may_not_join(scaled, tmp_path):
    assert "THREADBOARD_SECRET_KEY" in refusal(tmp_path, "serve", "--no-follow", "--port=0", **scaled.settings)


def test_two_processes_on_sqlite_need_redis_and_two_followers_need_postgres(scaled, tmp_path):
    on_sqlite = scaled.settings | {"DATABASE_URL": ""}
    with Server(tmp_path, **on_sqlite):
        assert "Postgres" in refusal(tmp_path, "follow", **on_sqlite)
    with Server(tmp_path, "serve", "--no-follow"):
        assert "REDIS_URL" in refusal(tmp_path, "follow", **on_sqlite | {"REDIS_URL": ""})


def test_followers_share_the_sessions_and_a_killed_ones_are_taken_over(scaled, sim):
    calls = shared_sessions(scaled, sim)
    scaled.followers[0].stop(signal.SIGKILL)
    for call in calls.items():
        approve(scaled, *call)
    assert delivered_once(scaled, sim, calls)
    assert len(set(holders(scaled).values())) == 1
    scaled.followers[0].start()
    until(lambda: len(set(holders(scaled).values())) == 2)


def test_a_follower_that_was_only_paused_delivers_nothing_afterwards(scaled, sim):
    calls = shared_sessions(scaled, sim)
    paused = scaled.followers[1].process
    paused.send_signal(signal.SIGSTOP)
    try:
        for call in calls.items():
            approve(scaled, *call)
        assert delivered_once(scaled, sim, calls)
    finally:
        paused.send_signal(signal.SIGCONT)
    later = shared_sessions(scaled, sim)
    assert delivered_once(scaled, sim, calls)
    assert all(sim.open_streams(session_id) <= 1 for session_id in later)


@pytest.mark.parametrize("pause", ["stop()", "cursor.executemany('SELECT %s', ([n < 9 or stop()] for n in range(10)))"])
def test_a_process_that_is_paused_inside_a_write_does_not_keep_its_rows(scaled, sim, pause):
    calls = shared_sessions(scaled, sim)
    script = f"""
import os, signal
from django.db import connection
from dashboard.store.database.revisions import revising

def stop():
    os.kill(os.getpid(), signal.SIGSTOP)

with revising({list(calls)}), connection.cursor() as cursor:
    {pause}
"""
    other = Server(scaled.web.folder, **scaled.settings)
    other.spawn("shell", "--command", script)
    try:
        assert os.WIFSTOPPED(os.waitpid(other.process.pid, os.WUNTRACED)[1])
        for call in calls.items():
            approve(scaled, *call)
        assert delivered_once(scaled, sim, calls)
    finally:
        other.stop(signal.SIGKILL)


def test_decisions_go_on_without_redis_and_after_postgres_restarts(scaled, sim):
    calls = shared_sessions(scaled, sim)
    scaled.redis.stop()
    scaled.postgres.restart()
    until(lambda: scaled.api.get("/sessions").is_success, 60)
    for call in calls.items():
        approve(scaled, *call)
    assert delivered_once(scaled, sim, calls)
    scaled.redis.start()


def test_all_processes_together_stay_within_one_read_budget(scaled, sim):
    sim.record_requests()
    for _ in range(300):
        sim.create_session()
    reads = until(lambda: len(got := [each.at for each in sim.received if each.method == "GET"]) > 150 and got, 60)
    burst, per_second = 60, 9
    assert len(reads) <= burst + per_second * (max(reads) - min(reads) + 1)
