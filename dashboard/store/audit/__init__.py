"""The append-only record of who did what."""

from dashboard.store.audit.recording import OUTSIDE, SYSTEM, Actor, chained_hash, exclusively, record, record_request

__all__ = ["OUTSIDE", "SYSTEM", "Actor", "chained_hash", "exclusively", "record", "record_request"]
