"""What each thread of a session has cost."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping

from dashboard.store.models import Session, Thread
from dashboard.store.statistics.tokens import Tokens
from dashboard.trace.costs import ThreadCost, split_cost
from dashboard.trace.events import PRIMARY, Category
from dashboard.trace.fields import cents, mapping
from dashboard.trace.status import BUSY

MAX_WEIGHED_REQUESTS = 500


def thread_costs(session: Session, threads: Iterable[Thread]) -> dict[str, ThreadCost]:
    """By `Thread.key`. The parts add up to the session's cost. No query is made once every thread has reported."""
    by_key = {thread.key: thread for thread in threads}
    reported = {key: thread.cost_cents for key, thread in by_key.items()}
    # For each thread that has worked since it last reported a cost, when that work began.
    since = {} if PRIMARY in by_key else {PRIMARY: 0}
    since |= dict.fromkeys(_never_reported(by_key.values()), 0)
    for key, thread in by_key.items():
        if thread.status in BUSY:
            since.setdefault(key, thread.status_stamp)
    work = dict.fromkeys(since, 0)
    if len(since) > 1 and session.cost_cents > sum(reported.values()):
        work = _work(session, since, by_key)
    return split_cost(session.cost_cents, reported, work)


def _never_reported(threads: Iterable[Thread]) -> list[str]:
    free = Thread.objects.filter(pk__in=[thread.pk for thread in threads if not thread.cost_cents])
    return [thread.key for thread in free if cents(mapping(thread.data.get("usage")).get("list_cost")) is None]


def _work(session: Session, since: Mapping[str, int], threads: Mapping[str, Thread]) -> dict[str, int]:
    """Each thread's tokens in the latest model requests, weighted by how the kinds of token are priced."""
    ends = session.events.filter(category=Category.SPAN, type="span.model_request_end", is_copy=False)
    latest = ends.order_by("-position").values_list("thread_id", "position", "raw")[:MAX_WEIGHED_REQUESTS]
    work: Counter[str] = Counter()
    for thread_id, position, raw in latest:
        key = thread_id if thread_id in threads else PRIMARY
        if key in since and position >= since[key]:
            used = Tokens.read(json.loads(raw).get("model_usage"))
            work[key] += 20 * used.input + 100 * used.output + 2 * used.cache_read + 25 * used.cache_write
    # A subagent that has stopped with no request in sight did work, in a log that we lack.
    usual = work.total() // max(len(work), 1)
    unseen = {key for key in since.keys() - work.keys() if key != PRIMARY and threads[key].status not in BUSY}
    return {key: usual if key in unseen else work[key] for key in since}
