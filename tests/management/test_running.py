"""What an operator sees of running processes: metrics, logs, an outage and a stop."""

import math
import re
import signal

import psycopg
import pytest
from prometheus_client.parser import text_string_to_metric_families
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from dashboard.simulator import Simulator, SimulatorServer
from tests.support.deployment import Deployment
from tests.support.server import Server
from tests.support.services import Postgres
from tests.support.waiting import until
from tests.web.reading import subscribing


def scrape(server, api):
    families = text_string_to_metric_families(api.get(f"{server.url}/metrics").raise_for_status().text)
    return {sample.name.removeprefix("threadboard_"): sample.value for each in families for sample in each.samples}


def test_metrics_need_a_token_and_do_not_call_an_unread_workspace_clear(tmp_path):
    with Server(tmp_path) as server:
        server.add_user("viewer", "viewer")
        with server.signed_in("viewer") as browser, server.api("viewer") as api:
            assert browser.get("/metrics").status_code == 401
            assert browser.get("/metrics", headers={"Authorization": "Bearer wrong"}).status_code == 401
            figures = scrape(server, api)
    assert figures.pop("sync_lag_seconds") == math.inf
    assert set(figures.values()) == {0}


def test_metrics_and_the_log_follow_a_request_through_a_failed_delivery(tmp_path, sim, upstream):
    call = sim.ask(session := sim.create_session())
    with Server(tmp_path, **upstream) as server:
        server.add_user("approver")
        with server.api("approver") as api:
            ones = ("waiting_requests", "inbox_trusted", "followers_alive", "open_streams")
            until(lambda: {scrape(server, api)[name] for name in ones} == {1})
            figures = scrape(server, api)
            assert all(0 < figures[name] < math.inf for name in ("oldest_waiting_seconds", "reads_total"))
            assert figures["sync_lag_seconds"] < math.inf

            sim.faults.refuse(529, method="POST")
            api.post(f"/sessions/{session}/requests/{call}/decision", json={"result": "allow"})
            until(lambda: scrape(server, api)["delivery_failures_total"] == 1)
            until(lambda: scrape(server, api)["waiting_requests"] == 0)
    assert re.search(rf"POST /v1/sessions/{session}/events: .*\(529\).*\[request-id req_\w+\]", server.output)


@pytest.mark.parametrize("scaled", [False, True])
def test_sigterm_closes_streams_and_sockets_and_frees_the_leases(tmp_path, sim, upstream, scaled):
    sim.ask(session := sim.create_session())
    with Deployment(tmp_path, upstream["ANTHROPIC_BASE_URL"], scaled=scaled, followers=1, **upstream) as deployment:
        web = deployment.web
        web.add_user("viewer", "viewer")
        with web.signed_in("viewer") as browser:
            cookie = {"Cookie": f"threadboard_session={browser.cookies['threadboard_session']}"}
        with connect(f"ws://127.0.0.1:{web.port}/ws/", origin=web.url, additional_headers=cookie, proxy=None) as socket:
            socket.send(subscribing(None))
            socket.recv(20)
            until(lambda: sim.open_streams(session))
            assert {process.stop() for process in deployment.processes} == {0}
            with pytest.raises(ConnectionClosed, match="service restart"):
                list(socket)
        assert deployment.query("SELECT id FROM store_follower") == []
        assert deployment.query("SELECT follower FROM store_session") == [("",)]
        until(lambda: not sim.open_streams(session))
        assert not any("ERROR" in process.output for process in deployment.processes)


def test_a_database_that_is_down_gives_a_plain_503_and_one_log_line_until_it_is_back(tmp_path):
    with Postgres() as postgres, Server(tmp_path, DATABASE_URL=postgres.url) as server:
        server.add_user("viewer", "viewer")
        with server.signed_in("viewer") as browser, server.api("viewer") as api:
            postgres.stop()
            assert api.get("/requests").status_code == 503
            page = browser.get("/sessions/")
            assert (page.status_code, page.headers["Content-Type"]) == (503, "text/plain")
            [line] = [line for line in server.output.splitlines() if "/sessions/" in line]
            assert "the database does not answer" in line
            assert browser.get("/healthz").is_success
            postgres.start()
            until(lambda: browser.get("/sessions/").is_success, 60)
    assert "Traceback" not in server.output


def test_a_follower_stops_cleanly_while_its_database_is_down(tmp_path):
    with SimulatorServer(Simulator(pace=0)) as api, Postgres() as postgres:
        settings = {"DATABASE_URL": postgres.url, "ANTHROPIC_BASE_URL": api.url, "ANTHROPIC_API_KEY": "sim-key"}
        with Server(tmp_path, "follow", **settings) as follower:
            until(lambda: follower.run("check_follower").returncode == 0)
            postgres.stop()
            follower.process.terminate()
            assert follower.process.wait(90) == 0
    assert "Traceback" not in follower.output


def test_the_locks_are_taken_again_after_postgres_restarts(tmp_path):
    with Postgres() as postgres, Server(tmp_path, DATABASE_URL=postgres.url) as server:
        postgres.restart()
        with psycopg.connect(postgres.url, autocommit=True) as database:
            until(
                lambda: len(database.execute("SELECT 1 FROM pg_locks WHERE locktype = 'advisory'").fetchall()) == 2, 60
            )
        assert "Another Threadboard process" in server.run("serve", "--port=0").stderr
        assert server.stop() == 0


@pytest.mark.parametrize("command", ["serve", "follow"])
def test_a_process_stops_if_another_took_its_locks_meanwhile(tmp_path, upstream, command):
    with Postgres() as postgres, Server(tmp_path, command, DATABASE_URL=postgres.url, **upstream) as first:
        first.process.send_signal(signal.SIGSTOP)
        try:
            postgres.restart()
            second = Server(tmp_path, DATABASE_URL=postgres.url).start()
        finally:
            first.process.send_signal(signal.SIGCONT)
        try:
            assert first.process.wait(90) == 1
            assert "Another Threadboard process" in first.output.splitlines()[-1]
        finally:
            assert second.stop() == 0
