"""The words of an event. All that a summary quotes from agents and people passes through `Quote.of`."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

from django.db.models import QuerySet

from dashboard.store.long_json import if_short, read_long
from dashboard.store.models import Event
from dashboard.trace.activity import text_to_quote
from dashboard.trace.decoding import decode
from dashboard.trace.events import QUEUED, Category
from dashboard.trace.fields import from_stamp, mapping
from dashboard.trace.readable import result_text

MAX_LENGTH = 8000

_COLUMNS = ("pk", "event_id", "call_id", "thread_id", "tool_name", "category", "position")


@dataclass(frozen=True)
class Quote:
    event_id: str
    call_id: str
    thread_id: str
    tool_name: str
    at: datetime | None
    text: str
    """A message's Markdown, a call's command or path, or the text of a result or an error."""

    @classmethod
    def of(cls, row: tuple[int, str, str, str, str, str, int, str | None], *, exact: bool) -> "Quote":
        pk, event_id, call_id, thread_id, tool_name, category, position, raw = row
        whole = text_to_quote(category, mapping(decode(raw or read_long(Event, pk, "raw"))), exact=exact)
        start = whole[:MAX_LENGTH]
        text = result_text(start) if category == Category.RESULT else start
        at = None if position == QUEUED else from_stamp(position)
        return cls(event_id, call_id, thread_id, tool_name, at, text + "…" * (len(whole) > MAX_LENGTH))


def quotes_of(numbers: Collection[int], *, exact: bool = False) -> dict[int, Quote]:
    """By the events' primary keys."""
    rows = Event.objects.filter(pk__in=numbers).values_list(*_COLUMNS, if_short("raw"))
    return {row[0]: Quote.of(row, exact=exact) for row in rows}


def first_quote(events: QuerySet[Event], *, exact: bool = False) -> Quote | None:
    row = events.values_list(*_COLUMNS, if_short("raw")).first()
    return Quote.of(row, exact=exact) if row else None
