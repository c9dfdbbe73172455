"""The controls that steer a session. Each stays in its place, and is disabled with a reason when it cannot be used."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from django.template.loader import render_to_string
from django.urls import reverse
from django.utils.safestring import SafeString

from dashboard.actions.remote import gateway, steering, writes
from dashboard.store.ingest import workflows
from dashboard.store.models import Session, Thread
from dashboard.trace.dialect import Dialect
from dashboard.trace.status import AT_WORK, BUSY, State
from dashboard.trace.steering import RUNS_GO_ON, SteeringState
from dashboard.web.common.participants import Participants, Speaker
from dashboard.web.live import swaps

_LIVE_PARTS = ("hint", "buttons", "budget", "archive")


class ThreadRow(NamedTuple):
    html: SafeString
    form_ids: list[str]


@dataclass(frozen=True)
class Controls:
    """Two that compare equal give the same HTML, so unchanged controls are not sent."""

    session_id: str
    steering: SteeringState

    @classmethod
    def of(cls, session: Session, earlier: "Controls | None" = None) -> "Controls":
        return cls(session.id, steering.steering_state(session, earlier.steering if earlier else None))

    @property
    def can_interrupt(self) -> bool:
        return self.steering.state in AT_WORK and not self.steering.why_no_interrupt

    @property
    def hint(self) -> str:
        if not (self.steering.why_closed or gateway.has_key()):
            return "No API key is set, so nothing can be sent."
        if self.steering.why_no_message:
            return self.steering.why_no_message
        if self.steering.open_runs:
            return RUNS_GO_ON
        if self.steering.status in BUSY:
            return "The session is at work. A message is queued until the coordinator reads it."
        return "Messages go to the coordinator." + ("" if self.can_interrupt else " Nothing is running.")

    def swaps(self) -> list[SafeString]:
        return [swaps.morph(render_to_string(f"steering/{part}.html", {"controls": self})) for part in _LIVE_PARTS]

    def thread_swaps(self, participants: Participants, threads: Sequence[Thread]) -> list[SafeString]:
        return [swaps.upsert(row.html, into="steered-threads") for row in self.thread_rows(participants, threads)]

    def thread_rows(self, participants: Participants, threads: Sequence[Thread]) -> list[ThreadRow]:
        children = [thread for thread in threads if thread.is_child]
        if not children:
            return []
        dialect = writes.dialect()
        in_runs = workflows.threads_of_open_runs(participants.session)
        return [self._row(participants, thread, dialect, thread.thread_id in in_runs) for thread in children]

    def _row(self, participants: Participants, thread: Thread, dialect: Dialect, in_open_run: bool) -> ThreadRow:
        why_no_interrupt = self.steering.why_no_thread_interrupt(thread.status, dialect, in_open_run=in_open_run)
        why_no_archive = self.steering.why_no_thread_archive(
            thread.status, dialect, is_child=True, in_open_run=in_open_run
        )
        speaker = participants.speaker(thread.thread_id)
        return _render_row(self.session_id, thread.pk, speaker, State(thread.state), why_no_interrupt, why_no_archive)


@lru_cache(maxsize=4096)
def _render_row(
    session_id: str, number: int, speaker: Speaker, state: State, why_no_interrupt: str, why_no_archive: str
) -> ThreadRow:
    actions = {
        name: reverse(f"{name}_thread", args=[session_id, speaker.thread_id]) for name in ("interrupt", "archive")
    }
    context = {
        "number": number,
        "speaker": speaker,
        "state": state,
        "actions": actions,
        "can_interrupt": state in AT_WORK and not why_no_interrupt,
        "why_no_interrupt": why_no_interrupt,
        "why_no_archive": why_no_archive,
    }
    return ThreadRow(render_to_string("steering/thread.html", context), list(actions.values()))
