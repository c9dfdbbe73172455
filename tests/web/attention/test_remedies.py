"""What a row's buttons send to the API, and what they report."""

from datetime import timedelta

import pytest
from django.db.models import F

from dashboard.store.attention.items import clear_items
from dashboard.store.models import Submission
from tests.support.clients import Api, signed_in
from tests.support.events import fatal_error, idle
from tests.web.attention.items import item, press
from tests.web.reading import words
from tests.web.steering.conftest import choice
from tests.web.steering.wire import mirror, posts

__all__ = ["choice"]


@pytest.fixture
def approver(rig):
    return signed_in("approver")


def failed_session(rig, title):
    session_id = rig.sim.create_session(title)
    for event in (fatal_error(), idle(reason="retries_exhausted")):
        rig.sim.emit(session_id, event)
    return mirror(rig, session_id)


def test_a_loop_interrupts_only_its_subagent_and_nothing_once_it_has_ended(rig, approver):
    thread_id = rig.sim.spawn_thread(session_id := rig.sim.create_session(), "tester")
    loop = item("repeating", mirror(rig, session_id), thread_id=thread_id)
    assert "Interrupt subagent" in words(approver.get("/").text)
    assert [press(approver, "interrupt", loop).status_code for _ in range(2)] == [200, 200]
    clear_items(loop.key)
    assert "nothing was sent" in press(approver, "interrupt", loop, key="two").text
    assert posts(rig, "/events") == [{"events": [{"type": "user.interrupt", "session_thread_id": thread_id}]}]


def test_a_group_is_retried_together_and_the_report_names_what_failed(rig, approver):
    items = [item(session_id=failed_session(rig, title), cause="token") for title in ("One", "Two", "Three")]
    assert "Retry 3" in words(approver.get("/").text)
    rig.sim.faults.refuse(400, method="POST", path=f"{items[1].session_id}/events$")
    for _ in range(2):
        assert "Retry sent for 2 of 3. “Two”:" in words(press(approver, "retry", *items).text)
    assert len(posts(rig, "/events")) == 3


def test_a_budget_is_raised_or_removed_but_never_lowered(rig, approver, choice):
    session_id = Api("operator", "admin").post("/sessions", choice | {"budget_cents": 500}).json()["id"]
    spending = item("spending", session_id)
    assert "already $5.00" in press(approver, "raise-budget", spending, budget="4").text
    press(approver, "raise-budget", spending, budget="12.50")
    assert rig.sim.session(session_id)["budget"]["max_list_cost"]["amount"] == "1250"
    press(approver, "remove-budget", spending)
    assert rig.sim.session(session_id)["budget"] is None
    assert "Budget…" not in approver.get("/").text


def test_a_failure_is_retried_once_whoever_presses(rig, approver, admin):
    failure = item(session_id=failed_session(rig, "One"))
    assert press(approver, "retry", failure).status_code == 200
    for client in (approver, admin):
        assert "approver has already asked for a retry" in press(client, "retry", failure, key="two").text
    assert len(posts(rig, "/events")) == 1


def test_a_retry_that_was_refused_can_be_pressed_again(rig, approver):
    failure = item(session_id=failed_session(rig, "One"))
    rig.sim.faults.refuse(400, method="POST", path="/events$")
    assert [press(approver, "retry", failure, key=key).status_code for key in ("one", "two")] == [409, 200]


def test_a_retry_that_may_have_arrived_can_be_pressed_again_only_later(rig, approver):
    failure = item(session_id=failed_session(rig, "One"))
    rig.sim.faults.refuse(500, method="POST", path="/events$")
    assert "may have happened" in press(approver, "retry", failure).text
    assert "not confirmed" in press(approver, "retry", failure, key="two").text
    Submission.objects.update(made_at=F("made_at") - timedelta(minutes=2))
    assert press(approver, "retry", failure, key="three").status_code == 200


def test_a_second_person_does_not_change_a_budget_again(rig, approver, admin, choice):
    spending = item("spending", Api("operator", "admin").post("/sessions", choice | {"budget_cents": 500}).json()["id"])
    for action in ("raise-budget", "remove-budget"):
        assert [press(each, action, spending, budget="9").status_code for each in (approver, admin)] == [200, 409]
