"""Which sessions a query finds, and where in them."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from django.db.models import BooleanField, OuterRef, Q, Subquery
from django.db.models.expressions import RawSQL

from dashboard.store.models import Event, Session, Thread
from dashboard.store.search.indexing import backlog, current_index
from dashboard.store.search.words import Piece, Query, searchable_text
from dashboard.trace.fields import storable


@dataclass(frozen=True)
class Hit:
    event_id: str
    author: str
    """Empty for the coordinator."""
    kind: str
    """A call's tool, or else the event's category."""
    snippet: list[Piece]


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
    """The sessions whose title, agent and id hold all that was typed, or of which one event does."""
    named = Q(*(_names_contain(storable(part)) for part in query.parts))
    if not query.terms:
        return named
    return named | Q(RawSQL(*current_index().condition(query.terms), output_field=BooleanField()))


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
    """The first few matching events of each session."""
    found: defaultdict[str, list[Hit]] = defaultdict(list)
    if not query.terms or not session_ids:
        return found
    thread = Thread.objects.filter(session=OuterRef("session"), thread_id=OuterRef("thread_id"))
    events = Event.objects.filter(pk__in=current_index().first_events(query.terms, session_ids, each))
    for event in events.annotate(subagent=Subquery(thread.values("agent_name"))).order_by("pk").iterator(chunk_size=8):
        snippet = query.snippet(searchable_text(event.data))
        author = "User" if event.type == "user.message" else event.subagent or ""
        found[event.session_id].append(Hit(event.event_id, author, event.tool_name or event.category, snippet))
    return found
