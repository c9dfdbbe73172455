"""What the API accepts from a person, in each state of a session or a thread.

Each `why_no_…` is a sentence that says why the API would refuse, or is empty if it would accept.
"""

from dataclasses import dataclass

from dashboard.trace.dialect import Dialect
from dashboard.trace.status import BUSY, State, Status

RUNS_GO_ON = "An interrupt does not stop a workflow run. Ask the agent to stop it, or archive the session."

_CLOSED: dict[str, str] = {
    State.DELETED: "This session was deleted upstream, so nothing can be sent to it.",
    State.ARCHIVED: "This session is archived, so nothing can be sent to it.",
}


@dataclass(frozen=True)
class SteeringState:
    """The facts about a session that decide which messages and commands it accepts."""

    state: str
    status: str
    stop_reason: str = ""
    imported: bool = False
    has_budget: bool = False
    async_tools: bool = False
    open_runs: int = 0

    @property
    def is_out_of_budget(self) -> bool:
        return self.status == Status.IDLE and self.stop_reason == "budget_reached"

    @property
    def owes_answer(self) -> bool:
        return self.status == Status.IDLE and self.state in (State.WAITING, State.BLOCKED)

    @property
    def why_closed(self) -> str:
        if self.imported:
            return "This session was imported from a file, so nothing can be sent to it."
        ended = "This session has ended, so nothing can be sent to it." if self.status == Status.TERMINATED else ""
        return _CLOSED.get(self.state, ended)

    @property
    def why_no_interrupt(self) -> str:
        """Holds for a message that comes with the interrupt too. An idle session accepts one, to no effect."""
        if self.why_closed or not self.is_out_of_budget:
            return self.why_closed
        return "This session is out of budget. It takes no message or interrupt until the budget is raised."

    @property
    def why_no_message(self) -> str:
        if self.why_no_interrupt or self.async_tools or not self.owes_answer:
            return self.why_no_interrupt
        return "A tool call waits for an answer. Answer it first, or interrupt the session along with your message."

    @property
    def why_no_budget(self) -> str:
        if self.why_closed or self.has_budget:
            return self.why_closed
        return "This session has no budget, and one can be set only at the start."

    @property
    def why_no_archive(self) -> str:
        if self.why_closed or self.status not in BUSY:
            return self.why_closed
        return "A running session cannot be archived. Interrupt it first."

    def why_no_thread_interrupt(self, thread_status: str, dialect: Dialect, *, in_open_run: bool) -> str:
        """The API accepts an interrupt of a workflow run's thread, and stops nothing."""
        return (
            self.why_no_interrupt or _why_not_steerable(thread_status, dialect) or (RUNS_GO_ON if in_open_run else "")
        )

    def why_no_thread_archive(
        self, thread_status: str, dialect: Dialect, *, is_child: bool, in_open_run: bool = False
    ) -> str:
        if reason := self.why_closed or _why_not_steerable(thread_status, dialect):
            return reason
        if in_open_run:
            return "Its workflow run is open, so it cannot be interrupted or archived."
        if not is_child:
            return "The coordinator's thread is archived only with its session."
        return "A running thread cannot be archived. Interrupt it first." if thread_status in BUSY else ""


def why_no_starting_budget(dialect: Dialect | None) -> str:
    return "The preview API has no budgets." if dialect is Dialect.PREVIEW else ""


def starts_with_message(dialect: Dialect | None) -> bool:
    """Whether the request that creates a session can carry its first message. If unknown, send two requests."""
    return dialect is Dialect.CURRENT


def _why_not_steerable(thread_status: str, dialect: Dialect) -> str:
    if dialect is Dialect.PREVIEW:
        return "The preview API cannot interrupt or archive a single thread."
    return "This thread has ended." if thread_status == Status.TERMINATED else ""
