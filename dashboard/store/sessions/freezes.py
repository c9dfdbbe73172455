"""Which sessions and calls the freezes cover, and which of those sessions have not stopped."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import or_

from django.db.models import Exists, OuterRef, Q, QuerySet

from dashboard.store.database.prepared import Prepared
from dashboard.store.models import Freeze, FreezeInterrupt, Session, Thread, ToolRequest
from dashboard.trace.status import AT_WORK, BUSY, State, Status

MAX_LISTED = 50

_ALL = Prepared(lambda: Freeze.objects.order_by("pk"))
_ACTIVE_THREADS = Thread.objects.filter(Q(status__in=BUSY) | Q(waiting__gt=0), session=OuterRef("pk"))
# What an interrupt would stop. That leaves out the threads of workflow runs, and their calls.
_INTERRUPTIBLE = (
    Q(reported_status__in=BUSY)
    | Q(Exists(_ACTIVE_THREADS.filter(workflow_run_id="")))
    | (Q(state__in=(State.WAITING, State.BLOCKED)) & (Q(open_runs=0) | Q(stop_reason="requires_action")))
)


class Freezes:
    """Those in force, read once and only if needed."""

    @cached_property
    def all(self) -> list[Freeze]:
        return _ALL.models()

    def cover(self, request: ToolRequest) -> bool:
        """The request may be one that was only typed, with no session."""
        if any(not freeze.environment_id and freeze.agent in ("", request.agent_name) for freeze in self.all):
            return True
        return bool(self.all) and self.sessions.filter(pk=request.session_id).exists()

    @property
    def sessions(self) -> QuerySet[Session]:
        return _covered_by(self.all)

    @property
    def to_interrupt(self) -> QuerySet[Session]:
        return self.sessions.filter(_INTERRUPTIBLE, state__in=AT_WORK)

    @cached_property
    def unstopped_count(self) -> int:
        return _unstopped(self.sessions).count()


@dataclass(frozen=True)
class Unstopped:
    session: Session
    why: str


@dataclass(frozen=True)
class Progress:
    """How far one freeze has got."""

    freeze: Freeze
    interrupted: int
    unstopped_count: int
    unstopped: list[Unstopped]
    """Up to `MAX_LISTED` of them."""

    @classmethod
    def of(cls, freeze: Freeze) -> "Progress":
        sessions = _covered_by([freeze])
        unstopped = _unstopped(sessions).select_related("freeze_interrupt").defer("raw").order_by("-open_runs", "pk")
        listed = [Unstopped(session, _why_unstopped(session)) for session in unstopped[:MAX_LISTED]]
        return cls(freeze, sessions.filter(freeze_interrupt__is_sent=True).count(), unstopped.count(), listed)


def _covered_by(freezes: Iterable[Freeze]) -> QuerySet[Session]:
    return Session.objects.filter(reduce(or_, (freeze.condition for freeze in freezes), Q(pk__in=[])))


def _unstopped(sessions: QuerySet[Session]) -> QuerySet[Session]:
    return sessions.filter(Q(state__in=AT_WORK) | (Q(open_runs__gt=0) & ~Q(status=Status.TERMINATED)))


def _why_unstopped(session: Session) -> str:
    interrupt: FreezeInterrupt | None = getattr(session, "freeze_interrupt", None)
    if interrupt and interrupt.problem and not interrupt.has_stopped:
        return f"The interrupt failed, and is tried again: {interrupt.problem}"
    if session.open_workflow_runs:
        return "An interrupt does not stop a workflow run. Archive the session to end it."
    if interrupt and interrupt.is_sent and not interrupt.has_stopped:
        return "Interrupted, and still at work. A tool that is running may finish first."
    return "Not interrupted yet."
