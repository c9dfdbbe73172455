"""Each recording goes through the real client's stream parser, or as the SDK gave it, into the real ingest."""

import asyncio

import pytest
from django.utils import timezone

from dashboard.actions import decisions
from dashboard.store.audit import Actor
from dashboard.store.ingest import snapshots
from dashboard.store.models import Event, Session, Thread, ToolRequest
from dashboard.trace.dialect import Dialect
from dashboard.trace.events import PREVIEW_TYPES
from tests.support.events import store
from tests.support.recordings import FOLDER, needs_recordings, sdk_calls
from tests.upstream.wire import frames_of

pytestmark = [pytest.mark.django_db, needs_recordings]
S = "sesn_1"

TURNS = {
    "anthropic_managed_builtin_tools.jsonl": [],
    "anthropic_managed_custom_tools.jsonl": [("result", "get_weather", "ok", "")],
    "anthropic_managed_mcp_tools.jsonl": [("confirmation", "web_search_exa", "allow", "ok")],
    "anthropic_managed_mcp_tools_reject.jsonl": [("confirmation", "web_search_exa", "deny", "")],
}
PLAIN_STREAMS = {
    "stream-body-2026-04-13.sse": ("idle", "finished", 11, 0),
    "stream-body-2026-11-23.sse": ("idle", "finished", 13, 1),
    "archive-00.sse": ("terminated", "ended", 1, 0),
}


def streamed(name):
    frames = asyncio.run(frames_of((FOLDER / name).read_bytes()))
    return [frame for frame in frames if frame["type"] not in PREVIEW_TYPES]


def stored(log=""):
    return [row.data for row in Event.objects.filter(log=log).order_by("position", "id")]


def test_every_recording_is_covered_here():
    assert {path.name for path in FOLDER.iterdir()} == {*TURNS, *PLAIN_STREAMS, "ui-02.sse", "ui-03.sse", "README.md"}


@pytest.mark.parametrize("name", TURNS)
def test_a_whole_turn_waits_where_the_real_client_answered_and_ends_finished(name):
    created = sdk_calls(name, "create")[0]
    snapshots.record_sessions([created], timezone.now())
    events = sdk_calls(name, "events.stream")
    for event in events:
        if event["type"] in ("user.tool_confirmation", "user.custom_tool_result"):
            assert ToolRequest.objects.open().get().call_id in event.values()
        session = store(created["id"], event)
    assert (session.state, session.waiting, session.agent_name) == ("finished", 0, created["agent"]["name"])
    assert stored() == events
    assert [(r.kind, r.tool_name, r.result, r.ran) for r in ToolRequest.objects.all()] == TURNS[name]
    assert [(thread.is_child, thread.state) for thread in Thread.objects.all()] == [(False, "finished")]


@pytest.mark.parametrize("name", [name for name, waits in TURNS.items() if waits])
def test_our_reply_is_the_one_that_the_real_api_accepted(name):
    (sent,) = sdk_calls(name, "events.send")[1][1]["events"]
    events = sdk_calls(name, "events.stream")
    store(S, *events[: next(n for n, event in enumerate(events) if event["type"] == sent["type"])])
    actor = Actor("user", "approver", role="admin")
    if "result" in sent:
        request = decisions.decide(actor, S, sent["tool_use_id"], sent["result"], sent.get("deny_message", ""))
    else:
        request = decisions.answer(actor, S, sent["custom_tool_use_id"], sent["content"][0]["text"])
        sent["is_error"] = False
    assert Dialect.CURRENT.addressed(request.decision, request.thread_id) == sent


@pytest.mark.parametrize("name", PLAIN_STREAMS)
def test_a_plain_stream_is_stored_in_order(name):
    session = store(S, *streamed(name))
    assert (session.status, session.state, session.event_count, Thread.objects.count()) == PLAIN_STREAMS[name]
    assert stored() == streamed(name)
    assert not ToolRequest.objects.exists()


@pytest.mark.parametrize("child_first", [False, True])
def test_two_waiting_children_one_allowed_and_one_denied(child_first):
    primary, child = streamed("ui-02.sse"), streamed("ui-03.sse")
    allowed, denied = (event for event in primary if event["type"] == "user.tool_confirmation")
    # The capture starts just after the two calls, so they are made up from their confirmations.
    for answer in (allowed, denied):
        made_up = {"type": "agent.tool_use", "name": "bash", "input": {}, "evaluated_permission": "ask"}
        address = {"id": answer["tool_use_id"], "session_thread_id": answer["session_thread_id"]}
        store(S, {**made_up, **address, "processed_at": "2026-09-12T14:18:00Z"})
    if child_first:
        store(S, *child, log=allowed["session_thread_id"])
    for number, event in enumerate(primary):
        session = store(S, event)
        assert session.waiting == (number < primary.index(allowed) and not child_first) + (
            number < primary.index(denied)
        )
        if event.get("session_thread_id") == denied["session_thread_id"] and event["type"].endswith("running"):
            assert session.state == "running"
    store(S, *child, log=allowed["session_thread_id"])

    session = Session.objects.get()
    assert (session.state, session.cost_cents, session.budget_cents) == ("finished", 4, 25)
    assert [(r.result, r.ran) for r in ToolRequest.objects.order_by("ended_at")] == [("allow", "ok"), ("deny", "")]
    assert sorted((thread.is_child, thread.state) for thread in Thread.objects.all()) == [
        (False, "finished"),
        (True, "finished"),
        (True, "finished"),
    ]
    assert (stored()[2:], stored(allowed["session_thread_id"])) == (primary, child)
    assert Event.objects.filter(is_copy=True).count() == 2
