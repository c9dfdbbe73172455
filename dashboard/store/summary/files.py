"""The files that `write` and `edit` calls changed. A call counts once it has a result that is no error."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from django.db.models import Exists, OuterRef

from dashboard.store.long_json import defer_long, with_long
from dashboard.store.models import Event, Session
from dashboard.store.models.sessions import EVENTS_AT_ONCE, FILE_CALLS
from dashboard.trace.decoding import decode
from dashboard.trace.fields import Json, label, mapping
from dashboard.trace.secrets import mask
from dashboard.trace.text.diffs import signed_lines

MAX_CHANGES = 500


@dataclass
class ChangedFile:
    path: str
    event_id: str
    """Of its first change."""
    added: int = 0
    removed: int = 0
    calls: list[int] = field(default_factory=list)
    """Their primary keys, in order."""

    def events(self) -> Iterator[Event]:
        events = defer_long(Event.objects.filter(pk__in=self.calls))
        return map(with_long, events.order_by("position", "pk").iterator(EVENTS_AT_ONCE))


def files_of(session: Session, *, exact: bool = False) -> tuple[list[ChangedFile], bool]:
    """In the order of their first change, and whether there are more changes than were counted."""
    # Not by category, or SQLite may take that index and read all of the session's results.
    succeeded = session.events.filter(call_id=OuterRef("call_id"), type__endswith="tool_result", is_error=False)
    calls = session.events.filter(FILE_CALLS, Exists(succeeded), is_copy=False, type="agent.tool_use")
    rows = calls.order_by("position", "pk").values_list("pk", "event_id", "raw")[: MAX_CHANGES + 1]
    files: dict[str, ChangedFile] = {}
    has_more = False
    for count, (number, event_id, raw) in enumerate(rows.iterator(EVENTS_AT_ONCE), 1):
        if has_more := count > MAX_CHANGES:
            continue
        given = mapping(decode(raw).get("input"))
        path = label(given.get("file_path") or given.get("path")) or "(path not stored)"
        path = path if exact else mask(path)
        file = files.setdefault(path, ChangedFile(path, event_id))
        signs = [line[0] for line in signed_lines(*texts_of(given))]
        file.added += signs.count("+")
        file.removed += signs.count("-")
        file.calls.append(number)
    return list(files.values()), has_more


def texts_of(given: Json) -> tuple[str, str]:
    """A call's old and new text. The log does not say what a `write` replaced, so all its lines count as added."""
    old, new = given.get("old_string"), given.get("new_string", given.get("content"))
    return old if isinstance(old, str) else "", new if isinstance(new, str) else ""
