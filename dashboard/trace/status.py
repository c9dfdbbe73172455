"""What sessions and threads are doing, in the API's four statuses and in the words that people need."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum

from dashboard.trace import dialect
from dashboard.trace.events import PRIMARY, Category, Event
from dashboard.trace.fields import label


class Status(StrEnum):
    IDLE = "idle"
    RUNNING = "running"
    RESCHEDULING = "rescheduling"
    TERMINATED = "terminated"


BUSY = (Status.RUNNING, Status.RESCHEDULING)


class State(StrEnum):
    WAITING = "waiting"
    RUNNING = "running"
    RETRYING = "retrying"
    BLOCKED = "blocked"
    IDLE = "idle"
    FINISHED = "finished"
    INTERRUPTED = "interrupted"
    OUT_OF_BUDGET = "out_of_budget"
    REFUSED = "refused"
    FAILED = "failed"
    ENDED = "ended"
    ARCHIVED = "archived"
    DELETED = "deleted"

    @property
    def words(self) -> str:
        return _WORDS.get(self, self.replace("_", " ").capitalize())

    @property
    def group(self) -> str:
        return next(name for name, states in STATE_GROUPS.items() if self in states)

    @property
    def detail(self) -> str:
        """What its words add to its group's name."""
        return self.words.removeprefix(self.group).strip().lower()


STATE_GROUPS = {
    "Waiting": (State.WAITING, State.BLOCKED),
    "Running": (State.RUNNING, State.RETRYING),
    "Failed": (State.FAILED, State.OUT_OF_BUDGET, State.REFUSED),
    "Idle": (State.IDLE, State.FINISHED, State.INTERRUPTED),
    "Ended": (State.ENDED, State.ARCHIVED, State.DELETED),
}
"""The plain states that the list of sessions offers."""

AT_WORK = (State.WAITING, State.RUNNING, State.RETRYING, State.BLOCKED)
GAVE_UP = "retries_exhausted"
"""The stop reason of a failure."""
INTERRUPTED = "interrupted"
"""A stop reason of our own. After an interrupt, the API says `end_turn`."""

_WORDS = {State.WAITING: "Waiting for approval", State.BLOCKED: "Waiting for a tool", State.DELETED: "Deleted upstream"}
_STATUS_OF_SUFFIX = {
    "running": Status.RUNNING,
    "idle": Status.IDLE,
    "rescheduled": Status.RESCHEDULING,
    "terminated": Status.TERMINATED,
}
_STATE_OF_STOP_REASON = {
    "end_turn": State.FINISHED,
    INTERRUPTED: State.INTERRUPTED,
    "requires_action": State.BLOCKED,
    "budget_reached": State.OUT_OF_BUDGET,
    GAVE_UP: State.FAILED,
    "refusal": State.REFUSED,
}


def reported_status(event: Event) -> tuple[str, Status] | None:
    """The thread that an event reports on (`PRIMARY` for the session itself), and its status.

    A `session.status_idle` in a child's log is about that child alone.
    """
    if event.category is Category.STATUS and (status := _STATUS_OF_SUFFIX.get(event.type.rpartition("_")[2])):
        return None if event.thread_id == PRIMARY and "thread" in event.type else (event.thread_id, status)
    if event.log == PRIMARY and (thread_id := dialect.thread_set_to_work(event.data)):
        return thread_id, Status.RUNNING
    return None


@dataclass(frozen=True)
class Mention:
    thread_id: str
    agent_name: str
    is_child: bool


def mentions(event: Event) -> Iterator[Mention]:
    """The threads that an event proves to exist. The coordinator reports its own status under a thread id too."""
    data = event.data
    if event.thread_id != PRIMARY and (event.log != PRIMARY or event.category is not Category.OTHER):
        is_child = event.log != PRIMARY or event.type == "session.thread_created" or event.category is Category.CALL
        yield Mention(event.thread_id, label(data.get("agent_name")), is_child)
    if other := event.peer_thread_id:
        name = label(data.get("to_agent_name") or data.get("from_agent_name"))
        yield Mention(other, name, is_child=event.log == PRIMARY)


def thread_status(reported: str, reported_at: int, session_status: str, session_rested_at: int) -> str:
    """A thread that fails sends the session no idle event, so the end of the session's turn ends its work."""
    if reported in BUSY and session_status == Status.TERMINATED:
        return Status.TERMINATED
    return Status.IDLE if reported in BUSY and reported_at < session_rested_at else reported


def session_status(reported: str, any_thread_busy: bool) -> str:
    """After a subagent's approval, the session still reports "idle" while that subagent works."""
    return Status.RUNNING if reported == Status.IDLE and any_thread_busy else reported


def coordinator_stop_reason(own: str, sessions: str, *, others_at_work: bool, others_interrupted: bool) -> str:
    """The coordinator ends its turn while it waits for subagents, so it has finished only if they have."""
    if own != "end_turn":
        return own or sessions
    if sessions == "budget_reached":
        return sessions
    if others_at_work or sessions == "requires_action":
        return ""
    return INTERRUPTED if others_interrupted else own


def state(
    status: str, stop_reason: str, *, waiting: int, archived: bool, deleted: bool = False, open_runs: int = 0
) -> State:
    if deleted:
        return State.DELETED
    if archived:
        return State.ARCHIVED
    if waiting:
        return State.WAITING
    if status == Status.IDLE:
        stopped = _STATE_OF_STOP_REASON.get(stop_reason, State.IDLE)
        return State.RUNNING if open_runs and stopped in STATE_GROUPS["Idle"] else stopped
    if status == Status.TERMINATED:
        return State.FAILED if stop_reason == GAVE_UP else State.ENDED
    return State.RETRYING if status == Status.RESCHEDULING else State.RUNNING
