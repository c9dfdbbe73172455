"""The waiting calls as one address shows them: filtered, grouped, and with identical calls together."""

import hashlib
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from operator import attrgetter
from typing import NamedTuple

from dashboard.runtime.grouping import group_by
from dashboard.store.sessions.scope import environment_names
from dashboard.web.common.addresses import with_query
from dashboard.web.common.scope import SCOPE_FILTERS
from dashboard.web.inbox.forms import FILTERS, MAX_AT_ONCE, InboxFilterForm
from dashboard.web.inbox.waiting import WaitingCall, summaries_of, waiting_calls

MIN_CALLS_TO_FILTER = 5
MAX_CHOICES = 30


class Choice(NamedTuple):
    """A link that sets one filter, or clears it if it is set."""

    name: str
    waiting: int
    url: str
    is_current: bool
    call: WaitingCall | None = None
    """One of the calls, for a link that is labelled with its session, agent or tool."""


class QueueRow(NamedTuple):
    calls: list[WaitingCall]
    """Identical ones, oldest first."""
    summary: str

    @property
    def session_count(self) -> int:
        return len({call.session_id for call in self.calls})


class Group(NamedTuple):
    order: str
    """Sorts alike in Python and JavaScript, and stays the same as calls come and go."""
    sets: list[list[WaitingCall]]
    """Each holds identical calls, oldest first."""
    review_url: str

    @property
    def first(self) -> WaitingCall:
        return self.sets[0][0]


@dataclass(frozen=True)
class Listing:
    form: InboxFilterForm
    """Must be valid."""
    calls: list[WaitingCall]
    """All that wait, oldest first."""

    @classmethod
    def read(cls, form: InboxFilterForm) -> "Listing":
        return cls(form, waiting_calls(form.given.get("approver", "")))

    @cached_property
    def filters(self) -> dict[str, str]:
        return {name: value for name, value in self.form.given.items() if name in FILTERS.values()}

    @property
    def grouping(self) -> str:
        return self.form.cleaned_data["group"]

    @property
    def is_narrowed(self) -> bool:
        return bool(self.form.given.keys() - {"group"})

    @property
    def offers_filters(self) -> bool:
        return bool(self.form.given) or len(self.calls) >= MIN_CALLS_TO_FILTER

    @cached_property
    def in_scope(self) -> list[WaitingCall]:
        scope, calls = self.form.scope, (call for call in self.calls if call.is_for_approver)
        return [call for call in calls if scope.includes(call.context.environment_id, call.context.metadata)]

    @cached_property
    def matching(self) -> list[WaitingCall]:
        start = self.form.cleaned_data["start"]
        return [call for call in _matching(self.in_scope, self.filters) if call.position >= start]

    @cached_property
    def pending(self) -> list[WaitingCall]:
        return [call for call in self.matching if call.is_pending]

    @property
    def others(self) -> int:
        return len(self.calls) - len(self.matching)

    @property
    def select_all_label(self) -> str:
        return f"Select all {len(self.pending)}" if len(self.pending) <= MAX_AT_ONCE else f"Select {MAX_AT_ONCE}"

    @property
    def session_name(self) -> str:
        """Of the session that the filter names."""
        wanted = self.filters.get("session_id", "")
        return next((call.session_name for call in self.calls if call.session_id == wanted), "")

    @property
    def environment(self) -> str:
        """The name of the one that the filter names."""
        return "".join(environment_names([self.form.scope.environment_id]).values())

    def url(self, **changes: str | list[str]) -> str:
        """The first page, with some parameters changed. A blank one is left out."""
        query = self.form.given | {"start": ""} | changes
        return with_query("inbox", {name: value for name, value in query.items() if value})

    @property
    def unfiltered_url(self) -> str:
        return self.url(**dict.fromkeys([*self.filters, *SCOPE_FILTERS, "approver"], ""))

    @property
    def grouping_urls(self) -> dict[str, str]:
        return {grouping: self.url(group=grouping) for grouping in ("", *FILTERS)}

    def review_url(self, **narrowing: str) -> str:
        return with_query("bulk-matching", self.form.given | narrowing)

    @property
    def choices(self) -> dict[str, list[Choice]]:
        of_scope = {"environment": self._environment_choices(), "metadata": self._metadata_choices()}
        return of_scope | {kind: self._choices(name) for kind, name in FILTERS.items()}

    def _choices(self, name: str) -> list[Choice]:
        calls = _matching(self.in_scope, {other: value for other, value in self.filters.items() if other != name})
        by_value = sorted(group_by(calls, attrgetter(name)).items(), key=lambda item: -len(item[1]))
        current = self.filters.get(name)
        return [
            Choice(value, len(same), self.url(**{name: "" if value == current else value}), value == current, same[0])
            for value, same in by_value[:MAX_CHOICES]
        ]

    def _environment_choices(self) -> list[Choice]:
        """As with metadata, only those that would leave out a call, or are set."""
        current, anywhere = self.form.scope.environment_id, replace(self.form.scope, environment_id="")
        calls = [call for call in _matching(self.calls, self.filters) if anywhere.includes("", call.context.metadata)]
        counts = Counter((call.context.environment_id, call.context.environment) for call in calls)
        return [
            Choice(name, count, self.url(environment_id="" if key == current else key), key == current)
            for (key, name), count in counts.most_common(MAX_CHOICES)
            if key and (count < len(calls) or key == current)
        ]

    def _metadata_choices(self) -> list[Choice]:
        current, calls = set(self.form.given.get("metadata", ())), _matching(self.in_scope, self.filters)
        counts = Counter(f"{key}:{value}" for call in calls for key, value in call.context.pairs if ":" not in key)
        useful = [pair for pair, count in counts.most_common() if count < len(calls) or pair in current]
        return [
            Choice(pair, counts[pair], self.url(metadata=sorted(current ^ {pair})), pair in current)
            for pair in sorted(useful[:MAX_CHOICES])
        ]

    def groups(self, pks: Collection[int]) -> list[Group]:
        """Of the matching calls that have these keys. Without a grouping, all are in one group."""
        by_order = group_by((call for call in self.matching if call.pk in pks), self._group_order)
        return [
            Group(
                order,
                list(group_by(calls, attrgetter("fingerprint")).values()),
                self.review_url(**self._group_filter(calls[0])),
            )
            for order, calls in sorted(by_order.items())
        ]

    def queue(self, pks: Collection[int]) -> list[tuple[Group, list[QueueRow]]]:
        groups = self.groups({call.pk for call in self.pending if call.pk in pks})
        summaries = summaries_of([same[0].pk for group in groups for same in group.sets])
        return [
            (
                group,
                [
                    QueueRow(self.identical[same[0].pk], summaries.get(same[0].pk, "Too large to list"))
                    for same in group.sets
                ],
            )
            for group in groups
        ]

    @cached_property
    def identical(self) -> dict[int, list[WaitingCall]]:
        """For each pending call, all pending calls of its group that are identical to it, itself included."""
        sets = group_by(self.pending, lambda call: f"{self._group_order(call)} {call.fingerprint}")
        return {call.pk: same for same in sets.values() for call in same}

    def identical_url(self, call: WaitingCall) -> str:
        return self.review_url(identical=call.fingerprint, **self._group_filter(call))

    def _group_filter(self, call: WaitingCall) -> dict[str, str]:
        name = FILTERS.get(self.grouping)
        return {name: getattr(call, name)} if name else {}

    def _group_order(self, call: WaitingCall) -> str:
        if not self.grouping:
            return ""
        value = "".join(self._group_filter(call).values()).encode()
        return f"{value[:16].lower().hex()}-{hashlib.sha256(value).hexdigest()[:16]}"


def _matching(calls: list[WaitingCall], filters: dict[str, str]) -> list[WaitingCall]:
    return [call for call in calls if all(getattr(call, name) == value for name, value in filters.items())]
