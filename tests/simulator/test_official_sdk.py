import pytest
from anthropic.types import beta
from anthropic.types.beta import sessions as models

from dashboard.simulator.scenarios.loading import scenario_names
from tests.simulator.harness import budget, confirm, message, of_type, stop_reason, validate

ASKS_FOR_BASH = {
    "type": "agent_toolset_20260401",
    "configs": [{"name": "bash", "permission_policy": {"type": "always_ask"}}],
}


def validate_workspace(api):
    for agent in api.rows("/agents"):
        validate(beta.BetaManagedAgentsAgent, agent)
    for environment in api.rows("/environments"):
        validate(beta.BetaEnvironment, environment)
    for file in api.rows("/files"):
        validate(beta.BetaFileMetadata, file)
    for session in api.rows("/sessions", include_archived=True, limit=100):
        validate(beta.BetaManagedAgentsSession, session)
        for thread in api.rows(f"/sessions/{session['id']}/threads"):
            validate(models.BetaManagedAgentsSessionThread, thread)
            for event in api.rows(f"/sessions/{session['id']}/threads/{thread['id']}/events"):
                validate(models.BetaManagedAgentsSessionEvent, event)


@pytest.mark.parametrize("form", ["coordinator", "multiagent_20261001"])
def test_the_sdk_drives_a_multi_agent_approval_and_a_follow_up(api, form):
    client = api.sdk().beta
    worker = client.agents.create(name="worker", model="claude-sonnet-5-5", tools=[ASKS_FOR_BASH])
    helper = client.agents.create(name="helper", model="claude-haiku-5-5")
    members = [worker.id, {"type": "agent", "id": helper.id, "version": 1}]
    subagents = {"subagents": {"type": "enabled", "predefined_agents": members}}
    roster = {"type": form, **({"agents": members} if form == "coordinator" else subagents)}
    lead = client.agents.create(name="lead", model="claude-opus-5-5", multiagent=roster)
    environment = client.environments.create(name="default")
    sid = client.sessions.create(agent=lead.id, environment_id=environment.id, budget=budget(900)).id

    def run_turn(text):
        asked = []
        with client.sessions.events.stream(sid, event_deltas=["agent.message"]) as stream:
            client.sessions.events.send(sid, events=[message(text)])
            for event in stream:
                validate(models.BetaManagedAgentsStreamSessionEvents, event.to_dict(mode="json"))
                if event.type == "agent.tool_use" and event.evaluated_permission == "ask":
                    asked.append((event.session_thread_id, event.name))
                    echo = client.sessions.events.send(sid, events=[confirm(event.id)])
                    validate(models.BetaManagedAgentsSendSessionEvents, echo.to_dict(mode="json"))
                if event.type == "session.status_idle" and event.stop_reason.type == "end_turn":
                    return asked

    asked = run_turn("Check the cart")
    threads = list(client.sessions.threads.list(sid))
    assert [thread.agent.name for thread in threads] == ["lead", "worker", "helper"]
    assert asked == [(threads[1].id, "bash")]

    assert run_turn("And the totals?") == []
    assert len(list(client.sessions.threads.list(sid))) == 3
    own = [event.type for event in client.sessions.threads.events.list(threads[1].id, session_id=sid, limit=5)]
    assert own.count("agent.thread_message_received") == own.count("agent.thread_message_sent") == 2
    assert [agent.version for agent in client.agents.versions.list(lead.id)] == [1]
    client.sessions.update(sid, title="Renamed", metadata={"team": "shop"})
    assert client.sessions.archive(sid).status == "terminated"
    validate_workspace(api)
    assert client.sessions.delete(sid).type == "session_deleted"


@pytest.mark.slow
def test_every_scenario_and_the_demo_history_match_the_sdk_models(api, sim):
    sim.start_demo()
    for name in scenario_names():
        for approvals in range(3):
            sid = sim.play(name)
            for result in ["allow"] * approvals + ["deny"]:
                for call_id in sim.waiting(sid):
                    sim.answer(sid, call_id, result)
            assert sim.waiting(sid) == []
    validate_workspace(api)


def test_the_sdk_downloads_an_output_file(api, sim):
    sid = sim.play("release_notes")
    sim.play("release_notes")
    files = api.sdk().beta.files
    [file] = files.list(scope_id=sid, betas=["managed-agents-2026-04-01"])
    content = files.download(file.id).read()
    assert content.startswith(b"# What's new")
    assert files.retrieve_metadata(file.id).size_bytes == len(content)
    assert stop_reason(sim, sid) == {"type": "end_turn"}
    assert of_type(sim.log(sid), "session.status_rescheduled")


def test_validation_rejects_a_wrong_or_unknown_field():
    event = {"id": "sevt_1", "type": "agent.thinking", "processed_at": "2026-01-01T00:00:00Z"}
    validate(models.BetaManagedAgentsSessionEvent, event)
    for wrong in ({"id": 1}, {"surprise": True}):
        with pytest.raises(ValueError, match="validation error"):
            validate(models.BetaManagedAgentsSessionEvent, event | wrong)
