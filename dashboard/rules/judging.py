"""What the rules say of one call. Deny beats ask, and ask beats allow."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

from dashboard.rules import globs
from dashboard.store.models import Rule, RuleAction, ToolRequest
from dashboard.trace.fields import encode, label, mapping


class Fit(IntEnum):
    NO = 0
    DOUBTFUL = 1
    YES = 2


@dataclass(frozen=True)
class Verdict:
    action: str
    rule: Rule
    in_doubt: bool = False
    """The rule may or may not mean this call, so a person is asked."""


def judge(rules: Iterable[Rule], request: ToolRequest) -> Verdict | None:
    """None if no rule comes near the call. It does not look at whether a rule is on, or has expired."""
    verdicts = [verdict for rule in rules if (verdict := _verdict(rule, request))]
    return min(verdicts, key=_precedence, default=None)


def _precedence(verdict: Verdict) -> int:
    # An allow rule that only nearly fits takes nothing from one that does.
    if verdict.in_doubt and verdict.rule.action == RuleAction.ALLOW:
        return 3
    return [RuleAction.DENY, RuleAction.ASK, RuleAction.ALLOW].index(RuleAction(verdict.action))


def _verdict(rule: Rule, request: ToolRequest) -> Verdict | None:
    fit = min(_fits(rule, request))
    if fit is Fit.NO:
        return None
    return Verdict(rule.action, rule) if fit is Fit.YES else Verdict(RuleAction.ASK, rule, in_doubt=True)


def _fits(rule: Rule, request: ToolRequest) -> Iterator[Fit]:
    yield _sure(rule.session_id in ("", request.session_id))
    yield _sure(globs.matches(rule.tool, request.tool_name))
    if rule.mcp_server:
        server = label(request.call.get("mcp_server_name"))
        yield _sure(bool(server) and globs.matches(rule.mcp_server, server))
    if rule.agent not in ("", "*"):
        # A call can arrive before its thread's agent is known.
        yield _sure(globs.matches(rule.agent, request.agent_name)) if request.agent_name else Fit.DOUBTFUL
    allows = rule.action == RuleAction.ALLOW
    if request.input_omitted:
        yield Fit.DOUBTFUL if allows or rule.input else Fit.YES
        return
    given = mapping(request.input)
    for field, glob in rule.input.items():
        if field not in given:
            yield Fit.NO
        else:
            yield _allowing_fit(glob, given[field], field) if allows else _forbidding_fit(glob, given[field])


def _allowing_fit(glob: str, value: Any, field: str) -> Fit:
    text = _as_text(value)
    if not globs.matches(glob, text):
        return Fit.NO
    if isinstance(value, dict | list):
        return Fit.YES if glob in ("*", text) else Fit.DOUBTFUL
    return Fit.YES if globs.vouches_for(glob, text, field) else Fit.DOUBTFUL


def _forbidding_fit(glob: str, value: Any) -> Fit:
    if globs.matches(glob, _as_text(value)):
        return Fit.YES
    return Fit.DOUBTFUL if any(globs.may_hide(glob, text) for text in _texts(value)) else Fit.NO


def _texts(value: Any) -> Iterator[str]:
    """Every text in a value. A list of texts may be a command's arguments, so it is also read as one."""
    pending = [value]
    while pending:
        value = pending.pop()
        if isinstance(value, dict):
            pending += value.values()
        elif isinstance(value, list):
            pending += value
            yield " ".join(item for item in value if isinstance(item, str))
        else:
            yield _as_text(value)


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else encode(value)


def _sure(fits: bool) -> Fit:
    return Fit.YES if fits else Fit.NO
