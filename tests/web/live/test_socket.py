import sqlite3
from contextlib import closing, contextmanager

import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from dashboard.simulator import Simulator, SimulatorServer
from dashboard.web.live.consumer import ACCESS_CHANGED, BAD_SUBSCRIPTION, OUTDATED
from tests.support.events import blocks
from tests.support.server import Server
from tests.support.waiting import until
from tests.web.reading import buttons, subscribing, subscription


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


def subscription_of(client, address):
    return subscription(client.get(address).text)


@contextmanager
def listening(server, client, wanted):
    headers = {"Cookie": f"threadboard_session={client.cookies['threadboard_session']}"}
    with connect(
        f"ws://127.0.0.1:{server.port}/ws/", origin=server.url, additional_headers=headers, proxy=None
    ) as live:
        live.send(wanted if isinstance(wanted, str | bytes) else subscribing(wanted))
        yield live


def read_until(live, text):
    """Returns all the HTML that came, and the cursor after it."""
    received = ""
    while True:
        received += (frame := live.recv(20))
        if text in received and (moved := subscription(frame) or subscription(frame, "status_bar")):
            return received, moved["cursor"]


def close_code(live):
    with pytest.raises(ConnectionClosed) as closed:
        until(lambda: not live.recv(20))
    return closed.value.rcvd.code


def query(server, sql, *values):
    with closing(sqlite3.connect(server.data_dir / "threadboard.sqlite3", timeout=20)) as database, database:
        return database.execute(sql, values).fetchall()


@pytest.mark.slow
def test_a_socket_resumes_from_its_cursor(sim, server, viewer, session_id):
    wanted = subscription_of(viewer, f"/sessions/{session_id}/")
    sim.emit(session_id, {"type": "agent.message", "content": blocks("First \ud83d\x00")})
    with listening(server, viewer, wanted) as live:
        _, wanted["cursor"] = read_until(live, "First")
    sim.emit(session_id, {"type": "agent.message", "content": blocks("Second")})
    with listening(server, viewer, wanted) as live:
        assert "First" not in read_until(live, "Second")[0]


@pytest.mark.slow
def test_an_open_session_is_marked_as_watched(server, viewer, session_id):
    with listening(server, viewer, subscription_of(viewer, f"/sessions/{session_id}/")):
        assert until(lambda: query(server, "SELECT watched_until FROM store_session WHERE id = ?", session_id)[0][0])


@pytest.mark.slow
def test_a_viewer_cannot_ask_for_buttons(sim, server, viewer, session_id):
    wanted = subscription_of(viewer, "/") | {"of": {"can_decide": True}}
    with listening(server, viewer, wanted) as live:
        assert buttons(read_until(live, sim.ask(session_id))[0]) == []


@pytest.mark.slow
@pytest.mark.parametrize(
    "wanted",
    [
        "not json",
        b"bytes",
        "[]",
        ["inbox"],
        {"view": "unknown", "of": {}, "cursor": 0},
        {"view": "trace", "of": {"session_id": 1, "thread_id": ""}, "cursor": 0},
        {"view": "trace", "of": {"session_id": "x", "thread_id": ""}, "cursor": 2**70},
        {"view": "trace", "of": {"session_id": "x", "thread_id": "", "show": "unknown"}, "cursor": 0},
        {"view": "inbox", "of": {}, "cursor": [[["x", 1]], 0]},
    ],
    ids=str,
)
def test_a_malformed_subscription_closes_the_socket(server, viewer, wanted):
    with listening(server, viewer, wanted) as live:
        assert close_code(live) == BAD_SUBSCRIPTION


@pytest.mark.slow
def test_a_page_that_is_ahead_of_the_database_is_told_to_reload(server, viewer, session_id):
    with listening(server, viewer, subscription_of(viewer, f"/sessions/{session_id}/") | {"cursor": 10**9}) as live:
        assert close_code(live) == OUTDATED


@pytest.mark.slow
@pytest.mark.parametrize(("name", "change"), [("disabled", "is_active = 0"), ("demoted", "role = 'viewer'")])
def test_a_socket_ends_when_another_process_changes_its_user(server, name, change):
    server.add_user(name)
    with server.signed_in(name) as client, listening(server, client, subscription_of(client, "/")) as live:
        live.recv(20)
        query(server, f"UPDATE store_user SET {change} WHERE username = ?", name)
        assert close_code(live) == ACCESS_CHANGED
