import subprocess
import sys

import httpx
import pytest

from tests.simulator.harness import types, wait_until


def control(url, name, **arguments):
    return httpx.post(f"{url}/_sim/{name}", json=arguments, verify=False).raise_for_status().json()["result"]


@pytest.mark.slow
def test_a_separate_process_is_driven_over_http_and_stops_on_sigterm():
    command = [sys.executable, "-m", "dashboard.simulator", "--dialect", "preview"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().split()[-1]
            sid = control(url, "create_session", created_at="2026-01-01T00:00:00Z")
            cid = control(url, "ask", sid=sid)
            assert control(url, "waiting", sid=sid) == [cid]
            control(url, "faults/refuse", status=529)
            httpx.get(f"{url}/v1/sessions", verify=False)
            assert [record["status"] for record in control(url, "received")] == [529]
        finally:
            process.terminate()
    assert process.returncode == 0


def test_the_controls_refuse_bad_arguments_and_web_pages(api):
    url = f"{api.server.url}/_sim"
    assert api.post(f"{url}/play", json={"colour": "red"}).status_code == 400
    assert api.post(f"{url}/start_load", json={"sessions": 0, "rate": 1, "seconds": 1}).status_code == 400
    assert api.post(f"{url}/session_ids", headers={"origin": "https://example.com"}).status_code == 403


def test_a_load_writes_exactly_its_events_across_its_sessions(api, sim):
    ids = control(api.server.url, "start_load", sessions=4, rate=3000, seconds=0.2)
    wait_until(lambda: sim.load_progress()["done"])
    for sid in ids:
        assert sum(kind.startswith("agent.") for kind in types(sim.log(sid))) == 150
        assert sim.session(sid)["status"] == "idle"
