"""Pairs each message that the coordinator sent to a subagent with the last reply before its next one."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from dashboard.store.models import Session, Thread
from dashboard.store.sessions.costs import thread_costs
from dashboard.store.summary.quotes import Quote, quotes_of
from dashboard.trace.costs import ThreadCost, split_cost
from dashboard.trace.events import PRIMARY, Category
from dashboard.trace.fields import to_stamp
from dashboard.trace.status import AT_WORK, State

MAX_DELEGATIONS = 100
MAX_MESSAGES = 500


@dataclass(frozen=True)
class Delegation:
    thread: Thread
    asked: Quote | None
    returned: Quote | None
    seconds: float | None
    cost: ThreadCost | None
    state: State | None
    """Its thread's, unless a later delegation went to that thread."""

    @property
    def without_reply(self) -> str:
        return f"{self.state.words}, with no reply" if self.state else "No reply before the next message"


@dataclass
class _Exchange:
    thread: Thread
    start: int
    asked: int = 0
    returned: int = 0
    end: int | None = None

    @property
    def microseconds(self) -> int | None:
        return None if self.end is None else max(0, self.end - self.start)


def delegations_of(
    session: Session, threads: Sequence[Thread], *, exact: bool = False
) -> tuple[list[Delegation], bool]:
    """In the order in which they began, and whether there are more."""
    children = {thread.thread_id: thread for thread in threads if thread.is_child}
    if not children:
        return [], False
    by_thread, is_whole = _exchanges(session, children)
    # A thread's cost cannot be divided among delegations that were not read.
    costs = thread_costs(session, threads) if is_whole else {}
    found = [
        (exchange, cost, is_whole and exchange is exchanges[-1])
        for thread_id, exchanges in by_thread.items()
        for exchange, cost in zip(exchanges, _shares(costs.get(thread_id), exchanges), strict=True)
    ]
    listed = sorted(found, key=lambda each: each[0].start)[:MAX_DELEGATIONS]
    quotes = quotes_of(
        [number for each, _, _ in listed for number in (each.asked, each.returned) if number], exact=exact
    )
    delegations = [
        Delegation(
            each.thread,
            quotes.get(each.asked),
            quotes.get(each.returned),
            None if each.microseconds is None else each.microseconds / 1_000_000,
            cost,
            State(each.thread.state) if is_latest else None,
        )
        for each, cost, is_latest in listed
    ]
    return delegations, not is_whole or len(found) > len(listed)


def _exchanges(session: Session, children: Mapping[str, Thread]) -> tuple[dict[str, list[_Exchange]], bool]:
    """By thread, and whether all messages were read."""
    messages = session.events.filter(category=Category.DELEGATION, log=PRIMARY).order_by("position", "pk")
    rows = list(messages.values_list("pk", "type", "peer_thread_id", "position")[: MAX_MESSAGES + 1])
    by_thread: defaultdict[str, list[_Exchange]] = defaultdict(list)
    for number, event_type, thread_id, position in rows:
        if not (thread := children.get(thread_id)):
            continue
        exchanges = by_thread[thread_id]
        if event_type == "agent.thread_message_sent":
            exchanges.append(_Exchange(thread, position, asked=number))
            continue
        if not exchanges:  # An advisor is asked with no message.
            exchanges.append(_Exchange(thread, to_stamp(thread.created_at)))
        exchanges[-1].returned, exchanges[-1].end = number, position
    if len(rows) > MAX_MESSAGES:
        return by_thread, False
    for thread_id, thread in children.items():
        last = by_thread.setdefault(thread_id, [_Exchange(thread, to_stamp(thread.created_at))])[-1]
        if last.end is None and thread.state not in AT_WORK and thread.stop_stamp > last.start:
            last.end = thread.stop_stamp
    return by_thread, True


def _shares(cost: ThreadCost | None, exchanges: Sequence[_Exchange]) -> list[ThreadCost | None]:
    """The API reports one cost for a thread, so its delegations share it by their time."""
    if cost is None or len(exchanges) == 1:
        return [cost] * len(exchanges)
    times = {str(index): each.microseconds or 0 for index, each in enumerate(exchanges)}
    shares = split_cost(cost.cents, {}, times)
    return [shares[key] for key in times]
