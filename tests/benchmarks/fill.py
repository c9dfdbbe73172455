"""Fills a database through the real ingest, once. Prints the pages to time, each with its most queries."""

import json
import random
import sys
from datetime import timedelta

import django

django.setup()

from django.db import connection  # noqa: E402
from django.test import Client  # noqa: E402
from django.test.utils import CaptureQueriesContext  # noqa: E402
from django.utils import timezone  # noqa: E402

from dashboard.store import search  # noqa: E402
from dashboard.store.calls.filling import POLICY  # noqa: E402
from dashboard.store.database.transactions import writing  # noqa: E402
from dashboard.store.ingest import snapshots  # noqa: E402
from dashboard.store.ingest.storing import Batch, ingest  # noqa: E402
from dashboard.store.models import Backlog, Event, Session, User  # noqa: E402
from dashboard.store.sessions import merged_timelines  # noqa: E402
from dashboard.store.sync import progress  # noqa: E402
from dashboard.trace import events  # noqa: E402
from tests.benchmarks.corpus import WORDS, Corpus  # noqa: E402
from tests.support.deriving import catch_up  # noqa: E402

WAITING = 10


def fill(sessions):
    """A hundred events a session on average; the last one has a twentieth of them all, in 25 threads."""
    corpus, now = Corpus(), timezone.now()
    for number in range(sessions):
        is_largest = number == sessions - 1
        size, threads = (5 * sessions + 95, 25) if is_largest else (95, 3)
        started_at = now - timedelta(days=2 + 88 * (1 - number / sessions))
        waiting = number % (sessions // WAITING) == 0
        session, thread_objects, logs = corpus.session(number, started_at, size, threads, waiting)
        with writing():
            snapshots.record_sessions([session], now)
            for log, items in logs.items():
                ingest([Batch(session["id"], [events.Event.read(log, item) for item in items])])
            snapshots.record_threads(session["id"], thread_objects, timezone.now())
            progress.primary_read(session["id"], progress.read_start(session["id"]), 0)
        if number % 500 == 0:
            print(f"Stored {number:,} of {sessions:,} sessions", file=sys.stderr)
    Session.objects.update(backlog=Backlog.NOTHING)


def pages():
    choose = random.Random(1)
    *others, largest = (f"/sessions/{pk}/" for pk in Session.objects.order_by("pk").values_list("pk", flat=True))
    in_largest = Event.objects.filter(session=Session.objects.latest("pk"), category="call")
    deep = choose.sample(list(in_largest.values_list("event_id", flat=True)), 25)
    threads = Session.objects.latest("pk").threads.values_list("thread_id", flat=True)
    titles = [" ".join(title.split()[:3]) for title in Session.objects.values_list("title", flat=True)[:25]]
    days = [timezone.now().date() - timedelta(days=number) for number in range(5, 80, 3)]
    return {
        "Inbox": ["/"],
        "Session list": ["/sessions/"],
        "List, filtered and by cost": [f"/sessions/?agent=lead-{number}&errors=1&sort=cost" for number in range(8)],
        "A session": choose.sample(others, 25),
        "Largest session": [largest],
        "Largest session, its timeline": [f"{largest}timeline/"],
        "Largest session, one thread": [f"{largest}threads/{thread}/" for thread in threads],
        "Largest session, at a random event": [f"{largest}?event={event_id}" for event_id in deep],
        "Largest session, its summary": [f"{largest}summary/"],
        "Search, common word": [f"/sessions/?q={word}" for word in WORDS[:25]],
        "Search, rare word": [f"/sessions/?q={word}" for word in WORDS[-25:]],
        "Search, two words": [f"/sessions/?q={WORDS[number]}+{WORDS[2000 + number]}" for number in range(25)],
        "Search, path": [f"/sessions/?q={WORDS[number]}/{WORDS[100 + number]}.py" for number in range(25)],
        "Search, start of a word": [f"/sessions/?q={word[:5]}" for word in WORDS[::2000]],
        "Search, three letters": [f"/sessions/?q={word[:3]}" for word in WORDS[::2000]],
        "Search, common phrase": [f'/sessions/?q="{WORDS[number % 5]}+{WORDS[number // 5]}"' for number in range(25)],
        "Search, rare phrase of common words": [f'/sessions/?q="{"+".join(WORDS[at : at + 4])}"' for at in range(25)],
        "Search, an event's id": [f"/sessions/?q={event_id}" for event_id in deep],
        "Search, a title": [f"/sessions/?q={title}" for title in titles],
        "Calls": ["/calls/"],
        "Calls, one filter": [
            f"/calls/?{each}" for each in ("tool=bash", "outcome=failed", "writes=1", "agent=lead-1")
        ],
        "Calls, filters that never meet": [f"/calls/?tool=read&writes=1&outcome=ok&decider={POLICY[1]}"],
        "Calls of the largest session": [f"/calls/?session_id={largest.split('/')[2]}&tool=bash&writes=1"],
        "Calls, a day": [f"/calls/?from={day}&to={day}&tool=bash" for day in days],
        "Calls, common word": [f"/calls/?q={word}" for word in WORDS[:25]],
        "Calls, rare word": [f"/calls/?q={word}" for word in WORDS[-25:]],
        "Calls, writes to a path": [
            f"/calls/?writes=1&q={WORDS[number]}/{WORDS[100 + number]}.py" for number in range(25)
        ],
        "Overview": ["/overview/"],
    }


def queries_for(url):
    client = Client(headers={"host": "localhost"})
    client.force_login(User.objects.get(), "django.contrib.auth.backends.ModelBackend")
    with CaptureQueriesContext(connection) as queries:
        assert client.get(url).status_code == 200, url
    return len(queries)


if __name__ == "__main__":
    if not Session.objects.exists():
        fill(int(sys.argv[1]))
    catch_up()
    while search.index_some():
        pass
    while merged_timelines.merge_some():
        pass
    print(json.dumps({name: (urls, max(map(queries_for, urls[:10]))) for name, urls in pages().items()}))
