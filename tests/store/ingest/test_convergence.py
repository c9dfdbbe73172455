"""However the logs' deliveries repeat, overlap and interleave, the state is that of one orderly read."""

from datetime import timedelta

import pytest
from django.db import transaction
from hypothesis import given, settings
from hypothesis import strategies as st

from dashboard.store.approvals import requests
from dashboard.store.models import Event, Session, Thread, ToolRequest
from tests.support import events as build

pytestmark = pytest.mark.django_db
S = "sesn_1"
THREADS = ["", "sthr_a", "sthr_b"]
STEPS = "ask ask custom custom_ask bare allow deny result block finish run rest fail interrupt end usage queue"


@pytest.fixture(autouse=True)
def _no_grace(monkeypatch):
    """Otherwise how many requests are in the inbox would depend on how long an example takes."""
    monkeypatch.setattr(requests, "RESULT_GRACE", timedelta())


def play(steps, new_ids):
    """The logs of a session that takes these steps, cross-posted as the API does it."""
    logs = {thread: [] for thread in THREADS}
    calls = {thread: [] for thread in THREADS}
    logs[""] += [build.thread_created(thread, f"agent of {thread}") for thread in THREADS[1:]]

    def as_own(call, thread):
        return build.own_copy(call) | {"id": f"{call['id']}_own"} if thread and new_ids else build.own_copy(call)

    def both(thread, event):
        logs[""].append(event)
        if thread:
            logs[thread].append(as_own(event, thread) if "tool_use" in event["type"] else event)

    for number, (step, thread) in enumerate(steps):
        named, last = thread or "sthr_primary", calls[thread][-1:]
        if step in ("ask", "custom", "custom_ask", "bare"):
            permission = {"custom": "allow", "bare": None}.get(step, "ask")
            maker = build.custom_call if "custom" in step else build.call
            calls[thread].append(maker(permission=permission, thread=thread or None))
            both(thread, calls[thread][-1])
        elif step in ("allow", "deny") and last:
            logs[""].append(build.confirm(last[0], step))
            logs[thread] += [build.own_copy(build.confirm(last[0], step))] if thread else []
        elif step == "result" and last:
            logs[thread].append(build.result(as_own(last[0], thread), is_error=number % 2 == 0))
        elif step == "block" and last:
            both(thread, build.idle(*last, thread=named))
        elif step == "finish":
            both(thread, build.idle(thread=named))
        elif step == "run":
            logs[""].append(build.running())
            both(thread, build.running(named))
        elif step == "rest":
            logs[""].append(build.idle(*last))
        elif step == "fail":
            gave_up = [build.event("session.error"), build.idle(reason="retries_exhausted")]
            logs[thread] += gave_up if number % 2 else [build.fatal_error()]
        elif step == "interrupt":
            logs[""].append(build.event("user.interrupt"))
        elif step == "end" and thread:
            both(thread, build.event("session.thread_status_terminated", session_thread_id=thread))
        elif step == "usage":
            logs[""].append(build.event("session.usage", usage={"list_cost": {"amount": str(number)}}))
        elif step == "queue":
            logs[""].append(build.message(type="user.message"))
    return logs


def state_after(deliveries):
    with transaction.atomic():
        for log, events in deliveries:
            build.store(S, *events, log=log)
        worker = ("agent_name", "status", "state", "waiting", "cost_cents")
        state = (
            Session.objects.values(*worker, "event_count", "error_count", "active_at").get(),
            list(Thread.objects.order_by("thread_id").values("thread_id", "is_child", "created_at", *worker)),
            list(Event.objects.order_by("log", "position").values_list("log", "raw")),
            [
                (r.call_id, r.kind, r.thread_id, r.agent_name, r.state, r.result, r.closure, r.ran, r.ended_at)
                for r in ToolRequest.objects.order_by("call_id", "kind")
            ],
        )
        transaction.set_rollback(True)
    return state


@settings(max_examples=50)
@given(
    st.lists(st.tuples(st.sampled_from(STEPS.split()), st.sampled_from(THREADS)), min_size=6, max_size=20),
    st.booleans(),
    st.randoms(use_true_random=True),
)
def test_any_order_of_delivery_gives_the_same_state(steps, new_ids, random):
    logs = play(steps, new_ids)
    pieces = []
    for log, events in logs.items():
        start = 0
        while start < len(events):
            end = start + random.randint(1, 4)
            pieces += [(log, events[max(0, start - random.randint(0, 2)) : end])] * random.randint(1, 2)
            start = end
        queued = [{**e, "processed_at": None} for e in events if e["type"] == "user.message"]
        pieces.append((log, queued))
    random.shuffle(pieces)
    assert state_after(pieces) == state_after(logs.items())
