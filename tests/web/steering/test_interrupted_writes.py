"""A write that began ends with its outcome in the audit, though its caller or its process does not stay."""

import json
import re
import signal
import socket
from contextlib import contextmanager
from urllib.parse import urlencode

import pytest

from dashboard.simulator import Simulator, SimulatorServer
from tests.support.server import Server
from tests.support.waiting import until


class Site:
    """A real server with an admin, and a simulator behind it."""

    def __init__(self, sim, server, api):
        self.sim, self.server, self.api = sim, server, api
        self.choice = {
            "agent_id": api.post("/agents", json={"name": "solo", "model": "claude-sonnet-4-6"}).json()["id"],
            "environment_id": api.post("/environments", json={}).json()["id"],
        }

    def post(self, route, body):
        return self.api.post(route, json=body, headers={"Idempotency-Key": route})

    def held_post(self, route, body, handled=False):
        headers = {"Authorization": self.api.headers["Authorization"], "Idempotency-Key": route}
        return self.held(f"/api/v1{route}", headers | {"Content-Type": "application/json"}, json.dumps(body), handled)

    @contextmanager
    def held(self, path, headers, content, handled=False):
        """Sends a POST. Yields its open socket while the simulator holds the first write that it causes."""
        self.sim.record_requests()
        hold = self.sim.faults.hold(method="POST", handled=handled)
        headers = headers | {"Host": f"127.0.0.1:{self.server.port}", "Content-Length": len(content)}
        lines = [f"POST {path} HTTP/1.1", *(f"{name}: {value}" for name, value in headers.items()), "", content]
        try:
            with socket.create_connection(("127.0.0.1", self.server.port), timeout=20) as caller:
                caller.sendall("\r\n".join(lines).encode())
                assert hold.arrived.wait(20)
                yield caller
        finally:
            hold.release()

    def leave(self, caller):
        """Returns once the server has seen the caller go, and has had time to act on it."""
        caller.shutdown(socket.SHUT_WR)
        assert caller.recv(1) == b""
        self.api.get("/rules").raise_for_status()

    def audit(self):
        """Oldest first."""
        return sorted(self.api.get("/audit", params={"limit": 100}).json()["data"], key=lambda entry: entry["number"])

    def wait_for_entries(self, earlier, count):
        until(lambda: len(self.audit()) >= earlier + count, timeout=40, every=0.1)
        return self.audit()[earlier:]

    def writes_received(self):
        return [got.path for got in self.sim.received if got.method == "POST"]


@contextmanager
def running(folder, dialect):
    sim = Simulator(dialect=dialect, pace=0)
    settings = {"ANTHROPIC_API_KEY": "sim-key", "THREADBOARD_READS_PER_MINUTE": 6000}
    with SimulatorServer(sim) as upstream, Server(folder, ANTHROPIC_BASE_URL=upstream.url, **settings) as server:
        server.add_user("admin", "admin")
        with server.api("admin") as api:
            yield Site(sim, server, api)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with running(tmp_path_factory.mktemp("writes"), "current") as site:
        yield site


def actions(entries):
    return [entry["action"] for entry in entries]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("route", "body", "action"),
    [
        ("/sessions", None, "session.started"),
        ("/agents", {"name": "other", "model": "claude-sonnet-4-6"}, "agent.created"),
        ("/environments", {"name": "other"}, "environment.created"),
        ("/sessions/{}/messages", {"text": "Go on"}, "session.messaged"),
        ("/sessions/{}/interrupt", {}, "session.interrupted"),
        ("/sessions/{}/budget", {"budget_cents": 900}, "session.budget_changed"),
        ("/sessions/{}/archive", {}, "session.archived"),
    ],
)
def test_a_write_finishes_after_its_caller_has_left(site, route, body, action):
    session_id = site.api.post("/sessions", json=site.choice | {"budget_cents": 500}).json()["id"]
    route, body, earlier = route.format(session_id), site.choice if body is None else body, len(site.audit())
    with site.held_post(route, body) as caller:
        site.leave(caller)
    assert actions(site.wait_for_entries(earlier, 2)) == [action, "action.done"]
    assert site.post(route, body).is_success
    assert (len(site.writes_received()), len(site.audit())) == (1, earlier + 2)


@pytest.mark.slow
def test_a_whole_team_is_created_after_the_browser_has_left(site):
    with site.server.signed_in("admin") as browser:
        page = browser.get("/agents/starter-team/").text
        cookies = "; ".join(f"{name}={value}" for name, value in browser.cookies.items())
    fields = dict(re.findall(r'<input[^>]* name="([\w-]+)"[^>]* value="([^"]*)"', page))
    headers = {"Cookie": cookies, "Content-Type": "application/x-www-form-urlencoded"}
    earlier = len(site.audit())
    with site.held("/agents/starter-team/", headers, urlencode(fields)) as caller:
        site.leave(caller)
    assert actions(site.wait_for_entries(earlier, 8)) == ["agent.created", "action.done"] * 4


@pytest.mark.slow
def test_a_start_in_two_requests_sends_its_message_after_the_caller_has_left(tmp_path):
    with running(tmp_path, "preview") as site:
        body, earlier = site.choice | {"message": "Go"}, len(site.audit())
        with site.held_post("/sessions", body) as caller:
            site.leave(caller)
        entries = site.wait_for_entries(earlier, 4)
        assert actions(entries) == ["session.started", "action.done", "session.messaged", "action.done"]
        assert [site.post("/sessions", body).json()["id"]] == site.sim.session_ids()
        assert len(site.writes_received()) == 2


@pytest.mark.slow
@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL], ids=["stopped", "killed"])
def test_a_write_whose_process_ends_is_audited_as_unknown_and_never_sent_again(site, how):
    body, earlier = site.choice | {"title": how.name}, len(site.audit())
    with site.held_post("/sessions", body, handled=True):
        site.server.restart(how)
    attempt, outcome = site.wait_for_entries(earlier, 2)
    assert (attempt["action"], outcome["action"]) == ("session.started", "action.failed")
    assert (outcome["details"]["outcome"], outcome["details"]["entry"]) == ("unknown", attempt["number"])
    repeat = site.post("/sessions", body)
    assert (repeat.status_code, "Threadboard stopped" in repeat.json()["detail"]) == (504, True)
    assert (site.writes_received(), len(site.audit())) == (["/v1/sessions"], earlier + 2)
