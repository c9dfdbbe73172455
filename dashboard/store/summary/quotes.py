"""The words of an event. All that a summary quotes from agents and people passes through `Quote.of`."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

from django.db.models import QuerySet
from django.db.models.functions import Left

from dashboard.store.models import Event
from dashboard.store.sessions.latest import MAX_READ_LENGTH, read_exact_start, read_start
from dashboard.trace.activity import error_text
from dashboard.trace.events import QUEUED, Category
from dashboard.trace.fields import from_stamp, main_text, said, text_of
from dashboard.trace.readable import result_text

_COLUMNS = ("event_id", "call_id", "thread_id", "tool_name", "category", "position")


@dataclass(frozen=True)
class Quote:
    event_id: str
    call_id: str
    thread_id: str
    tool_name: str
    at: datetime | None
    text: str
    """A message's Markdown, a call's command or path, or the text of a result or an error."""
    is_cut: bool

    @classmethod
    def of(cls, row: tuple[str, str, str, str, str, int, str], *, exact: bool) -> "Quote":
        event_id, call_id, thread_id, tool_name, category, position, raw = row
        data = read_exact_start(raw) if exact else read_start(raw)
        match category:
            case Category.CALL:
                text = main_text(data.get("input"))
            case Category.RESULT:
                text = result_text(text_of(data.get("content")))
            case Category.ERROR:
                text = error_text(data)
            case _:
                text = text_of(said(data))
        at = None if position == QUEUED else from_stamp(position)
        is_cut = len(raw) >= MAX_READ_LENGTH
        return cls(event_id, call_id, thread_id, tool_name, at, text + "…" * is_cut, is_cut)


def quotes_of(numbers: Collection[int], *, exact: bool = False) -> dict[int, Quote]:
    """By the events' primary keys. Only the start of a large event is loaded."""
    rows = Event.objects.filter(pk__in=numbers).values_list("pk", *_COLUMNS, Left("raw", MAX_READ_LENGTH))
    return {row[0]: Quote.of(row[1:], exact=exact) for row in rows}


def first_quote(events: QuerySet[Event], *, exact: bool = False) -> Quote | None:
    row = events.values_list(*_COLUMNS, Left("raw", MAX_READ_LENGTH)).first()
    return Quote.of(row, exact=exact) if row else None
