"""Follows the sessions' change numbers. Several processes may do so at once, and any step may be repeated."""

from collections.abc import Iterator

from dashboard.derived.writes import may_write
from dashboard.runtime.outages import is_outage
from dashboard.runtime.tasks import FailureLog
from dashboard.runtime.urgency import giving_way
from dashboard.store.calls import filling, progress
from dashboard.store.database.changes import Changes
from dashboard.store.database.locks import write_when_free
from dashboard.store.ingest.rebuilding import rebuild
from dashboard.store.models.sessions import REBUILD
from dashboard.store.statistics.rollups import Recount

_SESSIONS_PER_READ = 200
_CALLS_PER_WRITE = 200
_REBUILDS_PER_PASS = 50
"""Between these, live sessions get their turn."""


class Deriver:
    def __init__(self) -> None:
        self.failed: set[str] = set()
        """The sessions from which something could not be derived."""
        self._failures = FailureLog("Deriving from a session")
        self._steps: Iterator[None] | None = None

    def step(self) -> bool:
        """Does a little, and returns whether more is left. Changes that came meanwhile wait for the next call."""
        steps, self._steps = self._steps or self._passes(), None
        for _ in steps:
            self._steps = steps
            return True
        return False

    def _passes(self) -> Iterator[None]:
        while True:
            session_ids = progress.sessions_to_rebuild(_REBUILDS_PER_PASS)
            for session_id in session_ids:
                yield from self._rebuild(session_id)
            changed = list(progress.changed_sessions().items())
            for start in range(0, len(changed), _SESSIONS_PER_READ):
                yield from self._derive_isolating_failures(dict(changed[start : start + _SESSIONS_PER_READ]))
            if not session_ids:
                return

    def _rebuild(self, session_id: str) -> Iterator[None]:
        try:
            yield from rebuild(session_id)
            filling.remove_strays(session_id)
        except Exception as error:
            self._give_up(session_id, error)
        progress.mark_done({session_id: (REBUILD, 0)})
        yield

    def _derive_isolating_failures(self, changes: Changes) -> Iterator[None]:
        try:
            yield from _derive(changes)
        except Exception as error:
            if is_outage(error) or len(changes) == 1:
                self._give_up(min(changes), error)
                progress.mark_done(changes)
            else:
                for session_id, span in changes.items():
                    yield from self._derive_isolating_failures({session_id: span})

    def _give_up(self, session_id: str, error: Exception) -> None:
        """An agent writes the events, and none may hold up the other sessions. An outage is raised again."""
        if is_outage(error):
            raise error
        error.add_note(f"In the session {session_id}.")
        self._failures.add(error)
        self.failed.add(session_id)


def _derive(changes: Changes) -> Iterator[None]:
    calls = filling.affected_calls(changes)
    for start in range(0, len(calls), _CALLS_PER_WRITE):
        some = calls[start : start + _CALLS_PER_WRITE]
        traits = {
            pk: filling.CallTraits(may_write(call), call.get("evaluated_permission") == "allow")
            for pk, call in giving_way(filling.call_events(some))
        }
        filling.save_calls(some, traits)
        if len(some) == _CALLS_PER_WRITE:
            yield
    recount = Recount.of(changes, calls)

    def finish(locked_ids: set[str]) -> None:
        recount.save(locked_ids)
        progress.mark_done({key: changes[key] for key in locked_ids})

    write_when_free(changes, finish)
