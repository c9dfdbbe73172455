"""What must change for the stored rules to match a file's."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

from dashboard.actions.errors import Invalid
from dashboard.actions.rules import MAX_RULES, Change, Draft
from dashboard.automation.authoring.files import Entry
from dashboard.store.models import Rule

# Names need not be unique, so equal rules are paired before equal names.
_PAIRING_KEYS: list[Callable[[Entry], object]] = [
    lambda entry: (entry.draft, entry.is_on),
    lambda entry: entry.draft,
    lambda entry: entry.draft.name,
]


def changes_for(stored: Sequence[Rule], entries: Sequence[Entry]) -> list[Change]:
    _check_count(entries)
    unpaired = {rule: Entry(Draft.of(rule), rule.is_on) for rule in stored}
    # A stored rule is not validated again: its end time may have passed.
    drafts = [entry.draft for entry in unpaired.values()]
    wanted = [entry if entry.draft in drafts else _checked(entry) for entry in entries]
    paired: dict[int, Rule] = {}
    for key in _PAIRING_KEYS:
        for index, entry in enumerate(wanted):
            same = (rule for rule, old in unpaired.items() if key(old) == key(entry))
            if index not in paired and (rule := next(same, None)):
                paired[index] = rule
                del unpaired[rule]
    changes = [Change(rule, None) for rule in unpaired]
    for index, entry in enumerate(wanted):
        before = paired.get(index)
        if not before or Draft.of(before) != entry.draft:
            changes.append(Change(before, _checked(entry).draft, entry.is_on))
        elif before.is_on != entry.is_on:
            changes.append(Change(before, entry.draft, entry.is_on))
    return changes


def _checked(entry: Entry) -> Entry:
    try:
        return replace(entry, draft=Draft.of(entry.draft.checked()))
    except Invalid as error:
        raise Invalid(f"Line {entry.line}: {error}") from None


def _check_count(entries: Sequence[Entry]) -> None:
    by_session: Counter[str] = Counter()
    for entry in entries:
        session_id = entry.draft.session_id.strip()
        by_session[session_id] += 1
        if by_session[session_id] > MAX_RULES:
            raise Invalid(f"Line {entry.line}: This rule is past the limit of {MAX_RULES} rules.")
