"""Which sessions a query finds, and where in them."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from django.db.models import BooleanField, OuterRef, Q, Subquery
from django.db.models.expressions import RawSQL

from dashboard.store.models import Event, Thread
from dashboard.store.search.indexing import current_index
from dashboard.trace.fields import storable
from dashboard.trace.words import Piece, Query, searchable_text


@dataclass(frozen=True)
class Hit:
    event_id: str
    type: str
    category: str
    tool_name: str
    subagent_name: str
    snippet: list[Piece]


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
    pattern = "".join(_in_any_case(character) for character in part)
    return Q(title__regex=pattern) | Q(agent_name__regex=pattern) | Q(id__contains=part)


def _in_any_case(character: str) -> str:
    cases = sorted({case for case in (character, character.lower(), character.upper()) if len(case) == 1})
    return f"[{''.join(cases)}]" if len(cases) > 1 else re.escape(character)


def hits(query: Query, session_ids: Sequence[str], each: int) -> dict[str, list[Hit]]:
    """The first few matching events of each session."""
    found: defaultdict[str, list[Hit]] = defaultdict(list)
    if not query.terms or not session_ids:
        return found
    thread = Thread.objects.filter(session=OuterRef("session"), thread_id=OuterRef("thread_id"))
    events = Event.objects.filter(pk__in=current_index().first_events(query.terms, session_ids, each))
    for event in events.annotate(subagent=Subquery(thread.values("agent_name"))).order_by("pk").iterator(chunk_size=8):
        snippet = query.snippet(searchable_text(event.data))
        found[event.session_id].append(
            Hit(event.event_id, event.type, event.category, event.tool_name, event.subagent or "", snippet)
        )
    return found
