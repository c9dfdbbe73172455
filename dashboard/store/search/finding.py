"""Which sessions a query finds, and where in them."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

from django.db.models import BooleanField, OuterRef, Q, QuerySet, Subquery
from django.db.models.expressions import RawSQL

from dashboard.store.models import Event, Session, Thread
from dashboard.store.models.sessions import EVENTS_AT_ONCE
from dashboard.store.search.index import Sql
from dashboard.store.search.indexing import backlog, current_index
from dashboard.store.search.lookup import Lookup
from dashboard.store.search.query import Piece, Query
from dashboard.store.search.text import searchable_text
from dashboard.trace.fields import storable

_MAY_BE_EVENT_ID = re.compile(r"(?=.*[\d_])[^\s/]+")

_lookups: WeakKeyDictionary[Query, Lookup] = WeakKeyDictionary()


@dataclass(frozen=True)
class Hit:
    event_pk: int
    event_id: str
    author: str
    """Empty for the coordinator."""
    kind: str
    """A call's tool, or else the event's category."""
    snippet: list[Piece]

    @property
    def marks(self) -> list[str]:
        """The matches as they are written in the event."""
        return list(dict.fromkeys(storable(piece.text) for piece in self.snippet if piece.is_match))


@dataclass(frozen=True)
class Results:
    query: Query
    hits: dict[str, list[Hit]]
    shown: int
    """A session has one hit more than this if it has more to show."""
    backlog: int

    @classmethod
    def of(cls, query: Query, sessions: Sequence[Session], shown: int) -> "Results":
        return cls(query, hits(query, [session.id for session in sessions], shown + 1), shown, backlog())


def matching(query: Query) -> Q:
    """The sessions whose title, agent and id hold all that was typed, of which one event does, or that own the id."""
    named = Q(*(_names_contain(storable(part)) for part in query.parts))
    if not query.terms:
        return named
    owners = _owners_of(_as_id(query))
    lookup = _lookup(query)
    if lookup.is_common:
        return named | Q(pk__in=owners) | _condition(lookup.exists("session_id", "store_session.id"))
    # With one list and no OR, the database fetches only the sessions that were found.
    others, parameters = owners.union(Session.objects.filter(named).values("pk")).query.sql_with_params()
    matches, texts = lookup.select("session_id")
    return Q(pk__in=RawSQL(f"{others} UNION {matches}", [*parameters, *texts]))


def event_condition(query: Query, column: str = "store_event.id") -> Q:
    """True where `column`, in SQL, is the key of an event that matches. The query must have terms."""
    lookup = _lookup(query)
    if lookup.is_common:
        return _condition(lookup.exists("event", column))
    matches, parameters = lookup.select("event")
    return _condition((f"{column} IN ({matches})", parameters))


def is_rare(query: Query) -> bool:
    """Whether `event_condition` lists the matches, so that they are the quickest place to start from."""
    return not _lookup(query).is_common


def _lookup(query: Query) -> Lookup:
    """Kept as long as the query is, so that a page's sessions and its hits share one sample."""
    return _lookups.setdefault(query, Lookup(current_index(), query.terms))


def _condition(sql: Sql) -> Q:
    return Q(RawSQL(*sql, output_field=BooleanField()))


def _as_id(query: Query) -> str:
    return storable(" ".join(query.parts))


def _owners_of(name: str) -> QuerySet[Any, Any]:
    """The sessions with a thread or an event of this id."""
    owners = Thread.objects.filter(thread_id=name).values("session")
    if not _MAY_BE_EVENT_ID.fullmatch(name):  # Spares words and paths a lookup in every session.
        return owners
    return owners.union(Event.objects.filter(session__in=Session.objects.values("pk"), event_id=name).values("session"))


def _names_contain(part: str) -> Q:
    if part.isascii():
        return Q(title__icontains=part) | Q(agent_name__icontains=part) | Q(id__icontains=part)
    # SQLite knows the case of ASCII only, and Postgres that of its locale.
    return _contains_in_any_case("title", part) | _contains_in_any_case("agent_name", part) | Q(id__contains=part)


def _contains_in_any_case(column: str, part: str) -> Q:
    cases = [sorted({case for case in (each, each.lower(), each.upper()) if len(case) == 1}) for each in part]
    pattern = "".join(f"[{''.join(each)}]" if len(each) > 1 else re.escape(each[0]) for each in cases)
    # SQLite calls Python for each row that a pattern is tried on, so rule most of them out by one character.
    has_one = Q(*((f"{column}__contains", case) for case in max(cases)), _connector=Q.OR)
    return has_one & Q(**{f"{column}__regex": pattern})


def hits(query: Query, session_ids: Sequence[str], each: int) -> dict[str, list[Hit]]:
    """The first few matching events of each session, after the one that the query names by its id."""
    found: defaultdict[str, list[Hit]] = defaultdict(list)
    if not query.terms or not session_ids:
        return found
    named = _events_named(_as_id(query), session_ids)
    keys = _lookup(query).first_events(session_ids, each)
    thread = Thread.objects.filter(session=OuterRef("session"), thread_id=OuterRef("thread_id"))
    events = Event.objects.filter(pk__in=[*named, *keys]).annotate(subagent=Subquery(thread.values("agent_name")))
    for event in events.order_by("pk").iterator(EVENTS_AT_ONCE):
        text, own = searchable_text(event.exact), found[event.session_id]
        snippet = query.snippet(f"{_as_id(query)} {text}" if event.pk in named else text)
        author = "User" if event.type == "user.message" else event.subagent or ""
        hit = Hit(event.pk, event.event_id, author, event.tool_name or event.category, snippet)
        own.insert(0 if event.pk in named else len(own), hit)
    return found


def _events_named(name: str, session_ids: Sequence[str]) -> set[int]:
    """In each session, the event with this id, or the first event of the thread with this id."""
    own = Event.objects.filter(session=OuterRef("session"), thread_id=name).order_by("position", "pk")
    threads = Thread.objects.filter(session__in=session_ids, thread_id=name)
    events = Event.objects.filter(session__in=session_ids, event_id=name, is_copy=False)
    return {pk for (pk,) in events.values_list("pk").union(threads.values_list(Subquery(own.values("pk")[:1]))) if pk}
