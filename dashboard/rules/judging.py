"""What the rules say of one call. Deny beats ask, and ask beats allow."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

from dashboard.rules import globs
from dashboard.store.models import Rule, RuleAction, ToolRequest
from dashboard.trace.decoding import is_deeper_than
from dashboard.trace.fields import encode, label, mapping

logger = logging.getLogger(__name__)

MAX_INPUT_DEPTH = 100
"""No rule allows an input that is nested deeper. It is well below the depth at which parsing leaves values as text."""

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
    try:
        for fit in _fits(rule, request):
            if fit is Fit.NO:
                return None
            in_doubt = in_doubt or fit is Fit.DOUBTFUL
    except Exception:
        # An agent writes the input, so no input may stop the rules, a backtest or a card.
        logger.exception("Rule %s cannot judge the call %s, so a person decides", rule.pk, request.call_id)
        in_doubt = True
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
        elif is_deeper_than(MAX_INPUT_DEPTH, given[field]):
            yield Fit.DOUBTFUL
        else:
            value, spellings = given[field], {glob, glob.strip()}  # A stray space must not switch a rule off.
            yield max(
                _allowing_fit(each, value, field) if allows else _forbidding_fit(each, value) for each in spellings
            )
    if allows and is_deeper_than(MAX_INPUT_DEPTH, request.input):
        yield Fit.DOUBTFUL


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
