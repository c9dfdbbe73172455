"""The guard, and detection in the real follower, against the simulator."""

import json

import pytest

from dashboard.attention import detector, guard, service
from dashboard.store.models import AttentionItem, AttentionSettings, AuditEntry, Rule
from tests.attention.building import loop, step
from tests.support.waiting import until


@pytest.fixture(autouse=True)
def _short_pauses(monkeypatch):
    for name in ("MIN_PAUSE", "MAX_PAUSE", "_GUARD_RETRY_PAUSE"):
        monkeypatch.setattr(service, name, 0.1)


def emit(rig, session_id, events, thread_id=None):
    for event in events:
        rig.sim.emit(session_id, {name: value for name, value in event.items() if name != "processed_at"}, thread_id)


def interrupts(rig, session_id):
    return [event for event in rig.sim.log(session_id) if event["type"] == "user.interrupt"]


def test_only_when_turned_on_it_interrupts_a_repeating_thread_once_and_says_why(rig):
    session_id = rig.followed_session()
    thread_id = rig.sim.spawn_thread(session_id, "tester")
    emit(rig, session_id, loop(), thread_id)
    item = until(AttentionItem.objects.first)
    guard.interrupt_due()
    assert not rig.requests_to("POST", "/events")

    rig.sim.faults.stall_streams()  # The loop seems to go on.
    AttentionSettings.objects.update(guards_repeating=True)
    guard.interrupt_due()
    AttentionItem.objects.update(guarded_at=None)  # As if its process had died before it recorded that.
    guard.interrupt_due()
    assert len(rig.requests_to("POST", "/events")) == 1
    [entry] = AuditEntry.objects.filter(action="session.interrupted")
    assert (entry.actor_name, entry.details) == ("the guard", {"reason": item.summary, "thread": thread_id})
    rig.sim.faults.cut_streams()
    until(lambda: not AttentionItem.objects.uncleared().exists())
    assert AttentionItem.objects.get().guarded_at


def test_unasked_calls_of_one_turn_get_one_interrupt_which_outlasts_a_refusal(rig):
    AttentionSettings.objects.create(pk=1, guards_unasked=True)
    Rule.objects.create(name="No", action="deny", tool="bash", raw_input=json.dumps({"command": "git push*"}))
    session_id = rig.followed_session()
    rig.sim.spawn_thread(session_id, "tester")
    rig.sim.faults.refuse(429, method="POST")
    emit(rig, session_id, [*step("git push a"), *step("git push b")])
    until(lambda: AttentionItem.objects.count() == 2 and AttentionItem.objects.exclude(guarded_at=None).exists())
    guard.interrupt_due()
    assert len(rig.requests_to("POST", "/events")) == 2
    until(lambda: interrupts(rig, session_id))


def test_the_follower_finds_a_silent_session(rig, monkeypatch):
    monkeypatch.setattr(detector, "CONFIRM_AFTER", detector.CONFIRM_AFTER / 100)
    AttentionSettings.objects.create(pk=1, silent_minutes=0)
    rig.sim.spawn_thread(rig.followed_session(), "tester")
    until(AttentionItem.objects.filter(kind="silent").exists)
