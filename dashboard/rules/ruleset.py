"""The rules in force, which judge each call once and remember the result until they change."""

import hashlib
from collections.abc import Collection, Iterable
from functools import cached_property, lru_cache
from typing import Self

from django.utils import timezone

from dashboard.rules.judging import Judgement, judge
from dashboard.rules.requirements import Requirement
from dashboard.rules.shell.parsing import MAX_SCRIPT_LENGTH
from dashboard.store.approvals.approvers import approvers_by_group
from dashboard.store.database.prepared import Prepared, slot
from dashboard.store.models import Rule, RuleAction, ToolRequest
from dashboard.store.sessions.context import SessionContext, contexts_of
from dashboard.store.sessions.freezes import Freezes
from dashboard.trace.requests import Kind

MAX_REMEMBERED = 1_000

_NO_CONTEXT = SessionContext()
_IN_FORCE = Prepared(lambda: Rule.objects.in_force(slot("now")))


class RuleSet:
    def __init__(self, rules: Iterable[Rule]) -> None:
        self.rules = list(rules)
        self._freezes = Freezes()
        self._versions = _digest([(rule.pk, rule.version, rule.changed_at) for rule in self.rules])
        self._needs_context = any(rule.needs_context for rule in self.rules)
        self.has_requirements = any(rule.has_requirement for rule in self.rules)
        self._contexts: dict[str, SessionContext] = {}

    @classmethod
    def in_force(cls) -> Self:
        return cls(_IN_FORCE.models(now=timezone.now()))

    def is_frozen(self, request: ToolRequest) -> bool:
        """Whether a freeze keeps any of these rules from the call."""
        return any(rule.action == RuleAction.ALLOW for rule in self.rules) and self._freezes.cover(request)

    @cached_property
    def _without_allow_rules(self) -> "RuleSet":
        return RuleSet(rule for rule in self.rules if rule.action != RuleAction.ALLOW)

    def for_sessions(self, session_ids: Collection[str]) -> Self:
        """Reads in one go what the rules need to know of these sessions, if anything."""
        if self._needs_context and (unread := set(session_ids) - self._contexts.keys()):
            self._contexts |= contexts_of(unread)
        return self

    def context(self, session_id: str) -> SessionContext:
        """Empty if no rule depends on it."""
        return self.for_sessions([session_id])._contexts.get(session_id, _NO_CONTEXT)

    def judge(self, request: ToolRequest) -> Judgement:
        if self.is_frozen(request):
            return self._without_allow_rules.judge(request)
        context = self.context(request.session_id)
        call = _digest((request.session_id, request.agent_name, request.raw_call, context.for_rules))
        if remembered := _remembered(self._versions, call):
            return remembered[0]
        judgement = judge(self.rules, request, context)
        # A judgement holds its script. One that is too long to parse is quick to judge again.
        if all(len(command.text) <= MAX_SCRIPT_LENGTH for command, _ in judgement.commands):
            remembered.append(judgement)
        return judgement

    def requirements(self, request: ToolRequest) -> list[Requirement]:
        """All must be met before the call is approved. With none, any approver may approve it alone."""
        if not (self.has_requirements and (requiring := self.judge(request).requiring)) or _was_confirmed(request):
            return []
        return [Requirement(rule, self._approvers[rule.group], request.approvals) for rule in requiring]

    @cached_property
    def _approvers(self) -> dict[str, dict[int, str]]:
        return approvers_by_group()


def _was_confirmed(request: ToolRequest) -> bool:
    """A custom tool's result needs no second round of approvals after the call's own."""
    if request.kind != Kind.RESULT:
        return False
    of_call = ToolRequest.objects.filter(session_id=request.session_id, call_id=request.call_id)
    return any(each.result == "allow" for each in of_call.filter(kind=Kind.CONFIRMATION).defer("raw_call"))


@lru_cache(maxsize=MAX_REMEMBERED)
def _remembered(rules: bytes, call: bytes) -> list[Judgement]:
    """A list for the caller to fill. The keys are digests, so that the cache does not keep whole calls alive."""
    return []


def _digest(value: object) -> bytes:
    return hashlib.sha256(ascii(value).encode()).digest()
