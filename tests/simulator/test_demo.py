import json
from datetime import UTC, datetime, timedelta

from tests.simulator.harness import confirm, message, of_type, stop_reason, wait_until


def runs_of(sim, scenario):
    return [sid for sid in sim.session_ids()[12:] if sim.session(sid)["metadata"]["scenario"] == scenario]


def test_the_demo_seeds_two_weeks_of_varied_history(sim):
    sim.start_demo()
    past = sim.session_ids()[:12]
    for sid in past:
        age = datetime.now(UTC) - datetime.fromisoformat(sim.session(sid)["updated_at"])
        assert timedelta(hours=1) < age < timedelta(days=14)
    assert {stop_reason(sim, sid)["type"] for sid in past} == {"end_turn", "retries_exhausted", "budget_reached"}
    answers = {event["result"] for sid in past for event in of_type(sim.log(sid), "user.tool_confirmation")}
    assert answers == {"allow", "deny"}
    assert sum(sim.session(sid)["status"] == "terminated" for sid in past) == 1
    assert any(thread["agent"]["type"] == "advisor" for sid in past for thread in sim.threads(sid))


def test_a_call_waits_while_its_sibling_runs_and_a_denial_changes_the_course(serve):
    api = serve(pace=0.05)
    sim = api.sim
    sid = sim.play("code_review")
    [cid] = wait_until(lambda: sim.waiting(sid))
    assert [thread["status"] for thread in sim.threads(sid)] == ["idle", "idle", "running"]
    api.post_events(sid, confirm(cid, "deny", deny_message="Staging is {busy}"))
    reviewer = sim.threads(sid)[1]["id"]
    wait_until(lambda: "Staging is {busy}" in json.dumps(of_type(sim.log(sid, reviewer), "agent.message")))


def test_a_lane_starts_its_next_job_only_when_the_last_has_ended(sim):
    sim.start_demo()
    [first] = runs_of(sim, "code_review")
    sim.answer(first, sim.waiting(first)[0], "allow")
    wait_until(lambda: len(runs_of(sim, "code_review")) == 2)
    assert len(runs_of(sim, "test_writing")) == 1


def test_a_finished_scenario_answers_another_message(api, sim):
    sid = sim.play("design_advice")
    before = len(of_type(sim.log(sid), "agent.message"))
    api.post_events(sid, message())
    assert len(of_type(sim.log(sid), "agent.message")) > before
    assert stop_reason(sim, sid) == {"type": "end_turn"}


def test_a_restart_keeps_everything_and_a_waiting_call_can_be_answered(serve, tmp_path):
    first = serve(pace=0.05, state_file=tmp_path / "state")
    first.sim.start_demo()
    [sid] = runs_of(first.sim, "code_review")
    [cid] = wait_until(lambda: first.sim.waiting(sid))
    first.sim.delete_session(first.sim.create_session())
    first.server.stop()
    ids, log = first.sim.session_ids(), first.sim.log(sid)
    assert first.sim.session(sid)["status"] == "running"

    second = serve(state_file=tmp_path / "state")
    assert second.sim.session_ids() == ids
    second.sim.start_demo()
    assert runs_of(second.sim, "code_review") == [sid]
    assert second.post_events(sid, confirm(cid)).status_code == 200
    assert second.sim.log(sid)[: len(log)] == log
    assert stop_reason(second.sim, sid) == {"type": "end_turn"}
    assert len(second.rows("/files", scope_id=sid)) == 1


def test_a_subagent_repeats_one_failing_command(sim):
    sid = sim.play("repeating")
    log = sim.log(sid, sim.threads(sid)[1]["id"])
    assert len({call["input"]["command"] for call in of_type(log, "agent.tool_use")[1:]}) == 1
    assert [result["is_error"] for result in of_type(log, "agent.tool_result")[1:]] == [True] * 120
    assert "{now}" not in json.dumps(log)


def test_a_stalled_session_runs_until_it_is_interrupted(api, sim):
    sid = sim.play("stalled")
    assert (sim.session(sid)["status"], sim.waiting(sid)) == ("running", [])
    api.post_events(sid, {"type": "user.interrupt"})
    assert sim.session(sid)["status"] == "idle"


def test_a_coordinator_finishes_although_its_subagent_failed(sim):
    sid = sim.play("failed_subagent")
    assert sim.log(sid, sim.threads(sid)[1]["id"])[-1]["stop_reason"] == {"type": "retries_exhausted"}
    assert stop_reason(sim, sid) == {"type": "end_turn"}
