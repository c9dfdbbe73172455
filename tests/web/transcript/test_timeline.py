import itertools
from datetime import timedelta

from django.db import connection
from django.test.utils import CaptureQueriesContext
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from dashboard.store.models import Session, ToolRequest
from tests.support.events import (
    START,
    ask,
    call,
    confirm,
    custom_call,
    event,
    idle,
    message,
    own_copy,
    result,
    running,
    store,
    thread_created,
)

SECOND = 1_000_000
_sessions = itertools.count()


def at(seconds):
    return {"processed_at": (START + timedelta(seconds=seconds)).isoformat()}


def start(seconds):
    return event("span.model_request_start", **at(seconds))


def end(seconds, is_error=False):
    return event("span.model_request_end", is_error=is_error, **at(seconds))


def fetch(client, session_id="sesn_1", after=0):
    return client.get(f"/sessions/{session_id}/timeline/", {"after": after}).json()


def drawn(answer, thread=""):
    """Each span's kind, start and length in seconds, and its outcome."""
    return [
        (kind, (position + delay) / SECOND, length and length / SECOND, outcome)
        for position, _, kind, delay, length, _, outcome in dict(answer["spans"])[thread]
    ]


def test_a_tools_time_starts_when_the_wait_for_a_person_ends(viewer):
    asked = ask(**at(3))
    store(
        "sesn_1", start(0), end(2), asked, confirm(asked, **at(63)), result(asked, is_error=True, **at(65)), start(66)
    )
    assert drawn(fetch(viewer)) == [
        ("model", 0, 2, ""),
        ("wait", 3, 60, ""),
        ("tool", 63, 2, "failed"),
        ("model", 66, None, ""),
    ]


def test_a_call_that_is_denied_or_still_waits_has_no_tool_time(viewer):
    denied = ask(**at(1))
    store("sesn_1", denied, confirm(denied, "deny", **at(5)), result(denied, is_error=True, **at(6)), ask(**at(7)))
    answer = fetch(viewer)
    assert drawn(answer) == [("wait", 1, 4, "denied"), ("wait", 7, None, "")]
    assert answer["isLive"]


def test_what_a_rule_decides_never_waited_for_a_person(viewer):
    allowed, denied = ask(**at(1)), ask(**at(5))
    store(
        "sesn_1", allowed, confirm(allowed, **at(2)), result(allowed, **at(4)), denied, confirm(denied, "deny", **at(6))
    )
    ToolRequest.objects.update(answered_here=True, decider_type="rule")
    assert drawn(fetch(viewer)) == [("tool", 2, 2, ""), ("tool", 5, 0, "denied")]


def test_a_custom_tool_that_a_program_answers_never_waited_for_a_person(viewer):
    called = custom_call(**at(1))
    store("sesn_1", called, result(called, **at(2)))
    assert drawn(fetch(viewer)) == [("tool", 1, 1, "")]


def test_what_never_ended_takes_no_time_once_the_model_is_asked_again(viewer):
    store("sesn_1", start(0), call(**at(1)), start(3600), end(3601, is_error=True))
    assert sorted(drawn(fetch(viewer))) == [
        ("model", 0, 0, "unfinished"),
        ("model", 3600, 1, "failed"),
        ("tool", 1, 0, "unfinished"),
    ]


def test_a_call_that_two_logs_hold_is_drawn_once_in_its_own_lane(viewer):
    asked = ask(thread="sthr_1", **at(1))
    store("sesn_1", thread_created("sthr_1"), asked, confirm(asked, **at(4)))
    store("sesn_1", own_copy(asked), result(asked, **at(5)), log="sthr_1")
    assert drawn(fetch(viewer), "sthr_1") == [("wait", 1, 3, ""), ("tool", 4, 1, "")]


def test_messages_in_either_dialect_make_lanes_and_arrows_without_the_threads_logs(viewer):
    sent = event("agent.thread_message_sent", to_session_thread_id="sthr_1")
    store("sesn_1", sent, event("agent.thread_message_received", from_thread_id="sthr_2"))
    answer = fetch(viewer)
    assert [(row[2], row[5]) for row in dict(answer["spans"])[""]] == [("sent", "sthr_1"), ("received", "sthr_2")]
    assert [lane["name"] for lane in answer["lanes"]] == ["lead", "Subagent", "Subagent #2"]


def test_advisors_and_the_threads_of_a_workflow_run_are_grouped(viewer):
    store(
        "sesn_1",
        event("workflow_run.created", workflow_run_id="run_1", name="Audit"),
        thread_created("sthr_1") | {"workflow_run_id": "run_1"},
        thread_created("sthr_2", "anthropic.advisor"),
        thread_created("sthr_3"),
    )
    groups = [lane["group"] and lane["group"]["name"] for lane in fetch(viewer)["lanes"]]
    assert groups == [None, "Audit", "Advisor", None]


def test_each_lane_says_what_its_thread_does_and_has_cost(viewer):
    store(
        "sesn_1",
        running("lead"),
        idle(thread="lead"),
        event("session.usage", usage={"list_cost": {"amount": "8", "currency": "USD"}}),
    )
    done = call()
    logs = {
        "tool": [call(input={"command": "make test"}), done, result(done)],
        "model": [done := call(), result(done), event("span.model_request_start")],
        "failed": [event("session.error", error={"message": "Overloaded"}), idle(reason="retries_exhausted")],
        "asks": [event("span.model_request_end", model_usage={"output_tokens": 9})],
    }
    for name, logged in logs.items():
        store("sesn_1", thread_created(name) | at(0), running(name) | at(0))
        store("sesn_1", *logged, log=name)
    store("sesn_1", ask(input={"command": "rm -r build"}, thread="asks"))
    assert {key: (doing, cost) for key, doing, cost in fetch(viewer)["progress"]} == {
        "": ("Waiting for 3 subagents", "~$0.00"),
        "tool": ("Running bash: make test", "~$0.00"),
        "model": ("Running a model request", "~$0.00"),
        "failed": ("Failed: Overloaded", "~$0.04"),
        "asks": ("Waiting for approval of bash: rm -r build", "~$0.04"),
    }


def test_agents_differ_in_colour_and_an_agents_threads_do_not(viewer):
    store("sesn_1", *(thread_created(f"sthr_{number}", f"agent {number % 25}") for number in range(26)))
    colours = [lane["colour"] for lane in fetch(viewer)["lanes"]]
    assert (len(set(colours)), colours[1]) == (26, colours[-1])


def test_a_change_brings_only_the_spans_since_the_last_model_request(viewer):
    change = store("sesn_1", start(0), end(1), start(2), end(3)).change
    store("sesn_1", message(**at(4)))
    assert drawn(fetch(viewer, after=change)) == [("model", 2, 1, ""), ("message", 4, 0, "")]


def test_the_number_of_queries_does_not_grow_with_the_session(viewer):
    counts = []
    for threads in (range(1), range(1, 20)):
        store("sesn_1", *(ask(thread=f"sthr_{number}") for number in threads))
        with CaptureQueriesContext(connection) as queries:
            fetch(viewer)
        counts.append(len(queries))
    assert counts[1] <= counts[0]


def test_bad_requests_are_refused(viewer, client):
    store("sesn_1", message())
    assert viewer.get("/sessions/sesn_1/timeline/?after=-1").status_code == 400
    assert viewer.get("/sessions/nothing/timeline/").status_code == 404
    assert client.get("/sessions/sesn_1/timeline/").status_code == 302


@st.composite
def deliveries(draw):
    """Turns of two threads, with some events lost, in any order."""
    logged = []
    for turn in range(draw(st.integers(1, 4))):
        log, time = draw(st.sampled_from(["", "sthr_1"])), turn * 10
        called = draw(st.sampled_from([call, ask]))(**at(time + 2))
        answer = confirm(called, draw(st.sampled_from(["allow", "deny"])), **at(time + 3))
        own = [start(time), end(time + 1), called, result(called, **at(time + draw(st.sampled_from([4, 25]))))]
        logged += [("", answer), *((log, each) for each in own)]
    return draw(st.permutations(logged))[draw(st.integers(0, 3)) :]


@settings(max_examples=20, deadline=None, derandomize=True, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(deliveries())
def test_changes_add_up_to_a_fresh_load(viewer, logged):
    session_id, held, change = f"sesn_{next(_sessions)}", {}, 0
    for log, each in logged:
        store(session_id, each, log=log)
        answer = fetch(viewer, session_id, change)
        for thread, cut in answer["cuts"] or []:
            held[thread] = [row for row in held.get(thread, []) if row[0] < cut]
        for thread, rows in answer["spans"]:
            held[thread] = held.get(thread, []) + rows
        change = answer["change"]
    assert change == Session.objects.get(pk=session_id).change
    fresh = {thread: sorted(rows) for thread, rows in fetch(viewer, session_id)["spans"] if rows}
    assert {thread: sorted(rows) for thread, rows in held.items() if rows} == fresh
