import html
import json
import re
import sqlite3
from contextlib import closing, contextmanager

import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from dashboard.simulator import Simulator, SimulatorServer
from dashboard.web.live.consumer import ACCESS_CHANGED, BAD_HELLO
from tests.support.events import blocks
from tests.support.server import Server
from tests.support.waiting import until
from tests.web.reading import buttons


@pytest.fixture(scope="module")
def sim():
    return Simulator(pace=0)


@pytest.fixture(scope="module")
def server(sim, tmp_path_factory):
    folder = tmp_path_factory.mktemp("live")
    with SimulatorServer(sim) as api, Server(folder, ANTHROPIC_BASE_URL=api.url, ANTHROPIC_API_KEY="sim-key") as server:
        yield server


@pytest.fixture(scope="module")
def viewer(server):
    server.add_user("viewer", "viewer")
    with server.signed_in("viewer") as client:
        yield client


@pytest.fixture
def session_id(sim, viewer):
    session_id = sim.create_session()
    until(lambda: viewer.get(f"/sessions/{session_id}/").is_success)
    return session_id


def hello_of(client, address):
    return json.loads(html.unescape(re.search(r'name="live" content="([^"]*)"', client.get(address).text)[1]))


@contextmanager
def listening(server, client, hello):
    headers = {"Cookie": f"threadboard_session={client.cookies['threadboard_session']}"}
    with connect(
        f"ws://127.0.0.1:{server.port}/ws/", origin=server.url, additional_headers=headers, proxy=None
    ) as live:
        live.send(hello if isinstance(hello, str | bytes) else json.dumps(hello))
        yield live


def read_until(live, text):
    """Returns all the HTML that came, and the cursor after it."""
    received = ""
    while True:
        frame = json.loads(live.recv(20))
        received += "".join(patch["html"] for patch in frame["patches"])
        if text in received and "cursor" in frame:
            return received, frame["cursor"]


def close_code(live):
    with pytest.raises(ConnectionClosed) as closed:
        until(lambda: not live.recv(20))
    return closed.value.rcvd.code


def query(server, sql, *values):
    with closing(sqlite3.connect(server.data_dir / "threadboard.sqlite3", timeout=20)) as database, database:
        return database.execute(sql, values).fetchall()


def test_a_socket_resumes_from_its_cursor(sim, server, viewer, session_id):
    hello = hello_of(viewer, f"/sessions/{session_id}/")
    sim.emit(session_id, {"type": "agent.message", "content": blocks("First \ud83d\x00")})
    with listening(server, viewer, hello) as live:
        _, hello["cursor"] = read_until(live, "First")
    sim.emit(session_id, {"type": "agent.message", "content": blocks("Second")})
    with listening(server, viewer, hello) as live:
        assert "First" not in read_until(live, "Second")[0]


def test_an_open_session_is_marked_as_watched(server, viewer, session_id):
    with listening(server, viewer, hello_of(viewer, f"/sessions/{session_id}/")):
        assert until(lambda: query(server, "SELECT watched_until FROM store_session WHERE id = ?", session_id)[0][0])


def test_a_viewer_cannot_ask_for_buttons(sim, server, viewer, session_id):
    hello = hello_of(viewer, "/") | {"of": {"can_decide": True}}
    with listening(server, viewer, hello) as live:
        assert buttons(read_until(live, sim.ask(session_id))[0]) == []


@pytest.mark.parametrize(
    "hello",
    [
        "not json",
        b"bytes",
        [],
        {"view": "unknown", "of": {}, "cursor": 0},
        {"view": "trace", "of": {"session_id": 1, "thread_id": ""}, "cursor": 0},
        {"view": "trace", "of": {"session_id": "x", "thread_id": ""}, "cursor": 2**70},
        {"view": "trace", "of": {"session_id": "x", "thread_id": "", "show": "unknown"}, "cursor": 0},
        {"view": "inbox", "of": {}, "cursor": [[["x", 1]], 0]},
    ],
    ids=str,
)
def test_a_malformed_hello_closes_the_socket(server, viewer, hello):
    with listening(server, viewer, hello) as live:
        assert close_code(live) == BAD_HELLO


@pytest.mark.parametrize(("name", "change"), [("disabled", "is_active = 0"), ("demoted", "role = 'viewer'")])
def test_a_socket_ends_when_another_process_changes_its_user(server, name, change):
    server.add_user(name)
    with server.signed_in(name) as client, listening(server, client, hello_of(client, "/")) as live:
        live.recv(20)
        query(server, f"UPDATE store_user SET {change} WHERE username = ?", name)
        assert close_code(live) == ACCESS_CHANGED
