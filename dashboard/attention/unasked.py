"""Finds calls that a deny rule covers, and that ran because their agent's policy does not ask."""

from collections.abc import Iterable

from dashboard.attention.findings import Finding, quote_call
from dashboard.rules import globs
from dashboard.rules.judging import Verdict, judge, may_concern, shell_field, unquoted
from dashboard.store.attention import evidence
from dashboard.store.attention.evidence import NewCall
from dashboard.store.models import AttentionKind, Rule, RuleAction, ToolRequest
from dashboard.trace.events import PRIMARY, Event
from dashboard.trace.fields import Json, label, to_stamp


class DenyRules:
    def __init__(self, rules: Iterable[Rule]) -> None:
        self._rules = [(rule, to_stamp(rule.changed_at)) for rule in rules if rule.action == RuleAction.DENY]

    def finding(self, new: NewCall, call: Json) -> Finding | None:
        if not self._rules or call.get("evaluated_permission") != "allow":
            return None
        if not (rules := self._that_may_cover(new, call)):
            return None
        agent_name = evidence.agent_name(new.session_id, new.thread_id)
        request = ToolRequest(
            session_id=new.session_id,
            call_id=new.event_id,
            thread_id=new.thread_id,
            agent_name=agent_name,
            tool_name=label(call.get("name")),
            raw_call=new.raw,
        )
        found = judge(rules, request).finding
        if found.verdict is not Verdict.DENY or found.rule is None:
            return None
        ran = f"{agent_name or 'An agent'} ran {quote_call(Event.read(PRIMARY, call))}"
        return Finding(
            AttentionKind.UNASKED,
            new.session_id,
            new.event_id,
            f"{ran} without asking, though the rule “{found.rule.name}” denies it.",
            new.position,
            cause=f"rule {found.rule.pk}",
            thread_id=new.thread_id,
            event_id=new.event_id,
        )

    def _that_may_cover(self, new: NewCall, call: Json) -> list[Rule]:
        """Parsing a script costs more than storing it, so it is parsed only if it mentions a rule's program."""
        tool, field = label(call.get("name")), shell_field(call.get("input"))
        script = unquoted(call["input"][field]) if field else ""
        return [
            rule
            for rule, changed in self._rules
            if changed <= new.position and may_concern(rule, field, script) and globs.matches(rule.tool, tool)
        ]
