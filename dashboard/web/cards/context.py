"""What cards need to know beyond their own requests. Each part is read once for all of them, and only if used."""

import json
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

from django.utils import timezone

from dashboard.store.approvals import chains
from dashboard.store.models import Policy, Rule, Session, ToolRequest
from dashboard.trace.fields import label


@dataclass(frozen=True)
class CardContext:
    session_ids: Collection[str]
    chained: Collection[int] = ()
    """The requests whose cards show a chain. In a transcript none does: the rows above are the chain."""

    @classmethod
    def of(cls, requests: Collection[ToolRequest]) -> "CardContext":
        return cls({request.session_id for request in requests}, {request.pk for request in requests})

    @classmethod
    def for_transcript(cls, session: Session) -> "CardContext":
        """Rows are drawn one by one, so it is kept on the session object, which each drawing reads anew."""
        return vars(session).setdefault("_briefing", cls([session.id]))

    @cached_property
    def policy(self) -> Policy:
        return Policy.get()

    @cached_property
    def rules(self) -> list[Rule]:
        return list(Rule.objects.in_force(timezone.now()))

    def chain(self, request: ToolRequest) -> chains.Chain | None:
        return self._chains.get(request.pk)

    def denials_like(self, request: ToolRequest) -> list[ToolRequest]:
        """The denials of the same call in its session, by any thread, that were made before this one was settled."""
        return [
            denied
            for denied in self._denials.get((request.session_id, request.tool_name), ())
            if denied.call_id != request.call_id and _came_before(denied, request) and _is_same_call(denied, request)
        ]

    @cached_property
    def _chains(self) -> dict[int, chains.Chain]:
        return chains.chains_of(self.chained) if self.chained else {}

    @cached_property
    def _denials(self) -> dict[tuple[str, str], list[ToolRequest]]:
        return chains.denials_in(self.session_ids)


def _came_before(denied: ToolRequest, request: ToolRequest) -> bool:
    return request.ended_at is None or (denied.ended_at is not None and denied.ended_at <= request.ended_at)


def _is_same_call(first: ToolRequest, second: ToolRequest) -> bool:
    return not (first.input_omitted or second.input_omitted) and _identity(first) == _identity(second)


def _identity(request: ToolRequest) -> tuple[str, str]:
    """As JSON, because Python holds `true` and `1` to be equal."""
    return label(request.call.get("mcp_server_name")), json.dumps(request.input, sort_keys=True)
