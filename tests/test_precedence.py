from types import SimpleNamespace

import pytest

from dashboard import precedence


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=1000.0)
    monkeypatch.setattr(precedence, "time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr(precedence, "_began", 0.0)
    monkeypatch.setattr(precedence, "_ends", 0.0)
    return clock


def test_a_claim_ends_when_the_decision_is_sent(clock):
    precedence.claim()
    clock.now += 0.01
    assert precedence.is_claimed()
    precedence.release()
    assert not precedence.is_claimed()


def test_endless_claims_that_nobody_releases_leave_bulk_work_half_of_the_time(clock):
    claimed = 0
    for _ in range(10_000):
        clock.now += 0.001
        precedence.claim()
        claimed += precedence.is_claimed()
    assert claimed == pytest.approx(5_000, rel=0.05)
