"""A short record of each call that waits: enough to filter, group and count them without drawing their cards."""

from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple

from django.db.models.functions import Length

from dashboard.rules.requirements import can_advance
from dashboard.rules.ruleset import RuleSet
from dashboard.store.database.prepared import Prepared, slots
from dashboard.store.models import RequestState, ToolRequest
from dashboard.store.models.sessions import EVENTS_AT_ONCE
from dashboard.store.sessions.context import SessionContext, contexts_of
from dashboard.store.sessions.listing import by_id
from dashboard.trace.fields import to_stamp
from dashboard.trace.requests import Kind
from dashboard.trace.secrets import mask
from dashboard.web.cards.cards import MAX_SIZE_IN_LIST
from dashboard.web.common.participants import Speaker
from dashboard.web.text.tool_input import summarize_input

_COLUMNS = "opened_at", "state", "session_id", "thread_id", "agent_name", "tool_name", "kind", "fingerprint", "held_by"
_INBOX = Prepared(lambda: ToolRequest.objects.inbox().only(*_COLUMNS))
_SHORT_CALLS = Prepared(
    lambda: (
        ToolRequest.objects.alias(size=Length("raw_call"))
        .filter(pk__in=slots("pks", "bigint"), size__lte=MAX_SIZE_IN_LIST)
        .only("raw_call")
    )
)


class WaitingCall(NamedTuple):
    pk: int
    opened_at: datetime
    is_pending: bool
    """False while a decision on it is being sent."""
    is_held: bool
    session_id: str
    session_name: str
    agent: str
    tool: str
    fingerprint: str
    """Equal for identical calls that can be decided together."""
    context: SessionContext
    is_for_approver: bool
    """The person whom the page's filter names, if any, can act on it."""

    @property
    def position(self) -> tuple[int, int]:
        """Its place in the inbox's order."""
        return to_stamp(self.opened_at), self.pk

    @property
    def speaker(self) -> Speaker:
        return Speaker(self.agent)


def waiting_calls(approver: str = "") -> list[WaitingCall]:
    """The whole inbox, oldest first."""
    rows = _INBOX.models()
    sessions = by_id({row.session_id for row in rows})
    contexts = contexts_of(sessions) if sessions else {}
    for_others = _for_others(approver, sessions) if approver else set()
    return [
        WaitingCall(
            pk=row.pk,
            opened_at=row.opened_at,
            is_pending=row.state == RequestState.PENDING,
            is_held=bool(row.held_by),
            session_id=row.session_id,
            session_name=session.name,
            agent=row.agent_name or ("Subagent" if row.thread_id else session.agent_name or "Coordinator"),
            tool=row.tool_name,
            fingerprint=(row.kind != Kind.RESULT and not row.held_by and row.fingerprint) or str(row.pk),
            context=contexts[row.session_id],
            is_for_approver=row.pk not in for_others,
        )
        for row in rows
        if (session := sessions.get(row.session_id))
    ]


def _for_others(approver: str, session_ids: Collection[str]) -> set[int]:
    """The calls that someone else holds, or that wait for other people's approval."""
    rules = RuleSet.in_force().for_sessions(session_ids)
    return {
        request.pk
        for request in ToolRequest.objects.inbox().order_by().iterator(EVENTS_AT_ONCE)
        if request.held_by not in ("", approver) or not can_advance(approver, rules.requirements(request))
    }


def summaries_of(pks: list[int]) -> dict[int, str]:
    """What each call does, in one line. Leaves out those that are too large to list."""
    return {
        request.pk: summarize_input(mask(request.input)) or "No input"
        for request in _SHORT_CALLS.models(pks=pks)
        if not request.input_omitted
    }
