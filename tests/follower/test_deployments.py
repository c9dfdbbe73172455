from datetime import timedelta

import pytest
from django.utils import timezone

from dashboard.follower import deployments
from dashboard.store.models import AttentionItem, Workspace
from tests.support.waiting import until

ITEMS = AttentionItem.objects.filter(kind="not_started")


@pytest.fixture(autouse=True)
def quick_rounds(monkeypatch):
    monkeypatch.setattr(deployments, "PACE", (1, 0.05))


def test_failed_runs_are_grouped_by_deployment_and_error_until_one_starts_or_it_is_archived(rig):
    sim = rig.sim
    nightly, weekly = sim.create_deployment("Nightly audit"), sim.create_deployment("Weekly report")
    for deployment in (nightly, nightly, weekly):
        sim.run_deployment(deployment, "vault_archived_error", "Vault vlt_1 is archived.")
    sim.run_deployment(nightly, "session_rate_limited_error")
    rig.start()
    until(lambda: ITEMS.count() == 4)
    assert len({item.cause for item in ITEMS.all()}) == 3
    assert ITEMS.filter(summary="Deployment “Nightly audit” did not start: Vault vlt_1 is archived.").count() == 2

    rig.stop()
    sim.run_deployment(nightly, trigger="manual")
    rig.start()
    until(lambda: ITEMS.uncleared().count() == 1)
    assert "Weekly report" in ITEMS.uncleared().get().summary
    sim.archive_deployment(weekly)
    until(lambda: not ITEMS.uncleared().exists())
    sim.run_deployment(nightly, "unknown_error")
    until(lambda: ITEMS.uncleared().count() == 1)
    assert ITEMS.count() == 5


def test_old_manual_and_overtaken_failures_raise_nothing(rig):
    sim = rig.sim
    old, manual, mended, broken = (sim.create_deployment(name) for name in ("Old", "Manual", "Mended", "Broken"))
    sim.run_deployment(old, "unknown_error", created_at=timezone.now() - timedelta(hours=2))
    sim.run_deployment(manual, "unknown_error", trigger="manual")
    sim.run_deployment(mended, "unknown_error", created_at=timezone.now() - timedelta(minutes=1))
    sim.run_deployment(mended)
    sim.run_deployment(broken, "unknown_error")
    rig.start()
    until(lambda: sum("trigger_type" in got.query for got in rig.requests_to("GET", "/deployment_runs")) > 1)
    assert ["Broken" in item.summary for item in ITEMS.all()] == [True]


@pytest.mark.parametrize("status", [403, 404])
def test_a_server_without_deployments_is_asked_once_and_is_no_problem(rig, status, caplog):
    rig.sim.faults.refuse(status, times=None, path="deployment")
    rig.start()
    until(lambda: rig.requests_to("GET", "/deployment_runs"))
    rig.followed_session()
    assert len(rig.requests_to("GET", "/deployment_runs")) == 1
    assert Workspace.get().problem == ""
    warnings = [each.message for each in caplog.records if each.levelname == "WARNING"]
    assert any("deployment_runs" in each for each in warnings) == (status == 403)
