"""Scripts for messages that no scenario foresaw, built from the agent's own roster and tools."""

from dashboard.simulator.state.model import Session
from dashboard.simulator.state.toolsets import evaluate
from dashboard.simulator.wire import Json

NOTES = "/workspace/NOTES.md"
LOOKING: list[Json] = [
    {"call": "read", "input": {"file_path": "/workspace/README.md"}, "result": "# Shop\n\nRun `make test` to check."},
    {"call": "grep", "input": {"pattern": "TODO", "path": "/workspace"}, "result": "shop/cart.py:41:# TODO: rounding"},
    {"call": "glob", "input": {"pattern": "**/*.py"}, "result": "shop/cart.py\ntests/test_cart.py"},
]
SEARCHING: list[Json] = [
    {"call": "web_search", "input": {"query": "rounding money in Python"}, "result": "Use Decimal.quantize."},
    {"call": "web_fetch", "input": {"url": "https://docs.example.com/money"}, "result": "Round once, at the end."},
]
ACTING: list[Json] = [
    {
        "call": "bash",
        "input": {"command": "cd /workspace && git status --short && make test 2>&1 | tail -5"},
        "result": "48 passed in 2.31s",
    },
    {"call": "write", "input": {"file_path": NOTES, "content": "# Notes\n\nRound once.\n"}, "result": "File written."},
    {"call": "edit", "input": {"file_path": NOTES, "old_string": "TODO", "new_string": "Done"}, "result": "Edited."},
]
SAMPLE_VALUES: Json = {"integer": 1, "number": 1, "boolean": True, "array": [], "object": {}}


def acknowledgement() -> list[Json]:
    return [{"say": "Noted, and I will take it into account as I go on:\n\n> {message}"}]


def turn(session: Session) -> list[Json]:
    """The coordinator's answer to a message that finds it with nothing left to do."""
    children = [child for child in session.children if child.status != "terminated" and not child.is_advisor]
    closing: list[Json] = [{"wait": True}, {"say": "Here is what came back.\n\n{replies}"}]
    if children:
        child = children[0]
        script = _second_look(child.agent, "report")
        return [
            {"say": f"I will take this back to {child.name}, which already has the context."},
            {"follow_up": child.name, "message": "A follow-up has come in: {message}", "script": script},
            *closing,
        ]
    if session.from_scenario:
        return _second_look(session.primary.agent, "say")
    if session.roster:
        delegations = [
            {"delegate": member["id"], "message": "Do your part of this: {message}", "script": _work(member, "report")}
            for member in session.roster
        ]
        names = ", ".join(member["name"] for member in session.roster)
        return [{"say": f"I will hand this to the team: {names}."}, *delegations, *closing]
    return _work(session.primary.agent, "say")


def _second_look(agent: Json, ending: str) -> list[Json]:
    """A follow-up only looks, so that it ends without another approval."""
    looks = [step for step in LOOKING if _permission(agent, step) == "allow"][:1]
    return [*looks, {ending: "I looked again with the follow-up in mind, and my findings still hold."}]


def _work(agent: Json, ending: str) -> list[Json]:
    steps = []
    for group in (LOOKING, SEARCHING, ACTING):
        enabled = [step for step in group if _permission(agent, step) != "deny"]
        steps += ([step for step in enabled if _permission(agent, step) == "ask"] or enabled)[:1]
    for tool in agent["tools"]:
        if tool["type"] == "custom":
            steps.append({"call": tool["name"], "input": _sample_input(tool["input_schema"])})
        elif tool["type"] == "mcp_toolset":
            name = next((config["name"] for config in tool["configs"] if config["enabled"]), "search")
            step = {"call": name, "server": tool["mcp_server_name"], "input": {"query": "open work"}, "result": "[]"}
            steps += [step] if _permission(agent, step) != "deny" else []
    used = ", ".join(f"`{step['call']}`" for step in steps) or "no tools"
    on_deny = [{ending: 'The call was declined ("{reason}"), so I stopped there and changed nothing.'}]
    return [
        {"say": "I will start by getting my bearings."},
        *({**step, "on_deny": on_deny} for step in steps),
        {ending: f"Done. I used {used} and found nothing that blocks the work."},
    ]


def _permission(agent: Json, step: Json) -> str | None:
    return evaluate(agent, step["call"], step.get("server"))[1].get("evaluated_permission")


def _sample_input(schema: Json) -> Json:
    properties = schema.get("properties")
    return {
        name: SAMPLE_VALUES.get(str(spec.get("type")), "example")
        for name, spec in (properties.items() if isinstance(properties, dict) else ())
        if isinstance(spec, dict)
    }
