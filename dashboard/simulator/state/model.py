"""The state of a session. It is all plain data, so that a scenario can resume from a file."""

from dataclasses import dataclass, field
from typing import NamedTuple

from dashboard.simulator.wire import Json

ADVISOR_NAME = "anthropic.advisor"


class Entry(NamedTuple):
    """An event in a log, serialised once, beside what the list filters need."""

    micros: int | None
    type: str
    body: bytes


@dataclass
class Stopwatch:
    total: int = 0
    since: int | None = None

    def set_running(self, running: bool, now: int) -> None:
        self.total = self.read(now)
        self.since = now if running else None

    def read(self, now: int) -> int:
        return self.total + (0 if self.since is None else max(0, now - self.since))


@dataclass
class Call:
    id: str
    thread_id: str
    kind: str  # builtin, mcp or custom
    name: str
    permission: str | None
    needs: str | None  # confirmation, result, worker, or None once it has all its answers
    step: Json
    confirmation: Json | None = None  # set on receipt; `needs` moves on when it is processed
    result: Json | None = None
    interrupted: bool = False

    @property
    def unanswered(self) -> bool:
        return self.needs is not None and not (self.needs == "confirmation" and self.confirmation)


@dataclass
class Thread:
    id: str
    agent: Json
    parent_id: str | None
    created_at: int
    updated_at: int
    status: str = "idle"
    stop_reason: str | None = None
    archived_at: int | None = None
    active: Stopwatch = field(default_factory=Stopwatch)
    usage: dict[str, int] = field(default_factory=dict)
    steps: list[Json] = field(default_factory=list)  # what is left of its script
    request: Json | None = None  # the model request in flight
    variables: dict[str, str] = field(default_factory=dict)
    open_calls: list[str] = field(default_factory=list)
    inbox: list[Json] = field(default_factory=list)  # messages from other threads, logged when consumed
    owes_reply: bool = False
    timer: str | None = None  # names the pending step, so that clearing it cancels that step
    log: list[Entry] = field(default_factory=list)

    @property
    def name(self) -> str:
        return str(self.agent.get("name", ADVISOR_NAME))

    @property
    def model(self) -> str:
        return str(self.agent["model"] if self.is_advisor else self.agent["model"]["id"])

    @property
    def is_advisor(self) -> bool:
        return bool(self.agent["type"] == "advisor")

    @property
    def is_child(self) -> bool:
        return self.parent_id is not None

    @property
    def busy(self) -> bool:
        return self.status in ("running", "rescheduling")


@dataclass
class Session:
    id: str
    agent: Json
    roster: list[Json]
    environment_id: str
    title: str | None
    created_at: int
    updated_at: int
    threads: dict[str, Thread]
    status: str = "idle"
    announced: str = "idle"  # the last session-level status event, which can lag `status`
    archived_at: int | None = None
    metadata: Json = field(default_factory=dict)
    resources: list[Json] = field(default_factory=list)
    vault_ids: list[str] = field(default_factory=list)
    async_tools: bool = False
    from_scenario: bool = False
    deployment_id: str | None = None
    budget_cents: int | None = None
    active: Stopwatch = field(default_factory=Stopwatch)
    calls: dict[str, Call] = field(default_factory=dict)
    queued: list[Json] = field(default_factory=list)  # user events that have no stamp yet
    files: list[Json] = field(default_factory=list)
    open_runs: list[str] = field(default_factory=list)
    # Answers that took effect and get their stamp when the thread stops, by thread id.
    unstamped: dict[str, list[Json]] = field(default_factory=dict)
    # A call's id in its child's log, by its id in the session's log, where the two differ.
    child_ids: dict[str, str] = field(default_factory=dict)

    @property
    def primary(self) -> Thread:
        return next(iter(self.threads.values()))

    @property
    def children(self) -> list[Thread]:
        return [thread for thread in self.threads.values() if thread.is_child]

    @property
    def busy(self) -> bool:
        return any(thread.busy for thread in self.threads.values())

    def blockers(self, thread: Thread | None = None) -> list[str]:
        """The ids that an idle event lists. A call stays among them while its answer is queued."""
        threads = [thread] if thread else self.threads.values()
        return [call_id for each in threads for call_id in each.open_calls if self.calls[call_id].needs]

    def waiting(self) -> list[str]:
        return [call_id for call_id in self.blockers() if self.calls[call_id].unanswered]
