"""The controls that make the simulator behave as an unusual or a slow server does."""

from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from anthropic.types import beta
from anthropic.types.beta import sessions as models

from tests.simulator.harness import confirm, custom_result, of_type, types, validate, wait_until, waiting_child
from tests.simulator.test_remote_control import control

WORKSPACE = "anthropic-workspace-id"


def validate_logs(sim, sid):
    for thread in sim.threads(sid):
        for event in sim.log(sid, thread["id"]):
            validate(models.BetaManagedAgentsSessionEvent, event)


def test_only_an_accepted_key_learns_the_workspace(serve):
    api = serve(workspace_id="wrkspc_one")
    assert api.get("/sessions").headers[WORKSPACE] == api.get("/sessions/none").headers[WORKSPACE] == "wrkspc_one"
    api.sim.faults.refuse(401)
    assert WORKSPACE not in api.get("/sessions").headers
    control(api.server.url, "set_api_key", api_key="rotated")
    control(api.server.url, "set_workspace_id", workspace_id="wrkspc_two")
    refused = api.get("/sessions")
    assert (refused.status_code, WORKSPACE in refused.headers) == (401, False)
    assert api.get("/sessions", headers={"x-api-key": "rotated"}).headers[WORKSPACE] == "wrkspc_two"
    api.sim.workspace_id = None
    assert WORKSPACE not in api.get("/sessions", headers={"x-api-key": "rotated"}).headers


def test_empty_lists_can_come_without_data(api, sim):
    sim.faults.omit_empty_data()
    assert api.get("/sessions").json() == {}
    sid = sim.create_session()
    assert api.get(f"/sessions/{sid}/events").json() == {}
    assert [session.id for session in api.sdk().beta.sessions.list()] == [sid]
    assert list(api.sdk().beta.sessions.events.list(sid)) == []
    sim.faults.clear()
    assert api.rows(f"/sessions/{sid}/events") == []


def test_a_request_with_a_delayed_reply_is_handled_at_once(api, sim):
    sid, _, cid = waiting_child(sim)
    sim.faults.delay_reply(600)
    with pytest.raises(httpx.ReadTimeout):
        api.post(f"/sessions/{sid}/events", json={"events": [confirm(cid)]}, timeout=httpx.Timeout(5, read=0.2))
    wait_until(lambda: sim.replies(sid, cid))


@pytest.mark.parametrize("handled", [False, True])
def test_a_held_request_is_answered_on_release(api, sim, handled):
    sid, _, cid = waiting_child(sim)
    hold = sim.faults.hold(method="POST", handled=handled)
    with ThreadPoolExecutor() as pool:
        response = pool.submit(api.post_events, sid, confirm(cid))
        assert hold.arrived.wait(10)
        assert api.get("/sessions").status_code == 200
        assert (bool(sim.replies(sid, cid)), response.done()) == (handled, False)
        hold.release()
        assert response.result().status_code == 200
    assert sim.replies(sid, cid) == [confirm(cid)]


@pytest.mark.parametrize("ending", ["faults/release", "faults/clear"])
def test_a_hold_works_over_the_remote_control(api, sim, ending):
    control(api.server.url, "faults/hold", times=None)
    with ThreadPoolExecutor() as pool:
        response = pool.submit(api.get, "/sessions")
        assert wait_until(lambda: sim.received)[0].status is None
        control(api.server.url, ending)
        assert response.result().status_code == 200


@pytest.mark.parametrize("in_child", [False, True])
def test_a_late_confirmation_is_stamped_after_the_result_and_the_idle_event(api, sim, in_child):
    sim.faults.stamp_answers_late()
    sid = sim.create_session()
    tid = sim.spawn_thread(sid, "reviewer") if in_child else None
    api.post_events(sid, confirm(sim.ask(sid, tid)))
    assert types(sim.log(sid))[-2:] == ["session.status_idle", "user.tool_confirmation"]
    own = types(sim.log(sid, tid))
    assert own.index("agent.tool_result") < own.index("user.tool_confirmation") == len(own) - 1
    validate_logs(sim, sid)


def test_a_late_result_is_listed_without_a_stamp_while_its_thread_runs(serve):
    api = serve(pace=10_000)
    api.sim.faults.stamp_answers_late()
    sid = api.sim.create_session()
    api.post_events(sid, custom_result(api.sim.ask(sid, kind="custom", permission=None)))
    *_, running, answer = api.rows(f"/sessions/{sid}/events")
    assert types([running, answer]) == ["session.thread_status_running", "user.custom_tool_result"]
    assert "processed_at" not in answer
    assert api.sim.waiting(sid) == []


def test_an_early_idle_comes_before_the_one_that_lists_the_call(sim):
    sim.faults.idle_early()
    sid, _, cid = waiting_child(sim)
    log = sim.log(sid)
    since_call = log[[event["id"] for event in log].index(cid) :]
    reasons = [event["stop_reason"] for event in of_type(since_call, "session.status_idle")]
    assert reasons == [{"type": "end_turn"}, {"type": "requires_action", "event_ids": [cid]}]
    validate_logs(sim, sid)


@pytest.mark.parametrize("by_own_id", [False, True])
def test_each_log_refers_to_a_cross_posted_call_by_its_own_id(api, sim, by_own_id):
    sim.faults.cross_post_with_new_ids()
    sid, tid, cid = waiting_child(sim)
    [own] = [event["id"] for event in of_type(sim.log(sid, tid), "agent.tool_use")]
    assert own != cid == of_type(sim.log(sid), "agent.tool_use")[0]["id"]
    for log, call_id in ((sim.log(sid), cid), (sim.log(sid, tid), own)):
        assert of_type(log, "session.thread_status_idle")[0]["stop_reason"]["event_ids"] == [call_id]
    api.post_events(sid, confirm(own if by_own_id else cid)).raise_for_status()
    assert sim.replies(sid, cid) == [confirm(cid)]
    assert [event["tool_use_id"] for event in sim.log(sid, tid) if "tool_use_id" in event] == [own, own]
    validate_logs(sim, sid)


def test_a_call_with_an_unknown_permission_waits_for_a_confirmation(api, sim):
    sid, tid, cid = waiting_child(sim, permission="something_new")
    assert of_type(sim.log(sid), "agent.tool_use")[0]["evaluated_permission"] == "something_new"
    assert sim.waiting(sid) == [cid]
    api.post_events(sid, confirm(cid)).raise_for_status()
    assert of_type(sim.log(sid, tid), "agent.tool_result")[0]["is_error"] is False


def test_a_workflow_run_outlasts_an_interrupt(api, sim):
    sid = sim.create_session()
    run_id = control(api.server.url, "start_workflow_run", sid=sid)
    api.post_events(sid, {"type": "user.interrupt"})
    sim.end_workflow_run(sid, run_id)
    assert types(sim.log(sid)) == [
        "workflow_run.created",
        "workflow_run.status_running",
        "user.interrupt",
        "workflow_run.status_ended",
    ]
    validate_logs(sim, sid)


def test_an_environment_is_unrestricted_unless_it_says_otherwise(api):
    limited = {"type": "limited", "allowed_hosts": ["example.com"], "allow_package_managers": True}
    closed = api.create("/environments", name="a", config={"type": "cloud", "networking": limited})
    validate(beta.BetaEnvironment, closed)
    assert closed["config"]["networking"] == {**limited, "allow_mcp_servers": False}
    assert api.create("/environments", name="b")["config"]["networking"] == {"type": "unrestricted"}
