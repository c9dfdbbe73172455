from datetime import UTC, datetime, timedelta

import httpx
import pytest

from tests.simulator.harness import confirm, event_in, of_type, read_until, wait_until, waiting_child


@pytest.mark.parametrize(
    ("header", "status", "kind"),
    [
        ("x-api-key", 401, "authentication_error"),
        ("anthropic-version", 400, "invalid_request_error"),
        ("anthropic-beta", 404, "not_found_error"),
    ],
)
def test_a_wrong_header_is_refused_in_the_error_envelope(api, header, status, kind):
    response = api.get("/sessions", headers={header: "wrong"})
    assert (response.status_code, response.json()["error"]["type"]) == (status, kind)
    assert response.json()["request_id"] == response.headers["request-id"]


def test_unknown_keys_parameters_and_broken_bodies_are_refused(api, sim):
    sid = sim.create_session()
    assert api.post("/environments", json={"name": "e", "colour": "red"}).status_code == 400
    assert api.post(f"/sessions/{sid}/events", content=b"{").status_code == 400
    for query in ("after_id=1", "limit=0", "page=junk", "order=up", "created_at[gt]=noon"):
        assert api.get(f"/sessions/{sid}/events?{query}").status_code == 400


def test_sessions_page_both_ways_and_the_last_page_has_no_cursor(api, sim):
    start = datetime(2026, 1, 1, tzinfo=UTC)
    ids = [sim.create_session(created_at=start + timedelta(days=day)) for day in range(5)]
    first = api.get("/sessions", params={"limit": 3}).json()
    sim.create_session()
    last = api.get("/sessions", params={"limit": 3, "page": first["next_page"]}).json()
    assert [row["id"] for row in first["data"] + last["data"]] == ids[::-1]
    assert "next_page" not in last
    assert api.rows("/sessions", limit=3, page=last["prev_page"]) == first["data"]
    assert api.get("/sessions", params={"order": "asc", "page": first["next_page"]}).status_code == 400
    early = api.rows("/sessions", order="asc", **{"created_at[lte]": "2026-01-02T00:00:00Z"})
    assert [row["id"] for row in early] == ids[:2]
    sim.emit(ids[2], {"type": "session.status_running"})
    assert [row["id"] for row in api.rows("/sessions", **{"statuses[]": "running"})] == [ids[2]]


def test_events_filter_by_type_and_stamp_in_either_order(api, sim):
    sid = sim.play("release_notes")
    log, path = sim.log(sid), f"/sessions/{sid}/events"
    assert [event.id for event in api.sdk().beta.sessions.events.list(sid, order="desc", limit=7)] == [
        event["id"] for event in reversed(log)
    ]
    assert api.rows(path, **{"types[]": "agent.message"}) == of_type(log, "agent.message")
    assert api.rows(path, **{"created_at[gt]": log[4]["processed_at"]}) == log[5:]
    first, second = (datetime.fromisoformat(event["processed_at"]) for event in log[:2])
    assert second - first == timedelta(microseconds=1)


def test_a_stream_replays_nothing_and_fills_silence_with_keepalives(serve):
    api = serve(keepalive=0.02)
    sid = api.sim.create_session()
    api.sim.emit(sid, {"type": "before"})
    with api.frames(f"/sessions/{sid}/events/stream") as frames:
        assert next(frames) == b":keepalive"
        api.sim.emit(sid, {"type": "lost"}, stream=False)
        api.sim.emit(sid, {"type": "separator\u2028"})
        api.sim.emit(sid, {"type": "surrogate\ud83d"})
        events = (frame for frame in frames if frame != b":keepalive")
        assert "separator\u2028".encode() in next(events)
        assert b"surrogate\\ud83d" in next(events)
    assert len(api.sim.log(sid)) == 4
    wait_until(lambda: api.sim.open_streams() == 0)


def test_previews_reach_only_the_streams_that_ask_for_them(api, sim):
    sid = sim.play("code_review")
    path = f"/sessions/{sid}/threads/{sim.threads(sid)[1]['id']}/stream"
    assert api.get(path, params={"event_deltas[]": "agent.tool_use"}).status_code == 400
    with api.frames(path, **{"event_deltas[]": "agent.message"}) as previewed, api.frames(path) as plain:
        sim.answer(sid, sim.waiting(sid)[0], "allow")
        events = read_until(previewed, "agent.message")
        assert not of_type(read_until(plain, "agent.message"), "event_start")
    assert of_type(events, "event_start")[0]["event"]["id"] == events[-1]["id"]
    text = "".join(event["delta"]["content"]["text"] for event in of_type(events, "event_delta"))
    assert text == events[-1]["content"][0]["text"]


def test_a_refusal_hits_only_matching_requests_as_often_as_asked(api, sim):
    sim.faults.refuse(429, times=2, method="GET", path="/agents$", retry_after=3)
    assert api.get("/sessions").status_code == 200
    assert api.get("/agents").headers["retry-after"] == "3"
    api.get("/agents")
    api.get("/agents")
    sim.faults.refuse(529, times=None)
    api.get("/agents")
    sim.faults.clear()
    api.get("/agents")
    assert [record.status for record in sim.received] == [200, 429, 429, 200, 529, 200]


def test_a_dropped_reply_was_still_handled(api, sim, caplog):
    sid, _, cid = waiting_child(sim)
    sim.faults.drop_reply()
    with pytest.raises(httpx.TransportError):
        api.post_events(sid, confirm(cid))
    assert sim.replies(sid, cid) == sim.received[-1].body["events"] == [confirm(cid)]
    assert not [record for record in caplog.records if record.levelname == "ERROR"]


def test_a_delayed_request_is_handled_after_the_client_gave_up(api, sim):
    sid, _, cid = waiting_child(sim)
    sim.faults.delay(0.3)
    with pytest.raises(httpx.ReadTimeout):
        api.post(f"/sessions/{sid}/events", json={"events": [confirm(cid)]}, timeout=httpx.Timeout(5, read=0.02))
    wait_until(lambda: sim.replies(sid, cid))


def test_a_stream_can_be_stalled_fed_raw_bytes_and_cut_mid_frame(api, sim):
    sid = sim.create_session()
    with api.frames(f"/sessions/{sid}/events/stream") as frames:
        sim.faults.stall_streams(sid)
        sim.emit(sid, {"type": "unseen"})
        sim.faults.send_raw(sid, b"data: {broken\n\n")
        assert next(frames) == b"data: {broken"
        sim.faults.cut_streams(sid, mid_frame=True)
        with pytest.raises(httpx.TransportError):
            next(frames)


def test_the_server_stops_with_a_stream_open_and_starts_again_on_its_port(api, sim):
    sid = sim.create_session()
    with api.frames(f"/sessions/{sid}/events/stream") as frames:
        api.server.stop()
        with pytest.raises(httpx.TransportError):
            next(frames)
    api.server.start()
    with api.frames(f"/sessions/{sid}/events/stream") as frames:
        event_id = sim.emit(sid, {"type": "agent.thinking"})
        assert event_in(next(frames))["id"] == event_id
