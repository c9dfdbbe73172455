import pytest

from tests.simulator.harness import budget, confirm, message, of_type, read_until, stop_reason, types, waiting_child

INTERRUPT = {"type": "user.interrupt"}


def test_an_interrupt_closes_a_waiting_call_with_an_error_first(api, sim):
    sid = sim.create_session()
    cid = sim.ask(sid)
    before = len(sim.log(sid))
    api.post_events(sid, INTERRUPT)
    after = types(sim.log(sid)[before:])
    assert after[:3] == ["agent.tool_result", "user.interrupt", "session.thread_status_idle"]
    assert stop_reason(sim, sid) == {"type": "end_turn"}
    assert api.post_events(sid, confirm(cid)).status_code == 400


def test_interrupting_one_thread_leaves_the_other_waiting(api, sim):
    sid, tid, _ = waiting_child(sim)
    other = sim.ask(sid, sim.spawn_thread(sid, "other"))
    api.post_events(sid, {**INTERRUPT, "session_thread_id": tid})
    assert stop_reason(sim, sid)["event_ids"] == [other]


def test_an_interrupt_with_a_message_redirects_the_session(api, sim):
    sid = sim.play("code_review")
    assert api.post_events(sid, INTERRUPT, message("Look at the views instead")).status_code == 200
    assert "views instead" in of_type(sim.log(sid), "agent.thread_message_sent")[-1]["content"][0]["text"]
    assert stop_reason(sim, sid) == {"type": "end_turn"}


def test_a_message_to_a_running_session_is_queued(serve):
    api = serve(pace=1000)
    sid = api.sim.play("release_notes")
    [echo] = api.post_events(sid, message()).json()["data"]
    assert api.rows(f"/sessions/{sid}/events")[-1] == echo
    assert echo not in api.rows(f"/sessions/{sid}/threads/{api.sim.threads(sid)[0]['id']}/events")


def test_raising_the_budget_resumes_the_session(api, sim):
    sid = sim.play("out_of_budget")
    assert stop_reason(sim, sid) == {"type": "budget_reached"}
    assert api.post_events(sid, message()).status_code == 400
    assert api.post_events(sid, INTERRUPT).json() == {"data": []}
    refusal = api.post(f"/sessions/{sid}", json={"budget": budget(1)}).json()
    assert refusal["error"]["details"] == {"error_code": "budget_not_raised"}
    spent = int(sim.session(sid)["usage"]["list_cost"]["amount"])
    api.create(f"/sessions/{sid}", budget=budget(500))
    assert stop_reason(sim, sid) == {"type": "end_turn"}
    assert int(of_type(sim.log(sid), "session.usage")[-1]["usage"]["list_cost"]["amount"]) > spent


def test_a_budget_cannot_be_introduced_later(api, sim):
    refusal = api.post(f"/sessions/{sim.create_session()}", json={"budget": budget(5)}).json()
    assert refusal["error"]["details"] == {"error_code": "budget_create_only"}


def test_a_running_session_or_thread_cannot_be_archived_or_deleted(api, sim):
    sid = sim.create_session()
    tid = sim.spawn_thread(sid, "busy")
    assert api.post(f"/sessions/{sid}/archive").status_code == 400
    assert api.post(f"/sessions/{sid}/threads/{tid}/archive").status_code == 400
    assert api.delete(f"/sessions/{sid}").status_code == 400


def test_archiving_a_waiting_thread_ends_its_call(api, sim):
    sid, tid, cid = waiting_child(sim)
    assert api.create(f"/sessions/{sid}/threads/{tid}/archive")["status"] == "terminated"
    assert api.post_events(sid, confirm(cid)).status_code == 400
    assert api.post_events(sid, {**INTERRUPT, "session_thread_id": tid}).status_code == 400


def test_archiving_and_deleting_show_on_the_stream_only(api, sim):
    sid = sim.create_session()
    with api.frames(f"/sessions/{sid}/events/stream") as frames:
        api.create(f"/sessions/{sid}/archive")
        assert api.rows("/sessions") == api.rows(f"/sessions/{sid}/events") == []
        assert api.post_events(sid, message()).status_code == 400
        api.delete(f"/sessions/{sid}")
        assert types(read_until(frames, "session.deleted")) == ["session.status_terminated", "session.deleted"]
        assert list(frames) == []
    assert api.get(f"/sessions/{sid}").status_code == 404


def test_a_failed_child_gets_no_thread_idle(sim):
    sid = sim.play("failed_upgrade")
    child = sim.threads(sid)[1]
    assert child["status"] == "idle"
    assert types(sim.log(sid, child["id"]))[-2:] == ["session.error", "session.status_idle"]
    assert of_type(sim.log(sid), "session.thread_status_idle")[-1]["session_thread_id"] != child["id"]
    assert "failed" in of_type(sim.log(sid), "agent.thread_message_received")[0]["content"][0]["text"]


@pytest.mark.parametrize(("dialect", "other"), [("current", "preview"), ("preview", "current")])
def test_a_roster_is_validated_in_the_dialects_own_form(serve, dialect, other):
    api = serve(dialect=dialect)

    def coordinator(ids, form=dialect):
        members = [{"type": "agent", "id": each, "version": 1} for each in ids]
        current = {"multiagent": {"type": "coordinator", "agents": members}}
        roster = {"callable_agents": members} if form == "preview" else current
        return api.post("/agents", json={"name": "lead", "model": "m", **roster})

    workers = [api.create("/agents", name=f"worker-{number}", model="m")["id"] for number in range(21)]
    lead = coordinator(workers[:2]).json()["id"]
    for wrong in (["agent_unknown"], [lead], workers, [workers[0]] * 2):
        assert coordinator(wrong).status_code == 400
    assert coordinator(workers[:1], other).status_code == 400
    environment = api.create("/environments", name="e")["id"]
    sid = api.create("/sessions", agent=lead, environment_id=environment, initial_events=[message()])["id"]
    assert len(api.sim.threads(sid)) == 3
    assert stop_reason(api.sim, sid) == {"type": "end_turn"}
