import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dashboard.store.ingest import snapshots
from dashboard.store.models import Event, Session, Thread
from dashboard.trace.dialect import Dialect
from dashboard.trace.status import State, Status
from dashboard.trace.steering import SteeringState
from tests.support.clients import Api, signed_in
from tests.support.waiting import until
from tests.web.reading import HTMX, words
from tests.web.steering.wire import mirror, posts


def offered(client, session_id):
    """The address, below the session's own, to which each enabled control posts."""
    page = client.get(f"/sessions/{session_id}/").text
    buttons = re.findall(rf'<button[^>]*form(?:action)?="/sessions/{session_id}/([^"]*)/"([^>]*)>', page)
    return {action for action, rest in buttons if "disabled" not in rest}


def press(client, session_id, action, **fields):
    return client.post(f"/sessions/{session_id}/{action}/", {"key": "one", **fields}, headers=HTMX)


@given(
    st.builds(SteeringState, st.sampled_from(State), st.sampled_from(Status), st.just("budget_reached") | st.just(""))
)
def test_a_closed_session_gives_one_reason_for_everything_and_a_message_is_never_easier_than_a_redirect(state):
    reasons = {state.why_no_message, state.why_no_interrupt, state.why_no_budget, state.why_no_archive}
    reasons.add(state.why_no_thread_archive(Status.IDLE, Dialect.CURRENT, is_child=True))
    assert not state.why_closed or reasons == {state.why_closed}
    assert state.why_no_message or not state.why_no_interrupt


def test_a_message_shows_as_queued_at_once_and_its_stamped_copy_replaces_it(rig, approver):
    session_id = rig.sim.create_session()
    rig.sim.pause()
    rig.sim.ask(session_id, idle=False)
    mirror(rig, session_id)
    assert press(approver, session_id, "message", text="Also the docs").status_code == 200
    assert re.search("Queued.*Also the docs", words(approver.get(f"/sessions/{session_id}/").text))
    press(approver, session_id, "interrupt")
    rig.sim.resume()
    rig.start()
    until(lambda: Event.objects.get(type="user.message").at)
    rig.until_mirrored(session_id)


def test_while_an_answer_is_owed_a_message_must_interrupt(rig, api, approver):
    session_id = rig.sim.create_session()
    call_id = rig.sim.ask(session_id)
    mirror(rig, session_id)
    denial = f"requests/{call_id}/deny-and-interrupt"
    assert offered(approver, session_id) == {"interrupt-and-send", "interrupt", "archive", denial}
    refused = api.post(f"/sessions/{session_id}/messages", {"text": "Stop that"})
    assert (refused.status_code, "Answer it first" in refused.json()["detail"]) == (409, True)
    assert api.post(f"/sessions/{session_id}/messages", {"text": "Stop that", "interrupt": True}).status_code == 202
    (body,) = posts(rig, "/events")
    assert [event["type"] for event in body["events"]] == ["user.interrupt", "user.message"]
    assert rig.sim.waiting(session_id) == []


def test_a_running_thread_is_interrupted_before_it_is_archived(rig, api, approver):
    session_id = rig.followed_session()
    thread = rig.sim.spawn_thread(session_id, "reviewer")
    until(Thread.objects.filter(thread_id=thread, status="running").exists)
    assert offered(approver, session_id) == {
        "message",
        "interrupt-and-send",
        "interrupt",
        f"threads/{thread}/interrupt",
    }
    assert api.post(f"/sessions/{session_id}/threads/{thread}/archive", {}).status_code == 409
    assert api.post(f"/sessions/{session_id}/archive", {}).status_code == 409
    assert api.post(f"/sessions/{session_id}/interrupt", {"thread_id": thread}).status_code == 202
    assert posts(rig, "/events") == [{"events": [{"type": "user.interrupt", "session_thread_id": thread}]}]
    until(lambda: f"threads/{thread}/archive" in offered(approver, session_id))
    assert "Thread archived." in press(approver, session_id, f"threads/{thread}/archive")["HX-Trigger"]
    assert Thread.objects.get(thread_id=thread).status == "terminated"


@pytest.mark.parametrize("body", [{"thread": "x"}, {"thread_id": ""}, {"thread_id": "sthr_unknown"}])
def test_a_mistaken_thread_never_interrupts_the_whole_session(rig, api, body):
    session_id = mirror(rig, rig.sim.create_session())
    assert api.post(f"/sessions/{session_id}/interrupt", body).status_code in (404, 422)
    assert posts(rig, "/events") == []
    assert api.post(f"/sessions/{session_id}/interrupt", "").status_code == 202


def test_the_preview_cannot_single_out_a_thread(rig, api, approver, settings):
    settings.THREADBOARD_DIALECT = "preview"
    session_id = rig.sim.create_session()
    thread = rig.sim.spawn_thread(session_id, "reviewer")
    assert f"threads/{thread}/interrupt" not in offered(approver, mirror(rig, session_id))
    assert "preview" in api.post(f"/sessions/{session_id}/interrupt", {"thread_id": thread}).json()["detail"]


def test_a_session_that_ran_out_takes_only_a_higher_budget_and_goes_on(rig, api, approver):
    session_id = mirror(rig, rig.sim.play("out_of_budget"))
    assert {each.rpartition("/")[2] for each in offered(approver, session_id)} == {"budget", "archive"}
    assert api.post(f"/sessions/{session_id}/messages", {"text": "Go on"}).status_code == 409
    assert "must be above" in api.post(f"/sessions/{session_id}/budget", {"budget_cents": 1}).json()["detail"]
    assert press(approver, session_id, "budget", budget="1,000").status_code == 200
    assert Session.objects.get().budget_cents == 100_000
    rig.start()
    until(lambda: Session.objects.get().state != "out_of_budget")


@pytest.mark.parametrize("fate", ["imported", "archived", "deleted"])
def test_a_closed_session_sends_nothing(rig, api, approver, fate):
    session_id = mirror(rig, rig.sim.create_session())
    if fate == "imported":
        Session.objects.update(imported=True)
    elif fate == "deleted":
        snapshots.record_deletion(session_id)
    else:
        rig.sim.archive_session(session_id)
        mirror(rig, session_id)
    assert offered(approver, session_id) == set()
    for route, body in {
        "messages": {"text": "a"},
        "interrupt": {},
        "budget": {"budget_cents": 9},
        "archive": {},
    }.items():
        reply = api.post(f"/sessions/{session_id}/{route}", body)
        assert (reply.status_code, fate in reply.json()["detail"]) == (409, True)
    assert posts(rig, "") == []


def test_a_viewer_has_no_controls(rig):
    session_id, viewer = mirror(rig, rig.sim.create_session()), signed_in("viewer")
    assert "composer" not in viewer.get(f"/sessions/{session_id}/").text
    assert press(viewer, session_id, "message", text="Hello").status_code == 403
    assert Api("reader", "viewer").post(f"/sessions/{session_id}/messages", {"text": "Hello"}).status_code == 403


def test_without_scripts_a_refused_message_comes_back(rig, approver):
    session_id = mirror(rig, rig.sim.create_session())
    rig.sim.faults.refuse(400, method="POST", message="No <b>way</b>")
    page = approver.post(f"/sessions/{session_id}/message/", {"text": "Keep <me>"}, follow=True).text
    assert "No &lt;b&gt;way&lt;/b&gt;. Nothing was changed." in page
    assert "Keep &lt;me&gt;</textarea>" in page
    page = approver.post(f"/sessions/{session_id}/message/", {"text": "Keep\0me"}, follow=True).text
    assert "Null characters are not allowed" in page
    assert "Keep\\u0000me</textarea>" in page


def test_the_reply_to_a_control_is_its_form_with_the_error_and_what_was_typed(rig, approver):
    session_id = mirror(rig, rig.sim.play("out_of_budget"))
    reply = press(approver, session_id, "budget", budget="1,50")
    assert (reply.status_code, posts(rig, "")) == (422, [])
    for part in (f'<form id="/sessions/{session_id}/budget/"', 'value="1,50"', "dollars and whole cents"):
        assert part in reply.text
