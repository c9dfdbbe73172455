"""The simulator in a process of its own, and the two things that are measured against it."""

import re
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx
import psutil

from tests.support.deployment import Deployment
from tests.support.services import free_port
from tests.support.waiting import until
from tests.web.reading import subscribing, subscription

API_KEY = "sk-ant-api03-" + "bench" * 19
"""Of the real length, since events are not searched for a short one."""
RULES = [
    {"name": "Read-only git", "action": "allow", "tool": "bash", "input": {"command": "git status*"}},
    {"name": "No deleting", "action": "deny", "tool": "bash", "input": {"command": "rm -rf*"}},
    {"name": "Ask before writes", "action": "ask", "tool": "write"},
]


@contextmanager
def process(*arguments, port):
    with subprocess.Popen([sys.executable, "-m", *arguments], stdout=subprocess.DEVNULL) as started:
        try:
            until(lambda: any(each.laddr.port == port for each in psutil.Process(started.pid).net_connections()), 60)
            yield started
        finally:
            started.kill()


class RemoteSimulator:
    """`sim.create_session(title="x")` calls that control in the other process."""

    def __init__(self, client):
        self._client = client
        self.url = str(client.base_url)

    def __getattr__(self, control):
        return lambda **arguments: (
            self._client.post(f"/_sim/{control}", json=arguments).raise_for_status().json()["result"]
        )


@contextmanager
def simulator():
    port = free_port()
    with (
        process("dashboard.simulator", "--port", str(port), "--pace", "0", port=port),
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=120, trust_env=False) as client,
    ):
        yield RemoteSimulator(client)


class Subject:
    def cpu_seconds(self):
        """Of its own processes; a database server is not counted."""
        return sum(sum(each.cpu_times()[:2]) for each in self.processes)

    def mebibytes(self):
        return sum(each.memory_info().rss for each in self.processes) / 2**20

    def peak_mebibytes(self):
        """The sum of each process's own peak, as Linux records it."""
        statuses = (Path(f"/proc/{each.pid}/status").read_text() for each in self.processes)
        return sum(int(re.search(r"VmHWM:\s*(\d+)", status)[1]) for status in statuses) / 2**10

    def open_files(self):
        return sum(each.num_fds() for each in self.processes)


class Product(Subject):
    def __init__(self, deployment):
        self.deployment = deployment
        deployment.web.add_user("admin", "admin")
        self.api, self.browser = deployment.web.api("admin"), deployment.web.signed_in("admin")
        for rule in RULES:
            self.api.post("/rules", json=rule).raise_for_status()

    @property
    def processes(self):
        return [psutil.Process(server.process.pid) for server in self.deployment.processes]

    def count(self):
        return self.deployment.query("SELECT coalesce(sum(event_count), 0) FROM store_session")[0][0]

    def has_read(self, session_ids):
        read = self.deployment.query("SELECT id FROM store_session WHERE behind_since IS NULL")
        return set(session_ids) <= {session_id for (session_id,) in read}

    def socket_of(self, session_id):
        """What the session's page does: its address, its headers and its first message."""
        url, page = self.deployment.web.url, self.browser.get(f"/sessions/{session_id}/").raise_for_status().text
        cookies = "; ".join(f"{name}={value}" for name, value in self.browser.cookies.items())
        return f"ws{url[4:]}/ws/", {"Origin": url, "Cookie": cookies}, subscribing(subscription(page))


class Relay(Subject):
    def __init__(self, port, pid):
        self._port = port
        self.processes = [psutil.Process(pid)]

    def count(self):
        return int(httpx.get(f"http://127.0.0.1:{self._port}/count", trust_env=False, timeout=60).text)

    def socket_of(self, session_id):
        return f"ws://127.0.0.1:{self._port}/{session_id}", {}, None


@contextmanager
def following(kind, sim, session_ids, **settings):
    """`kind` is `relay`, `embedded` or `scaled`. Entered once every one of the sessions is streaming."""
    with ExitStack() as stack:
        if kind == "relay":
            port = free_port()
            started = stack.enter_context(
                process("tests.benchmarks.relay", str(port), sim.url, *session_ids, port=port)
            )
            subject = Relay(port, started.pid)
        else:
            settings = {"ANTHROPIC_API_KEY": API_KEY, **settings}
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            subject = Product(stack.enter_context(Deployment(folder, sim.url, scaled=kind == "scaled", **settings)))
            until(lambda: subject.has_read(session_ids), timeout=600, every=0.5)
        until(lambda: sim.open_streams() >= len(session_ids), timeout=600, every=0.5)
        yield subject
