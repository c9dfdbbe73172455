"""The API's advice on retries, tokens that expire, and the vendor's self-hosted server."""

import time
from email.utils import formatdate

import anthropic
import pytest

from dashboard.actions.remote import agents, gateway
from dashboard.simulator import Simulator, SimulatorServer
from dashboard.trace.dialect import delegation_of
from dashboard.upstream.errors import ApiError
from tests.support.following import in_inbox, request_with
from tests.support.waiting import until
from tests.web.agents.test_pages import Form
from tests.web.reading import words
from tests.web.steering.wire import mirror, posts

RETRY, DO_NOT_RETRY = {"x-should-retry": "true"}, {"x-should-retry": "false"}


def approve(api, call_id):
    response = api.post(f"/sessions/{in_inbox(call_id).session_id}/requests/{call_id}/decision", {"result": "allow"})
    assert response.status_code == 202, response.content


@pytest.mark.parametrize(
    ("status", "headers", "times", "tries", "outcome"),
    [
        (409, {}, 1, 2, 202),
        (409, {}, None, 3, 409),
        (400, RETRY, 1, 2, 202),
        (409, DO_NOT_RETRY, 1, 1, 409),
        (409, {"retry-after": "60"}, 1, 1, 409),
        (500, RETRY, 1, 1, 504),  # It may have been applied.
    ],
)
def test_a_write_is_repeated_only_if_it_changed_nothing(rig, api, status, headers, times, tries, outcome):
    session_id = mirror(rig, rig.sim.create_session())
    rig.sim.faults.refuse(status, times, method="POST", headers=headers)
    response = api.post(f"/sessions/{session_id}/messages", {"text": "Go on"})
    assert (len(posts(rig, "/events")), response.status_code) == (tries, outcome)


def test_a_page_reads_again_after_a_lock_timeout(rig, viewer):
    rig.sim.faults.refuse(409)
    assert viewer.get("/agents/").status_code == 200


def test_a_decision_that_must_not_be_retried_comes_back_after_one_try(rig, api):
    call_id = rig.sim.ask(rig.followed_session())
    rig.sim.faults.refuse(500, method="POST", headers=DO_NOT_RETRY)
    approve(api, call_id)
    until(lambda: posts(rig, "/events"))
    request_with(call_id, state="pending")
    assert len(posts(rig, "/events")) == 1


@pytest.mark.parametrize(("offset", "seconds"), [(120, 120), (-120, 0)])
def test_retry_after_may_be_a_date(offset, seconds):
    headers = {"retry-after": formatdate(time.time() + offset, usegmt=True)}
    assert ApiError.from_response(429, headers, {}).retry_after == pytest.approx(seconds, abs=10)


def test_a_renewed_token_is_used_and_hidden_without_a_restart(rig, settings, tmp_path, caplog):
    old, new = (f"sk-ant-oat01-{word}-0123456789" for word in ("old", "new"))
    file = tmp_path / "token"
    file.write_text(old)
    settings.ANTHROPIC_API_KEY, settings.ANTHROPIC_AUTH_TOKEN, settings.ANTHROPIC_AUTH_TOKEN_FILE = "", old, file
    rig.sim.api_key = old
    rig.followed_session()
    file.write_text(f"{new}\n")
    rig.sim.api_key = new
    call_id = rig.sim.ask(rig.sim.create_session(), input={"command": f"echo {new}"})
    assert in_inbox(call_id).input == {"command": "echo [key]"}
    file.unlink()
    assert gateway.configured_connection().secret == new
    assert f"Reading the token file {file}: FileNotFoundError" in caplog.messages


def test_a_team_is_created_and_started_on_a_self_hosted_server(rig, admin, api):
    rig.sim.faults.self_hosted()
    team = "/agents/starter-team/"
    refused = admin.post(team, Form(admin.get(team)).fields)
    assert "Set web_search and web_fetch to off" in words(refused.text)
    no_web = {"researcher-tool_web_search": "off", "researcher-tool_web_fetch": "off"}
    assert admin.post(team, Form(refused).fields | no_web).status_code == 302
    lead, *members = agents.list_agents()
    assert len(delegation_of(lead).roster) == len(members) == 3

    assert api.post("/environments", {}).status_code == 400
    environment = api.post("/environments", {"networking": {"type": "self_hosted"}}).json()
    session = api.post("/sessions", {"agent_id": lead["id"], "environment_id": environment["id"]}).json()
    assert "keeps no output files" in words(admin.get(f"/sessions/{session['id']}/inspector/files/").text)


@pytest.mark.parametrize(
    "fields", [{"tools": [{"type": "agent_toolset_20260401"}]}, {"skills": [{"type": "anthropic", "skill_id": "pdf"}]}]
)
def test_a_self_hosted_server_refuses_default_web_tools_and_prebuilt_skills(fields):
    sim, agent = Simulator(pace=0), {"name": "a", "model": "claude-opus-4-7", **fields}
    with SimulatorServer(sim) as server:
        client = anthropic.Anthropic(base_url=server.url, api_key="sim-key")
        client.beta.agents.create(**agent)
        sim.faults.self_hosted()
        with pytest.raises(anthropic.BadRequestError, match="this server"):
            client.beta.agents.create(**agent)


def test_the_routes_that_a_self_hosted_server_lacks_hide_no_call(rig, viewer):
    rig.sim.faults.self_hosted()
    session_id = rig.followed_session()
    until(lambda: rig.requests_to("GET", "/deployment_runs"))
    until(lambda: "Nothing waits for you" in words(viewer.get("/").text))
    in_inbox(rig.sim.ask(session_id))


def test_an_agent_takes_500_skills(rig, api):
    def create(count):
        return api.post("/agents", {"name": "a", "model": "m", "skills": [f"skill_{n}" for n in range(count)]})

    assert [create(count).status_code for count in (500, 501)] == [201, 422]


def test_a_null_budget_removes_it(rig, api):
    agent = api.post("/agents", {"name": "a", "model": "claude-sonnet-5-6"}).json()
    start = {"agent_id": agent["id"], "environment_id": api.post("/environments", {}).json()["id"], "budget_cents": 500}
    session_id = api.post("/sessions", start).json()["id"]
    assert [api.post(f"/sessions/{session_id}/budget", body).status_code for body in ({}, {"budget_cents": None})] == [
        422,
        200,
    ]
    assert rig.requests_to("POST", session_id)[-1].body == {"budget": None}
