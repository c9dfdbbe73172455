import signal
import sqlite3
from contextlib import closing

from dashboard.simulator import Simulator, SimulatorServer
from tests.notify.receiver import SECRET, Receiver
from tests.server import Server
from tests.waiting import until


def query(server, sql):
    with closing(sqlite3.connect(server.data_dir / "threadboard.sqlite3")) as database:
        return database.execute(sql).fetchall()


def test_two_processes_and_a_restart_announce_each_request_once_while_another_destination_hangs(tmp_path, receiver):
    sim = Simulator(pace=0)
    with SimulatorServer(sim) as api, Receiver(status=None) as hanging:
        settings = {
            "ANTHROPIC_BASE_URL": api.url,
            "ANTHROPIC_API_KEY": "sim-key",
            "THREADBOARD_NOTIFY_URLS": f"{hanging.url} {receiver.url} nosuch://{SECRET}",
            "THREADBOARD_NOTIFY_AFTER": 0,
            "THREADBOARD_NOTIFY_BLIND_AFTER": 600,
        }
        with Server(tmp_path, **settings) as server, Server(tmp_path, "serve", "--no-follow", **settings) as web:
            session_id = sim.create_session("Fix the build")
            first = sim.ask(session_id)
            until(lambda: hanging.received and query(server, "SELECT 1 FROM store_alert WHERE is_done"), 40)
            assert "Alert destination 3 (nosuch)" in server.output
            assert SECRET not in server.output + web.output
            assert (web.stop(), server.stop()) == (0, 0)
            server.start()
            second = sim.ask(session_id)
            until(lambda: receiver.naming(second), 40)
    assert [len(receiver.naming(call_id)) for call_id in (first, second)] == [1, 1]


def test_a_web_process_says_that_the_follower_is_dead_and_that_it_is_back(tmp_path, receiver):
    with SimulatorServer(Simulator(pace=0)) as api:
        settings = {"ANTHROPIC_BASE_URL": api.url, "ANTHROPIC_API_KEY": "sim-key"}
        alerts = {"THREADBOARD_NOTIFY_URLS": receiver.url, "THREADBOARD_NOTIFY_BLIND_AFTER": 1}
        with Server(tmp_path, "serve", "--no-follow", **settings, **alerts):
            until(lambda: receiver.naming("No follower is running"), 40)
            follower = Server(tmp_path, **settings)
            follower.spawn("follow")
            try:
                until(lambda: receiver.naming("syncing again"), 40)
            finally:
                follower.stop(signal.SIGTERM)
    assert [got["title"] for got in receiver.received] == ["Threadboard: not syncing", "Threadboard: syncing again"]
