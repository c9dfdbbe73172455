"""Help with writing a rule: a narrow first draft from a call, and warnings about a wide one."""

from collections.abc import Iterator

from dashboard.actions.rules import MAX_FIELDS, MAX_GLOB_LENGTH, MAX_NAME_LENGTH, Draft
from dashboard.rules import globs
from dashboard.rules.judging import as_text
from dashboard.store.models import Rule, RuleAction, ToolRequest
from dashboard.trace.fields import label, mapping, storable


def draft_from(request: ToolRequest) -> tuple[Draft, list[str]]:
    """A rule for exactly this call, and the input fields that a rule cannot hold."""
    conditions: dict[str, str] = {}
    left_out = []
    for name, value in mapping(request.input).items():
        glob = globs.literal(as_text(value))
        fits = 0 < len(name) <= MAX_NAME_LENGTH and len(glob) <= MAX_GLOB_LENGTH and len(conditions) < MAX_FIELDS
        if fits and _survives_a_form(name, glob):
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
        reason=storable(request.reason),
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
