import time

import pytest

from dashboard.simulator import Simulator, SimulatorServer
from tests.notify.receiver import SECRET, Receiver
from tests.support.deployment import Deployment
from tests.support.groups import reserve_bash_for_two
from tests.support.server import Server
from tests.support.waiting import until

ESCALATE_AFTER = 4


@pytest.mark.slow
def test_two_processes_and_a_restart_announce_each_request_once_while_another_destination_hangs(tmp_path, receiver):
    sim = Simulator(pace=0)
    with SimulatorServer(sim) as api, Receiver(status=None) as hanging:
        settings = {
            "THREADBOARD_NOTIFY_URLS": f"{hanging.url} {receiver.url} nosuch://{SECRET}",
            "THREADBOARD_NOTIFY_AFTER": 0,
            "THREADBOARD_NOTIFY_BLIND_AFTER": 600,
        }
        with Deployment(tmp_path, api.url, scaled=True, followers=1, **settings) as deployment:
            web, follower = deployment.processes
            session_id = sim.create_session("Fix the build")
            first = sim.ask(session_id)
            until(lambda: hanging.received and deployment.query("SELECT 1 FROM store_alert WHERE is_done"), 90)
            until(lambda: "Alert destination 3 (nosuch)" in follower.output + web.output)
            assert SECRET not in follower.output + web.output
            assert (web.stop(), follower.stop()) == (0, 0)
            follower.start()
            second = sim.ask(session_id)
            until(lambda: receiver.naming(second), 90)
    assert [len(receiver.naming(call_id)) for call_id in (first, second)] == [1, 1]
    # With no THREADBOARD_URL, even a process that serves nothing links to where the pages were served.
    assert receiver.naming(f"{web.url}/sessions/{session_id}/requests/{second}/")


@pytest.mark.slow
def test_a_web_process_says_that_the_follower_is_dead_and_that_it_is_back(tmp_path, receiver):
    alerts = {"THREADBOARD_NOTIFY_URLS": receiver.url, "THREADBOARD_NOTIFY_BLIND_AFTER": 1}
    with (
        SimulatorServer(Simulator(pace=0)) as api,
        Deployment(tmp_path, api.url, scaled=True, followers=0, **alerts) as deployment,
    ):
        until(lambda: receiver.naming("No follower is running"), 90)
        deployment.start("follow")
        until(lambda: receiver.naming("syncing again"), 90)
        titles = [got["title"] for got in receiver.received]
    assert titles == ["Threadboard: not syncing", "Threadboard: syncing again"]


@pytest.mark.slow
def test_a_session_that_fails_alerts_and_is_resolved_when_it_runs_again(tmp_path, receiver):
    sim = Simulator(pace=0)
    with (
        SimulatorServer(sim) as api,
        Server(tmp_path, ANTHROPIC_BASE_URL=api.url, ANTHROPIC_API_KEY="sim-key", THREADBOARD_NOTIFY_URLS=receiver.url),
    ):
        session_id = sim.play("failed_upgrade")
        until(lambda: receiver.naming(f"/sessions/{session_id}/"), 60)
        sim.emit(session_id, {"type": "session.status_running"})
        until(lambda: receiver.naming("Resolved: Session “Assess the database driver upgrade” failed."), 60)


@pytest.mark.slow
def test_a_groups_alert_reaches_its_destination_and_later_the_general_one(tmp_path, receiver):
    sim = Simulator(pace=0)
    with SimulatorServer(sim) as api, Receiver() as group_receiver:
        settings = {
            "THREADBOARD_NOTIFY_URLS": receiver.url,
            "THREADBOARD_NOTIFY_GROUP_URLS": f"dba={group_receiver.url}",
            "THREADBOARD_NOTIFY_AFTER": 0,
            "THREADBOARD_NOTIFY_ESCALATE_AFTER": ESCALATE_AFTER,
            "THREADBOARD_NOTIFY_BLIND_AFTER": 600,
        }
        with Server(tmp_path, ANTHROPIC_BASE_URL=api.url, ANTHROPIC_API_KEY="sim-key", **settings) as server:
            reserve_bash_for_two(server)
            session_id = sim.create_session("Migrate the database")
            asked_at = time.monotonic()
            call_id = sim.ask(session_id)
            until(lambda: receiver.naming(call_id), 60)
            assert time.monotonic() - asked_at >= ESCALATE_AFTER
            assert [len(each.naming(call_id)) for each in (group_receiver, receiver)] == [1, 1]
