"""Compares the CPU time of detection with that of ingest, for 1,000 live sessions. Run it with `pytest -s`.

Time is simulated. Ingest gets a transaction every 10 ms, and detection takes the pauses that it would take when live.
"""

import json
import time
from datetime import timedelta

import pytest
from django.utils import timezone

from dashboard.attention import service
from dashboard.attention.detector import Detector
from dashboard.store.ingest import snapshots
from dashboard.store.ingest.storing import Batch, ingest
from dashboard.store.models import AttentionItem, Rule, Session
from dashboard.trace.events import Event
from tests.attention.building import loop
from tests.benchmarks.corpus import Corpus

SESSIONS, LOOPING, EVENTS_EACH = 1_000, 10, 60
DENIED = ["rm *", "git push*", "sudo *", "kubectl delete *", "curl *"]


def logs_in_order(corpus, now):
    for number in range(SESSIONS):
        session, _, logs = corpus.session(number, now, EVENTS_EACH, threads=3)
        events = sorted(((log, each) for log in logs for each in logs[log]), key=lambda pair: pair[1]["processed_at"])
        if number < LOOPING:
            events[4:] = [("", each) for each in loop(EVENTS_EACH)[: EVENTS_EACH - 4]]
        yield session, events


@pytest.mark.parametrize("rate", [500, 3_000])
def test_detection_against_ingest(transactional_db, monkeypatch, rate):
    now = began = timezone.now()
    monkeypatch.setattr(timezone, "now", lambda: now)
    for glob in DENIED:
        Rule.objects.create(name=glob, action="deny", tool="bash", raw_input=json.dumps({"command": glob}))
    sessions = list(logs_in_order(Corpus(), now))
    snapshots.record_sessions([session for session, _ in sessions], now)
    Session.objects.update(follower="us", behind_since=None)
    arrivals = [(session["id"], *events[turn]) for turn in range(EVENTS_EACH) for session, events in sessions]

    detector, due, storing, detecting, longest, passes = Detector("us"), now, 0.0, 0.0, 0.0, 0
    list(detector.steps())  # Compiles its queries.
    for start in range(0, len(arrivals), rate // 100):
        now += timedelta(milliseconds=10)
        stamp = {"processed_at": now.isoformat()}
        some = arrivals[start : start + rate // 100]
        batches = [Batch(key, [Event.read(log, data | stamp)], is_live=True) for key, log, data in some]
        before = time.thread_time()
        ingest(batches, "us")
        stored = time.thread_time()
        storing += stored - before
        if now >= due or start + len(some) == len(arrivals):
            due, step_began = now, stored
            for pause in service.run_pass(detector):
                due += timedelta(seconds=pause)
                longest, step_began = max(longest, time.thread_time() - step_began), time.thread_time()
            detecting, passes = detecting + time.thread_time() - stored, passes + 1

    assert AttentionItem.objects.filter(kind="repeating").count() == LOOPING
    print(
        f"\n{rate:,} events a second for {(now - began).total_seconds():.0f} s: ingest {storing:.2f} s of CPU, "
        f"detection {detecting:.2f} s in {passes} passes ({detecting / storing:.1%}), "
        f"longest step {longest * 1000:.0f} ms"
    )
