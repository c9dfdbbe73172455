"""The same calls wait for us as for the official SDK's session runner, after every event of a log."""

from types import SimpleNamespace

import pytest
from anthropic._models import construct_type
from anthropic.lib.tools import _beta_session_runner as runner
from anthropic.types.beta.sessions import BetaManagedAgentsSessionEvent
from django.db import transaction
from hypothesis import example, given, settings
from hypothesis import strategies as st

from dashboard.store.models import ToolRequest
from tests.support import events as build

pytestmark = pytest.mark.django_db
CALLS = ["ask", "unknown", "custom", "custom_ask", "custom_bare", "forbidden"]
STEPS = [*CALLS, "allow", "deny", "result", "run", "interrupt", "fail", "terminate", *["list", "end_turn"] * 4]
PERMISSIONS = {"unknown": "escalate", "custom": "allow", "custom_bare": None, "forbidden": "deny"}


def play(steps):
    """A primary log. It has no subagent that gives up: the SDK pauses its calls, and we keep their cards."""
    calls = []
    for step, thread, number in steps:
        own = [call for call in calls if call.get("session_thread_id") == thread]
        if step in CALLS:
            make = build.custom_call if "custom" in step else build.call
            calls.append(make(permission=PERMISSIONS.get(step, "ask"), thread=thread))
            yield calls[-1]
        elif step in ("allow", "deny") and own:
            if (call := own[number % len(own)]).get("evaluated_permission") in ("ask", "escalate"):
                yield build.confirm(call, step)
        elif step == "result" and own:
            yield build.result(own[number % len(own)], is_error=number % 2 == 0)
        elif step == "list" and (listed := (own if thread else calls)[number:]):
            yield build.idle(*listed, thread=thread)
        elif step == "end_turn":
            yield build.idle(thread=thread)
        elif step == "run":
            yield build.running(thread)
        elif step == "fail":
            yield build.idle(reason="retries_exhausted")
        elif step == "terminate" and thread:
            yield build.event("session.thread_status_terminated", session_thread_id=thread)
        elif step == "interrupt":
            yield from (build.result(call, is_error=True) for call in own if thread is None)
            yield build.event("user.interrupt", session_thread_id=thread)
            yield build.idle(thread=thread)


def waiting_in(view):
    confirmations = {(call.id, "confirmation") for call in view.unconfirmed_calls()}
    calls = [call for call in view._calls.values() if call.event and call.event.type == "agent.custom_tool_use"]
    runnable = [call for call in calls if call.is_waited_on() and not call.is_unconfirmed() and not call.is_denied()]
    return confirmations | {(call.event.id, "result") for call in runnable}


@pytest.fixture(autouse=True)
def _no_event_loop(monkeypatch):
    monkeypatch.setattr(runner, "anyio", SimpleNamespace(current_time=lambda: 0))


@settings(max_examples=100)
@given(
    st.lists(
        st.tuples(st.sampled_from(STEPS), st.sampled_from([None, None, "sthr_a", "sthr_b"]), st.integers(0, 2)),
        min_size=8,
        max_size=20,
    )
)
@example([("ask", "sthr_a", 0), ("end_turn", None, 0), ("list", None, 0)])
@example([("ask", "sthr_a", 0), ("interrupt", "sthr_a", 0), ("list", None, 0)])
def test_the_same_calls_wait_as_in_the_official_session_view(steps):
    view = runner.SessionView(seen_before={}, async_tools=False)
    with transaction.atomic():
        for event in play(steps):
            view.apply(construct_type(type_=BetaManagedAgentsSessionEvent, value=event))
            build.store("sesn_1", event)
            assert set(ToolRequest.objects.open().values_list("call_id", "kind")) == waiting_in(view), event
        transaction.set_rollback(True)
