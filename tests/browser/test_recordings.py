"""Real traffic, from the API's side of the wire to a click in the inbox and back."""

from contextlib import closing

import pytest
from playwright.sync_api import expect

from dashboard.simulator import SimulatorServer
from dashboard.simulator.wire import parse_stamp
from tests.browser.acting import answer, card, visit
from tests.support.recordings import needs_recordings, sdk_calls, sse_frames
from tests.support.replay import PRIMARY, Replay, ReplayApi
from tests.support.server import Server
from tests.support.waiting import until

pytestmark = needs_recordings
PATIENCE = 90
APPROVER = {"type": "user", "name": "approver"}


@pytest.fixture(scope="module", params=["streamed", "listed"])
def arrival(request):
    """Whether a session's first events come over an open stream, or are there before Threadboard finds it."""
    return request.param


@pytest.fixture(scope="module")
def upstream(arrival):
    with SimulatorServer(ReplayApi()) as upstream:
        yield upstream


@pytest.fixture(scope="module")
def server(browser, upstream, tmp_path_factory):
    settings = {"ANTHROPIC_BASE_URL": upstream.url, "ANTHROPIC_API_KEY": "replay-key"}
    with Server(tmp_path_factory.mktemp("replay"), THREADBOARD_READS_PER_MINUTE=6000, **settings) as server:
        server.add_user("approver")
        yield server


@pytest.fixture(scope="module")
def api(server):
    with closing(server.api("approver")) as client:
        yield client


@pytest.fixture
def start(upstream, server, arrival):
    def start(session, frames):
        replay = Replay(session, frames)
        if arrival == "listed":
            replay.play()
        upstream.simulator.add(replay)
        if arrival == "streamed":
            until(lambda: replay.streams.on_thread(PRIMARY), PATIENCE)
            replay.play()
        return replay

    return start


def on_primary(frames):
    return [(PRIMARY, frame) for frame in frames]


def bare_session(session_id):
    """A stream's capture has no session object."""
    return {"id": session_id, "type": "session", "title": None, "agent": {"type": "agent", "name": "recorded"}}


def decide_as_recorded(page, sent):
    if sent["type"] == "user.custom_tool_result":
        asking, action, outcome = card(page, sent["custom_tool_use_id"]), "Send result", "Answered"
        asking.get_by_label("Result", exact=True).fill(sent["content"][0]["text"])
    elif sent["result"] == "deny":
        asking, action, outcome = card(page, sent["tool_use_id"]), "Deny", "Denied"
        asking.get_by_label("Reason").fill(sent.get("deny_message", ""))
    else:
        asking, action, outcome = card(page, sent["tool_use_id"]), "Approve", "Approved"
    answer(asking, action)
    expect(asking).to_contain_text(f"{outcome} by approver")


def settled(read, expected):
    """Waits for the expected value, and fails with a readable difference."""
    try:
        until(lambda: read() == expected, PATIENCE, every=0.1)
    except AssertionError:
        assert read() == expected


def check_stored(api, replay, state, outcomes):
    def rows(address):
        return api.get(address, params={"limit": 1000}).json().get("data")

    def found():
        session = f"/sessions/{replay.id}"
        requests = api.get("/requests", params={"session_id": replay.id}).json()["data"]
        return {
            "state": api.get(session).json().get("state"),
            "logs": {
                log: rows(f"{session}/threads/{log}/events" if log else f"{session}/events") for log in replay.logs
            },
            "requests": [(each["tool_name"], each["state"], each["result"], each["decided_by"]) for each in requests],
        }

    requests = [(tool, "answered", result, APPROVER) for tool, result in outcomes]
    settled(found, {"state": state, "logs": replay.logs, "requests": requests})


@pytest.mark.parametrize(
    ("name", "outcomes"),
    [
        ("builtin_tools", []),
        ("custom_tools", [("get_weather", "ok")]),
        ("mcp_tools", [("web_search_exa", "allow")]),
        ("mcp_tools_reject", [("web_search_exa", "deny")]),
    ],
)
def test_a_recorded_turn_gets_the_answer_that_its_own_client_sent(start, page, api, name, outcomes):
    name = f"anthropic_managed_{name}.jsonl"
    events = sdk_calls(name, "events.stream")
    _prompt, *answers = (event for _, body in sdk_calls(name, "events.send") for event in body["events"])
    visit(page, "/")
    replay = start(sdk_calls(name, "create")[0], on_primary(events))
    for sent in answers:
        decide_as_recorded(page, sent)
    check_stored(api, replay, "finished", outcomes)
    assert replay.logs == {PRIMARY: events}
    # We spell out `is_error`, whose default the recorded client relied on.
    assert replay.posted == [{"is_error": False, **sent} if "content" in sent else sent for sent in answers]
    last_words = [event for event in events if event["type"] == "agent.message"][-1]["content"][0]["text"]
    expect(visit(page, f"/sessions/{replay.id}/").locator("#trace")).to_contain_text(last_words.split("**")[1])


@pytest.mark.parametrize(
    ("name", "state"),
    [("stream-body-2026-04-13", "finished"), ("stream-body-2026-11-23", "finished"), ("archive-00", "ended")],
)
def test_a_recorded_stream_without_waiting_calls_is_stored_whole(start, api, name, state):
    events = sse_frames(f"{name}.sse")
    replay = start(bare_session(f"sesn_{name}"), on_primary(events))
    check_stored(api, replay, state, [])
    assert (replay.logs, replay.posted) == ({PRIMARY: events}, [])


def test_two_recorded_subagents_wait_and_one_is_allowed_and_one_denied(start, page, api):
    primary, child = sse_frames("ui-02.sse"), sse_frames("ui-03.sse")
    confirmations = [frame for frame in primary if frame["type"] == "user.tool_confirmation"]
    allowed, denied = (confirmation["session_thread_id"] for confirmation in confirmations)
    # The denied subagent's own stream was not captured. Its status events are the same in both logs.
    statuses = [frame for frame in primary if frame.get("session_thread_id") == denied and "agent_name" in frame]
    recorded = in_order_of_time({PRIMARY: primary, allowed: child, denied: statuses})
    visit(page, "/")
    replay = start(bare_session("sesn_team"), [*opening(primary, confirmations), *recorded])

    expect(card(page, confirmations[0]["tool_use_id"])).to_contain_text("rec78f-alpha")
    expect(card(page, confirmations[1]["tool_use_id"])).to_contain_text("rec78f-beta")
    for confirmation in confirmations:
        decide_as_recorded(page, confirmation)
    check_stored(api, replay, "finished", [("bash", "allow"), ("bash", "deny")])
    assert replay.logs[PRIMARY][-1] == primary[-1]
    # The capture has only the logged copies, to which the API adds an id, a stamp and the thread.
    assert replay.posted == [{key: each[key] for key in ("type", "tool_use_id", "result")} for each in confirmations]
    threads = api.get(f"/sessions/{replay.id}/threads").json()["data"]
    assert [(thread["agent_name"], thread["state"]) for thread in threads] == [
        (f"rec78f-{name}", "finished") for name in ("coordinator", "alpha", "beta")
    ]


def in_order_of_time(logs):
    """A preview has no stamp, and goes with the event after it."""
    stamped = []
    for log, frames in logs.items():
        for number, frame in enumerate(frames):
            stamp = next(later["processed_at"] for later in frames[number:] if "processed_at" in later)
            stamped.append((parse_stamp(stamp), log, frame))
    return [(log, frame) for _, log, frame in sorted(stamped, key=lambda each: each[0])]


def opening(primary, confirmations):
    """The capture starts just after the two calls, so what led to them is made up from the events that follow."""
    names = {frame["session_thread_id"]: frame["agent_name"] for frame in primary if "agent_name" in frame}

    def about(thread_id, kind, **fields):
        return {"type": f"session.{kind}", "session_thread_id": thread_id, "agent_name": names[thread_id], **fields}

    def waiting_for(*call_ids):
        return {"stop_reason": {"type": "requires_action", "event_ids": list(call_ids)}}

    coordinator = next(iter(names))
    events = [({"type": "session.status_running"}, None), (about(coordinator, "thread_status_running"), None)]
    for confirmation in confirmations:
        thread_id, call_id = confirmation["session_thread_id"], confirmation["tool_use_id"]
        call = {"id": call_id, "type": "agent.tool_use", "name": "bash", "input": {"command": "printf"}}
        events += [
            (about(thread_id, "thread_created"), None),
            (about(thread_id, "thread_status_running"), thread_id),
            ({**call, "evaluated_permission": "ask", "session_thread_id": thread_id}, thread_id),
            (about(thread_id, "thread_status_idle", **waiting_for(call_id)), thread_id),
        ]
    events += [
        (about(coordinator, "thread_status_idle", stop_reason={"type": "end_turn"}), None),
        ({"type": "session.status_idle", **waiting_for(*(each["tool_use_id"] for each in confirmations))}, None),
    ]
    for number, (event, also_in) in enumerate(events):
        stamped = {"id": f"sevt_opening{number}", "processed_at": f"2026-09-12T14:18:{number:02}.000000Z", **event}
        yield from ((log, stamped) for log in (also_in, PRIMARY) if log is not None)
