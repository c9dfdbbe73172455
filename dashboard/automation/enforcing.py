"""Applies the rules and the deadline to the calls that are known to wait upstream."""

import logging
import re
from collections import Counter
from collections.abc import Iterable
from copy import copy

from django.db.models import Count, QuerySet
from django.utils import timezone

from dashboard.actions import decisions
from dashboard.actions.errors import Conflict
from dashboard.rules.judging import Verdict
from dashboard.rules.ruleset import RuleSet
from dashboard.runtime.outages import is_outage
from dashboard.store.approvals import requests
from dashboard.store.audit import Actor
from dashboard.store.database.prepared import Prepared, slot, slots
from dashboard.store.database.transactions import writing
from dashboard.store.models import AuditEntry, Policy, RequestState, Rule, ToolRequest
from dashboard.store.sessions.freezes import Freezes
from dashboard.trace.requests import Kind

logger = logging.getLogger(__name__)

DEADLINE = Actor("deadline", "the deadline")


def _waiting() -> QuerySet[ToolRequest]:
    """A follower's pending requests that nobody holds, in sessions whose stored log is complete and current."""
    pending = ToolRequest.objects.filter(state=RequestState.PENDING, due_at__isnull=False, held_by="")
    current = pending.filter(session__follower=slot("follower"), session__behind_since=None, session__imported=False)
    return current.defer("raw_call").order_by("opened_at")


_WAITING = Prepared(lambda: _waiting().values_list("pk", "agent_name", "session_id"))
_WAITING_BY_KEY = Prepared(lambda: _waiting().filter(pk__in=slots("keys", "bigint")))


class Enforcer:
    """Remembers which requests it has left to people, until they, their context, a rule or a freeze changes."""

    def __init__(self, follower: str) -> None:
        self._follower = follower
        self._versions: list[tuple[int, int]] = []
        self._freeze_ids: list[int] = []
        self._left_to_people: set[tuple[int, str, object]] = set()
        self._logged: set[int] = set()

    def enforce(self) -> None:
        rule_set, policy = RuleSet.in_force(), Policy.get()
        rules = rule_set.rules
        if not rules and not policy.deadline_seconds:
            return
        versions, freeze_ids = _versions(rules), [freeze.pk for freeze in Freezes().all]
        left_to_people = self._left_to_people if (versions, freeze_ids) == (self._versions, self._freeze_ids) else set()
        self._versions, self._freeze_ids, self._left_to_people = versions, freeze_ids, set()
        rows = _WAITING.rows(follower=self._follower)
        rule_set.for_sessions({session_id for _, _, session_id in rows})
        listed = {(pk, agent, rule_set.context(session_id).for_rules) for pk, agent, session_id in rows}
        if not policy.deadline_seconds:  # With no deadline, only new requests need to be loaded.
            self._left_to_people = left_to_people & listed
            listed -= left_to_people
        waiting = _WAITING_BY_KEY.models(follower=self._follower, keys=[pk for pk, _, _ in listed]) if listed else []
        for request in map(copy, waiting):  # The call is read on first use, and is freed with the copy.
            seen = request.pk, request.agent_name, rule_set.context(request.session_id).for_rules
            # A decision that could not be delivered is for a person to look at, not for a rule to repeat.
            is_new = seen not in left_to_people and request.kind == Kind.CONFIRMATION and not request.decider_type
            try:
                if not (is_new and _apply_rules(rules, request)):
                    self._left_to_people.add(seen)
                    _apply_deadline(policy, request)
            except Conflict:
                continue  # A person decided, held or froze it first.
            except Exception as error:
                if is_outage(error):
                    raise
                self._left_to_people.add(seen)
                if request.pk not in self._logged:  # The deadline tries again each second.
                    self._logged.add(request.pk)
                    logger.exception("Cannot decide the call %s, so it waits for a person", request.call_id)


def decisions_by_rule() -> Counter[int]:
    """How often each rule has decided. An entry's `actor_detail` is "rule ID version N" for each of its rules."""
    entries = AuditEntry.objects.filter(action="request.decided", actor_type="rule")
    counts: Counter[int] = Counter()
    for detail, count in entries.values_list("actor_detail").annotate(Count("pk")):
        counts.update({int(pk): count for pk in re.findall(r"rule (\d+)", detail)})
    return counts


def _versions(rules: Iterable[Rule]) -> list[tuple[int, int]]:
    return [(rule.pk, rule.version) for rule in rules]


def _apply_rules(rules: list[Rule], request: ToolRequest) -> bool:
    """Returns False if the rules leave the request to a person."""
    judgement = RuleSet(rules).judge(request)
    rule, verdict = judgement.finding.rule, judgement.finding.verdict
    if rule is None or verdict is Verdict.PERSON:
        requests.admit_now(request)
        return False
    # One rule is enough to deny a call, but it can take several to allow one.
    covering = [finding.rule for _, finding in judgement.commands if finding.rule and verdict is Verdict.ALLOW]
    deciding = dict.fromkeys(covering or [rule])
    versions = ", ".join(f"rule {each.pk} version {each.version}" for each in deciding)
    actor = Actor("rule", ", ".join(each.name for each in deciding), versions)
    reason = (rule.reason or f'Denied by the rule "{rule.name}".') if verdict is Verdict.DENY else ""
    with writing():
        # While we were judging, this rule may have been changed or paused, or one that beats it added.
        if _versions(Rule.objects.in_force(timezone.now())) == _versions(rules):
            decisions.decide(actor, request.session_id, request.call_id, verdict.value, reason)
    return True


def _apply_deadline(policy: Policy, request: ToolRequest) -> None:
    deadline = policy.deadline_of(request)
    if deadline is None or deadline > policy.counted_until:
        return
    reason = policy.deadline_reason or (
        f"Nobody answered within {policy.deadline_seconds} seconds, so this call was not run. It was not judged unsafe."
    )
    if request.kind == Kind.CONFIRMATION:
        decisions.decide(DEADLINE, request.session_id, request.call_id, "deny", reason)
    else:
        decisions.answer(DEADLINE, request.session_id, request.call_id, reason, is_error=True)
