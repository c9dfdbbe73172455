"""What a follower needs to know of its sessions to decide what to read."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import datetime

from django.db.models import Case, Q, When
from django.utils import timezone

from dashboard.store.database.prepared import Prepared, slot, slots
from dashboard.store.models import Session, Thread
from dashboard.store.models.sessions import LAST_ACTIVITY, RECENT
from dashboard.trace.status import AT_WORK, Status

_LEASED = Prepared(
    lambda: (
        Session.objects.filter(follower=slot("follower"))
        .order_by(LAST_ACTIVITY.desc())
        .values_list(
            "pk",
            "change",
            "state",
            "reported_status",
            "backlog",
            "fingerprint",
            _whether(Session.is_live(slot("now"), slot("recently"))),
            _whether(Q(woke_at__gt=slot("recently"))),
            _whether(Q(watched_until__gt=slot("now"))),
            _whether(Q(behind_since__isnull=False)),
            _whether(
                Q(woke_at__gt=slot("new_since")) | Q(active_at__gt=slot("new_since")) | Session.is_watched(slot("now"))
            ),
        )
    )
)
_THREADS = Prepared(
    lambda: Thread.objects.filter(session_id__in=slots("ids")).values_list(
        "session_id", "thread_id", "is_child", "state", "status_stamp", "read_stamp"
    )
)


@dataclass(frozen=True, slots=True)
class ThreadPlan:
    id: str
    is_child: bool
    state: str
    status_stamp: int
    read_stamp: int

    @property
    def is_at_work(self) -> bool:
        return self.state in AT_WORK

    @property
    def is_unread(self) -> bool:
        return self.is_child and self.read_stamp != self.status_stamp


@dataclass(frozen=True, slots=True)
class SessionPlan:
    threads: list[ThreadPlan]
    id: str
    change: int
    state: str
    reported_status: str
    backlog: int
    fingerprint: str
    is_live: bool
    has_woken: bool
    is_watched: bool
    is_behind: bool
    is_new_work: bool
    """It is watched, or was active recently and since this follower started. The rest is the backlog."""

    @property
    def is_at_work(self) -> bool:
        return self.state in AT_WORK


def of_follower(follower: str, started_at: datetime, previous: Mapping[str, SessionPlan]) -> dict[str, SessionPlan]:
    """The latest activity comes first. Threads are loaded again only for the sessions that changed since `previous`."""
    now = timezone.now()
    recently = now - RECENT
    rows = _LEASED.converted_rows(follower=follower, now=now, recently=recently, new_since=max(started_at, recently))
    changed = {row[0] for row in rows if row[0] not in previous or previous[row[0]].change != row[1]}
    threads = threads_of(changed)
    threads |= {row[0]: previous[row[0]].threads for row in rows if row[0] not in changed}
    return {row[0]: SessionPlan(threads.get(row[0], []), *row) for row in rows}


def threads_of(session_ids: Collection[str]) -> defaultdict[str, list[ThreadPlan]]:
    threads = defaultdict(list)
    for session_id, *thread in _THREADS.converted_rows(ids=session_ids):
        threads[session_id].append(ThreadPlan(*thread))
    return threads


def unended_sessions() -> set[str]:
    """The sessions that a sweep is expected to list."""
    sessions = Session.objects.filter(imported=False)
    return set(sessions.exclude(reported_status=Status.TERMINATED).values_list("pk", flat=True))


def _whether(condition: Q) -> Case:
    return Case(When(condition, then=True), default=False)
