"""Allow rules for what people often approve and never deny."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from django.db.models import Q
from django.utils import timezone

from dashboard.actions.errors import Invalid
from dashboard.actions.rules import MAX_GLOB_LENGTH, MAX_NAME_LENGTH, Draft
from dashboard.automation.authoring import drafting
from dashboard.automation.authoring.backtest import newest
from dashboard.rules import globs
from dashboard.rules.judging import Verdict, judge, shell_field
from dashboard.rules.shell.allowing import needs_no_rule
from dashboard.rules.shell.commands import all_commands
from dashboard.rules.shell.parsing import parse_script
from dashboard.store.models import RequestState, Rule, RuleAction, ToolRequest
from dashboard.trace.fields import encode, label
from dashboard.trace.requests import Kind
from dashboard.trace.secrets import secrets_in

MIN_APPROVALS = 3
MAX_SUGGESTIONS = 10
_MAX_CANDIDATES = 50
_MAX_EXAMPLES = 3
_MAX_CHARACTERS = 1_000_000

_BY_A_PERSON = Q(decider_type="user")
_ANSWERED_BY_A_PERSON = Q(state=RequestState.ANSWERED) & (_BY_A_PERSON | Q(answered_here=False))
_SENT_BY_A_PERSON = Q(state=RequestState.SENDING) & _BY_A_PERSON


@dataclass(frozen=True)
class Suggestion:
    draft: Draft
    approved: int


def suggestions() -> list[Suggestion]:
    """Most approved first."""
    # A session's rule covers nothing in the next session.
    rules = list(Rule.objects.enabled(timezone.now()).filter(session_id=""))
    candidates: list[tuple[Rule, Suggestion]] = []
    for draft, calls in _most_approved():
        with suppress(Invalid):
            rule = draft.checked()
            if any(_allows_more([rule], rules, call) for call in calls[:_MAX_EXAMPLES]):
                candidates.append((rule, Suggestion(draft, len(calls))))
    # Denials are read apart, so that many approvals cannot hide one.
    for call in _decided_by_people(denies=True) if candidates else ():
        if _allows_more([rule for rule, _ in candidates], [], call):
            candidates = [(rule, each) for rule, each in candidates if not _allows_more([rule], [], call)]
    return [each for _, each in candidates[:MAX_SUGGESTIONS]]


def _decided_by_people(*, denies: bool) -> Iterator[ToolRequest]:
    decided = (_ANSWERED_BY_A_PERSON & Q(answer_denies=denies)) | (_SENT_BY_A_PERSON & Q(decision_denies=denies))
    return newest(ToolRequest.objects.filter(decided, kind=Kind.CONFIRMATION), _MAX_CHARACTERS)


def _most_approved() -> list[tuple[Draft, list[ToolRequest]]]:
    drafts: dict[str, Draft] = {}
    calls: defaultdict[str, list[ToolRequest]] = defaultdict(list)
    for request in _decided_by_people(denies=False):
        for key, draft in {repr(draft): draft for draft in _drafts(request)}.items():
            drafts[key] = draft
            calls[key].append(request)
    ranked = sorted(calls, key=lambda key: -len(calls[key]))[:_MAX_CANDIDATES]
    return [(drafts[key], calls[key]) for key in ranked if len(calls[key]) >= MIN_APPROVALS]


def _drafts(request: ToolRequest) -> Iterator[Draft]:
    """One for each command of a script. Any other call is allowed only with the very same input."""
    if secrets_in(request.input):
        return
    if field := shell_field(request.input):
        commands = all_commands(parse_script(request.input[field]))
        found = (drafting.glob_for(each) for each in commands if not needs_no_rule(each))
        inputs = [{field: glob} for glob in found if glob]
    else:
        exact, left_out = drafting.draft_from(request)
        inputs = [exact.input] if not left_out and not request.input_omitted else []
    server = globs.literal(label(request.call.get("mcp_server_name")))
    for conditions in inputs:
        if len(encode(conditions)) <= MAX_GLOB_LENGTH:
            words = ["Allow", *([] if field else [request.tool_name]), *conditions.values()]
            name = " ".join(" ".join(words).split())[:MAX_NAME_LENGTH]
            yield Draft(name, RuleAction.ALLOW.value, globs.literal(request.tool_name), "", server, conditions)


def _allows_more(added: Sequence[Rule], others: Sequence[Rule], request: ToolRequest) -> bool:
    return _allowed_parts([*added, *others], request) > _allowed_parts(others, request)


def _allowed_parts(rules: Sequence[Rule], request: ToolRequest) -> int:
    """How many of the call's commands are allowed. A call without commands is one part."""
    judgement = judge(rules, request)
    findings = [finding for _, finding in judgement.commands] or [judgement.finding]
    return sum(finding.verdict is Verdict.ALLOW for finding in findings)
