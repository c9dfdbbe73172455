"""Stores a session's environment, agent version, deployment, metadata, repositories and vaults."""

from dataclasses import replace

from dashboard.runtime import bus
from dashboard.store.database.prepared import insert
from dashboard.store.database.transactions import announce
from dashboard.store.models import MetadataPair, Session
from dashboard.trace.context import Context, columns_of, metadata_of
from dashboard.trace.fields import Json
from dashboard.trace.secrets import mask


def describe(session: Session, data: Json, updated_stamp: int) -> None:
    """Takes the session's object. Metadata that a later event has set stays."""
    for name, value in columns_of(data).items():
        setattr(session, name, value)
    session.raw_context = replace(Context.of(data), metadata=session.context.metadata).stored()
    update_metadata(session, data, updated_stamp)


def update_metadata(session: Session, data: Json, stamp: int) -> None:
    """Takes the session's object, or a `session.updated` event that has `metadata`. Both hold all of it."""
    if stamp < session.metadata_stamp:
        return
    before, metadata = session.context, metadata_of(data)
    session.metadata_stamp = stamp
    if metadata != before.metadata:
        session.raw_context = replace(before, metadata=metadata).stored()
        index_metadata(session, replacing=bool(before.metadata))
        if session.waiting:  # Filters and rules may now take its calls.
            announce(bus.INBOX)


def index_metadata(session: Session, *, replacing: bool) -> None:
    if replacing:
        session.metadata_pairs.all().delete()
    pairs = mask(session.context.metadata).items()
    insert(MetadataPair, ({"session_id": session.pk, "key": key, "value": value} for key, value in pairs))
