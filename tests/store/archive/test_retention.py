from datetime import timedelta

import pytest
from django.utils import timezone

from dashboard.store.archive import retention
from dashboard.store.ingest import snapshots
from dashboard.store.models import AuditEntry, Backlog, Event, Session, Workspace
from tests.store.archive.files import exported, load
from tests.support.events import ask, confirm, idle, message, running, session_object, store
from tests.support.following import in_inbox
from tests.support.waiting import until

pytestmark = pytest.mark.django_db


@pytest.fixture(autouse=True)
def one_week(settings, monkeypatch):
    settings.THREADBOARD_RETENTION_DAYS = 7
    monkeypatch.setattr(retention, "BATCH", 2)


def finished(*events, **fields):
    store("sesn_1", asked := ask(), confirm(asked), message(), idle())
    store("sesn_1", *(build() for build in events))
    Session.objects.update(**{"backlog": Backlog.NOTHING} | fields)


def prune():
    while retention.prune_some():
        pass


def test_a_finished_session_goes_whole_is_never_shown_with_holes_and_leaves_its_audit(viewer):
    finished()
    audit = list(AuditEntry.objects.values())
    assert (retention.prune_some(), Event.objects.count()) == (True, 2)
    assert "Retention has removed" in viewer.get("/sessions/sesn_1/").text
    assert viewer.get("/sessions/sesn_1/export.json").status_code == 404
    prune()
    snapshots.record_sessions([session_object()], timezone.now())
    snapshots.record_sessions([session_object(archived_at=timezone.now().isoformat())], timezone.now())
    assert (Session.objects.count(), Event.objects.count()) == (0, 0)
    assert list(AuditEntry.objects.values()) == audit != []


@pytest.mark.parametrize(
    ("events", "fields"),
    [
        ([ask], {}),
        ([running], {}),
        ([], {"follower": "someone"}),
        ([], {"backlog": Backlog.OPEN_LOG}),
        ([], {"behind_since": timezone.now()}),
        ([], {"active_at": timezone.now() - timedelta(days=6)}),
    ],
)
def test_a_session_that_is_recent_or_may_still_need_someone_stays(events, fields):
    finished(*events, **fields)
    assert (retention.prune_some(), Event.objects.count()) == (False, 4 + len(events))


def test_nothing_goes_while_retention_is_off(settings):
    settings.THREADBOARD_RETENTION_DAYS = 0
    finished()
    assert (retention.prune_some(), Event.objects.count()) == (False, 4)


def test_an_imported_session_is_as_old_as_its_import():
    load([message()])
    prune()
    assert Session.objects.update(woke_at=timezone.now() - timedelta(days=8)) == 1
    prune()
    assert not Session.objects.exists()


def test_a_session_that_wakes_while_it_is_removed_starts_afresh():
    finished()
    retention.prune_some()
    snapshots.record_sessions([session_object(usage={"output_tokens": 5})], timezone.now())
    prune()
    session = Session.objects.get()
    assert (session.imported, session.backlog, session.read_stamp, session.event_count) == (False, 3, 0, 0)
    assert not retention.is_incomplete("sesn_1")


@pytest.mark.django_db(transaction=True)
def test_the_follower_fetches_a_removed_session_again_only_once_it_wakes(rig):
    session_id = rig.sim.create_session()
    rig.sim.emit(session_id, {"type": "agent.message", "content": []})
    rig.start()
    rig.until_mirrored(session_id)
    rig.stop()
    month_ago = timezone.now() - timedelta(days=30)
    Session.objects.update(active_at=month_ago, woke_at=month_ago)
    rig.start()
    until(Session.objects.filter(backlog=Backlog.NOTHING, follower="", behind_since=None).exists)
    prune()
    reads, pruned_at = len(rig.requests_to("GET", f"{session_id}/events")), timezone.now()
    until(Workspace.objects.filter(swept_at__gt=pruned_at).exists)
    assert (Session.objects.count(), len(rig.requests_to("GET", f"{session_id}/events"))) == (0, reads)
    in_inbox(rig.sim.ask(session_id))
    rig.until_mirrored(session_id)


def test_a_removed_session_that_is_imported_again_stays_until_it_wakes():
    finished()
    saved = exported()
    prune()
    load(saved)
    snapshots.record_sessions([session_object()], timezone.now())
    assert (Session.objects.get().imported, Event.objects.count()) == (True, 4)
    snapshots.record_sessions([session_object(status="running")], timezone.now())
    assert not Session.objects.get().imported
