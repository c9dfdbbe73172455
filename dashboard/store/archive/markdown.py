"""Writes a session as Markdown for reading. Text from agents and people is fenced or escaped, never markup."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from dashboard.runtime.grouping import group_by
from dashboard.runtime.masks import without_places
from dashboard.store.archive.markdown_summary import diff_parts, summary_parts
from dashboard.store.archive.markup import fenced, inline, utc_time
from dashboard.store.archive.parsing import WHEN_SAVED
from dashboard.store.models import Event, RequestState, Session, SessionNote, ToolRequest
from dashboard.store.models.sessions import EVENTS_AT_ONCE
from dashboard.store.summary.session import summary_of
from dashboard.trace import dialect
from dashboard.trace.events import OMITTED, PRIMARY, ROUTINE_STOP_REASONS, Category
from dashboard.trace.fields import label, mapping, said, sequence
from dashboard.trace.readable import result_text
from dashboard.trace.secrets import mask

_VERDICTS = {"allow": "Approved", "deny": "Denied"}
_UNSHOWN = (Category.SPAN, Category.STATUS, Category.CONFIRMATION)


def as_markdown(session: Session) -> Iterator[str]:
    """Credentials are masked, whoever asks."""
    return (mask(without_places(part)) for part in _parts(session))


def _parts(session: Session) -> Iterator[str]:
    """Its summary, notes and diffs, and then all threads in the order of time, in pieces."""
    names = _names(session)
    requests = group_by(session.requests.order_by("kind").defer("raw_call"), lambda request: request.call_id)
    yield f"# {inline(session.name)}\n\n"
    facts = {
        "Session": session.pk,
        "Agents": ", ".join(dict.fromkeys(names.values())),
        "State": session.state_words + (" (imported from a file)" if session.imported else ""),
        "Started": utc_time(session.created_at),
        "Last active": utc_time(session.active_at),
        "Cost": f"{session.cost_cents / 100:,.2f} USD",
    }
    yield "".join(f"- **{name}:** {inline(value)}\n" for name, value in facts.items())
    summary = summary_of(session)
    yield from summary_parts(summary, names)
    for note in SessionNote.of(session.pk):
        yield f"\n## Note by {inline(note.author)} · {utc_time(note.created_at)}\n{fenced(note.text)}"
    yield from diff_parts(summary)
    yield "\n# Transcript\n"
    tools: dict[str, str] = {}
    for row in session.events.filter(is_copy=False).order_by("position", "id").iterator(EVENTS_AT_ONCE):
        if row.category == Category.CALL:
            tools[row.call_id] = row.tool_name
        if entry := _entry(row, names, tools):
            heading, body = entry
            yield f"\n## {inline(heading)} · {utc_time(row.at)}\n{body}"
            if omitted := mapping(row.data.get(OMITTED)):
                yield f"\nLeft out as too large: {inline(', '.join(omitted))}.\n"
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
            return f"{tool} {'fails' if row.is_error else 'answers'} {who}", _content(data.get("content"), result_text)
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
    reason = fenced(request.denial_reason) if request.denial_reason else ""
    return f"\n**{_VERDICTS.get(request.result, 'Answered')} {inline(who)}.**\n{reason}"


def _content(content: Any, read: Callable[[str], str] = str) -> str:
    blocks: Sequence[Any] = [{"text": content}] if isinstance(content, str) else sequence(content)
    return "".join(
        fenced(read(block["text"]))
        if isinstance(block.get("text"), str)
        else f"\nA block of type {inline(label(block.get('type')))} is in the JSON export only.\n"
        for block in map(mapping, blocks)
    )


def _fields(value: Any) -> str:
    """Text of several lines, such as a file or a script, keeps its lines."""
    if not isinstance(value, dict):
        return "" if value is None else fenced(json.dumps(value, ensure_ascii=False))
    long = {name: text for name, text in value.items() if isinstance(text, str) and "\n" in text}
    short = {name: each for name, each in value.items() if name not in long}
    listed = fenced(json.dumps(short, indent=2, ensure_ascii=False), "json") if short else ""
    return listed + "".join(f"\nField {inline(name)}:\n{fenced(text)}" for name, text in long.items())
