"""Keeps a session's page current: its rows, its header, its list of threads and its controls."""

from dataclasses import dataclass, field
from functools import cached_property, lru_cache

from django.template.loader import render_to_string
from django.utils.html import format_html
from django.utils.safestring import SafeString

from dashboard.store.models import Session, Thread
from dashboard.store.sessions.context import SessionContext, context_of
from dashboard.store.sessions.heads import NEVER, LastChanges, first_waiting_call
from dashboard.store.sessions.transcript import Transcript, TranscriptFilter
from dashboard.trace.events import PRIMARY
from dashboard.trace.status import State
from dashboard.trace.text.previews import Preview
from dashboard.web.common.participants import Participants, ParticipantsCache, Speaker
from dashboard.web.handover.notes import note_swaps
from dashboard.web.live import swaps
from dashboard.web.live.views import Outdated, SessionView, Update
from dashboard.web.steering.controls import Controls
from dashboard.web.templatetags.figures import span
from dashboard.web.transcript import previews
from dashboard.web.transcript.row_layout import row_id
from dashboard.web.transcript.rows import Rows


@dataclass(frozen=True)
class Header:
    """The session's header. Two that compare equal give the same HTML, so an unchanged one is not sent."""

    participants: Participants = field(compare=False)
    first_waiting: str | None
    duration: str
    facts: tuple[object, ...]
    context: SessionContext
    raw_context: str

    @classmethod
    def of(cls, participants: Participants, earlier: "Header | None" = None) -> "Header":
        """`earlier` saves a query, if nothing but events was stored since."""
        session = participants.session
        first_waiting = first_waiting_call(session.id) if session.waiting else None
        names = session.name, participants.speaker(PRIMARY).name
        counts = session.waiting, session.error_count, session.open_workflow_runs
        facts = (*names, *counts, session.state, session.cost_cents, session.budget_cents, session.imported)
        context = earlier.context if earlier and earlier.raw_context == session.raw_context else context_of(session.id)
        return cls(participants, first_waiting, span(session.duration_seconds), facts, context, session.raw_context)

    def draw(self) -> SafeString:
        session, coordinator = self.participants.session, self.participants.speaker(PRIMARY)
        context = {"header": self, "session": session, "coordinator": coordinator, "session_context": self.context}
        return render_to_string("transcript/header.html", context)


@dataclass
class _Cache:
    """What a feed keeps between updates. Headers and controls are keyed by the change number that they show."""

    participants: ParticipantsCache = field(default_factory=ParticipantsCache)
    headers: dict[int, Header] = field(default_factory=dict)
    controls: dict[int, Controls] = field(default_factory=dict)
    transcripts: dict[tuple[str, ...] | None, Transcript] = field(default_factory=dict)
    last_messages: dict[str, str] = field(default_factory=dict)
    """The id of each thread's last stored message, whose late pieces must not be previewed."""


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

    def head(self) -> Session | None:
        session = super().head()
        if session and not self._cache.participants.latest:
            self._cache.participants.at(session)  # A preview may need a speaker before anything has changed.
        return session

    def draw_previews(self, pieces: list[Preview]) -> str:
        """Runs on the event loop, so it reads no database."""
        drawn, participants = [], self._cache.participants.latest
        for piece in pieces:
            speaker = participants and participants.speaker(piece["thread_id"])
            is_stored = piece["event_id"] == self._cache.last_messages.get(piece["thread_id"])
            if speaker and not is_stored and self.thread_id in ("", speaker.thread_id):
                drawn.append(previews.draw(piece, speaker))
        return "".join(drawn)

    def changes(self, session: Session, after: int) -> Update[int]:
        cache, last = self._cache, LastChanges.of(session)
        participants = cache.participants.at(session)
        changes = self.transcript(participants).changed(after, session.change, with_requests=last.requests > after)
        rows = Rows(participants, self.can_decide, keep_cards=True, may_have_notes=last.notes != NEVER)
        threads = (self.thread_link(participants, thread) for thread in participants.threads if thread.change > after)
        update = [swaps.upsert(thread, into="threads") for thread in threads]
        for entry in changes.entries:
            # A reply that came before its call has had a row of its own until now.
            update += [swaps.remove(row_id(reply)) for reply in entry.replies if reply.pk < entry.event.pk]
            update.append(swaps.upsert(rows.draw(entry), into="trace"))
            if entry.event.type == "agent.message":
                cache.last_messages[entry.event.thread_id] = entry.event.event_id
                update.append(previews.remove_message(entry.event.event_id))

        shown = cache.headers.get(after)
        header = Header.of(participants, shown if changes.only_stored_events else None)
        cache.headers = {session.change: header}
        if header != shown:
            update.append(swaps.morph(header.draw()))
        if last.notes > after:
            update += note_swaps(rows.notes)
        if self.can_decide:
            update += self._controls(participants, after)
        if changes.burst:
            # Too many rows changed to send them, so the page loads those that it shows.
            burst = format_html('<span id="burst" data-burst="{}"></span>', changes.burst)
            update += [swaps.morph(burst), previews.remove_all()]
        if self.shows_previews:
            update += map(previews.remove_thread, changes.stopped_writing)
        return Update(update, session.change)

    def transcript(self, participants: Participants) -> Transcript:
        """Raises `Outdated` if the session has no such thread."""
        keys = None
        if self.thread_id:
            thread = next((thread for thread in participants.threads if thread.thread_id == self.thread_id), None)
            if thread is None:
                raise Outdated
            keys = tuple(sorted({thread.key, thread.thread_id}))
        return self._cache.transcripts.setdefault(keys, Transcript(self.session_id, keys, TranscriptFilter(self.show)))

    def thread_link(self, participants: Participants, thread: Thread) -> SafeString:
        speaker, is_current = participants.speaker(thread.thread_id), thread.thread_id == self.thread_id
        return _thread_link(thread.pk, thread.key, State(thread.state), speaker, self.show, is_current=is_current)

    def _controls(self, participants: Participants, after: int) -> list[SafeString]:
        shown = self._cache.controls.get(after)
        controls = Controls.of(participants.session, shown)
        self._cache.controls = {participants.session.change: controls}
        # What a thread accepts also follows from its session, once that is closed or out of budget, or a run ends.
        all_differ = (
            shown is None
            or shown.steering.why_no_interrupt != controls.steering.why_no_interrupt
            or shown.steering.open_runs != controls.steering.open_runs
        )
        threads = controls.thread_swaps(
            participants, [each for each in participants.threads if all_differ or each.change > after]
        )
        return threads if controls == shown else [*threads, *controls.swaps()]

    @cached_property
    def _cache(self) -> _Cache:
        return _Cache()


@lru_cache(maxsize=4096)
def _thread_link(number: int, key: str, state: State, speaker: Speaker, show: str, *, is_current: bool) -> SafeString:
    context = {"number": number, "key": key, "state": state, "speaker": speaker, "show": show, "is_current": is_current}
    return render_to_string("transcript/thread.html", context)
