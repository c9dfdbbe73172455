"""New work goes before the backlog, and the status says how stale the inbox can be."""

import time
from datetime import timedelta

import pytest
from django.utils import timezone

from dashboard.actions.remote import gateway
from dashboard.follower import discovery
from dashboard.store.ingest import snapshots
from dashboard.store.models import Session, ToolRequest, Workspace
from dashboard.store.models.sessions import LAST_ACTIVITY
from dashboard.store.sync import leases, progress
from dashboard.store.sync.status import sync_status
from dashboard.trace.workspace import KeyWorkspace
from tests.support.following import in_inbox
from tests.support.waiting import until

BACKLOG = 150


def logs_listed(rig):
    return [got.path.split("/")[3] for got in rig.requests_to("GET", "/events")]


@pytest.mark.parametrize("asker", ["new session", "session in the backlog"])
def test_a_new_call_is_read_and_streamed_before_the_backlog_which_still_moves(rig, settings, asker):
    settings.THREADBOARD_READS_PER_MINUTE, settings.THREADBOARD_MAX_STREAMS = 300, 5
    waiting = [rig.sim.create_session() for _ in range(BACKLOG)]
    for session_id in waiting:
        rig.sim.ask(session_id)
    snapshots.record_sessions([rig.sim.session(each) for each in waiting], timezone.now())
    Session.objects.update(state="waiting")  # As after a restart.
    rig.start()
    until(lambda: len(logs_listed(rig)) > 15)

    unread = [each for each in waiting if each not in logs_listed(rig)]
    session_id = rig.sim.create_session() if asker == "new session" else unread[0]
    rig.sim.record_requests()
    in_inbox(rig.sim.ask(session_id))
    until(lambda: rig.sim.open_streams(session_id))
    assert logs_listed(rig).index(session_id) < 30 < len(unread) / 3
    assert not sync_status().is_trusted

    read = set(logs_listed(rig))
    until(
        lambda: rig.sim.ask(rig.sim.create_session()) and len(set(logs_listed(rig)) & set(unread) - read) > 1, every=0.3
    )


def test_a_first_start_brings_calls_in_before_it_has_opened_every_stream(rig, settings):
    settings.THREADBOARD_READS_PER_MINUTE = 300
    for _ in range(BACKLOG):
        rig.sim.ask(rig.sim.create_session())
    rig.start()
    until(lambda: ToolRequest.objects.inbox().count() >= 3)
    assert rig.sim.open_streams() < BACKLOG / 3


def test_a_follower_with_room_for_half_of_the_sessions_leases_the_newest(db):
    now = timezone.now()
    for number, minutes in enumerate([3, 4, 1, 5]):
        at = now - timedelta(minutes=minutes)
        Session.objects.create(id=f"sesn_{number}", created_at=at, active_at=at, woke_at=now if number == 3 else None)
    leases.renew("ours", KeyWorkspace(""))
    leases.claim("ours", history_slots=0, followers=2)
    assert set(Session.objects.filter(follower="ours").values_list("pk", flat=True)) == {"sesn_2", "sesn_3"}


def test_the_inbox_is_as_old_as_the_start_of_the_last_sweep(rig, monkeypatch):
    monkeypatch.setattr(discovery, "_SWEEP_PACE", (1, 150))
    rig.sim.faults.delay_reply(0.3, times=None, path="/sessions$")
    rig.start()
    checked_at = until(lambda: sync_status().checked_at)
    (sweep,) = (got for got in rig.requests_to("GET", "/sessions") if got.query == {"limit": ["100"]})
    assert (timezone.now() - checked_at).total_seconds() > time.monotonic() - sweep.at - 0.1
    assert sync_status().lag_warning == "A call in an old session can take 3 min to show"


@pytest.mark.parametrize(
    ("seconds", "key", "words"),
    [(5, "", None), (200, "", "take 4 min to show."), (200, "whsec_x", "take 4 min to show if its webhook is lost.")],
)
def test_an_empty_inbox_says_how_long_a_call_can_stay_unseen(admin, settings, seconds, key, words):
    settings.ANTHROPIC_WEBHOOK_SIGNING_KEY = key
    leases.renew("ours", KeyWorkspace(""))
    Workspace.objects.update(synced_at=timezone.now(), swept_at=timezone.now(), sweep_lag_seconds=seconds)
    page = admin.get("/").text
    assert "Nothing waits for you" in page
    assert f"{words}</p>" in page if words else "old session" not in page


def test_a_first_start_does_not_take_its_backlog_for_new_work(rig, settings):
    settings.THREADBOARD_READS_PER_MINUTE = 300
    for _ in range(77):  # The last commit then has only a few.
        rig.sim.ask(rig.sim.create_session())
    rig.start()
    until(lambda: Session.objects.count() == 77)
    assert not Session.objects.exclude(woke_at=None).exists()


def test_the_newest_session_stays_first_when_older_ones_are_listed_after_it(rig):
    older, newest = rig.sim.create_session(), rig.sim.create_session()
    for session_id in (newest, older):
        snapshots.record_sessions([rig.sim.session(session_id)], timezone.now())
    assert Session.objects.exclude(woke_at=None).order_by(LAST_ACTIVITY).last().pk == newest


@pytest.mark.parametrize(("age", "is_trusted"), [(400, True), (500, False)])
def test_polls_alone_do_not_keep_the_inbox_trusted(db, age, is_trusted):
    leases.renew("ours", KeyWorkspace(""))
    now = timezone.now()
    Workspace.objects.update(synced_at=now, swept_at=now - timedelta(seconds=age), sweep_lag_seconds=200)
    assert sync_status().is_trusted == is_trusted


def test_a_follower_whose_key_has_not_passed_takes_no_share_and_hands_over_the_polling(db):
    assert leases.renew("revoked").discovers
    ours = leases.renew("ours", KeyWorkspace(""))
    assert (ours.discovers, ours.followers) == (True, 1)
    assert not leases.renew("revoked").discovers


def test_a_session_that_wakes_while_its_history_is_read_is_unchecked_until_it_is_read(rig, monkeypatch):
    monkeypatch.setattr(progress, "CATCH_UP_TIME", timedelta(seconds=0.5))
    session_id = rig.sim.create_session(created_at=timezone.now() - timedelta(days=1))
    threads = rig.sim.faults.hold(times=None, path="/threads$")
    rig.start()
    assert threads.arrived.wait(20)
    until(lambda: sync_status().is_trusted)
    log = rig.sim.faults.hold(times=None, path="/events(/stream)?$")
    call_id = rig.sim.ask(session_id)
    until(lambda: sync_status().unchecked)
    log.release()
    in_inbox(call_id)


def test_a_page_that_fails_is_asked_for_again_and_the_list_goes_on(rig):
    created = {rig.sim.create_session() for _ in range(101)}

    async def list_sessions(client):
        listed = []
        async for page in client.pages("/v1/sessions", gateway.person_priority, {"limit": 50}):
            listed += [session["id"] for session in page]
            rig.sim.faults.refuse(503)
        return listed

    assert sorted(gateway.call(list_sessions)) == sorted(created)
