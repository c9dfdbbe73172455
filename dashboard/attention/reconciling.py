"""Makes the stored items agree with what was found."""

from collections.abc import Collection, Iterable

from dashboard.attention.findings import Finding
from dashboard.store.attention import evidence, items
from dashboard.store.database.transactions import writing
from dashboard.trace.fields import from_stamp


def reconcile(findings: Iterable[Finding], stored_keys: Collection[str]) -> None:
    """Raises the findings that are not among these uncleared items, and clears the items that were not found."""
    found = {finding.key: finding for finding in findings}
    for key in sorted(found.keys() - stored_keys):
        _raise(found[key])
    if ended := set(stored_keys) - found.keys():
        with writing():
            items.clear_items(*ended)


def _raise(finding: Finding) -> None:
    with writing():
        if not evidence.lock_session(finding.session_id):
            return
        item = items.raise_item(
            finding.key,
            kind=finding.kind,
            summary=finding.summary,
            since=from_stamp(finding.stamp),
            cause=finding.cause,
            session_id=finding.session_id,
            thread_id=finding.thread_id,
            event_id=finding.event_id or evidence.event_id_at(finding.session_id, finding.stamp),
        )
        if item.cleared_at:  # It only seemed to have ended. An acknowledgement still holds.
            items.reopen_item(item.key)
