"""Who speaks in a session: a name, a colour and a link for each thread."""

import zlib
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from dashboard.runtime.grouping import group_by
from dashboard.store.database.prepared import Prepared, slot, slots
from dashboard.store.models import Session, Thread
from dashboard.store.sessions.heads import NEVER, LastChanges
from dashboard.trace.events import PRIMARY
from dashboard.web.common.addresses import path_of

ADVISOR = "anthropic.advisor"
_HUES = 10
_COLOURS = 3 * _HUES
"""Each hue comes in three shades."""
_THREADS = Prepared(lambda: Thread.objects.filter(session_id__in=slots("ids")).defer("raw").order_by("pk"))
_CHANGED_THREADS = Prepared(
    lambda: Thread.objects.filter(session_id=slot("session_id"), change__gt=slot("after")).defer("raw").order_by("pk")
)


@dataclass(frozen=True)
class Speaker:
    agent_name: str
    session_id: str = ""
    thread_id: str = ""
    number: int = 1
    """Which of its agent's threads this is, in the order in which we learned of them."""
    assigned_colour: int | None = None

    @property
    def name(self) -> str:
        return self.agent_name if self.number == 1 else f"{self.agent_name} #{self.number}"

    @property
    def initial(self) -> str:
        return next((character.upper() for character in self.agent_name if character.isalnum()), "?")

    @property
    def colour(self) -> int:
        return _usual_colour(self.agent_name) if self.assigned_colour is None else self.assigned_colour

    @cached_property
    def url(self) -> str:
        if self.thread_id:
            return path_of("thread", self.session_id, self.thread_id)
        return path_of("session", self.session_id)


def _usual_colour(agent_name: str) -> int:
    """Follows from the name alone, so that an agent looks the same in most sessions."""
    return zlib.crc32(agent_name.encode()) % _HUES


class Participants:
    def __init__(self, session: Session, threads: list[Thread]) -> None:
        self.session = session
        self.threads = threads
        coordinator = session.agent_name or "Coordinator"
        self._colours: dict[str, int] = {}
        self._speakers = {PRIMARY: self._new_speaker(coordinator)}
        numbers = Counter([coordinator])
        for thread in threads:
            if thread.is_child:
                name = thread.agent_name or "Subagent"
                numbers[name] += 1
                self._speakers[thread.thread_id] = self._new_speaker(name, thread.thread_id, numbers[name])
            else:
                speaker = self._new_speaker(thread.agent_name or coordinator, thread.thread_id)
                self._speakers[thread.thread_id] = self._speakers[PRIMARY] = speaker

    @classmethod
    def of(cls, session: Session) -> "Participants":
        return participants_of([session])[session.id]

    def speaker(self, thread_id: str, agent_name: str = "") -> Speaker:
        """`agent_name` is used if the thread is not stored."""
        return self._speakers.get(thread_id) or Speaker(agent_name or "Subagent", self.session.id)

    def _new_speaker(self, agent_name: str, thread_id: str = "", number: int = 1) -> Speaker:
        """An agent whose usual colour an earlier one has taken gets the first that is free."""
        if agent_name not in self._colours:
            usual, taken = _usual_colour(agent_name), set(self._colours.values())
            self._colours[agent_name] = next((each for each in (usual, *range(_COLOURS)) if each not in taken), usual)
        return Speaker(agent_name, self.session.id, thread_id, number, self._colours[agent_name])


class ParticipantsCache:
    """Follows one session's participants, reading only the threads that have changed."""

    def __init__(self) -> None:
        self._threads: dict[int, Thread] = {}
        self.latest: Participants | None = None

    def at(self, session: Session) -> Participants:
        known = self.latest
        if known is None or session.change < known.session.change:
            known, self._threads = None, {}
        after = known.session.change if known else NEVER
        has_changed = LastChanges.of(session).threads > after
        threads = _CHANGED_THREADS.models(session_id=session.id, after=after) if has_changed else []
        changed = {thread.pk: thread for thread in threads}
        if known is None or changed or known.session.agent_name != session.agent_name:
            self._threads |= changed
            known = self.latest = Participants(session, list(self._threads.values()))
        known.session = session
        return known


def participants_of(sessions: Iterable[Session]) -> dict[str, Participants]:
    by_id = {session.id: session for session in sessions}
    threads = group_by(_THREADS.models(ids=by_id), lambda thread: thread.session_id)
    return {session_id: Participants(session, threads[session_id]) for session_id, session in by_id.items()}
