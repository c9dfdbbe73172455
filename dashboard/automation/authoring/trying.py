"""Judges a call that someone typed, to see what the rules would do. Nothing is stored or decided."""

from dashboard.rules.judging import Judgement
from dashboard.rules.ruleset import RuleSet
from dashboard.store.models import ToolRequest
from dashboard.trace.fields import Json, encode


def try_call(tool: str, tool_input: Json, agent: str = "", session_id: str = "", mcp_server: str = "") -> Judgement:
    call = encode({"input": tool_input, "mcp_server_name": mcp_server})
    request = ToolRequest(tool_name=tool, agent_name=agent, session_id=session_id, raw_call=call)
    return RuleSet.in_force().judge(request)
