"""Draws the rows of a transcript. Each category of event has a function that gives its row's content."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

from django.template.loader import render_to_string
from django.utils.safestring import SafeString

from dashboard.store.models import Event, SessionNote
from dashboard.store.sessions.transcript import Entry
from dashboard.trace import dialect
from dashboard.trace.events import CATEGORIES, OUTCOME_DEFINED, Category
from dashboard.trace.fields import label
from dashboard.trace.requests import Kind
from dashboard.web.cards.cards import Card
from dashboard.web.cards.outcomes import outcome_of
from dashboard.web.common.participants import ADVISOR, Participants
from dashboard.web.text.escaping import reveal, reveal_name
from dashboard.web.transcript.bodies import MAX_BODY_LENGTH, body_of
from dashboard.web.transcript.calls import draw_call
from dashboard.web.transcript.notes import Names, note_of, workflow_names
from dashboard.web.transcript.repeats import repeat_key
from dashboard.web.transcript.row_layout import Row, draw_row, draw_speaker, render_flat

logger = logging.getLogger(__name__)

_WORKFLOW_CREATED = "workflow_run.created"


@dataclass(frozen=True)
class Rows:
    participants: Participants
    can_decide: bool
    keep_cards: bool = False
    """On an open page an answered card stays a card, so that nothing moves. A new page draws it as one line."""
    may_have_notes: bool = True

    def draw(self, entry: Entry) -> SafeString:
        entry = entry.opened()
        event = entry.event
        try:
            row = _KINDS.get(event.category, _note)(self, entry)
            if repeat := repeat_key(entry):
                row = replace(row, repeat=repeat)
        except Exception:
            logger.exception("Event number %d could not be drawn", event.pk)
            row = _plain(event, None)
        event_ids = [each.event_id for each in (event, *entry.replies)]
        if notes := [note for note in self.notes if note.event_id in event_ids]:
            content = row.content + render_to_string("handover/row_notes.html", {"notes": notes})
            row = replace(row, content=content, repeat="")  # Folding would hide the notes.
        return draw_row(event, row, row.speaker or self.participants.speaker(event.thread_id))

    @cached_property
    def notes(self) -> list[SessionNote]:
        return SessionNote.of(self.participants.session.pk) if self.may_have_notes else []

    @cached_property
    def workflow_names(self) -> Names:
        category = CATEGORIES.get(_WORKFLOW_CREATED, Category.OTHER)
        created = self.participants.session.events.filter(category=category, type=_WORKFLOW_CREATED)
        return workflow_names(event.data for event in created)


def _plain(event: Event, body: SafeString | None) -> Row:
    return Row("plain", render_to_string("transcript/rows/plain.html", {"event": event, "body": body}))


def _message(rows: Rows, entry: Entry) -> Row:
    if entry.event.type == OUTCOME_DEFINED:
        return _note(rows, entry)
    kind = "message" if entry.event.type == "agent.message" else "message from-person"
    return Row(kind, body_of(entry.event).html)


def _delegation(rows: Rows, entry: Entry) -> Row:
    event, data = entry.event, entry.event.data
    own = rows.participants.speaker(event.thread_id)
    if event.type == "agent.thread_message_sent":
        sender, recipient = own, rows.participants.speaker(dialect.recipient(data), label(data.get("to_agent_name")))
    else:
        sender, recipient = rows.participants.speaker(dialect.sender(data), label(data.get("from_agent_name"))), own
    context = {
        "colour": str(recipient.colour),
        "is_advice": ADVISOR in (sender.agent_name, data.get("from_agent_name")),
        "recipient": draw_speaker(recipient),
        "body": body_of(event).html,
    }
    return Row("delegation", render_flat("transcript/rows/delegation.html", context), sender)


def _call(rows: Rows, entry: Entry) -> Row:
    requests, card = list(entry.requests), None
    if requests:
        last = requests[-1]
        was_a_card = last.kind == Kind.CONFIRMATION or last.in_inbox or last.answered_here
        if last.is_open or (rows.keep_cards and was_a_card):
            card = Card.of(requests.pop(), rows.participants, rows.can_decide)
    return Row("tool-call", draw_call(entry, [outcome_of(request) for request in requests], card))


def _stray_result(rows: Rows, entry: Entry) -> Row:
    """A result whose call is not stored."""
    context = {"is_error": entry.event.is_error, "body": body_of(entry.event).html}
    return Row("noted", render_flat("transcript/rows/stray_result.html", context))


def _note(rows: Rows, entry: Entry) -> Row:
    event = entry.event
    note = note_of(event.type, event.data, lambda: rows.workflow_names)
    if note is None:
        return _plain(event, body_of(event).html)
    body = None if note.is_routine else body_of(event, note)
    context = {
        "classes": "notice error" if event.category == Category.ERROR else f"note {note.tone}",
        "words": reveal_name(note.words),
        "detail": reveal(note.detail[:MAX_BODY_LENGTH] + ("…" if len(note.detail) > MAX_BODY_LENGTH else "")),
        "body": body.html if body and not body.is_empty else "",
    }
    return Row("noted routine" if note.is_routine else "noted", render_flat("transcript/rows/note.html", context))


_KINDS: dict[str, Callable[[Rows, Entry], Row]] = {
    Category.MESSAGE: _message,
    Category.DELEGATION: _delegation,
    Category.CALL: _call,
    Category.RESULT: _stray_result,
}
