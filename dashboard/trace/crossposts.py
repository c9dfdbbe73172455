"""Pairs a subagent's calls with their copies on the primary log, on a server that gives each copy its own id."""

import json
from collections import defaultdict, deque
from collections.abc import Iterable

from dashboard.trace.events import PRIMARY, Event

MAX_COPY_LAG = 5_000_000
"""Microseconds between the stamps of two copies. Recorded copies are 262 ms apart."""

_COMPARED_FIELDS = ("type", "name", "mcp_server_name", "evaluated_permission", "input")


def pair(calls: Iterable[Event]) -> dict[str, str]:
    """Maps ids in a subagent's log to ids in the primary. Equal calls pair up in the order in which they were made."""
    on_primary: defaultdict[str, deque[Event]] = defaultdict(deque)
    own = []
    for call in sorted(calls, key=_stamp):
        if call.log == PRIMARY:
            on_primary[_content(call)].append(call)
        else:
            own.append(call)
    pairs = {}
    for call in own:
        candidates = on_primary[_content(call)]
        while candidates and _stamp(candidates[0]) < _stamp(call) - MAX_COPY_LAG:
            candidates.popleft()
        if candidates and _stamp(candidates[0]) <= _stamp(call) + MAX_COPY_LAG:
            pairs[call.id] = candidates.popleft().id
    return pairs


def _content(call: Event) -> str:
    return json.dumps([call.thread_id, *(call.data.get(name) for name in _COMPARED_FIELDS)], sort_keys=True)


def _stamp(call: Event) -> int:
    return call.stamp or 0
