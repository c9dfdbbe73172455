import re
import resource

import pytest

from dashboard.management.open_files import raise_open_file_limit
from tests.support import server as servers
from tests.support.server import Server
from tests.support.waiting import until


def limit_open_files(monkeypatch, folder, ulimit_options):
    script = folder / "limited"
    script.write_text(f'#!/bin/sh\nulimit {ulimit_options} && exec "{servers.SCRIPT}" "$@"\n')
    script.chmod(0o700)
    monkeypatch.setattr(servers, "SCRIPT", script)


def test_under_a_hard_limit_of_256_every_call_of_300_running_sessions_arrives(tmp_path, monkeypatch, sim, upstream):
    limit_open_files(monkeypatch, tmp_path, "-n 256")
    for _ in range(300):
        sim.ask(sim.create_session(), idle=False)
    with Server(tmp_path, THREADBOARD_READS_PER_MINUTE=12_000, **upstream) as server:
        server.add_user("viewer", "viewer")
        with server.api("viewer") as api:
            metrics = f"{server.url}/metrics"
            until(lambda: "threadboard_waiting_requests 300" in api.get(metrics).raise_for_status().text, 150, every=1)
        streams = int(re.search(r"256 open files leaves room for (\d+) streams", server.output)[1])
        until(lambda: sim.open_streams() == streams > 0)
    assert "Too many open files" not in server.output


def test_a_low_soft_limit_costs_no_streams(tmp_path, monkeypatch, upstream):
    limit_open_files(monkeypatch, tmp_path, "-S -n 256")
    with Server(tmp_path, "follow", **upstream) as follower:
        assert "open files" not in follower.output


@pytest.mark.parametrize("kernel_limit", [10_240, 24_576])
def test_the_limit_is_raised_where_an_infinite_hard_limit_is_not_granted_as_on_macos(monkeypatch, kernel_limit):
    granted = []

    def set_limit(_kind, limits):
        if limits[0] > kernel_limit:
            raise ValueError("current limit exceeds maximum limit")
        granted.append(limits[0])

    monkeypatch.setattr(resource, "getrlimit", lambda _kind: (256, resource.RLIM_INFINITY))
    monkeypatch.setattr(resource, "setrlimit", set_limit)
    assert kernel_limit * 0.8 < raise_open_file_limit() == granted[-1]
