"""Walks the audit chain, and finds the first entry that was changed or removed."""

from typing import NamedTuple

from django.db import connection
from django.db.models import TextField
from django.db.models.functions import Cast

from dashboard.store.archive.export import read_snapshot
from dashboard.store.audit.recording import chained_hash, result_in
from dashboard.store.audit.redaction import first_unsigned, redacted_hashes, shows_redaction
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
    with read_snapshot():
        stored_head = Head(*AuditHead.objects.values_list("number", "hash").first() or (0, ""))
        # Read the time as text: the driver would fail on a corrupt one without saying which entry has it.
        entries = AuditEntry.objects.defer("at").annotate(written_at=Cast("at", TextField())).order_by("number")
        has_results, redacted = _has_result_column(), redacted_hashes()
        for entry in (entries if has_results else entries.defer("result")).iterator(chunk_size=16):
            _check_link(reached, entry, vars(entry)["written_at"], redacted.get(str(entry.number)))
            if has_results and entry.result != result_in(entry.raw_details):  # It would hide the entry from a filter.
                raise BrokenChain(f"Entry {entry.number} was changed.")
            reached = Head(entry.number, entry.hash)
            if entry.hash == expected_hash:
                has_expected = True
                _check_redactions_after(entry.number)
    _check_end(reached, stored_head)
    if not has_expected:
        raise BrokenChain(f"No entry has the hash {expected_hash}. The chain was rewritten, cut short or replaced.")
    return reached


def _has_result_column() -> bool:
    """A backup from an older version has none, and verifying must not migrate it."""
    with connection.cursor() as cursor:
        columns = connection.introspection.get_table_description(cursor, AuditEntry._meta.db_table)
    return any(column.name == "result" for column in columns)


def _check_link(previous: Head, entry: AuditEntry, written_at: str, redacted_hash: str | None) -> None:
    if entry.number > previous.number + 1:
        raise BrokenChain(f"Entry {previous.number + 1} was removed.")
    if at := moment(written_at):
        entry.at = at
    expected = redacted_hash if redacted_hash and shows_redaction(entry) else entry.hash
    if at is None or expected != chained_hash(previous.hash, entry):
        raise BrokenChain(f"Entry {entry.number} was changed.")


def _check_redactions_after(noted_head: int) -> None:
    """Otherwise, whoever can write the database could pass a change off as a purge, and the head would not show it."""
    if forged := first_unsigned(noted_head):
        raise BrokenChain(f"Entry {forged.number} claims a purge, but this server's secret key did not sign it.")


def _check_end(reached: Head, stored_head: Head) -> None:
    if reached.number < stored_head.number:
        raise BrokenChain(f"Entry {reached.number + 1} was removed.")
    if reached.number > stored_head.number:
        raise BrokenChain(f"Entry {stored_head.number + 1} was added from outside, or the stored head was changed.")
    if reached.hash != stored_head.hash:
        raise BrokenChain(f"Entry {reached.number} was changed, or the stored head was.")
