"""Finds which files of one import are pages of the same log. A page names neither its session nor its number."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import permutations

from dashboard.store.archive.parsing import Saved, children_in, coordinator_name, of_events
from dashboard.store.models.sessions import MissingPages

_RUNNING = "session.status_running"


@dataclass(frozen=True)
class _Edges:
    is_page: bool
    missing: str
    first_stamp: int
    last_stamp: int
    statuses: list[str]
    coordinator: str

    @classmethod
    def of(cls, page: Saved, children: set[str]) -> "_Edges":
        statuses = [event.type for event in page.events if event.type.startswith("session.status_")]
        # The coordinator's thread reports that it runs straight after the session does.
        after_running = (b for a, b in zip(page.events, page.events[1:], strict=False) if a.type == _RUNNING)
        name = coordinator_name(page.events, children)
        threads = (event.thread_id for event in after_running if name and event.data.get("agent_name") == name)
        coordinator = next((thread_id for thread_id in threads if thread_id not in children), "")
        return cls(page.is_paged, page.missing_pages, *page.stamps, statuses, coordinator)

    def may_precede(self, later: "_Edges") -> bool:
        is_cut_here = self.missing == MissingPages.LATER or later.missing == MissingPages.EARLIER
        starts_twice = self.statuses[-1:] == later.statuses[:1] == [_RUNNING]
        is_in_order = self.last_stamp <= later.first_stamp and self.first_stamp < later.last_stamp
        return self.is_page and later.is_page and is_cut_here and is_in_order and not starts_twice


def group(pages: Sequence[Saved]) -> list[list[int]]:
    """The indexes of each log's pages, oldest first. Pages that could follow one another join, the nearest first."""
    # A page need not be the one that shows its threads to be subagents.
    children = children_in(event for page in pages for event in page.events)
    edges = [_Edges.of(page, children) for page in pages]
    pairs = [(a, b) for a, b in permutations(range(len(pages)), 2) if edges[a].may_precede(edges[b])]
    logs = {index: [index] for index in range(len(pages))}
    for a, b in sorted(pairs, key=lambda pair: edges[pair[1]].first_stamp - edges[pair[0]].last_stamp):
        both = logs[a] + logs[b]
        if logs[a][-1] == a and logs[b][0] == b and _is_one_log([edges[index] for index in both]):
            logs.update(dict.fromkeys(both, both))
    return [log for index, log in logs.items() if log[0] == index]


def join(pages: Sequence[Saved]) -> Saved:
    """Takes one log's pages, oldest first."""
    missing = ""
    if pages[-1].missing_pages == MissingPages.LATER:
        missing = MissingPages.LATER
    elif pages[0].missing_pages == MissingPages.EARLIER:
        missing = MissingPages.EARLIER
    return replace(of_events([event for page in pages for event in page.events]), missing_pages=missing)


def _is_one_log(pages: Sequence[_Edges]) -> bool:
    return len({page.coordinator for page in pages} - {""}) <= 1
