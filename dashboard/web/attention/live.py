"""Draws the section, for the inbox or for one session, and keeps it current."""

import zlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from django.http import HttpRequest
from django.middleware.csrf import get_token
from django.template.loader import render_to_string
from django.utils import timezone

from dashboard.actions.permissions import Permission, may
from dashboard.actions.remote import writes
from dashboard.runtime import bus
from dashboard.store.attention import queries
from dashboard.store.models import AttentionItem, AttentionKind
from dashboard.store.sessions.scope import Scope
from dashboard.web.attention.groups import Group, Handled, handled_groups, open_groups
from dashboard.web.common.scope import ScopedFilterForm
from dashboard.web.live import swaps
from dashboard.web.live.views import Update, View, read_held

MAX_ROWS = 100
MAX_HANDLED_ROWS = 50

Cursor = tuple[tuple[str, int], ...]
"""The id of each part that the page holds, with a checksum of what it was drawn from."""


class Section(NamedTuple):
    groups: list[Group]
    handled: list[Handled]
    open_count: int
    denied_by_deadline: int
    """The session's calls. It is 0 while a row says so."""

    @property
    def unlisted(self) -> int:
        return self.open_count - sum(len(group.members) for group in self.groups)

    @property
    def cursor(self) -> Cursor:
        parts = {"heading": self.open_count, "footer": (self.unlisted, self.handled, self.denied_by_deadline)}
        drawn_from = parts | {group.id: group for group in self.groups}
        return tuple(sorted((part, zlib.crc32(ascii(value).encode())) for part, value in drawn_from.items()))


@dataclass(frozen=True)
class AttentionView(View[Cursor, Section]):
    """Its feed's timer is what ends a snooze."""

    can_decide: bool
    session_id: str = ""
    address: str = ""
    """The inbox's query string, of which the environment and the metadata count."""
    can_purge: bool = False

    name = input_name = "attention"
    pause = 0.4
    topics = (bus.ATTENTION,)

    def read_cursor(self, value: Any) -> Cursor:
        _ = self._scope  # Refuses a bad address now, not in the feed.
        return read_held(value, str)

    def head(self) -> Section:
        items = queries.of_session(self.session_id) if self.session_id else queries.current(self._scope)
        now = timezone.now()

        def is_handled(item: AttentionItem) -> bool:
            return bool(item.acknowledged_at or (item.snoozed_until and item.snoozed_until > now))

        still_open = [item for item in items if not is_handled(item)]
        groups = open_groups(still_open, writes.dialect()) if still_open else []
        handled = handled_groups(filter(is_handled, items))
        counts_denials = self.session_id and all(group.kind != AttentionKind.EXPIRED for group in groups)
        denied = queries.denied_by_deadline(self.session_id) if counts_denials else 0
        return Section(groups[:MAX_ROWS], handled[:MAX_HANDLED_ROWS], len(still_open), denied)

    def since(self, cursor: Cursor, head: Section) -> Update[Cursor]:
        latest, context = head.cursor, self._context(head)
        changed = {part for part, _ in set(latest) - set(cursor)}
        html = [swaps.remove(part) for part in dict(cursor).keys() - dict(latest).keys()]
        html += [
            swaps.upsert(render_to_string("attention/row.html", context | {"group": group}), into="attention-rows")
            for group in head.groups
            if group.id in changed
        ]
        html += [
            swaps.morph(render_to_string(f"attention/{part}.html", context)) for part in changed & {"heading", "footer"}
        ]
        return Update(html, latest)

    def page_context(self, request: HttpRequest) -> dict[str, str]:
        section = self.head()
        of_person = {"csrf_token": get_token(request), "can_purge": may(request.user, Permission.PURGE)}
        html = render_to_string("attention/section.html", self._context(section) | of_person)
        return {"attention": html, "attention_subscription": self.subscription(section.cursor)}

    @cached_property
    def _scope(self) -> Scope:
        return ScopedFilterForm.at(self.address).scope

    def _context(self, section: Section) -> dict[str, Any]:
        return {
            "section": section,
            "can_decide": self.can_decide,
            "can_purge": self.can_purge,
            "in_session": bool(self.session_id),
        }
