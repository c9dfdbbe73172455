"""Walks the audit chain, and finds the first entry that was changed or removed."""

from typing import NamedTuple

from django.db.models import TextField
from django.db.models.functions import Cast

from dashboard.store.archive.export import one_moment
from dashboard.store.audit import chained_hash
from dashboard.store.models import AuditEntry, AuditHead
from dashboard.trace.fields import moment


class BrokenChain(Exception):
    """Its message names the first fault."""


class Head(NamedTuple):
    number: int
    hash: str


def verify(expected_hash: str = "") -> Head:
    """Returns the head of a chain that is whole, and that still passes through `expected_hash` if one is given."""
    reached, has_expected = Head(0, ""), not expected_hash
    with one_moment():
        kept = Head(*AuditHead.objects.values_list("number", "hash").first() or (0, ""))
        # As text, because a time that is no longer one would fail in the driver, which names no entry.
        entries = AuditEntry.objects.defer("at").annotate(written_at=Cast("at", TextField())).order_by("number")
        for entry in entries.iterator(chunk_size=16):
            _check_link(reached, entry, vars(entry)["written_at"])
            reached = Head(entry.number, entry.hash)
            has_expected = has_expected or entry.hash == expected_hash
    _check_end(reached, kept)
    if not has_expected:
        raise BrokenChain(f"No entry has the hash {expected_hash}. The chain was rewritten, cut short or replaced.")
    return reached


def _check_link(previous: Head, entry: AuditEntry, written_at: str) -> None:
    if entry.number > previous.number + 1:
        raise BrokenChain(f"Entry {previous.number + 1} was removed.")
    if at := moment(written_at):
        entry.at = at
    if at is None or entry.hash != chained_hash(previous.hash, entry):
        raise BrokenChain(f"Entry {entry.number} was changed.")


def _check_end(reached: Head, kept: Head) -> None:
    if reached.number < kept.number:
        raise BrokenChain(f"Entry {reached.number + 1} was removed.")
    if reached.number > kept.number:
        raise BrokenChain(f"Entry {kept.number + 1} was added from outside, or the stored head was changed.")
    if reached.hash != kept.hash:
        raise BrokenChain(f"Entry {reached.number} was changed, or the stored head was.")
