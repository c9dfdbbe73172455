"""Applies the rules and the deadline to the calls that are known to wait upstream."""

from contextlib import suppress
from datetime import datetime

from django.utils import timezone

from dashboard.actions import decisions
from dashboard.actions.errors import Conflict
from dashboard.rules.judging import Verdict, judge
from dashboard.store import requests
from dashboard.store.audit import Actor
from dashboard.store.models import Policy, RequestState, Rule, RuleAction, ToolRequest
from dashboard.store.transactions import writing
from dashboard.trace.requests import Kind

DEADLINE = Actor("deadline", "the deadline")


class Enforcer:
    """Remembers which requests it has left to people, until they or the rules change."""

    def __init__(self, follower: str) -> None:
        self._follower = follower
        self._versions: list[tuple[int, int]] = []
        self._left: set[tuple[int, str]] = set()

    def enforce(self) -> None:
        now = timezone.now()
        rules, policy = list(Rule.objects.in_force(now)), Policy.get()
        if not rules and not policy.deadline_seconds:
            return
        versions = [(rule.pk, rule.version) for rule in rules]
        left = self._left if versions == self._versions else set()
        self._versions, self._left = versions, set()
        for request in self._waiting():
            seen = request.pk, request.agent_name
            # A decision that could not be delivered is for a person to look at, not for a rule to repeat.
            is_news = seen not in left and request.kind == Kind.CONFIRMATION and not request.decider_type
            with suppress(Conflict):  # A person was quicker.
                if not (is_news and _apply(judge(rules, request), request)):
                    self._left.add(seen)
                    _expire(policy, request, now)

    def _waiting(self) -> list[ToolRequest]:
        """Not in history that is still being read, and not in a session that has moved on since we last read it."""
        pending = ToolRequest.objects.filter(state=RequestState.PENDING, due_at__isnull=False)
        current = pending.filter(session__follower=self._follower, session__behind_since=None, session__imported=False)
        return list(current.defer("raw_call").order_by("opened_at"))


def _apply(verdict: Verdict | None, request: ToolRequest) -> bool:
    """Returns whether that decided the request."""
    if verdict is None or verdict.action == RuleAction.ASK:
        requests.admit_now(request)
        return False
    rule = verdict.rule
    actor = Actor("rule", rule.name, f"rule {rule.pk} version {rule.version}")
    reason = (rule.reason or f'Denied by the rule "{rule.name}".') if verdict.action == RuleAction.DENY else ""
    with writing():
        # The rule may have been changed or paused while we were judging.
        if Rule.objects.in_force(timezone.now()).filter(pk=rule.pk, version=rule.version).exists():
            decisions.decide(actor, request.session_id, request.call_id, verdict.action, reason)
    return True


def _expire(policy: Policy, request: ToolRequest, now: datetime) -> None:
    deadline = policy.deadline_of(request)
    if deadline is None or deadline > now:
        return
    reason = policy.deadline_reason or (
        f"Nobody answered within {policy.deadline_seconds} seconds, so this call was not run. It was not judged unsafe."
    )
    if request.kind == Kind.CONFIRMATION:
        decisions.decide(DEADLINE, request.session_id, request.call_id, "deny", reason)
    else:
        decisions.answer(DEADLINE, request.session_id, request.call_id, reason, is_error=True)
