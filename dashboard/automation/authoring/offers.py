"""The rules that would let a waiting call through next time, and what else they would allow."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum

from django.utils.text import Truncator

from dashboard.actions.rules import MAX_NAME_LENGTH, Draft
from dashboard.automation.authoring.backtest import human_result, newest
from dashboard.automation.authoring.drafting import draft_from, glob_for
from dashboard.rules import globs
from dashboard.rules.judging import Judgement, Verdict, judge, shell_field
from dashboard.store.models import RequestState, Rule, RuleAction, ToolRequest
from dashboard.store.sessions.context import context_of
from dashboard.store.sessions.freezes import Freezes
from dashboard.trace.fields import mapping, storable
from dashboard.trace.requests import Kind
from dashboard.trace.secrets import secrets_in

MAX_DRAFTS = 12

# The fields that say what a built-in tool acts on. A draft leaves the others, such as a file's content, open.
_TARGET_FIELDS = {
    "read": {"file_path", "path"},
    "write": {"file_path", "path"},
    "edit": {"file_path", "path"},
    "glob": {"path", "pattern"},
    "grep": {"path"},
    "web_fetch": {"url"},
    "web_search": set(),
}
_SITE = re.compile(r"https?://[\w.:-]+/")


class Scope(StrEnum):
    SESSION = "session"
    AGENT = "agent"
    ENVIRONMENT = "environment"
    ALWAYS = "always"


class NoRuleHelps(Exception):
    """Its text says why."""


@dataclass
class Effect:
    """The stored calls that new rules would allow, and that today's rules do not."""

    tested: int = 0
    allowed: int = 0
    denied: list[ToolRequest] = field(default_factory=list)
    """A person denied these."""
    waiting: list[ToolRequest] = field(default_factory=list)


def drafts_for(request: ToolRequest, rules: Sequence[Rule], scope: Scope) -> list[Draft]:
    """The rules to add to `rules`, so that they allow this call. Raises NoRuleHelps."""
    judgement = judge(rules, request)
    _check_that_a_rule_can_help(judgement)
    if secrets_in(request.input):
        raise NoRuleHelps("This call holds a credential, which a rule would keep and show.")
    exact, left_out = draft_from(request)
    base = replace(
        exact,
        action=RuleAction.ALLOW.value,
        agent=exact.agent if scope is Scope.AGENT else "",
        session_id=request.session_id if scope is Scope.SESSION else "",
        environment=globs.literal(context_of(request.session_id).environment) if scope is Scope.ENVIRONMENT else "",
        reason="",
    )
    is_built_in = not exact.mcp_server
    if is_built_in and request.tool_name == "bash" and judgement.commands:
        candidates = [_for_commands(base, request, judgement)]
    else:
        candidates = [] if left_out else [[_named(base, request.tool_name)]]
        targets = _TARGET_FIELDS.get(request.tool_name) if is_built_in else None
        if targets is not None and targets.isdisjoint(left_out):
            candidates.insert(0, [_for_target(base, request, targets)])
    for drafts in candidates:
        if judge([*rules, *(draft.checked() for draft in drafts)], request).finding.verdict is Verdict.ALLOW:
            return drafts
    raise NoRuleHelps("No narrow rule would cover this call.")


def effect_of(added: Sequence[Rule], rules: Sequence[Rule], source: ToolRequest, scope: Scope) -> Effect:
    """Tests the newest other calls of the same tool, within the scope."""
    within = {
        Scope.SESSION: {"session_id": source.session_id},
        Scope.AGENT: {"agent_name": source.agent_name},
        Scope.ENVIRONMENT: {"session__environment_id": context_of(source.session_id).environment_id},
    }
    calls = ToolRequest.objects.filter(kind=Kind.CONFIRMATION, tool_name=source.tool_name, **within.get(scope, {}))
    others, effect = calls.exclude(pk=source.pk), Effect()

    def is_newly_allowed(request: ToolRequest) -> bool:
        return _allow([*added, *rules], request) and not _allow(rules, request)

    for request in newest(others):
        effect.tested += 1
        if is_newly_allowed(request):
            effect.allowed += 1
            if human_result(request) == "deny":
                effect.denied.append(request)
    waiting = others.filter(state=RequestState.PENDING, decider_type="", held_by="", session__imported=False)
    freezes = Freezes()
    effect.waiting = [each for each in newest(waiting) if is_newly_allowed(each) and not freezes.cover(each)]
    return effect


def _allow(rules: Sequence[Rule], request: ToolRequest) -> bool:
    return bool(rules) and judge(rules, request).finding.verdict is Verdict.ALLOW


def _check_that_a_rule_can_help(judgement: Judgement) -> None:
    if judgement.finding.verdict is Verdict.ALLOW:
        raise NoRuleHelps("The rules already allow this call.")
    for finding in (judgement.finding, *(finding for _, finding in judgement.commands)):
        if finding.rule and finding.rule.action != RuleAction.ALLOW:
            raise NoRuleHelps(f"No allow rule would help: the rule “{finding.rule.name}” comes first.")


def _for_commands(base: Draft, request: ToolRequest, judgement: Judgement) -> list[Draft]:
    uncovered = {index for index, (_, found) in enumerate(judgement.commands) if found.verdict is not Verdict.ALLOW}
    drafts: list[Draft] = []
    for index, (command, _) in enumerate(judgement.commands):
        if index not in uncovered:
            continue
        if problem := next((each.problem for each in command.with_inner() if each.problem), ""):
            raise NoRuleHelps(f"No rule would help with “{_short(command.text)}”. {problem}")
        if not (glob := glob_for(command)):
            raise NoRuleHelps(f"No narrow rule would cover “{_short(command.text)}”: it can differ with each call.")
        if len(drafts) == MAX_DRAFTS:
            raise NoRuleHelps(f"This call would need more than {MAX_DRAFTS} rules.")
        drafts.append(_named(replace(base, input={shell_field(request.input): glob}), glob))
        judged = judge([drafts[-1].checked()], request).commands
        uncovered -= {place for place, (_, found) in enumerate(judged) if found.verdict is Verdict.ALLOW}
    return drafts


def _for_target(base: Draft, request: ToolRequest, targets: set[str]) -> Draft:
    """Reading covers the file's folder, and fetching the page's site. Writing covers only that file."""
    conditions = {name: glob for name, glob in base.input.items() if name in targets}
    for name, glob in conditions.items():
        folder, site = posixpath.dirname(glob), _SITE.match(str(mapping(request.input)[name]))
        if request.tool_name == "read" and folder.strip("/"):
            conditions[name] = f"{folder}/*"
        elif request.tool_name == "web_fetch" and site:
            conditions[name] = f"{globs.literal(site[0])}*"
    return _named(replace(base, input=conditions), " ".join([request.tool_name, *conditions.values()]))


def _named(draft: Draft, subject: str) -> Draft:
    return replace(draft, name=storable(f"Allow {' '.join(subject.split())}")[:MAX_NAME_LENGTH])


def _short(text: str) -> str:
    return Truncator(text).chars(80)
