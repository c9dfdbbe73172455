"""What cards need to know beyond their own requests. Each part is read once for all of them, and only if used."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

from dashboard.rules.ruleset import RuleSet
from dashboard.store.approvals import chains, precedents
from dashboard.store.approvals.precedents import Precedent
from dashboard.store.database.prepared import Prepared, slots
from dashboard.store.long_json import defer_long, with_long
from dashboard.store.models import Policy, RequestState, Session, ToolRequest
from dashboard.store.sessions.context import SessionContext, contexts_of
from dashboard.trace.requests import Kind
from dashboard.web.cards.files import NamedFile, named_files

_PENDING = Prepared(
    lambda: defer_long(ToolRequest.objects.filter(session__in=slots("ids"), state=RequestState.PENDING))
)


@dataclass(frozen=True)
class CardContext:
    session_ids: Collection[str]
    requests: Collection[ToolRequest] = ()
    """Empty in a transcript, whose cards have no chain: the rows above them already show what led to the call."""

    @classmethod
    def of(cls, requests: Collection[ToolRequest]) -> "CardContext":
        return cls({request.session_id for request in requests}, requests)

    @classmethod
    def for_transcript(cls, session: Session) -> "CardContext":
        """Cached on the session object, so that all rows of one response share the queries."""
        return vars(session).setdefault("_card_context", cls([session.id]))

    @cached_property
    def policy(self) -> Policy:
        return Policy.get()

    @cached_property
    def rules(self) -> RuleSet:
        return RuleSet.in_force().for_sessions(self.session_ids)

    @cached_property
    def session_contexts(self) -> dict[str, SessionContext]:
        """Empty in a transcript, whose header says the same."""
        return contexts_of(self.session_ids) if self.requests else {}

    @cached_property
    def precedents(self) -> dict[str, Precedent]:
        return precedents.by_fingerprint([request.fingerprint for request in self._undecided])

    @cached_property
    def files(self) -> dict[int, list[NamedFile]]:
        return named_files({request: self.rules.judge(with_long(request)) for request in self._undecided})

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
        return chains.chains_of([request.pk for request in self.requests]) if self.requests else {}

    @cached_property
    def _undecided(self) -> list[ToolRequest]:
        requests = self.requests or _PENDING.models(ids=self.session_ids)
        return [each for each in requests if each.state == RequestState.PENDING and each.kind == Kind.CONFIRMATION]

    @cached_property
    def _denials(self) -> dict[tuple[str, str], list[ToolRequest]]:
        return chains.denials_in(self.session_ids)


def _came_before(denied: ToolRequest, request: ToolRequest) -> bool:
    return request.ended_at is None or (denied.ended_at is not None and denied.ended_at <= request.ended_at)


def _is_same_call(first: ToolRequest, second: ToolRequest) -> bool:
    return bool(first.fingerprint) and first.fingerprint == second.fingerprint
