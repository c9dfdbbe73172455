"""Token counts. The API gives them twice: for each model request, and as running totals that may lag behind."""

import json
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

from dashboard.store.models import Session
from dashboard.trace.events import Category
from dashboard.trace.fields import mapping

_MAX_COUNT = 10**15


class Tokens(NamedTuple):
    """Four buckets that do not overlap."""

    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0

    @classmethod
    def read(cls, value: Any) -> "Tokens":
        usage = mapping(value)
        by_lifetime = sum(map(_count, mapping(usage.get("cache_creation")).values()))
        return cls(
            _count(usage.get("input_tokens")),
            _count(usage.get("output_tokens")),
            _count(usage.get("cache_read_input_tokens")),
            max(_count(usage.get("cache_creation_input_tokens")), by_lifetime),
        )

    @classmethod
    def added(cls, parts: Iterable["Tokens"]) -> "Tokens":
        return cls(*map(sum, zip(*parts, strict=True)))

    @classmethod
    def fullest(cls, *reports: "Tokens") -> "Tokens":
        """The highest of each count, for several reports of the same work."""
        return cls(*map(max, zip(*reports, strict=True)))


def requested_tokens(session: Session) -> dict[str, Tokens]:
    """The sum of each thread's model requests, by `Event.thread_id`."""
    spans = session.events.filter(category=Category.SPAN, type="span.model_request_end", is_copy=False)
    requests = defaultdict(list)
    for thread_id, raw in spans.values_list("thread_id", "raw"):
        requests[thread_id].append(Tokens.read(json.loads(raw).get("model_usage")))
    return {thread_id: Tokens.added(parts) for thread_id, parts in requests.items()}


def reported_tokens(session: Session) -> Tokens:
    """The session's own running total."""
    reports = session.events.filter(category=Category.SPAN, type="session.usage", log="")
    newest = reports.order_by("-position", "-pk")[:1]
    return Tokens.fullest(*(Tokens.read(source.data.get("usage")) for source in (session, *newest)))


def _count(value: Any) -> int:
    return value if type(value) is int and 0 < value < _MAX_COUNT else 0
