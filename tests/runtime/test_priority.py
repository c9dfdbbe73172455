from types import SimpleNamespace

import pytest

from dashboard.runtime import priority


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=1000.0)
    monkeypatch.setattr(priority, "time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr(priority, "_began", 0.0)
    monkeypatch.setattr(priority, "_ends", 0.0)
    return clock


def test_a_claim_ends_when_the_decision_is_sent(clock):
    priority.claim()
    clock.now += 0.01
    assert priority.is_claimed()
    priority.release()
    assert not priority.is_claimed()


def test_endless_claims_that_nobody_releases_leave_bulk_work_half_of_the_time(clock):
    claimed = 0
    for _ in range(10_000):
        clock.now += 0.001
        priority.claim()
        claimed += priority.is_claimed()
    assert claimed == pytest.approx(5_000, rel=0.05)
