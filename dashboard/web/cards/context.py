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
    requests_with_chain: Collection[int] = ()
    """Empty in a transcript, where the rows above a card already show what led to the call."""

    @classmethod
    def of(cls, requests: Collection[ToolRequest]) -> "CardContext":
        return cls({request.session_id for request in requests}, {request.pk for request in requests})

    @classmethod
    def for_transcript(cls, session: Session) -> "CardContext":
        """Cached on the session object, so that all rows of one response share the queries."""
        return vars(session).setdefault("_card_context", cls([session.id]))

    @cached_property
    def policy(self) -> Policy:
        return Policy.get()

    @cached_property
    def rules(self) -> list[Rule]:
        return list(Rule.objects.in_force(timezone.now()))

    def chain(self, request: ToolRequest) -> chains.Chain | None:
        return self._chains.get(request.pk)

    def earlier_denials(self, request: ToolRequest) -> list[ToolRequest]:
        """The denials of the same call in its session, by any thread, that were made before this one was settled."""
        return [
            denied
            for denied in self._denials.get((request.session_id, request.tool_name), ())
            if denied.call_id != request.call_id and _came_before(denied, request) and _is_same_call(denied, request)
        ]

    @cached_property
    def _chains(self) -> dict[int, chains.Chain]:
        return chains.chains_of(self.requests_with_chain) if self.requests_with_chain else {}

    @cached_property
    def _denials(self) -> dict[tuple[str, str], list[ToolRequest]]:
        return chains.denials_in(self.session_ids)


def _came_before(denied: ToolRequest, request: ToolRequest) -> bool:
    return request.ended_at is None or (denied.ended_at is not None and denied.ended_at <= request.ended_at)


def _is_same_call(first: ToolRequest, second: ToolRequest) -> bool:
    return not (first.input_omitted or second.input_omitted) and _server_and_input(first) == _server_and_input(second)


def _server_and_input(request: ToolRequest) -> tuple[str, str]:
    """As JSON, because Python holds `true` and `1` to be equal."""
    return label(request.call.get("mcp_server_name")), json.dumps(request.input, sort_keys=True)
