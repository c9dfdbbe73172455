"""A transaction on a session: the rows that it alters share one change number, and state is derived again."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from functools import cache
from typing import Any

from django.db import connection, models

from dashboard.runtime import bus
from dashboard.runtime.grouping import group_by
from dashboard.runtime.retry import ExpectedError
from dashboard.store.database.prepared import Prepared, slots
from dashboard.store.database.states import derive_states
from dashboard.store.database.transactions import announce, writing
from dashboard.store.models import Session, Thread, ToolRequest
from dashboard.store.models.sessions import SessionOrThread
from dashboard.store.purging.erasers import eraser_as_of, latest_purge
from dashboard.store.sessions.errors import count_errors
from dashboard.trace.events import PRIMARY
from dashboard.trace.fields import Json
from dashboard.trace.secrets.erasing import Eraser

# One order of locking for everyone, so that two transactions cannot wait for each other.
_LOCKED = Prepared(
    lambda: (
        Session.objects.filter(pk__in=slots("ids"))
        .annotate(latest_purge=models.Subquery(latest_purge()))
        .select_for_update()
        .order_by("pk")
        .defer("raw")
    )
)
_THREADS = Prepared(lambda: Thread.objects.filter(session_id__in=slots("ids")).defer("raw"))
_WAITING = Prepared(
    lambda: (
        ToolRequest.objects.inbox()
        .filter(session_id__in=slots("ids"))
        .order_by()
        .values_list("session_id", "thread_id")
    )
)
_UNNAMED = Prepared(
    lambda: ToolRequest.objects.filter(session_id__in=slots("ids"), agent_name="").values_list(
        "session_id", "thread_id"
    )
)


class LeaseLost(ExpectedError):
    def __str__(self) -> str:
        return "Another follower has the session now, or it is gone."

    @property
    def needs_logging(self) -> bool:
        return False


class Revision:
    """Alter `session` and `threads` in memory; they are saved when the transaction ends."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self._loaded: list[tuple[SessionOrThread, dict[str, Any]]] = [(session, dict(vars(session)))]
        self._threads: dict[str, Thread] | None = None
        self.is_state_stale = self._errors_are_stale = False
        session.change += 1

    @property
    def change(self) -> int:
        return self.session.change

    @property
    def eraser(self) -> Eraser | None:
        """For all that comes from the API or a file. None, at the cost of no query, if nothing has been purged."""
        latest = vars(self.session).get("latest_purge")
        return eraser_as_of(latest) if latest else None

    def without_purged(self, data: Json) -> Json:
        return self.eraser.value(data) if self.eraser else data

    @property
    def threads(self) -> dict[str, Thread]:
        if self._threads is None:
            self.load_threads([self])
        assert self._threads is not None
        return self._threads

    @staticmethod
    def load_threads(revisions: Iterable["Revision"]) -> None:
        """In one query, for those that have not loaded theirs."""
        unloaded = {revision.session.pk: revision for revision in revisions if revision._threads is None}
        threads = group_by(_THREADS.models(ids=unloaded) if unloaded else (), lambda thread: thread.session_id)
        for session_id, revision in unloaded.items():
            revision._loaded += [(thread, dict(vars(thread))) for thread in threads[session_id]]
            revision._threads = {thread.thread_id: thread for thread in threads[session_id]}

    def thread(self, thread_id: str, seen_at: datetime) -> Thread:
        """The thread, or a placeholder for it: a request must not wait for the thread list."""
        if thread_id not in self.threads:
            self.threads[thread_id] = Thread(session=self.session, thread_id=thread_id, created_at=seen_at)
            self.mark_state_stale()
        thread = self.threads[thread_id]
        thread.created_at = min(thread.created_at, seen_at)
        return thread

    def agent_name(self, thread_id: str) -> str:
        if thread_id == PRIMARY:
            return self.session.agent_name
        return self.threads[thread_id].agent_name if thread_id in self.threads else ""

    def mark_state_stale(self) -> None:
        """Notes that a status, a name or the set of waiting requests has changed."""
        self.is_state_stale = True

    def mark_errors_stale(self) -> None:
        """Notes that an error was stored, or something that decides whether one counts."""
        self._errors_are_stale = True

    def finish(self) -> Iterator[tuple[SessionOrThread, tuple[str, ...]]]:
        """Yields each loaded row with its altered fields."""
        self.session.duration_seconds = int((self.session.active_at - self.session.created_at).total_seconds())
        if self._errors_are_stale:
            self.session.error_count = count_errors(self.session.pk)
        for row, before in self._loaded:
            altered = {name for name, value in vars(row).items() if name not in before or value != before[name]}
            if altered := altered & _columns(type(row)).keys():
                row.change = self.change
                yield row, tuple(sorted(altered | {"change"}))


@contextmanager
def revising(
    session_ids: Collection[str], follower: str | None = None, before_commit: Callable[[], object] = lambda: None
) -> Iterator[dict[str, Revision]]:
    """A transaction that holds these sessions' rows. With `follower`, only those on which it has the lease."""
    with writing():
        sessions = _LOCKED.models(ids=session_ids)
        revisions = {session.pk: Revision(session) for session in sessions if follower in (None, session.follower)}
        yield revisions
        if stale := {key: revision for key, revision in revisions.items() if revision.is_state_stale}:
            _derive_states(stale)
            _name_requests(stale)
        _save([altered for revision in revisions.values() for altered in revision.finish()])
        announce(*map(bus.session_topic, revisions), bus.SESSIONS)
        before_commit()


@contextmanager
def revising_one(session_id: str, follower: str | None = None) -> Iterator[Revision]:
    with revising([session_id], follower) as revisions:
        if not revisions:
            raise LeaseLost(session_id)
        yield revisions[session_id]


def _derive_states(revisions: Mapping[str, Revision]) -> None:
    """Also inserts new threads. Each query covers all the sessions, which stay locked until the last is done."""
    Revision.load_threads(revisions.values())
    waiting = group_by(_WAITING.rows(ids=revisions), lambda row: row[0])
    new_threads: list[Thread] = []
    for session_id, revision in revisions.items():
        threads = revision.threads.values()
        derive_states(revision.session, threads, Counter(thread_id for _, thread_id in waiting[session_id]))
        for thread in threads:
            if thread.pk is None:
                thread.change = revision.change
                new_threads.append(thread)
    Thread.objects.bulk_create(new_threads)
    announce(bus.WORK)


def _name_requests(revisions: Mapping[str, Revision]) -> None:
    """A call can arrive before anything says which agent its thread runs."""
    for session_id, thread_id in set(_UNNAMED.rows(ids=revisions)):
        revision = revisions[session_id]
        if name := revision.agent_name(thread_id):
            unnamed = revision.session.requests.filter(agent_name="", thread_id=thread_id)
            unnamed.update(agent_name=name, change=revision.change)
            announce(bus.INBOX)


@cache
def _columns(model: type[models.Model]) -> dict[str, "models.Field[Any, Any]"]:
    return {field.attname: field for field in model._meta.concrete_fields}


def _save(altered: list[tuple[SessionOrThread, tuple[str, ...]]]) -> None:
    """`save()` and `bulk_update()` compile SQL for each row, which costs more than storing the events does."""
    alike = defaultdict(list)
    for row, names in altered:
        alike[type(row), names].append(row)
    for (model, names), rows in alike.items():
        fields = [_columns(model)[name] for name in names]
        assignments = ", ".join(f'"{field.column}" = %s' for field in fields)
        with connection.cursor() as cursor:
            cursor.executemany(
                f'UPDATE "{model._meta.db_table}" SET {assignments} WHERE "id" = %s',
                [[f.get_db_prep_save(getattr(row, f.attname), cursor.db) for f in fields] + [row.pk] for row in rows],
            )
