"""A webhook makes the follower read a session now, and does nothing else."""

from datetime import timedelta

import httpx
import pytest
from django.utils import timezone

from dashboard.follower import discovery
from dashboard.simulator import Simulator, SimulatorServer
from dashboard.store.archive import retention
from dashboard.store.models import ReadHint, Session
from dashboard.store.sync import hints
from dashboard.store.sync.status import sync_status
from tests.support.deployment import Deployment
from tests.support.following import in_inbox
from tests.support.waiting import until
from tests.support.webhooks import PATH, SIGNING_KEY, about, post, signed

LONG_AGO = timezone.now() - timedelta(days=30)


@pytest.fixture
def old(rig, settings, monkeypatch):
    """An old session that has been read. No list is asked for again, so only a webhook can reveal a change."""
    settings.ANTHROPIC_WEBHOOK_SIGNING_KEY = SIGNING_KEY
    monkeypatch.setattr(discovery, "_POLL_PACE", (1, 600))
    monkeypatch.setattr(discovery, "_SWEEP_PACE", (1, 600))
    session_id = rig.sim.create_session(created_at=LONG_AGO)
    rig.start()
    until(lambda: (status := sync_status()).is_trusted and status.synced_at and not status.history_left)
    until(Session.objects.filter(follower="").exists)
    return session_id


@pytest.mark.parametrize("kind", ["stored", "not stored", "pruned"])
def test_a_webhook_brings_a_call_in_without_a_poll(rig, old, kind):
    session_id = rig.sim.create_session(created_at=LONG_AGO) if kind == "not stored" else old
    if kind == "pruned":
        prune(old)
    call_id = rig.sim.ask(session_id)
    for name in ("session.status_idled", "session.status_idled", "session.status_run_started"):
        assert post(about(session_id, name)).status_code == 204
    in_inbox(call_id)
    rig.until_mirrored(session_id)


def prune(session_id):
    retention._mark_partial(Session.objects.get(pk=session_id))
    retention.discard(session_id)
    assert not Session.objects.exists()


def test_an_archive_is_noticed_and_a_later_webhook_does_not_undo_a_prune(rig, old):
    rig.sim.archive_session(old)
    post(about(old, "session.archived"))
    until(Session.objects.filter(state="archived", backlog=0, follower="").exists)
    prune(old)
    post(about(old))
    until(lambda: not ReadHint.objects.exists())
    assert not Session.objects.exists()


def test_a_webhook_that_is_untrue_changes_nothing(rig, old):
    before = list(Session.objects.values())
    rig.sim.record_requests()
    post(about(old, "session.deleted"))
    post(about("sesn_unknown"))
    until(lambda: not ReadHint.objects.exists())
    assert list(Session.objects.values()) == before
    assert sync_status().is_trusted
    assert rig.requests_to("GET", old)
    assert not rig.requests_to("GET", "/events")


def test_a_webhook_that_comes_before_the_session_shows_the_change_is_read_again(rig, old, monkeypatch):
    monkeypatch.setattr("dashboard.follower.hints.MAX_OBJECT_LAG", timedelta(seconds=3))
    post(about(old))
    until(lambda: any(got.status for got in rig.requests_to("GET", old)))
    in_inbox(rig.sim.ask(old))


def test_a_flood_gets_a_fifth_of_the_budget_and_polls_still_find_a_call(rig, settings):
    settings.THREADBOARD_READS_PER_MINUTE = 300
    for number in range(200):
        hints.add(f"sesn_flood{number}")
    rig.start()
    until(lambda: rig.requests_to("GET", "sesn_flood195"))
    in_inbox(rig.sim.ask(rig.sim.create_session()))
    times = [got.at for got in rig.sim.received if "flood" in got.path]
    assert len(times) <= 7 + (times[-1] - times[0])  # A burst, and then one read a second.


@pytest.mark.slow
def test_a_web_process_hands_the_simulators_webhooks_to_a_follower_process(tmp_path):
    sim, key_file = Simulator(pace=0), tmp_path / "key"
    key_file.write_text(f"{SIGNING_KEY}\n")
    settings = {"ANTHROPIC_WEBHOOK_SIGNING_KEY_FILE": key_file, "scaled": True, "followers": 1}
    with SimulatorServer(sim) as api, Deployment(tmp_path, api.url, **settings) as deployment:
        url, large = deployment.web.url + PATH, b" " * 70_000
        assert httpx.post(url, content=large, headers=signed(large), trust_env=False).status_code == 413
        until(lambda: deployment.query("SELECT 1 FROM store_workspace WHERE swept_at IS NOT NULL"))
        sim.faults.refuse(500, times=None, path="/sessions$")
        with sim.sending_webhooks(url, SIGNING_KEY):
            call_id = sim.ask(sim.create_session())
            until(lambda: deployment.query("SELECT call_id FROM store_toolrequest WHERE in_inbox") == [(call_id,)])
