import signal
import socket

import httpx
import pytest

from dashboard.simulator import Simulator, SimulatorServer
from tests.support.server import PASSWORD, Server, submit
from tests.support.services import RedisServer
from tests.support.waiting import until


@pytest.fixture
def upstream():
    simulator = Simulator(api_key="sk-only-for-tests")
    simulator.start_demo()
    with SimulatorServer(simulator) as server:
        yield {"ANTHROPIC_BASE_URL": f"{server.url}/", "ANTHROPIC_API_KEY": "sk-only-for-tests"}


def test_only_the_first_start_prints_a_setup_link_and_a_login_survives_a_restart(tmp_path):
    with Server(tmp_path) as server, server.client() as browser:
        assert "stored history only" in server.output
        assert submit(browser, server.link, username="admin", password1=PASSWORD, password2=PASSWORD).url.path == "/"
        assert server.output.count("token=") == 1
        assert server.restart(signal.SIGKILL).link is None
        assert browser.get("/").url.path == "/"


def test_a_public_address_sets_links_hosts_and_cookie_flags(tmp_path):
    with Server(tmp_path, THREADBOARD_URL="https://board.test") as server, server.client() as browser:
        assert server.link.startswith("https://board.test/setup/")
        assert "Secure" in browser.get("/login/", headers={"Host": "board.test"}).headers["Set-Cookie"]
        assert browser.get("/login/", headers={"Host": "other.test"}).status_code == 400


@pytest.mark.parametrize("command", ["serve", "simulate"])
def test_a_port_in_use_is_one_line(tmp_path, command):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = Server(tmp_path).run(command, "--port", str(taken.getsockname()[1]))
    [line] = done.stderr.splitlines()
    assert done.returncode == 1
    assert "already in use" in line


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
def test_serve_follows_alone_and_stops_cleanly(tmp_path, upstream, stop):
    with Server(tmp_path, **upstream) as server:
        server.add_user("viewer", "viewer")
        with server.api("viewer") as api:
            until(lambda: api.get("/sessions").json()["data"])
        [line] = server.run("follow").stderr.splitlines()
        assert "REDIS_URL" in line
        assert server.stop(stop) == 0
    assert "Traceback" not in server.output
    assert upstream["ANTHROPIC_API_KEY"] not in server.output


def test_a_stopped_server_leaves_everything_in_the_databases_one_file(tmp_path):
    with Server(tmp_path) as server, server.client() as browser:
        submit(browser, server.link, username="admin", password1=PASSWORD, password2=PASSWORD)
    assert not list(server.data_dir.glob("*-wal"))


def test_follow_fills_the_database_of_a_server_that_does_not_follow(tmp_path, upstream):
    with RedisServer() as redis, Server(tmp_path, "serve", "--no-follow", REDIS_URL=redis.url, **upstream) as server:
        server.add_user("viewer", "viewer")
        with server.api("viewer") as api:
            assert api.get("/sessions").json()["data"] == []
            with Server(tmp_path, "follow", REDIS_URL=redis.url, **upstream) as follower:
                until(lambda: api.get("/sessions").json()["data"])
                assert follower.stop() == 0


def test_simulate_serves_sessions_to_any_key(tmp_path):
    headers = {"x-api-key": "any", "anthropic-version": "2023-06-01", "anthropic-beta": "managed-agents-2026-04-01"}
    with Server(tmp_path, "simulate") as simulator:
        assert httpx.get(f"{simulator.url}/v1/sessions", headers=headers, trust_env=False).json()["data"]
        assert simulator.stop() == 0


def test_an_endless_body_is_cut_off_before_any_login(tmp_path):
    with Server(tmp_path) as server, socket.create_connection(("127.0.0.1", server.port), timeout=10) as caller:
        caller.sendall(b"POST /login/ HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9000000000\r\n\r\n")
        assert caller.recv(100).startswith(b"HTTP/1.1 413")
