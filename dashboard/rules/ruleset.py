"""The rules in force, which judge each call once and remember the result until they change."""

import hashlib
from collections.abc import Iterable
from functools import cached_property, lru_cache
from typing import Self

from django.utils import timezone

from dashboard.rules.judging import Judgement, judge
from dashboard.store.database.prepared import Prepared, slot
from dashboard.store.models import Rule, RuleAction, ToolRequest
from dashboard.store.sessions.freezes import Freezes

MAX_REMEMBERED = 1_000

_IN_FORCE = Prepared(lambda: Rule.objects.in_force(slot("now")))


class RuleSet:
    def __init__(self, rules: Iterable[Rule]) -> None:
        self.rules = list(rules)
        self._freezes = Freezes()
        self._versions = _digest([(rule.pk, rule.version, rule.changed_at) for rule in self.rules])

    @classmethod
    def in_force(cls) -> Self:
        return cls(_IN_FORCE.models(now=timezone.now()))

    def is_frozen(self, request: ToolRequest) -> bool:
        """Whether a freeze keeps any of these rules from the call."""
        return any(rule.action == RuleAction.ALLOW for rule in self.rules) and self._freezes.cover(request)

    @cached_property
    def _without_allow_rules(self) -> "RuleSet":
        return RuleSet(rule for rule in self.rules if rule.action != RuleAction.ALLOW)

    def judge(self, request: ToolRequest) -> Judgement:
        if self.is_frozen(request):
            return self._without_allow_rules.judge(request)
        call = _digest((request.session_id, request.agent_name, request.raw_call))
        remembered = _remembered(self._versions, call)
        if not remembered:
            remembered.append(judge(self.rules, request))
        return remembered[0]


@lru_cache(maxsize=MAX_REMEMBERED)
def _remembered(rules: bytes, call: bytes) -> list[Judgement]:
    """A list for the caller to fill. The keys are digests, so that the cache does not keep whole calls alive."""
    return []


def _digest(value: object) -> bytes:
    return hashlib.sha256(ascii(value).encode()).digest()
