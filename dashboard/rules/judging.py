"""What the rules say of one call. Deny beats ask, and ask beats allow."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

from dashboard.rules import globs
from dashboard.store.models import Rule, RuleAction, ToolRequest
from dashboard.trace.fields import encode, label, mapping

_BUILT_IN_TOOLS = ("bash", "edit", "glob", "grep", "read", "web_fetch", "web_search", "write")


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
    return strongest(_verdict(rule, request) for rule in rules)


def strongest(verdicts: Iterable[Verdict | None]) -> Verdict | None:
    return min(filter(None, verdicts), key=_precedence, default=None)


def as_text(value: Any) -> str:
    """What a glob is matched against."""
    return value if isinstance(value, str) else encode(value)


def _precedence(verdict: Verdict) -> int:
    # An allow rule that only nearly fits takes nothing from one that does.
    if verdict.in_doubt and verdict.rule.action == RuleAction.ALLOW:
        return 3
    return [RuleAction.DENY, RuleAction.ASK, RuleAction.ALLOW].index(RuleAction(verdict.action))


def _verdict(rule: Rule, request: ToolRequest) -> Verdict | None:
    in_doubt = False
    for fit in _fits(rule, request):
        if fit is Fit.NO:
            return None
        in_doubt = in_doubt or fit is Fit.DOUBTFUL
    return Verdict(RuleAction.ASK if in_doubt else rule.action, rule, in_doubt)


def _fits(rule: Rule, request: ToolRequest) -> Iterator[Fit]:
    yield _sure(rule.session_id in ("", request.session_id))
    yield _sure(globs.matches(rule.tool, request.tool_name))
    allows = rule.action == RuleAction.ALLOW
    server = label(request.call.get("mcp_server_name"))
    if rule.mcp_server:
        yield _sure(bool(server) and globs.matches(rule.mcp_server, server))
    elif allows and server and rule.tool != "*" and request.tool_name in _BUILT_IN_TOOLS:
        yield Fit.DOUBTFUL  # Whoever allows `read` means the built-in tool, and a server chooses its own names.
    if rule.agent not in ("", "*"):
        # A call can arrive before its thread's agent is known.
        yield _sure(globs.matches(rule.agent, request.agent_name)) if request.agent_name else Fit.DOUBTFUL
    if request.input_omitted:
        yield Fit.DOUBTFUL if allows or rule.input else Fit.YES
        return
    given = mapping(request.input)
    for field, glob in rule.input.items():
        if field not in given:
            yield Fit.NO
        else:
            value, spellings = given[field], {glob, glob.strip()}  # A stray space must not switch a rule off.
            yield max(
                _allowing_fit(each, value, field) if allows else _forbidding_fit(each, value) for each in spellings
            )


def _allowing_fit(glob: str, value: Any, field: str) -> Fit:
    text = as_text(value)
    if not globs.matches(glob, text):
        return Fit.NO
    if isinstance(value, dict | list):
        return Fit.YES if glob == "*" or not globs.has_wildcard(glob) else Fit.DOUBTFUL
    return Fit.YES if globs.vouches_for(glob, text, field) else Fit.DOUBTFUL


def _forbidding_fit(glob: str, value: Any) -> Fit:
    if globs.matches(glob, as_text(value)):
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
            yield as_text(value)


def _sure(fits: bool) -> Fit:
    return Fit.YES if fits else Fit.NO
