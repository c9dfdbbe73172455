"""Help with writing a rule: a narrow first draft from a call, and warnings about a wide one."""

import re
from collections.abc import Iterator

from dashboard.actions.rules import MAX_FIELDS, MAX_GLOB_LENGTH, MAX_NAME_LENGTH, Draft
from dashboard.rules import globs
from dashboard.rules.judging import as_text
from dashboard.rules.shell.commands import Command
from dashboard.rules.shell.effects import changes_what_runs, effects_of
from dashboard.store.models import Rule, RuleAction, ToolRequest
from dashboard.trace.fields import label, mapping, storable
from dashboard.trace.secrets import secrets_in

# Commands that read, test or check. A draft leaves their arguments open, and names any other command in full.
_ROUTINE = re.compile(
    r"(cd|pwd|ls|tree|cat|head|tail|wc|grep|rg|find|diff|cmp|stat|file|du|df|sort|uniq|cut|tr|nl|jq|echo|printf|which"
    r"|basename|dirname|realpath|sleep|test|sed -n"
    r"|git (status|diff|log|show|blame|grep|ls-files|rev-parse)"
    r"|((uv|poetry) run |python3? -m |\.?venv/bin/)?(pytest|mypy|flake8|ruff check)"
    r"|(npm|pnpm|yarn) (test|ls|run (test|lint|build))|(cargo|go) (test|build|check|clippy|vet)"
    r"|pip3? (list|show|freeze)|docker (ps|images|logs))(?= |$)"
)


def glob_for(command: Command) -> str | None:
    """A narrow glob that allows the command, such as `git status *`. None if no glob for it alone would be safe."""
    if command.problem:
        return None
    if start := _routine_start(command):
        return f"{start} *"
    # The same text can do something else next time: `rm $name`, `xargs rm`, `python <<END`.
    varies = any(word.has_variable for word in (*command.assignments, *command.words, *command.writes))
    if varies or command.input_text is not None or not all(map(glob_for, command.wrapped)):
        return None
    glob = globs.literal(command.text)
    return glob if len(glob) <= MAX_GLOB_LENGTH and _survives_a_form("", glob) else None


def _routine_start(command: Command) -> str:
    if command.writes or command.wrapped or effects_of(command) or any(map(changes_what_runs, command.assignments)):
        return ""
    found = _ROUTINE.match(" ".join(word.source for word in command.words))
    return found[0] if found else ""


def draft_from(request: ToolRequest) -> tuple[Draft, list[str]]:
    """A rule for exactly this call, and the input fields that a rule cannot hold."""
    conditions: dict[str, str] = {}
    left_out = []
    for name, value in mapping(request.input).items():
        glob = globs.literal(as_text(value))
        fits = 0 < len(name) <= MAX_NAME_LENGTH and len(glob) <= MAX_GLOB_LENGTH and len(conditions) < MAX_FIELDS
        if fits and _survives_a_form(name, glob) and not secrets_in({name: value}):
            conditions[name] = glob
        else:
            left_out.append(name)
    action = RuleAction.DENY if request.result == "deny" else RuleAction.ALLOW
    draft = Draft(
        name=f"{action.label} {request.tool_name} for {request.agent_name or 'any agent'}"[:MAX_NAME_LENGTH],
        action=action.value,
        tool=globs.literal(request.tool_name),
        agent=globs.literal(request.agent_name),
        mcp_server=globs.literal(label(request.call.get("mcp_server_name"))),
        input=conditions,
        reason=storable(request.denial_reason),
    )
    return draft, left_out


def warnings(rule: Rule) -> Iterator[str]:
    if rule.action != RuleAction.ALLOW:
        return
    if not rule.tool.strip("*?"):
        yield "It applies to every tool."
    if not rule.input:
        yield "It has no input condition, so it allows the tool whatever it is given."
    for name, glob in rule.input.items():
        if "*" in glob and not glob.strip("*? \t\r\n"):
            yield f"A bare * puts no real limit on {name}."


def _survives_a_form(name: str, glob: str) -> bool:
    return (
        storable(name + glob) == name + glob and "\r" not in name + glob and "\n" not in name and name == name.strip()
    )
