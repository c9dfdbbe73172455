"""Adds a note to a session, for the next person who opens it."""

from dashboard.actions.errors import Conflict, Invalid, NotFound
from dashboard.actions.permissions import Permission, require
from dashboard.actions.texts import clean_text
from dashboard.store import audit
from dashboard.store.archive import retention
from dashboard.store.audit import Actor
from dashboard.store.database.revisions import revising
from dashboard.store.models import SessionNote
from dashboard.store.models.handover import MAX_NOTE_LENGTH, MAX_NOTES


def add(actor: Actor, session_id: str, text: str, event_id: str = "") -> SessionNote:
    require(actor, Permission.ADD_NOTES)
    text = clean_text(text, "note", MAX_NOTE_LENGTH).strip()
    if not text:
        raise Invalid("Write a note first.")
    with revising([session_id]) as revisions:
        if session_id not in revisions or retention.is_incomplete(session_id):
            raise NotFound("There is no such session.")
        session = revisions[session_id].session
        if SessionNote.objects.filter(session_id=session_id).count() >= MAX_NOTES:
            raise Conflict(f"This session has {MAX_NOTES} notes, which is the limit.")
        # Marking the event as changed makes open pages draw its row again.
        if event_id and not session.events.filter(event_id=event_id).update(change=session.change):
            raise Invalid("This session has no such event.")
        audit.record(actor, "note.added", session_id=session_id, text=text, event_id=event_id)
        return SessionNote.objects.create(
            session_id=session_id, event_id=event_id, author=actor.name, text=text, change=session.change
        )
