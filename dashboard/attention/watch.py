"""What a follower remembers of one session, so that it reads only the new events."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from dashboard.attention import repetition, spending
from dashboard.attention.findings import Finding, episode_of, quote_call
from dashboard.attention.spending import Sample
from dashboard.store.attention import evidence
from dashboard.store.attention.evidence import SessionFacts, StoredItem
from dashboard.store.models import AttentionKind
from dashboard.trace.fields import dollars

_EVENTS_PER_CALL = 4
"""A call and its result, each of which may be in two logs."""
_CLEARS_AT = 0.8
"""The share of the spending threshold at which an episode ends, so that a rate near it raises only one."""


@dataclass(slots=True)
class Watch:
    session_id: str
    change: int = 0
    """The session's change number up to which its events have been examined."""
    saved_change: int = 0
    costs: list[Sample] = field(default_factory=list)
    findings: list[Finding] | None = None
    """Those that only a change of the session can end. None until they are known."""
    _calls: dict[str, list[tuple[int, int]]] = field(default_factory=dict)
    """For each thread, the position and a hash of its latest calls."""
    _suspects: set[str] = field(default_factory=set)
    _cost_cents: int = 0
    _rise: tuple[int, int] = (0, 0)
    """When the last hour's spending was worked out, and the result."""

    def note_calls(self, thread_id: str, new: Sequence[tuple[int, int]], repeats: int) -> None:
        """Takes each call's position and hash."""
        kept = repeats * repetition.MAX_CYCLE
        if thread_id not in self._calls and self.change:
            latest = evidence.latest_calls(self.session_id, thread_id, kept)
            new = [(position, repetition.call_hash(call)) for position, call in latest]
        calls = self._calls[thread_id] = sorted([*self._calls.get(thread_id, ()), *new])[-kept:]
        identities = [identity for _, identity in calls]
        if identities.count(identities[-1]) >= repeats - 1 and repetition.may_repeat(identities, repeats):
            self._suspects.add(thread_id)
        else:
            self._suspects.discard(thread_id)

    def repeating(self, session: SessionFacts, stored: Sequence[StoredItem], repeats: int) -> Iterator[Finding]:
        earlier = {item.thread_id: item for item in stored if item.kind == AttentionKind.REPEATING}
        for thread_id in self._suspects | earlier.keys():
            limit = repeats * repetition.MAX_CYCLE * _EVENTS_PER_CALL
            newest_first = list(map(repetition.shortened, evidence.latest_steps(session.id, thread_id, limit)))
            found = repetition.find(newest_first[::-1], repeats)
            if found is None or (found.failing.call.stamp or 0) < session.rested_stamp:
                continue
            item = earlier.get(thread_id)
            goes_on = item and item.cause == found.cause and not found.is_start_known
            who = evidence.agent_name(session.id, thread_id) or "An agent"
            call = quote_call(found.failing.call)
            what = call if found.length == 1 else f"a cycle of {found.length} calls with {call}"
            yield Finding(
                AttentionKind.REPEATING,
                session.id,
                episode_of(item.key, session.id) if item and goes_on else found.first.id,
                f"{who} keeps repeating {what}, which has failed the same way {repeats} times or more.",
                found.first.stamp or session.newest_stamp,
                cause=found.cause,
                thread_id=thread_id,
                event_id=found.failing.call.id,
            )

    def overspending(self, session: SessionFacts, stored: Sequence[StoredItem], limit: int, now: int) -> Finding | None:
        latest = (min(session.newest_stamp, now), session.cost_cents)
        if session.cost_cents != self._cost_cents:
            self.costs, self._cost_cents, self._rise = spending.with_sample(self.costs, latest), latest[1], (0, 0)
        if session.cost_cents <= limit or session.has_ended:
            return None
        if now - self._rise[0] > spending.HOUR // 60:
            samples, turn_starts = evidence.costs_around(session.id, now - spending.HOUR)
            self._rise = now, spending.rise([*samples, *self.costs, latest], turn_starts, now)
        episodes = (episode_of(item.key, session.id) for item in stored if item.kind == AttentionKind.SPENDING)
        going_on = next((episode for episode in episodes if episode.startswith("hour:")), "")
        if self._rise[1] <= (limit * _CLEARS_AT if going_on else limit):
            return None
        summary = f"It has spent more than {dollars(limit)} within an hour."
        return Finding(AttentionKind.SPENDING, session.id, going_on or f"hour:{latest[1]}", summary, latest[0])
