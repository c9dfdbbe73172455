"""A purge changes entries and keeps their hashes. A later entry, which the chain covers, says what they hash to now."""

from collections.abc import Collection

from django.utils.crypto import salted_hmac

from dashboard.store.audit.queries import with_previous_hash
from dashboard.store.audit.recording import SYSTEM, chained_hash, record
from dashboard.store.models import AuditEntry
from dashboard.trace.fields import encode, mapping
from dashboard.trace.secrets.erasing import has_marker

ACTION = "audit.redacted"


def record_redaction(numbers: Collection[int], purge: int) -> None:
    """Call it in the transaction that has changed these entries."""
    entries = with_previous_hash(AuditEntry.objects.filter(number__in=numbers)).order_by("number")
    hashes = {str(entry.number): chained_hash(vars(entry)["previous_hash"] or "", entry) for entry in entries}
    record(SYSTEM, ACTION, purge=purge, entries=hashes, signature=_signature(hashes))


def first_unsigned(head: int) -> AuditEntry | None:
    """A redaction after this head, of an entry up to it, that was made without this installation's secret key."""
    for entry in AuditEntry.objects.filter(action=ACTION, number__gt=head).order_by("number").only("raw_details"):
        hashes = mapping(entry.exact_details.get("entries"))
        is_covered = any(number.isdecimal() and int(number) <= head for number in hashes)
        if is_covered and entry.exact_details.get("signature") != _signature(hashes):
            return entry
    return None


def _signature(hashes: dict[str, str]) -> str:
    return salted_hmac(ACTION, encode(hashes), algorithm="sha256").hexdigest()


def redacted_hashes() -> dict[str, str]:
    """By the entry's number, from its latest redaction."""
    hashes: dict[str, str] = {}
    for entry in AuditEntry.objects.filter(action=ACTION).order_by("number").only("raw_details"):
        hashes |= mapping(entry.exact_details.get("entries"))
    return hashes


def shows_redaction(entry: AuditEntry) -> bool:
    text = encode(entry.actor_name) + encode(entry.actor_detail) + entry.raw_details
    return entry.action != ACTION and has_marker(text)
