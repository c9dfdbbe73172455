"""Writes a session as Markdown for reading. Text from agents and people is fenced or escaped, never markup."""

import html
import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any

from dashboard.store.archive.export import ROWS_PER_BATCH
from dashboard.store.archive.parsing import WHEN_SAVED
from dashboard.store.models import Event, RequestState, Session, SessionNote, ToolRequest
from dashboard.trace import dialect
from dashboard.trace.events import OMITTED, PRIMARY, ROUTINE_STOP_REASONS, Category
from dashboard.trace.fields import label, mapping, said, sequence, storable
from dashboard.trace.newlines import crlf_to_lf

_CONTROLS = re.compile("[\x01-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_MARKUP = re.compile(r"[\\`*\[\]{}#|~$]|(?<![^\W_])_|_(?![^\W_])")
_VERDICTS = {"allow": "Approved", "deny": "Denied"}
_UNSHOWN = (Category.SPAN, Category.STATUS, Category.CONFIRMATION)


def as_markdown(session: Session) -> Iterator[str]:
    """All threads in the order of time, in pieces."""
    names = _names(session)
    requests = defaultdict(list)
    for request in session.requests.order_by("kind").defer("raw_call"):
        requests[request.call_id].append(request)
    yield f"# {_inline(session.name)}\n\n"
    if session.missing_pages:
        yield f"**{session.get_missing_pages_display()}**\n\n"
    facts = {
        "Session": session.pk,
        "Agents": ", ".join(dict.fromkeys(names.values())),
        "State": session.state_words + (" (imported from a file)" if session.imported else ""),
        "Started": _time(session.created_at),
        "Last active": _time(session.active_at),
        "Cost": f"{session.cost_cents / 100:,.2f} USD",
    }
    yield "".join(f"- **{name}:** {_inline(value)}\n" for name, value in facts.items())
    summary = summary_of(session)
    yield from _summary(summary, names)
    for note in SessionNote.of(session.pk):
        yield f"\n## Note by {_inline(note.author)} · {_time(note.created_at)}\n{_fenced(note.text)}"
    yield from _changes(summary)
    yield "\n# Transcript\n"
    tools: dict[str, str] = {}
    for row in session.events.filter(is_copy=False).order_by("position", "id").iterator(ROWS_PER_BATCH):
        if row.category == Category.CALL:
            tools[row.call_id] = row.tool_name
        if entry := _entry(row, names, tools):
            heading, body = entry
            yield f"\n## {_inline(heading)} · {_time(row.at)}\n{body}"
            if omitted := mapping(row.data.get(OMITTED)):
                yield f"\nLeft out as too large: {_inline(', '.join(omitted))}.\n"
            if row.category == Category.CALL:
                yield from map(_outcome, requests[row.call_id])


def _names(session: Session) -> dict[str, str]:
    """Two threads of one agent are numbered."""
    threads: defaultdict[str, list[str]] = defaultdict(list)
    for thread in session.threads.filter(is_child=True).order_by("created_at", "thread_id").defer("raw"):
        threads[thread.agent_name or "Subagent"].append(thread.thread_id)
    return {PRIMARY: session.agent_name or "Agent"} | {
        thread_id: f"{name} {number}" if len(ids) > 1 else name
        for name, ids in threads.items()
        for number, thread_id in enumerate(ids, 1)
    }


def _entry(row: Event, names: Mapping[str, str], tools: Mapping[str, str]) -> tuple[str, str] | None:
    data, coordinator = row.data, names[PRIMARY]
    who = names.get(row.thread_id, coordinator)
    match row.category:
        case Category.MESSAGE:
            return {"user": "User", "system": "System"}.get(row.type.partition(".")[0], who), _content(said(data))
        case Category.DELEGATION if row.log != PRIMARY:
            return None  # The primary has the other end of the same message.
        case Category.DELEGATION if recipient := dialect.recipient(data):
            return f"{coordinator} to {names.get(recipient, 'a subagent')}", _content(data.get("content"))
        case Category.DELEGATION:
            return f"{names.get(dialect.sender(data), 'A subagent')} to {coordinator}", _content(data.get("content"))
        case Category.CALL:
            return f"{who} calls {row.tool_name}", _fields(data.get("input"))
        case Category.RESULT:
            tool = tools.get(row.call_id, "A tool")
            return f"{tool} {'fails' if row.is_error else 'answers'} {who}", _content(data.get("content"))
        case Category.ERROR:
            return f"Error in {who}", _fields(data.get("error"))
        case Category.STATUS if row.type == "user.interrupt":
            return f"User interrupts {who}", ""
        case Category.STATUS if row.stop_reason not in ROUTINE_STOP_REASONS:
            return f"{who} stops: {row.stop_reason.replace('_', ' ')}", ""
        case category if category in _UNSHOWN:
            return None
    return row.type, _fields(
        {name: value for name, value in data.items() if name not in ("id", "type", "processed_at")}
    )


def _outcome(request: ToolRequest) -> str:
    if request.is_open or request.closure == WHEN_SAVED:
        return "\n**Was waiting when saved.**\n"
    decider = request.decided_by
    if request.state == RequestState.CLOSED or decider is None:
        return "\n**Closed without an answer.**\n"
    who = decider["name"] if decider["type"] == "outside" else f"by {decider['name']}"
    reason = _fenced(request.reason) if request.reason else ""
    return f"\n**{_VERDICTS.get(request.result, 'Answered')} {_inline(who)}.**\n{reason}"


def _content(content: Any) -> str:
    blocks: Sequence[Any] = [{"text": content}] if isinstance(content, str) else sequence(content)
    return "".join(
        _fenced(block["text"])
        if isinstance(block.get("text"), str)
        else f"\nA block of type {_inline(label(block.get('type')))} is in the JSON export only.\n"
        for block in map(mapping, blocks)
    )


def _fields(value: Any) -> str:
    """Text of several lines, such as a file or a script, keeps its lines."""
    if not isinstance(value, dict):
        return "" if value is None else _fenced(json.dumps(value, ensure_ascii=False))
    long = {name: text for name, text in value.items() if isinstance(text, str) and "\n" in text}
    short = {name: each for name, each in value.items() if name not in long}
    fenced = _fenced(json.dumps(short, indent=2, ensure_ascii=False), "json") if short else ""
    return fenced + "".join(f"\nField {_inline(name)}:\n{_fenced(text)}" for name, text in long.items())


def _fenced(text: str, language: str = "text") -> str:
    fence = "`" * (1 + max(map(len, re.findall("`{2,}", text)), default=2))
    lines = _visible(crlf_to_lf(text)).rstrip("\n")
    return f"\n{fence}{language}\n{lines}\n{fence}\n"


def _inline(text: str) -> str:
    """Escapes markup as entities, since not every renderer honours a backslash. The result must not begin a line."""
    escaped = html.escape(_visible(" ".join(text.split())), quote=False)
    return _MARKUP.sub(lambda found: f"&#{ord(found[0])};", escaped)


def _visible(text: str) -> str:
    """Writes control characters as escapes, so that a terminal does not act on them."""
    return _CONTROLS.sub(lambda found: f"\\u{ord(found[0]):04x}", storable(text))


def _time(when: datetime | None) -> str:
    return f"{when:%Y-%m-%d %H:%M:%S} UTC" if when else "queued"
