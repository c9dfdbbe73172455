"""A database belongs to one workspace, and another workspace's key changes nothing in it."""

from datetime import timedelta

import pytest
from django.utils import timezone

from dashboard.actions import decisions, rules
from dashboard.actions.errors import Conflict
from dashboard.actions.remote import gateway
from dashboard.management.health_checks import CHECKS
from dashboard.store.archive import retention
from dashboard.store.audit import Actor
from dashboard.store.ingest import snapshots
from dashboard.store.models import AuditEntry, Follower, Rule, Session, ToolRequest, Workspace
from dashboard.store.sync import workspace
from dashboard.store.sync.status import sync_status
from dashboard.upstream.errors import ApiError
from tests.support.clients import signed_in
from tests.support.following import WORKSPACE, Rig, in_inbox, request_with, stored
from tests.support.waiting import until

ADMIN1 = Actor("user", "admin1", role="admin")
THEIRS = "wrkspc_theirs"


@pytest.fixture
def other(rig, settings):
    """A second workspace. The settings still lead to the first."""
    with Rig(settings) as other:
        other.sim.workspace_id = THEIRS
        settings.ANTHROPIC_BASE_URL = rig.server.url
        yield other


@pytest.fixture
def start(settings):
    def start(rig):
        settings.ANTHROPIC_BASE_URL = rig.server.url
        rig.start()

    return start


def waiting_call(rig):
    """Follows a session until it asks, and stops following."""
    session_id = rig.followed_session()
    in_inbox(call_id := rig.sim.ask(session_id))
    rig.until_mirrored(session_id)
    rig.stop()
    return session_id, call_id


def allow_everything():
    rules.create(ADMIN1, rules.Draft(name="Anything", action="allow", tool="*"))


def make_old():
    Session.objects.update(active_at=timezone.now() - timedelta(days=9), woke_at=None)


def posts(rig):
    return [got for got in rig.sim.received if got.method == "POST"]


def until_checked_again(rig):
    """Gives a follower that wrongly went ahead the time to do so."""
    before = len(rig.sim.received)
    until(lambda: len(rig.sim.received) > before)


@pytest.mark.parametrize(
    ("our_id", "their_id"), [(WORKSPACE, THEIRS), (None, None), (None, THEIRS)], ids=["ids", "no header", "upgraded"]
)
def test_another_workspaces_key_changes_nothing_and_the_previous_key_resumes(rig, other, start, our_id, their_id):
    rig.sim.workspace_id, other.sim.workspace_id = our_id, their_id
    session_id, call_id = waiting_call(rig)
    decisions.decide(ADMIN1, session_id, call_id, "deny")
    allow_everything()
    other.sim.ask(other.sim.create_session())
    entries = AuditEntry.objects.count()

    start(other)
    until(lambda: "previous key" in sync_status().problem)
    until_checked_again(other)
    assert list(Session.objects.values_list("pk", "deleted_at")) == [(session_id, None)]
    assert {(got.method, got.path) for got in other.sim.received} == {("GET", "/v1/sessions")}
    assert (AuditEntry.objects.count(), Workspace.get().upstream_id) == (entries, our_id or "")
    assert CHECKS["API"]().verdict == "FAILED"
    other.stop()

    start(rig)
    request_with(call_id, state="answered", answered_here=True)
    until(lambda: sync_status().is_trusted)
    assert len(posts(rig)) == 1
    assert CHECKS["API"]().verdict == "ok"


def test_a_header_that_changes_while_following_stops_everything_until_it_changes_back(rig, settings):
    settings.THREADBOARD_RETENTION_DAYS = 1
    old = rig.followed_session()
    rig.sim.archive_session(old)
    session_id = rig.followed_session()
    in_inbox(call_id := rig.sim.ask(session_id))
    until(Session.objects.filter(pk=old, state="archived", backlog=0, follower="").exists)

    rig.sim.workspace_id = THEIRS
    theirs = rig.sim.create_session()
    until(workspace.mismatch)
    make_old()
    assert retention.prune_batch() is None
    with pytest.raises(Conflict, match=THEIRS):
        decisions.decide(ADMIN1, session_id, call_id, "allow")
    with pytest.raises(ApiError, match=THEIRS):
        gateway.call(lambda client: client.post("/v1/agents", {}))
    page = signed_in("viewer").get(f"/sessions/{session_id}/").text
    assert all(text in page for text in (THEIRS, WORKSPACE, "previous key", 'href="/workspace/"'))
    assert not Session.objects.filter(pk=theirs).exists()
    assert not Session.objects.exclude(follower="").exists()
    assert not posts(rig)

    rig.sim.workspace_id = WORKSPACE
    until(Session.objects.filter(pk=theirs).exists)
    decisions.decide(ADMIN1, session_id, call_id, "allow")
    request_with(call_id, state="answered")
    assert retention.prune_batch()


def test_retention_waits_until_the_key_has_been_checked(rig, settings):
    settings.THREADBOARD_RETENTION_DAYS = 1
    rig.followed_session()
    rig.stop()
    make_old()
    Session.objects.update(backlog=0, behind_since=None)
    held = rig.sim.faults.hold(times=None)
    rig.start()
    assert retention.prune_batch() is None
    held.release()
    until(retention.prune_batch)


@pytest.mark.parametrize("has_header", [True, False])
def test_a_write_checks_the_key_itself_when_no_follower_has(rig, other, settings, has_header):
    if not has_header:
        rig.sim.workspace_id = other.sim.workspace_id = None
    waiting_call(rig)
    settings.ANTHROPIC_BASE_URL = other.server.url
    with pytest.raises(ApiError, match="workspace") as raised:
        gateway.call(lambda client: client.post("/v1/agents", {}))
    assert not raised.value.may_have_arrived
    assert not posts(other)


@pytest.mark.parametrize("has_header", [True, False])
def test_adopting_closes_the_old_calls_and_leaves_the_new_ones_to_a_person(rig, other, start, has_header):
    if not has_header:
        rig.sim.workspace_id = other.sim.workspace_id = None
    rig.sim.archive_session(rig.sim.create_session())
    session_id, old_call = waiting_call(rig)
    history = stored(session_id)
    allow_everything()
    new_call = other.sim.ask(other.sim.create_session())
    start(other)
    form = {"workspace": until(workspace.mismatch).key_id}

    approver, admin = signed_in("approver"), signed_in("admin")
    assert "Only an admin" in approver.get("/workspace/").text
    assert approver.post("/workspace/adopt/", form).status_code == 403
    assert admin.post("/workspace/adopt/", {"workspace": "wrkspc_seen_earlier"}).url == "/workspace/"
    if has_header:
        assert admin.post("/workspace/confirm-deletion/", form).url == "/workspace/"
    assert admin.post("/workspace/adopt/", form).url == "/"

    assert in_inbox(new_call).state == "pending"
    until(lambda: sync_status().is_trusted)
    assert ToolRequest.objects.get(call_id=old_call).state == "closed"
    assert stored(session_id) == history
    assert not posts(other)
    entry = AuditEntry.objects.get(action="workspace.adopted")
    assert (entry.actor_name, entry.details["sessions"], entry.details["suspended_rules"]) == ("admin", 2, ["Anything"])

    other.stop()
    start(rig)
    assert admin.post("/workspace/adopt/", {"workspace": until(workspace.mismatch).key_id}).url == "/"
    in_inbox(old_call)
    until(Session.objects.filter(state="archived").exists)


def test_without_a_header_an_admin_confirms_that_the_only_session_was_deleted(rig):
    rig.sim.workspace_id = None
    session_id, call_id = waiting_call(rig)
    allow_everything()
    rig.sim.delete_session(session_id)
    rig.start()
    until(lambda: "all were deleted" in sync_status().problem)
    assert signed_in("admin").post("/workspace/confirm-deletion/", {"workspace": ""}).url == "/"
    request_with(call_id, closure="deleted")
    until(lambda: sync_status().is_trusted)
    assert Rule.objects.in_force(timezone.now()).exists()
    assert AuditEntry.objects.filter(action="workspace.deletion_confirmed").exists()


def test_without_a_header_a_deletion_while_following_needs_no_admin(rig, settings):
    rig.sim.workspace_id, settings.THREADBOARD_MAX_STREAMS = None, 0
    session_id = rig.sim.create_session()
    rig.start()
    until(Session.objects.exists)
    rig.sim.delete_session(session_id)
    until(Session.objects.filter(state="deleted").exists)
    until(lambda: sync_status().is_trusted)


@pytest.mark.parametrize("has_sessions", [True, False], ids=["other sessions", "no sessions"])
def test_without_a_header_a_list_from_which_all_vanish_while_following_changes_nothing(rig, settings, has_sessions):
    rig.sim.workspace_id, settings.THREADBOARD_MAX_STREAMS = None, 0
    ours = {rig.sim.create_session(), rig.sim.create_session()}
    rig.start()
    until(lambda: Session.objects.count() == 2 and sync_status().is_trusted)
    allow_everything()

    held = rig.sim.faults.hold(times=None)
    until(held.arrived.is_set)
    for session_id in ours:
        rig.sim.delete_session(session_id)
    if has_sessions:
        rig.sim.ask(rig.sim.create_session())
    held.release()

    assert until(workspace.mismatch).may_be_deletion
    until_checked_again(rig)
    assert set(Session.objects.values_list("pk", "deleted_at")) == {(session_id, None) for session_id in ours}
    assert not posts(rig)


def test_an_upgraded_database_takes_the_id_once_a_stored_session_is_listed_on_any_page(rig):
    rig.sim.workspace_id = None
    waiting_call(rig)
    for _ in range(101):
        rig.sim.create_session()
    rig.sim.workspace_id = WORKSPACE
    rig.start()
    until(Follower.objects.filter(key_check="passed").exists)
    assert Workspace.get().upstream_id == WORKSPACE


def test_a_session_that_reappears_is_read_again_and_its_unsent_decision_outlasts_retention(rig, settings):
    settings.THREADBOARD_RETENTION_DAYS = 1
    session_id, call_id = waiting_call(rig)
    decisions.decide(ADMIN1, session_id, call_id, "allow")
    snapshots.record_deletion(session_id)
    make_old()
    assert retention.prune_batch() is None
    rig.start()
    request_with(call_id, state="answered", answered_here=True)
    rig.until_mirrored(session_id)


def test_a_session_that_was_pruned_as_deleted_is_fetched_again_when_it_reappears(rig, settings):
    settings.THREADBOARD_RETENTION_DAYS = 1
    session_id, call_id = waiting_call(rig)
    snapshots.record_deletion(session_id)
    make_old()
    Session.objects.update(deleted_at=timezone.now() - timedelta(days=2))
    retention.prune_batch()
    assert not Session.objects.exists()
    rig.start()
    in_inbox(call_id)
