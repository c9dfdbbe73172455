"""What a rule would have done to the stored requests, and would do to those that wait. It changes nothing."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from django.db.models import QuerySet
from django.utils import timezone

from dashboard.automation.authoring import drafting
from dashboard.rules import globs
from dashboard.rules.judging import Finding, Verdict, judge
from dashboard.rules.ruleset import RuleSet
from dashboard.store.approvals.approvers import approvers_by_group
from dashboard.store.models import Environment, RequestState, Rule, Session, ToolRequest
from dashboard.store.sessions.freezes import Freezes
from dashboard.trace.fields import encode
from dashboard.trace.requests import Kind

MAX_REQUESTS = 1_000
_MAX_CHARACTERS = 16_000_000


@dataclass(frozen=True)
class Case:
    request: ToolRequest
    finding: Finding


@dataclass
class Backtest:
    tested: int = 0
    alone: Counter[str] = field(default_factory=Counter)
    """What this rule alone would do, by verdict."""
    together: Counter[str] = field(default_factory=Counter)
    uncertain: int = 0
    reserved: int = 0
    """Calls that would need this rule's group, or its number of approvals."""
    disagreements: list[Case] = field(default_factory=list)
    """The rule alone says one thing, and a person said the other."""
    decided_now: list[Case] = field(default_factory=list)
    """Waiting calls that any rule would decide: narrowing a denial can hand a waiting call to a rule that allows it."""
    waiting_untested: int = 0


def backtest(rule: Rule, replacing: int | None = None) -> Backtest:
    """The other rules count if they are on, even during a pause."""
    others = [other for other in Rule.objects.enabled(timezone.now()) if other.pk != replacing]
    judge_alone, judge_together = _judging_once([rule]), _judging_once([rule, *others])
    confirmations = ToolRequest.objects.filter(kind=Kind.CONFIRMATION)
    found = Backtest()
    for request in newest(confirmations):
        alone = judge_alone(request)
        found.tested += 1
        found.alone[alone.verdict] += 1
        found.together[(judge_together(request) if others else alone).verdict] += 1
        found.uncertain += alone.is_uncertain
        found.reserved += rule.has_requirement and alone.rule is rule
        if alone.verdict is not Verdict.PERSON and human_result(request) not in ("", alone.verdict):
            found.disagreements.append(Case(request, alone))

    pending = confirmations.filter(state=RequestState.PENDING, due_at__isnull=False)
    waiting = pending.filter(decider_type="", held_by="", session__imported=False)
    freezes = Freezes()
    found.waiting_untested = waiting.count()
    for request in newest(waiting):
        found.waiting_untested = max(0, found.waiting_untested - 1)
        finding = judge_together(request)
        if finding.verdict is Verdict.DENY or (finding.verdict is Verdict.ALLOW and not freezes.cover(request)):
            found.decided_now.append(Case(request, finding))
    return found


def warnings(rule: Rule) -> list[str]:
    """For whoever is about to save the rule, in a form, as JSON or from a file."""
    found = list(drafting.warnings(rule))
    if rule.session_id and not Session.objects.filter(pk=rule.session_id).exists():
        found.append("No stored session has this id.")
    if rule.environment:
        known = (text for row in Environment.objects.values_list("pk", "name") for text in row)
        if not any(globs.matches(rule.environment, text) for text in known):
            found.append("No known environment has such a name or id.")
    if rule.has_requirement and (count := len(approvers_by_group()[rule.group])) < rule.approvals:
        found.append(f"Too few people can approve ({count} of {rule.approvals}), so its calls can only be denied.")
    return found


def newest(requests: QuerySet[ToolRequest], max_characters: int = _MAX_CHARACTERS) -> Iterator[ToolRequest]:
    """The newest requests, fewer if their inputs are huge."""
    read = 0
    for request in requests.order_by("-opened_at", "-pk")[:MAX_REQUESTS].iterator(chunk_size=10):
        yield request
        read += len(request.raw_call)
        if read > max_characters:
            return


def human_result(request: ToolRequest) -> str:
    """An answer from outside counts as a person's, since nothing says that it was not."""
    decider = request.decided_by
    return request.result if decider and decider["type"] in ("user", "outside") else ""


def _judging_once(rules: Sequence[Rule]) -> Callable[[ToolRequest], Finding]:
    """Agents repeat their calls, and a call gets the same verdict each time."""
    findings: dict[tuple[object, ...], Finding] = {}
    sessions, rule_set = {rule.session_id for rule in rules}, RuleSet(rules)

    def finding_of(request: ToolRequest) -> Finding:
        call = encode([request.input, request.input_omitted, request.call.get("mcp_server_name")])
        context, session = rule_set.context(request.session_id), request.session_id in sessions and request.session_id
        key = request.tool_name, request.agent_name, session, context.for_rules, call
        if key not in findings:
            findings[key] = judge(rules, request, context).finding
        return findings[key]

    return finding_of
