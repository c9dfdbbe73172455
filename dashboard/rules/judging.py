"""What the rules say of one call, and of each command in it. Deny beats ask, and ask beats allow."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum, StrEnum
from functools import cached_property, lru_cache
from typing import Any

from dashboard.rules import globs, wildcards
from dashboard.rules.shell import allowing, forbidding
from dashboard.rules.shell.commands import Command, all_commands
from dashboard.rules.shell.parsing import parse_pattern, parse_script
from dashboard.store.models import Rule, RuleAction, ToolRequest
from dashboard.store.sessions.context import SessionContext, context_of
from dashboard.trace.decoding import is_deeper_than
from dashboard.trace.fields import encode, label, mapping
from dashboard.trace.secrets.erasing import has_marker
from dashboard.trace.secrets.parts import MaskedParts

logger = logging.getLogger(__name__)

MAX_INPUT_DEPTH = 100
"""No rule allows an input that is nested deeper. It is well below the depth at which parsing leaves values as text."""

_BUILT_IN_TOOLS = ("bash", "edit", "glob", "grep", "read", "web_fetch", "web_search", "write")
_PROGRAM = re.compile(r"[a-z][a-z0-9]*(?=[ *]|$)")
_ENVIRONMENT_ID = re.compile(r"env_[0-9A-Za-z]{20,}")
_QUOTED_WORDS = re.compile("`.*`", re.DOTALL)


class Verdict(StrEnum):
    DENY = "deny"
    PERSON = "person"
    ALLOW = "allow"


class Match(IntEnum):
    NO = 0
    MAYBE = 1
    YES = 2


@dataclass(frozen=True)
class Finding:
    """The verdict on a whole call or on one command, and the rule that led to it, if any."""

    verdict: Verdict
    rule: Rule | None = None
    is_uncertain: bool = False
    """The rule may or may not mean this, so a person is asked."""


@dataclass(frozen=True)
class Judgement:
    finding: Finding
    commands: Sequence[tuple[Command, Finding]] = ()
    """Each command of the call's script, with those in substitutions and behind wrappers. Empty if it has none."""
    requiring: Sequence[Rule] = ()
    """The ask rules that name a group or several people, and cover any part of the call, or might."""
    script: str = ""

    @cached_property
    def masked_parts(self) -> MaskedParts:
        return MaskedParts(self.script)

    @property
    def masked_commands(self) -> list[tuple[Command, Finding]]:
        """`commands`, with a `text` and a `problem` that hold no part of the script's credentials."""
        return [(_masked(command, self.masked_parts), finding) for command, finding in self.commands]


def judge(rules: Iterable[Rule], request: ToolRequest, context: SessionContext | None = None) -> Judgement:
    """It does not look at whether a rule is on, or has expired. Without `context`, it reads that if a rule needs it."""
    rules = list(rules)
    if context is None:
        context = context_of(request.session_id) if any(rule.needs_context for rule in rules) else SessionContext()
    field = "" if request.input_omitted else shell_field(request.input)
    script = request.input[field] if field else ""
    requiring: dict[int, Rule] = {}  # By identity, since a rule that is being tested has no key.
    try:
        outer = parse_script(script)
        commands = all_commands(outer)
        by_command: defaultdict[Command | None, list[Finding]] = defaultdict(list)
        for rule in _relevant(rules, field, script, commands) if commands else rules:
            for command, match in _matches(rule, request, context, field, outer):
                by_command[command].append(_finding(rule, match))
                if rule.has_requirement:
                    requiring[id(rule)] = rule
    except Exception:
        # An agent writes the input, so no input may stop the rules, a backtest or a card.
        logger.exception("The rules cannot judge the call %s, so a person decides", request.call_id)
        might_cover = [rule for rule in rules if rule.has_requirement and globs.matches(rule.tool, request.tool_name)]
        return Judgement(Finding(Verdict.PERSON), requiring=might_cover)
    if not commands:
        return Judgement(_strongest(by_command[None]), requiring=list(requiring.values()))
    judged = [(each, _strongest(by_command[each], needs_rule=not allowing.needs_no_rule(each))) for each in commands]
    return Judgement(_of_whole_call([finding for _, finding in judged]), judged, list(requiring.values()), script)


def shell_field(tool_input: Any) -> str:
    """The name of the input's field that holds a shell script, or empty."""
    given = mapping(tool_input)
    return next((name for name in globs.SHELL_FIELDS if isinstance(given.get(name), str)), "")


def as_text(value: Any) -> str:
    """What a glob is matched against."""
    return value if isinstance(value, str) else encode(value)


def _masked(command: Command, parts: MaskedParts) -> Command:
    # A wrapped command has its wrapper's place, and may be written differently there.
    text = parts.quote(command.text, command.start) or parts.between(command.start, command.end)
    if text == command.text:
        return command
    return replace(command, text=text, problem=_QUOTED_WORDS.sub("this", command.problem))


def _finding(rule: Rule, match: Match) -> Finding:
    if match is Match.MAYBE or rule.action == RuleAction.ASK:
        return Finding(Verdict.PERSON, rule, is_uncertain=match is Match.MAYBE)
    return Finding(Verdict(rule.action), rule)


def _strongest(findings: Iterable[Finding], *, needs_rule: bool = True) -> Finding:
    def rank(finding: Finding) -> tuple[int, bool]:
        # An allow rule that only nearly fits takes nothing from one that does.
        is_near_miss = finding.is_uncertain and finding.rule and finding.rule.action == RuleAction.ALLOW
        return len(Verdict) if is_near_miss else list(Verdict).index(finding.verdict), finding.is_uncertain

    return min(findings, key=rank, default=Finding(Verdict.PERSON if needs_rule else Verdict.ALLOW))


def _of_whole_call(findings: Sequence[Finding]) -> Finding:
    """The worst of its commands'. Even a call whose commands all need no rule is allowed only by one."""
    worst = min(findings, key=lambda each: (list(Verdict).index(each.verdict), each.rule is None))
    return worst if worst.rule else Finding(Verdict.PERSON)


def _relevant(rules: Iterable[Rule], field: str, script: str, commands: Sequence[Command]) -> Iterator[Rule]:
    """Skips the rules about a program that the script does not mention, which are most of them."""
    texts = [script]
    for each in commands:  # Escapes such as `$'\\x67it'` can spell a name that the script's own text lacks.
        words = (*each.assignments, *each.words, *each.reads, *each.writes)
        texts += [each.text, *each.given_texts, *(word.text for word in words)]
    mentioned = unquoted(" ".join(dict.fromkeys(texts)))
    may_be_anything = any(each.problem for each in commands)
    for rule in rules:
        if (may_be_anything and rule.action != RuleAction.ALLOW) or may_concern(rule, field, mentioned):
            yield rule


def unquoted(script: str) -> str:
    return script.replace("\\\n", "").replace("\\", "").replace('"', "").replace("'", "").casefold()


def may_concern(rule: Rule, field: str, unquoted_script: str) -> bool:
    """False if the rule is about a program that the script does not mention. It needs no parsing of the script."""
    return _program_of(rule.input.get(field, "")) in unquoted_script


@lru_cache(maxsize=1024)
def _program_of(glob: str) -> str:
    """The program that the glob starts with, without its version, or empty if it could be about any."""
    found, patterns = _PROGRAM.match(glob.strip()), _patterns(glob.strip())
    name = found[0] if found and patterns and patterns[0].program.rstrip(wildcards.ANY_TEXT) == found[0] else ""
    return forbidding.without_version(name)


def _matches(
    rule: Rule, request: ToolRequest, context: SessionContext, field: str, commands: Sequence[Command]
) -> Iterator[tuple[Command | None, Match]]:
    """The commands that the rule bears on, or None for a call that has no commands."""
    match = _context_match(rule, context) if rule.needs_context else Match.YES
    for condition in _conditions(rule, request, skipped_field=field if commands else ""):
        if (match := min(match, condition)) is Match.NO:
            return
    if not commands:
        yield None, match
        return
    glob = rule.input.get(field, "*")
    if rule.action == RuleAction.ALLOW and glob.strip() == "*":
        # Another tool's `script` need not be shell at all.
        is_bash = request.tool_name == "bash"
        yield from ((each, match) for each in all_commands(commands) if not (is_bash and each.problem))
    else:
        found = _in_script(rule, glob, request.input[field], commands)
        if request.input_purged and rule.action != RuleAction.ALLOW:  # The rule may be about what was erased.
            found = dict.fromkeys(all_commands(commands), Match.MAYBE) | found
        yield from ((each, min(match, certainty)) for each, certainty in found.items())


def _in_script(rule: Rule, glob: str, script: str, commands: Sequence[Command]) -> dict[Command, Match]:
    """Takes the caller's own parse of the script, since commands are compared by identity."""
    glob = glob.strip()  # A stray space must not switch a rule off.
    every = all_commands(commands)
    if rule.action == RuleAction.ALLOW:
        is_exact = glob == globs.literal(script.strip())
        return dict.fromkeys(every if is_exact else allowing.covered(_patterns(glob), commands), Match.YES)
    named = [*forbidding.named(_patterns(glob), commands), *(each for each in every if globs.matches(glob, each.text))]
    suspected = forbidding.suspected(glob, _patterns(glob), commands)
    if not named and globs.matches(glob, script.strip()):
        # `rm * /` is about one command, so it matches `rm a && cd /` only by chance.
        is_by_chance = len(commands) > 1 and len(_patterns(glob)) == 1 and not glob.startswith("*")
        (suspected if is_by_chance else named).extend(every)
    return dict.fromkeys(suspected, Match.MAYBE) | dict.fromkeys(named, Match.YES)


@lru_cache(maxsize=1024)
def _patterns(glob: str) -> tuple[Command, ...]:
    # `[ *` lacks the bracket that the grammar expects at its end.
    return parse_pattern(wildcards.from_glob(f"\\{glob}" if glob.startswith("[ ") else glob))


def _context_match(rule: Rule, context: SessionContext) -> Match:
    given = context.metadata
    if not all(key in given and globs.matches(glob, given[key]) for key, glob in rule.metadata.items()):
        return Match.NO
    names = filter(None, (context.environment_id, context.environment_name))
    if not rule.environment or any(globs.matches(rule.environment, name) for name in names):
        return Match.YES
    may_be_its_name = context.environment_name is None and not _ENVIRONMENT_ID.fullmatch(rule.environment)
    return Match.MAYBE if may_be_its_name else Match.NO


def _conditions(rule: Rule, request: ToolRequest, skipped_field: str) -> Iterator[Match]:
    yield _certain(rule.session_id in ("", request.session_id))
    yield _certain(globs.matches(rule.tool, request.tool_name))
    allows = rule.action == RuleAction.ALLOW
    server = label(request.call.get("mcp_server_name"))
    if rule.mcp_server:
        yield _certain(bool(server) and globs.matches(rule.mcp_server, server))
    elif allows and server and rule.tool != "*" and request.tool_name in _BUILT_IN_TOOLS:
        yield Match.MAYBE  # Whoever allows `read` means the built-in tool, and a server chooses its own names.
    if rule.agent not in ("", "*"):
        # A call can arrive before its thread's agent is known.
        yield _certain(globs.matches(rule.agent, request.agent_name)) if request.agent_name else Match.MAYBE
    if request.input_omitted:
        yield Match.MAYBE if allows or rule.input else Match.YES
        return
    if request.input_purged and (allows or has_marker(rule.raw_input)):
        yield Match.MAYBE  # One marker stands for every purged credential.
    given = mapping(request.input)
    for field, glob in rule.input.items():
        if field not in given:
            yield Match.NO
        elif field != skipped_field:
            found = max(_field_match(rule, each, field, given[field]) for each in {glob, glob.strip()})
            yield max(found, Match.MAYBE) if request.input_purged and not allows else found
    if allows and is_deeper_than(MAX_INPUT_DEPTH, request.input):
        yield Match.MAYBE


def _field_match(rule: Rule, glob: str, field: str, value: Any) -> Match:
    if is_deeper_than(MAX_INPUT_DEPTH, value):
        return Match.MAYBE
    is_match = globs.matches(glob, as_text(value))
    if rule.action != RuleAction.ALLOW:
        if is_match:
            return Match.YES
        return Match.MAYBE if any(_may_hold(rule, glob, field, text) for text in _texts(value)) else Match.NO
    if not is_match:
        return Match.NO
    if isinstance(value, dict | list):
        is_covered = glob == "*" or not globs.has_wildcard(glob)
    elif field in globs.SHELL_FIELDS and glob != "*":  # A second script, beside the one that is judged by command.
        script = as_text(value)
        commands = parse_script(script)
        is_covered = set(all_commands(commands)) <= _in_script(rule, glob, script, commands).keys()
    else:
        is_covered = globs.covers(glob, as_text(value), field)
    return Match.YES if is_covered else Match.MAYBE


def _may_hold(rule: Rule, glob: str, field: str, text: str) -> bool:
    if globs.may_match(glob, text, field):
        return True
    return field in globs.SHELL_FIELDS and bool(_in_script(rule, glob, text, parse_script(text)))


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


def _certain(is_match: bool) -> Match:
    return Match.YES if is_match else Match.NO
