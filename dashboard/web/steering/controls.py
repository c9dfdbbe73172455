"""The controls that steer a session. Each stays in its place, and is disabled with a reason when it cannot be used."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from dashboard.actions import gateway, steering, writes
from dashboard.store.ingest import workflows
from dashboard.store.models import Session, Thread
from dashboard.trace.dialect import Dialect
from dashboard.trace.status import AT_WORK, BUSY, State
from dashboard.trace.steering import RUNS_GO_ON, Standing
from dashboard.web.common.participants import Participants, Speaker
from dashboard.web.live.patches import Patch

_PARTS = ("hint", "buttons", "budget", "archive")


@dataclass(frozen=True)
class Controls:
    """Equal controls look the same."""

    standing: Standing

    @classmethod
    def of(cls, session: Session, earlier: "Controls | None" = None) -> "Controls":
        return cls(steering.standing_of(session, earlier.standing if earlier else None))

    @property
    def can_interrupt(self) -> bool:
        return self.standing.state in AT_WORK and not self.standing.why_no_interrupt

    @property
    def hint(self) -> str:
        if not (self.standing.why_closed or gateway.has_key()):
            return "No API key is set, so nothing can be sent."
        if self.standing.why_no_message:
            return self.standing.why_no_message
        if self.standing.open_runs:
            return RUNS_GO_ON
        if self.standing.status in BUSY:
            return "The session is at work. A message is queued until the coordinator reads it."
        return "Messages go to the coordinator." + ("" if self.can_interrupt else " Nothing is running.")

    def patches(self) -> dict[str, Patch]:
        context = {"controls": self, "standing": self.standing}
        return {part: Patch.render(f"steering-{part}", f"steering/{part}.html", context) for part in _PARTS}

    def of_threads(self, participants: Participants, threads: Sequence[Thread]) -> list[Patch]:
        children = [thread for thread in threads if thread.is_child]
        if not children:
            return []
        dialect = writes.dialect()
        in_runs = workflows.threads_of_open_runs(participants.session)
        return [self._of_thread(participants, thread, dialect, thread.thread_id in in_runs) for thread in children]

    def _of_thread(self, participants: Participants, thread: Thread, dialect: Dialect, in_open_run: bool) -> Patch:
        why_no_interrupt = self.standing.why_no_thread_interrupt(thread.status, dialect, in_open_run=in_open_run)
        why_no_archive = self.standing.why_no_thread_archive(
            thread.status, dialect, is_child=True, in_open_run=in_open_run
        )
        speaker = participants.speaker(thread.thread_id)
        return _thread_row(thread.pk, speaker, State(thread.state), why_no_interrupt, why_no_archive)


@lru_cache(maxsize=4096)
def _thread_row(number: int, speaker: Speaker, state: State, why_no_interrupt: str, why_no_archive: str) -> Patch:
    context = {
        "number": number,
        "speaker": speaker,
        "state": state,
        "can_interrupt": state in AT_WORK and not why_no_interrupt,
        "why_no_interrupt": why_no_interrupt,
        "why_no_archive": why_no_archive,
    }
    return Patch.render(f"steered-{number}", "steering/thread.html", context, into="steered-threads")
