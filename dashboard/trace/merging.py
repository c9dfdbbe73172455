"""Merges a long session's spans into about as many as a screen can tell apart."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise

from dashboard.trace.timeline import Kind, Merged, Span

MAX_SPANS = 4000
"""Past this many, spans are merged."""
MAX_NOTABLE_SPANS = 1500
"""Errors, waits and people's messages are what a reader looks for, so they have a limit of their own."""
_MAX_UNMERGED_TAIL = 20
_UNMERGED = -1
"""Stands for all groups of one span, since the page finds the overlaps among those itself."""

_NOTABLE = (Kind.ERROR, Kind.WAIT, Kind.PROMPT)
_BETWEEN_THREADS = (Kind.SENT, Kind.RECEIVED)

Threads = dict[str, list[Span]]


def merge(threads: Mapping[str, Iterable[Span]]) -> Threads:
    """Joins alike spans of a thread across the shortest gaps. What is open, or likely to change, stays as it is."""
    spans_of = {thread_id: list(spans) for thread_id, spans in threads.items()}
    if sum(map(len, spans_of.values())) <= MAX_SPANS:
        return spans_of
    groups: dict[str, list[list[Span]]] = {thread_id: [] for thread_id in spans_of}
    routine: defaultdict[tuple[str, ...], list[Span]] = defaultdict(list)
    notable: defaultdict[tuple[str, ...], list[Span]] = defaultdict(list)
    for thread_id, spans in spans_of.items():
        tail = _start_of_tail(spans)
        for span in with_running_times(spans):
            if span.end is None or span.position >= tail or (span.kind is Kind.RESUME and span.end == span.start):
                groups[thread_id].append([span])
            else:
                series = notable if span.outcome or span.kind in _NOTABLE else routine
                peer = span.subject if span.kind in _BETWEEN_THREADS else ""
                series[thread_id, span.kind, span.outcome, peer].append(span)
    for series, limit in ((routine, MAX_SPANS - MAX_NOTABLE_SPANS), (notable, MAX_NOTABLE_SPANS)):
        for thread_id, group in _group_series(series, limit):
            groups[thread_id].append(group)
    return {thread_id: list(map(_joined, own, _shared_times(own))) for thread_id, own in groups.items()}


def with_running_times(spans: Iterable[Span]) -> Iterator[Span]:
    """Makes one span of a thread's resuming and its next rest."""
    resumed = None
    for span in spans:
        if span.kind is Kind.RESUME and span.end == span.start:
            resumed = resumed or span
        elif span.kind is not Kind.REST:
            yield span
        elif resumed:
            yield resumed._replace(end=max(span.start, resumed.start + 1))
            resumed = None
    if resumed:
        yield resumed


def _start_of_tail(spans: Sequence[Span]) -> float:
    """The thread's last model request, from which the next change is sent again."""
    latest = spans[-_MAX_UNMERGED_TAIL:]
    return max((span.position for span in latest if span.kind is Kind.MODEL), default=float("inf"))


def _group_series(series: Mapping[tuple[str, ...], list[Span]], limit: int) -> Iterator[tuple[str, list[Span]]]:
    for spans in series.values():
        spans.sort(key=lambda span: span.start)
    gaps = sorted((_gap(*pair) for spans in series.values() for pair in pairwise(spans)), reverse=True)
    kept = max(limit - len(series), 0)
    widest_bridged = gaps[kept] if kept < len(gaps) else float("-inf")
    for (thread_id, *_), spans in series.items():
        starts = [index for index, pair in enumerate(pairwise(spans), 1) if _gap(*pair) > widest_bridged]
        for first, after in pairwise([0, *starts, len(spans)]):
            yield thread_id, spans[first:after]


def _gap(earlier: Span, later: Span) -> int:
    return later.start - (earlier.end or earlier.start)


def _shared_times(groups: Sequence[Sequence[Span]]) -> list[int]:
    """For each group of one thread, the time that would count twice if the groups' times were added up."""
    timed = sorted(
        (span.start, span.end, span.kind, index if len(group) > 1 else _UNMERGED)
        for index, group in enumerate(groups)
        for span in group
        if span.end and span.end > span.start
    )
    shared = Counter[int]()
    reached = Counter[tuple[Kind, int]]()  # The latest end so far, by kind and group.
    furthest: dict[Kind, int] = {}  # The group with the latest end so far.
    for start, end, kind, owner in timed:
        leader = furthest.get(kind, owner)
        twice = min(end, reached[kind, leader]) - max(start, reached[kind, owner])
        shared[leader if owner == _UNMERGED else owner] += max(twice, 0)
        if end > reached[kind, leader]:
            furthest[kind] = owner
        reached[kind, owner] = max(reached[kind, owner], end)
    return [shared[index] for index in range(len(groups))]


def _joined(spans: Sequence[Span], shared: int) -> Span:
    first = spans[0]
    if len(spans) == 1:
        return first
    busy, reached = 0, first.start
    for span in spans:
        if span.end and span.end > reached:
            busy += span.end - max(span.start, reached)
            reached = span.end
    positions = [span.position for span in spans]
    return first._replace(position=min(positions), end=reached, merged=Merged(len(spans), busy, max(positions), shared))
