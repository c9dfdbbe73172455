import pytest

from tests.simulator.harness import (
    confirm,
    custom_result,
    message,
    of_type,
    read_until,
    stop_reason,
    types,
    waiting_child,
)


def test_a_childs_call_is_cross_posted_under_the_same_id(sim):
    sid, tid, cid = waiting_child(sim)
    [own], [copy] = of_type(sim.log(sid, tid), "agent.tool_use"), of_type(sim.log(sid), "agent.tool_use")
    assert "session_thread_id" not in own
    assert copy == {**own, "id": cid, "session_thread_id": tid}
    assert sim.log(sid, tid)[-1] in sim.log(sid)


def test_a_childs_approval_is_followed_by_a_stale_requires_action(api, sim):
    sid, tid, cid = waiting_child(sim)
    before = len(sim.log(sid))
    api.post_events(sid, confirm(cid))
    after = sim.log(sid)[before:]
    assert types(after[:7]) == [
        "session.status_running",
        "session.thread_status_running",
        "user.tool_confirmation",
        "session.thread_status_idle",
        "session.usage",
        "session.status_idle",
        "session.thread_status_running",
    ]
    assert after[5]["stop_reason"] == {"type": "requires_action", "event_ids": [cid]}
    assert after[6]["session_thread_id"] == tid
    assert stop_reason(sim, sid) == {"type": "end_turn"}


def test_the_session_never_idles_while_a_sibling_runs(api, sim):
    sid = sim.create_session()
    sim.spawn_thread(sid, "sibling")
    api.post_events(sid, confirm(sim.ask(sid, sim.spawn_thread(sid, "reviewer"))))
    assert "session.status_idle" not in types(sim.log(sid))
    assert sim.session(sid)["status"] == "running"


def test_one_confirmation_has_two_ids_and_the_result_stays_on_the_childs_log(api, sim):
    sid, tid, cid = waiting_child(sim, kind="mcp")
    api.post_events(sid, confirm(cid, "deny", deny_message="Not today"))
    [on_session], [on_child] = (of_type(sim.log(sid, log), "user.tool_confirmation") for log in (None, tid))
    assert on_session["id"] != on_child["id"]
    assert (on_session["session_thread_id"], on_child.get("session_thread_id")) == (tid, None)
    [result] = of_type(sim.log(sid, tid), "agent.mcp_tool_result")
    assert result["is_error"]
    assert "Not today" in result["content"][0]["text"]
    assert "agent.mcp_tool_result" not in types(sim.log(sid))


def test_a_queued_event_is_streamed_twice_under_one_id(api, sim):
    sid = sim.create_session()
    cid = sim.ask(sid)
    with api.frames(f"/sessions/{sid}/events/stream") as frames:
        [echo] = api.post_events(sid, confirm(cid)).json()["data"]
        queued, stamped, *rest = read_until(frames, "agent.tool_result")
    assert "processed_at" not in echo
    assert queued == echo
    assert stamped == {**echo, "processed_at": stamped["processed_at"]}
    assert types(rest) == ["session.status_running", "session.thread_status_running", "agent.tool_result"]


def test_an_answer_to_a_later_call_stays_queued_until_the_earlier_is_settled(api, sim):
    sid = sim.create_session()
    first, second = sim.ask(sid, idle=False), sim.ask(sid)
    api.post_events(sid, confirm(second))
    assert "processed_at" not in api.rows(f"/sessions/{sid}/events")[-1]
    assert (sim.waiting(sid), stop_reason(sim, sid)["event_ids"]) == ([first], [first, second])
    api.post_events(sid, confirm(first))
    assert [event["tool_use_id"] for event in of_type(sim.log(sid), "agent.tool_result")] == [first, second]


def test_a_partial_answer_gives_a_fresh_idle_with_what_remains(api, sim):
    sid = sim.create_session()
    first, second = sim.ask(sid, idle=False), sim.ask(sid)
    api.post_events(sid, confirm(first))
    assert stop_reason(sim, sid)["event_ids"] == [second]


def test_a_custom_tool_that_asks_needs_a_confirmation_and_then_a_result(api, sim):
    sid, _, cid = waiting_child(sim, kind="custom")
    assert api.post_events(sid, custom_result(cid)).status_code == 400
    api.post_events(sid, confirm(cid))
    assert sim.waiting(sid) == [cid]
    assert "processed_at" in api.post_events(sid, custom_result(cid)).json()["data"][0]
    assert api.post_events(sid, custom_result(cid)).json() == {"data": []}
    assert stop_reason(sim, sid) == {"type": "end_turn"}


def test_a_second_confirmation_is_recorded_but_has_no_effect(api, sim):
    sid, _, cid = waiting_child(sim)
    api.post_events(sid, confirm(cid))
    assert api.post_events(sid, confirm(cid, "deny")).json() == {"data": []}
    assert [reply["result"] for reply in sim.replies(sid, cid)] == ["allow", "deny"]
    assert len(of_type(sim.log(sid), "user.tool_confirmation")) == 1
    sim.faults.refuse_repeats()
    assert api.post_events(sid, confirm(cid)).status_code == 400


@pytest.mark.parametrize(
    ("options", "event", "status"),
    [
        ({}, lambda cid, tid: confirm(cid, deny_message="why"), 400),
        ({}, lambda cid, tid: confirm(cid, session_thread_id=tid), 400),
        ({}, lambda cid, tid: confirm(cid, "maybe"), 400),
        ({}, lambda cid, tid: confirm("toolu_1"), 400),
        ({}, lambda cid, tid: custom_result(cid), 400),
        ({}, lambda cid, tid: message(), 400),
        ({}, lambda cid, tid: "text", 400),
        ({}, lambda cid, tid: {"type": "user.interrupt", "session_thread_id": "sthr_other"}, 404),
        ({"kind": "custom", "permission": None}, lambda cid, tid: confirm(cid), 400),
        ({"permission": "allow"}, lambda cid, tid: confirm(cid), 400),
        ({"permission": "allow"}, lambda cid, tid: {"type": "user.tool_result", "tool_use_id": cid}, 403),
    ],
)
def test_a_wrong_event_is_refused_and_the_call_still_waits(api, sim, options, event, status):
    sid, tid, cid = waiting_child(sim, **options)
    assert api.post_events(sid, event(cid, tid)).status_code == status
    assert (sim.waiting(sid), sim.replies(sid, cid)) == ([cid], [])


def test_one_refused_event_fails_the_whole_request(api, sim):
    sid, _, cid = waiting_child(sim)
    assert api.post_events(sid, confirm(cid), message(" ")).status_code == 400
    assert sim.waiting(sid) == [cid]


def test_the_preview_needs_the_thread_id_on_a_childs_call_and_only_there(serve):
    api = serve(dialect="preview")
    sid, tid, cid = waiting_child(api.sim)
    own = api.sim.ask(sid)
    assert api.post_events(sid, confirm(cid)).status_code == 400
    assert api.post_events(sid, confirm(own, session_thread_id=tid)).status_code == 400
    assert api.post_events(sid, confirm(cid, session_thread_id=tid), confirm(own)).status_code == 200
    assert api.sim.waiting(sid) == []


def test_the_preview_uses_its_own_spellings(serve):
    api = serve(dialect="preview")
    sid = api.sim.play("research")
    log = api.sim.log(sid)
    assert api.get(f"/sessions/{sid}/events/stream").status_code == 404
    with api.frames(f"/sessions/{sid}/stream"):
        assert api.sim.open_streams(sid) == 1
    assert {kind for kind in types(log) if "session.thread" in kind} == {
        "session.thread_created",
        "session.thread_idle",
    }
    assert "model" in of_type(log, "session.thread_created")[0]
    assert "to_thread_id" in of_type(log, "agent.thread_message_sent")[0]
    assert "from_thread_id" in of_type(log, "agent.thread_message_received")[0]
    assert api.rows(f"/sessions/{sid}/threads")[1]["agent_name"] == "researcher"
    assert len(api.sim.session(sid)["agent"]["callable_agents"]) == 4
