"""Each write is recorded, and sent once."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from functools import partial

import pytest
from django.db import connection
from django.db.models import F
from django.utils import timezone

from dashboard.actions.remote import steering, writes
from dashboard.store import audit
from dashboard.store.audit import Actor
from dashboard.store.models import AuditEntry, Submission
from tests.support.following import KEY
from tests.support.outages import fail_once
from tests.support.waiting import until
from tests.web.reading import words
from tests.web.steering.conftest import choice as choice
from tests.web.steering.wire import keyed, mirror, posts

ACTOR = Actor("user", "operator", role="admin")


@pytest.fixture
def session_id(rig):
    return mirror(rig, rig.sim.create_session())


def test_two_clicks_at_once_send_one(rig, session_id):
    def click(_):
        try:
            steering.send_message(ACTOR, session_id, "Go on", key="one")
        finally:
            connection.close()

    rig.sim.faults.delay(0.2, method="POST")
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(click, range(2)))
    assert len(posts(rig, "/events")) == AuditEntry.objects.filter(action="session.messaged").count() == 1


def test_the_same_words_with_another_key_or_none_are_sent_again(rig, session_id):
    for key in ("one", "two", "", ""):
        steering.send_message(ACTOR, session_id, "Go on", key=key)
    assert len(posts(rig, "/events")) == 4


def test_archiving_takes_no_body_and_refuses_one_that_names_a_thread(rig, api, session_id):
    assert api.post(f"/sessions/{session_id}/archive", {"thread_id": "sthr_1"}).status_code == 422
    assert not posts(rig, "/archive")
    assert api.client.generic("POST", f"/api/v1/sessions/{session_id}/archive").status_code == 200


def test_a_repeat_gets_the_first_outcome_though_that_changed_the_state(rig, api, session_id):
    statuses = [keyed(api, f"/sessions/{session_id}/archive", {}, key).status_code for key in ("a", "a", "b")]
    assert (statuses, len(posts(rig, "/archive"))) == ([200, 200, 409], 1)


@pytest.mark.parametrize(
    ("upstream", "status", "said"),
    [(400, 400, "Nothing was changed"), (401, 502, "refused the key"), (500, 504, "may have happened")],
)
def test_a_failure_is_told_and_audited_and_never_retried(rig, api, approver, session_id, upstream, status, said):
    rig.sim.faults.refuse(upstream, method="POST")
    for _ in range(2):
        reply = keyed(api, f"/sessions/{session_id}/messages", {"text": "Go on"}, "one")
        assert (reply.status_code, said in reply.json()["detail"]) == (status, True)
    assert len(posts(rig, "/events")) == 1
    page = words(approver.get("/audit/").text)
    assert "operator asked to send a message" in page
    assert f"Request by operator to send a message {'has an unknown outcome' if status == 504 else 'failed'}" in page


def test_a_lost_reply_is_called_unconfirmed(rig, session_id):
    rig.sim.faults.drop_reply()
    with pytest.raises(writes.WriteFailed) as failure:
        steering.send_message(ACTOR, session_id, "Go on", key="one")
    assert failure.value.may_have_happened
    assert len(posts(rig, "/events")) == 1


def test_a_write_that_was_accepted_but_not_recorded_does_not_ask_to_be_repeated(rig, monkeypatch):
    def send(client):
        fail_once(monkeypatch, audit, "record", is_done=False)
        return client.post("/v1/environments", {"name": "default"})

    with pytest.raises(writes.WriteFailed, match="Do not send it again") as failure:
        writes.send_once(ACTOR, "environment.created", send, key="one")
    assert failure.value.may_have_happened


def test_a_write_that_a_crash_cut_off_is_not_sent_again(rig, session_id):
    steering.send_message(ACTOR, session_id, "Go on", key="one")
    Submission.objects.update(raw_reply="", alive_at=F("alive_at") - timedelta(minutes=5))
    with pytest.raises(writes.WriteFailed, match="Threadboard stopped"):
        steering.send_message(ACTOR, session_id, "Go on", key="one")
    assert len(posts(rig, "/events")) == 1


def outcomes():
    entries = AuditEntry.objects.filter(action__startswith="action.").order_by("number")
    return [(entry.action, entry.details.get("outcome")) for entry in entries]


def test_an_unexpected_error_ends_the_write_as_unknown_and_a_repeat_is_told_so(rig):
    tries = []

    async def send(client):
        tries.append(await client.post("/v1/environments", {"name": "default"}))
        raise KeyError("id")

    for _ in range(2):
        with pytest.raises(writes.WriteFailed, match=r"KeyError.*may have happened"):
            writes.send_once(ACTOR, "environment.created", send, key="one")
    assert (len(tries), outcomes()) == (1, [("action.failed", "unknown")])


def test_a_reply_that_cannot_be_stored_is_still_audited_and_given_to_a_repeat(rig):
    def create():
        return writes.send_once(
            ACTOR,
            "environment.created",
            lambda client: client.post("/v1/environments", {"name": "default"}),
            key="one",
            keep=lambda reply: reply["missing"],
        )

    with pytest.raises(writes.WriteFailed, match="Do not send it again"):
        create()
    assert (create()["name"], outcomes()) == ("default", [("action.done", None)])


def test_a_creation_whose_reply_has_no_id_is_not_audited_as_done(rig):
    with pytest.raises(writes.WriteFailed, match="no id"):
        writes.send_once(ACTOR, "session.started", lambda _client: asyncio.sleep(0, {}), key="one")
    assert outcomes() == [("action.failed", "unknown")]


def test_a_slow_write_is_not_taken_for_dead_and_one_that_was_corrects_the_audit(rig, session_id, monkeypatch):
    def send():
        try:
            steering.send_message(ACTOR, session_id, "Go on", key="one")
        finally:
            connection.close()

    monkeypatch.setattr(writes, "RENEW_SECONDS", 0.05)
    hold = rig.sim.faults.hold(method="POST")
    with ThreadPoolExecutor(1) as pool:
        sending = pool.submit(send)
        assert hold.arrived.wait(20)
        Submission.objects.update(alive_at=(long_ago := timezone.now() - timedelta(minutes=5)))
        until(lambda: Submission.objects.get().alive_at > long_ago)
        writes.end_abandoned()
        assert outcomes() == []
        monkeypatch.setattr(writes, "MAX_SILENCE", timedelta(minutes=-1))
        writes.end_abandoned()
        hold.release()
        sending.result()
    assert outcomes() == [("action.failed", "unknown"), ("action.done", None)]
    steering.send_message(ACTOR, session_id, "Go on", key="one")
    assert len(posts(rig, "/events")) == 1


def test_a_repeat_gets_the_first_outcome_without_reading_the_api(rig, api, choice):
    lead = {"name": "lead", "model": "m", "callable_agents": [choice["agent_id"]]}
    for route, body in [("/agents", lead), ("/sessions", choice)]:
        first = keyed(api, route, body, "one").json()
        rig.sim.record_requests()
        assert (keyed(api, route, body, "one").json()["id"], rig.sim.received) == (first["id"], [])


def test_our_key_is_not_audited(rig, api, choice, session_id):
    assert api.post(f"/sessions/{session_id}/messages", {"text": f"Use {KEY}"}).status_code == 202
    assert api.post("/sessions", choice | {"title": KEY, "message": f"Use {KEY}"}).status_code == 201
    assert api.post("/agents", {"name": "a", "model": "m", "system": f"Use {KEY}"}).status_code == 201
    stored = str([list(model.objects.values()) for model in (AuditEntry, Submission)])
    assert KEY not in stored
    assert AuditEntry.objects.filter(raw_details__contains="Use [key]").count() == 3


def test_a_message_right_after_an_interrupt_is_not_refused_for_the_call_that_it_ended(rig, api):
    rig.sim.ask(session_id := rig.sim.create_session())
    mirror(rig, session_id)
    say = partial(keyed, api, f"/sessions/{session_id}/messages", {"text": "Try another way"})
    assert say("one").status_code == 409
    keyed(api, f"/sessions/{session_id}/interrupt", {}, "two")
    assert say("three").status_code == 202
