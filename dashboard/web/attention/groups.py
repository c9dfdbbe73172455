"""Attention items as the rows of a page."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple
from urllib.parse import urlencode

from django.urls import reverse

from dashboard.actions.remote import remedies
from dashboard.runtime.grouping import group_by
from dashboard.store.models import AttentionItem, AttentionKind
from dashboard.trace.dialect import Dialect
from dashboard.trace.fields import to_stamp

MAX_GROUP_SIZE = 500

# What does harm while it goes on comes before what has already stopped.
_ONGOING = {
    AttentionKind.SECRET,
    AttentionKind.UNASKED,
    AttentionKind.REPEATING,
    AttentionKind.SPENDING,
}
_WAITING = {AttentionKind.SILENT, AttentionKind.BLOCKED, AttentionKind.UNDELIVERED, AttentionKind.SPENDING}


class Member(NamedTuple):
    pk: int
    summary: str
    since: datetime
    session_id: str | None
    session_name: str
    event_id: str

    @classmethod
    def of(cls, item: AttentionItem) -> "Member":
        name = item.session.name if item.session else ""
        return cls(item.pk, item.summary, item.since, item.session_id, name, item.event_id)

    @property
    def url(self) -> str:
        if not self.session_id:
            return ""
        query = f"?{urlencode({'event': self.event_id})}" if self.event_id else ""
        return reverse("session", args=[self.session_id]) + query


@dataclass(frozen=True)
class Group:
    """Open items of one kind and cause, oldest first. Two groups that compare equal give the same HTML."""

    id: str
    kind: AttentionKind
    members: tuple[Member, ...]
    to_interrupt: tuple[int, ...]
    to_retry: tuple[int, ...]
    with_budget: tuple[int, ...]
    interrupts_only_subagents: bool

    @property
    def first(self) -> Member:
        return self.members[0]

    @property
    def item_ids(self) -> list[int]:
        return [member.pk for member in self.members]

    @property
    def session_count(self) -> int:
        return len({member.session_id for member in self.members} - {None})

    @property
    def order(self) -> str:
        return f"{self.kind not in _ONGOING:d}-{to_stamp(self.first.since):019d}-{self.id}"

    @property
    def tone(self) -> str:
        return "waiting" if self.kind in _WAITING else "bad"


class Handled(NamedTuple):
    """Items that were acknowledged or snoozed together."""

    first: Member
    size: int
    by: str
    note: str
    acknowledged_at: datetime | None
    snoozed_until: datetime | None


def open_groups(items: Iterable[AttentionItem], dialect: Dialect) -> list[Group]:
    groups = (
        _group(alike[start : start + MAX_GROUP_SIZE], start, dialect)
        for alike in group_by(items, lambda item: (item.kind, item.cause)).values()
        for start in range(0, len(alike), MAX_GROUP_SIZE)
    )
    return sorted(groups, key=lambda group: group.order)


def handled_groups(items: Iterable[AttentionItem]) -> list[Handled]:
    """Snoozed ones first, and then the latest acknowledgements."""

    def handling(item: AttentionItem) -> tuple[str, str, datetime | None, datetime | None]:
        return item.acknowledged_by, item.note, item.acknowledged_at, item.snoozed_until

    groups = (Handled(Member.of(alike[0]), len(alike), *how) for how, alike in group_by(items, handling).items())
    return sorted(groups, key=lambda group: group.acknowledged_at or group.snoozed_until or group.first.since)[::-1]


def _group(items: list[AttentionItem], start: int, dialect: Dialect) -> Group:
    digest = hashlib.sha256(ascii([items[0].kind, items[0].cause, start]).encode()).hexdigest()
    to_interrupt = list(filter(remedies.can_interrupt, items))
    return Group(
        id=f"attention-{digest[:16]}",
        kind=AttentionKind(items[0].kind),
        members=tuple(map(Member.of, items)),
        to_interrupt=tuple(item.pk for item in to_interrupt),
        to_retry=tuple(item.pk for item in items if remedies.can_retry(item)),
        with_budget=tuple(item.pk for item in items if remedies.can_change_budget(item)),
        interrupts_only_subagents=all(remedies.thread_to_interrupt(item, dialect) for item in to_interrupt),
    )
