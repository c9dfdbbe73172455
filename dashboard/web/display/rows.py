"""Draws the rows of a trace. Each category of event has a template, and a function that gives it its context."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from dashboard.store.models import Event
from dashboard.store.transcript import Entry, Place
from dashboard.trace import dialect
from dashboard.trace.events import PRIMARY, Category
from dashboard.trace.fields import label, mapping
from dashboard.trace.requests import Kind
from dashboard.web.display.bodies import CLIP, body_of
from dashboard.web.display.cards import Card, Outcome, outcome_of
from dashboard.web.display.cast import Cast
from dashboard.web.display.text import as_json
from dashboard.web.live.patches import Patch

logger = logging.getLogger(__name__)

Context = dict[str, Any]

_GIST_LENGTH = 200
_TELLING_KEYS = ("command", "pattern", "query", "url", "file_path", "path", "title")
_AUTHORS = {"user.message": "User", "system.message": "System", "user.interrupt": "User"}
_ROUTINE_STOPS = ("", "end_turn", "requires_action")
_STOPS = {
    "budget_reached": Outcome("Stopped: out of budget", "bad"),
    "retries_exhausted": Outcome("Failed: no retries left", "bad"),
    "refusal": Outcome("Stopped: the model refused", "bad"),
}
_NOTES = {
    "user.interrupt": Outcome("Interrupted", "bad"),
    "session.deleted": Outcome("Deleted upstream. This record stays.", "quiet"),
    "session.status_terminated": Outcome("Ended", "quiet"),
    "session.thread_created": Outcome("Thread started", "quiet"),
}
_RETRIES = {"retrying": "Retrying.", "exhausted": "No retries are left.", "terminal": "The session cannot go on."}


def row_id(event: Event) -> str:
    return f"row-{event.pk}"


@dataclass(frozen=True)
class Rows:
    cast: Cast
    can_decide: bool
    all_threads: bool
    keep_cards: bool = False
    """On an open page an answered card stays a card, so that nothing moves. A new page draws it as one line."""

    def patch(self, entry: Entry) -> Patch:
        template, describe = _KINDS.get(entry.event.category, _UNKNOWN)
        try:
            return self._render(entry.event, template, describe(self, entry))
        except Exception:
            logger.exception("Event number %d could not be drawn", entry.event.pk)
            return self._render(entry.event, "plain", {"failed": True})

    def _render(self, event: Event, template: str, context: Context) -> Patch:
        shared = {
            "id": row_id(event),
            "event": event,
            "order": Place.of(event),
            "speaker": self.cast.speaker(event.thread_id),
            "author": _AUTHORS.get(event.type),
        }
        return Patch.render(row_id(event), f"trace/rows/{template}.html", shared | context, into="trace")


def _plain(rows: Rows, entry: Entry) -> Context:
    return {"body": body_of(entry.event)}


def _reply(rows: Rows, entry: Entry) -> Context:
    data = entry.event.data
    return {"body": body_of(entry.event), "summary": f"{label(data.get('result'))} {label(data.get('deny_message'))}"}


def _delegation(rows: Rows, entry: Entry) -> Context:
    event, data = entry.event, entry.event.data
    own = rows.cast.speaker(event.thread_id)
    if event.type == "agent.thread_message_sent":
        sender, recipient = own, rows.cast.speaker(dialect.recipient(data), label(data.get("to_agent_name")))
    else:
        sender, recipient = rows.cast.speaker(dialect.sender(data), label(data.get("from_agent_name"))), own
    # Both ends log each message, and the coordinator is always one of them.
    is_routine = rows.all_threads and event.log != PRIMARY
    return {"body": body_of(event), "speaker": sender, "recipient": recipient, "is_routine": is_routine}


def _call(rows: Rows, entry: Entry) -> Context:
    event, result = entry.event, entry.result
    context: Context = {
        "tool": label(event.data.get("name")),
        "server": label(event.data.get("mcp_server_name")),
        "result": result and body_of(result),
        "progress": _progress(entry),
    }
    requests = list(entry.requests)
    if requests:
        last = requests[-1]
        was_a_card = last.kind == Kind.CONFIRMATION or last.in_inbox or last.answered_here
        if last.is_open or (rows.keep_cards and was_a_card):
            context["card"] = Card.of(requests.pop(), rows.cast, rows.can_decide)
    context["decisions"] = [outcome_of(request) for request in requests]
    if "card" not in context:
        context |= {"body": body_of(event), "gist": _gist(event.data.get("input"))}
    return context


def _progress(entry: Entry) -> Outcome | None:
    if entry.event.data.get("evaluated_permission") == "deny":
        return Outcome("Denied by policy", "bad")
    if any(request.result in ("deny", "error") for request in entry.requests):
        return None
    if entry.result:
        return Outcome("Failed", "bad") if entry.result.is_error else Outcome("Done", "quiet")
    return None if entry.requests else Outcome("No result yet", "quiet")


def _gist(value: Any) -> str:
    """The one part of an input that tells most."""
    named = mapping(value)
    texts = (text for text in (*map(named.get, _TELLING_KEYS), *named.values()) if isinstance(text, str))
    gist = next(texts, None) or (as_json(value) if value else "")
    return " ".join(gist[:_GIST_LENGTH].split())


def _error(rows: Rows, entry: Entry) -> Context:
    reported = entry.event.data.get("error")
    error = mapping(reported)
    message = error.get("message", reported)
    return {
        "words": label(error.get("type")).replace("_", " ").capitalize() or "Error",
        "message": (message if isinstance(message, str) else as_json(message))[:CLIP],
        "retry": _RETRIES.get(label(mapping(error.get("retry_status")).get("type"))),
        "body": body_of(entry.event),
    }


def _note(rows: Rows, entry: Entry) -> Context:
    event = entry.event
    stop = event.parsed.stop_reason
    if event.is_error:
        note: Outcome | None = Outcome("A model request failed", "bad")
    elif stop not in _ROUTINE_STOPS:
        note = _STOPS.get(stop, Outcome(f"Stopped: {stop}", "quiet"))
    else:
        note = _NOTES.get(event.type)
    return {"note": note, "body": body_of(event)} if note else {"is_routine": True, "stop": stop}


_Kind = tuple[str, Callable[[Rows, Entry], Context]]
_UNKNOWN: _Kind = ("plain", _plain)
_KINDS: dict[str, _Kind] = {
    Category.MESSAGE: ("message", _plain),
    Category.DELEGATION: ("delegation", _delegation),
    Category.CALL: ("call", _call),
    Category.CONFIRMATION: ("plain", _reply),
    Category.ERROR: ("error", _error),
    Category.STATUS: ("note", _note),
    Category.SPAN: ("note", _note),
}
