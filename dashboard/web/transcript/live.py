"""Keeps a session's page current: its rows, its header, its list of threads and its controls."""

from dataclasses import dataclass, field
from functools import cached_property, lru_cache

from dashboard.store.models import Session, Thread
from dashboard.store.sessions.transcript import Transcript, TranscriptFilter
from dashboard.trace.events import PRIMARY
from dashboard.trace.status import State
from dashboard.web.common.participants import Participants, ParticipantsCache, Speaker
from dashboard.web.live.patches import Patch
from dashboard.web.live.views import Outdated, SessionView, Update
from dashboard.web.steering.controls import Controls
from dashboard.web.templatetags.figures import span
from dashboard.web.transcript.rows import Rows, row_id


@dataclass(frozen=True)
class Header:
    """Equal headers look the same."""

    participants: Participants = field(compare=False)
    first_waiting: str | None
    duration: str
    facts: tuple[object, ...]

    @classmethod
    def of(cls, participants: Participants) -> "Header":
        session = participants.session
        first_waiting = session.requests.inbox().values_list("call_id", flat=True).first() if session.waiting else None
        names = session.name, participants.speaker(PRIMARY).name
        counts = session.waiting, session.open_workflow_runs
        facts = (*names, *counts, session.state, session.cost_cents, session.budget_cents, session.imported)
        return cls(participants, first_waiting, span(session.duration_seconds), facts)

    def patch(self) -> Patch:
        context = {
            "session": self.participants.session,
            "coordinator": self.participants.speaker(PRIMARY),
            "first_waiting": self.first_waiting,
            "duration": self.duration,
        }
        return Patch.render("session-header", "transcript/header.html", context)


@dataclass
class _Memory:
    """What a feed's rounds need not work out again."""

    participants: ParticipantsCache = field(default_factory=ParticipantsCache)
    headers: dict[int, Header] = field(default_factory=dict)
    controls: dict[int, Controls] = field(default_factory=dict)
    transcripts: dict[tuple[str, ...] | None, Transcript] = field(default_factory=dict)


@dataclass(frozen=True)
class TraceView(SessionView):
    thread_id: str
    """Empty for all threads."""
    can_decide: bool
    show: str = TranscriptFilter.ACTIVITY

    name = "trace"

    def __post_init__(self) -> None:
        TranscriptFilter(self.show)

    @property
    def shows_previews(self) -> bool:
        return self.show in (TranscriptFilter.ACTIVITY, TranscriptFilter.MESSAGES, TranscriptFilter.EVERYTHING)

    def changes(self, session: Session, after: int) -> Update[int]:
        memory = self._memory
        participants = memory.participants.at(session)
        changes = self.transcript(participants).changed(after, session.change)
        rows = Rows(participants, self.can_decide, keep_cards=True)
        patches = [self.thread_link(participants, thread) for thread in participants.threads if thread.change > after]
        for entry in changes.entries:
            # A reply that came before its call has had a row of its own until now.
            patches += [Patch(row_id(reply)) for reply in entry.replies if reply.pk < entry.event.pk]
            patches.append(rows.patch(entry))

        header, held = Header.of(participants), memory.headers.get(after)
        memory.headers = {session.change: header}
        if header != held:
            patches.append(header.patch())
        if self.can_decide:
            patches += self._controls(participants, after)
        notes = {"burst": changes.burst, "written": changes.written, "rested": changes.rested}
        return Update(patches, session.change, notes={name: note for name, note in notes.items() if note})

    def transcript(self, participants: Participants) -> Transcript:
        """Raises `Outdated` if the session has no such thread."""
        keys = None
        if self.thread_id:
            thread = next((thread for thread in participants.threads if thread.thread_id == self.thread_id), None)
            if thread is None:
                raise Outdated
            keys = tuple(sorted({thread.key, thread.thread_id}))
        return self._memory.transcripts.setdefault(keys, Transcript(self.session_id, keys, TranscriptFilter(self.show)))

    def thread_link(self, participants: Participants, thread: Thread) -> Patch:
        speaker, is_current = participants.speaker(thread.thread_id), thread.thread_id == self.thread_id
        return _thread_link(thread.pk, thread.key, State(thread.state), speaker, self.show, is_current=is_current)

    def _controls(self, participants: Participants, after: int) -> list[Patch]:
        held = self._memory.controls.get(after)
        controls = Controls.of(participants.session, held)
        self._memory.controls = {participants.session.change: controls}
        # What a thread accepts also follows from its session, once that is closed or out of budget, or a run ends.
        all_differ = (
            held is None
            or held.standing.why_no_interrupt != controls.standing.why_no_interrupt
            or held.standing.open_runs != controls.standing.open_runs
        )
        threads = controls.of_threads(
            participants, [each for each in participants.threads if all_differ or each.change > after]
        )
        return threads if controls == held else [*threads, *controls.patches().values()]

    @cached_property
    def _memory(self) -> _Memory:
        return _Memory()


@lru_cache(maxsize=4096)
def _thread_link(number: int, key: str, state: State, speaker: Speaker, show: str, *, is_current: bool) -> Patch:
    context = {"number": number, "key": key, "state": state, "speaker": speaker, "show": show, "is_current": is_current}
    return Patch.render(f"thread-{number}", "transcript/thread.html", context, into="threads")
