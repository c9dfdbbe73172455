"""A freeze interrupts each turn once."""

from datetime import timedelta

import pytest

from dashboard.actions import freezes
from dashboard.actions.access import people
from dashboard.follower import freezing
from dashboard.store.models import FreezeInterrupt, Session, Thread
from dashboard.store.sessions.freezes import Progress
from tests.support.events import event, idle, message, running, store, thread_created
from tests.support.waiting import until
from tests.web.steering.wire import mirror, posts


def freeze(**terms):
    return freezes.create(people.COMMAND_LINE, "Bad rollout", **terms)


def at_work(rig, agent_name="lead"):
    session_id = rig.sim.create_session(agent_name=agent_name)
    rig.sim.ask(session_id)
    return session_id


def send_due():
    for interrupt in freezing.due_interrupts():
        freezing.send(interrupt)


def test_running_new_and_woken_sessions_are_interrupted_across_a_restart(rig):
    first, other = at_work(rig, "deployer"), at_work(rig)
    freeze(agent="deployer")
    rig.start()
    until(Session.objects.filter(pk=first, state="interrupted").exists)
    rig.stop()
    new = rig.sim.create_session()
    rig.sim.ask(new, thread_id=rig.sim.spawn_thread(new, "deployer"))
    rig.start()
    rig.sim.ask(first)
    until(lambda: not rig.sim.waiting(first) and not rig.sim.waiting(new))
    assert [len(posts(rig, f"{each}/events")) for each in (first, new, other)] == [2, 1, 0]


def test_one_slow_interrupt_delays_neither_the_others_nor_a_stop(rig):
    slow, quick = at_work(rig), at_work(rig)
    rig.sim.faults.hold(method="POST", path=f"{slow}/events$")
    freeze()
    rig.start()
    until(lambda: posts(rig, f"{slow}/events") and not rig.sim.waiting(quick))
    rig.stop()
    rig.sim.faults.clear()


def test_two_followers_and_two_freezes_send_one_interrupt(rig):
    mirror(rig, at_work(rig))
    freeze(), freeze(agent="lead")
    [ours], [theirs] = freezing.due_interrupts(), freezing.due_interrupts()
    freezing.send(ours)
    FreezeInterrupt.objects.update(is_sent=False)  # As the other finds it before we have saved.
    freezing.send(theirs)
    send_due()
    assert len(posts(rig, "/events")) == 1


def test_a_refused_interrupt_is_shown_and_tried_again(rig, monkeypatch):
    monkeypatch.setattr(freezing, "FIRST_RETRY", timedelta())
    session_id, frozen = mirror(rig, at_work(rig)), freeze()
    rig.sim.faults.refuse(429, method="POST", message="Slow down")
    send_due()
    assert "Slow down" in Progress.of(frozen).unstopped[0].why
    send_due()
    mirror(rig, session_id)
    assert (Progress.of(frozen).interrupted, Progress.of(frozen).unstopped) == (1, [])


def test_an_interrupt_whose_reply_was_lost_is_not_repeated_once_the_log_has_it(rig, monkeypatch):
    monkeypatch.setattr(freezing, "FIRST_RETRY", timedelta())
    session_id, frozen = mirror(rig, at_work(rig)), freeze()
    rig.sim.faults.drop_reply()
    send_due()
    Session.objects.update(reported_status="running", status_stamp=2**60)  # A tool is still running.
    store(session_id, *(each for each in rig.sim.log(session_id) if each["type"] == "user.interrupt"))
    send_due()
    assert (len(posts(rig, "/events")), Progress.of(frozen).interrupted) == (1, 1)


def test_nothing_is_sent_after_the_lift(rig):
    mirror(rig, at_work(rig))
    frozen = freeze()
    [queued] = freezing.due_interrupts()
    freezes.lift(people.COMMAND_LINE, frozen.pk)
    freezing.send(queued)
    assert posts(rig, "/events") == []


def run_goes_on():
    run = {"workflow_run_id": "wrun_1"}
    return [event("workflow_run.created", **run), thread_created("sthr_run") | run, idle(), running("sthr_run")]


@pytest.mark.django_db
@pytest.mark.parametrize(
    ("afterwards", "is_due"),
    [
        (lambda: [message(), event("user.interrupt"), running()], False),
        (lambda: [event("user.interrupt"), idle()], False),
        (run_goes_on, False),
        (lambda: [idle(), running()], True),
        (lambda: [event("user.interrupt"), message(type="user.message")], True),
    ],
)
def test_only_a_new_turn_is_interrupted_again(afterwards, is_due):
    store("sesn_1", running())
    freeze()
    assert freezing.due_interrupts()
    FreezeInterrupt.objects.update(is_sent=True)
    store("sesn_1", *afterwards())
    assert bool(freezing.due_interrupts()) == is_due


def test_an_agents_id_freezes_the_sessions_where_it_is_a_subagent(rig):
    team, other = rig.sim.create_session(), rig.sim.create_session()
    for session_id, name in ((team, "deployer"), (other, "reviewer")):
        rig.sim.ask(session_id, thread_id=rig.sim.spawn_thread(session_id, name))
    rig.start()
    deployer = until(Thread.objects.filter(agent_name="deployer").exclude(raw="{}").first)
    until(Thread.objects.filter(agent_name="reviewer").exclude(raw="{}").exists)
    frozen = freeze(agent=deployer.data["agent"]["id"])
    until(lambda: not rig.sim.waiting(team))
    assert [session.pk for session in Session.objects.filter(frozen.condition)] == [team]
