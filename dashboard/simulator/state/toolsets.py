"""An agent's tools: validating them, filling in defaults, and evaluating a call against them."""

from dashboard.simulator.wire import ApiError, Json, checked, one_of, type_of

BUILTIN_TOOLSET = "agent_toolset_20260401"
BUILTIN_TOOLS = ("bash", "edit", "read", "write", "glob", "grep", "web_fetch", "web_search")
SETTINGS = {"enabled": bool, "permission_policy": dict}
WEB_SETTINGS = {"allowed_domains": list, "blocked_domains": list, "max_content_tokens": int, "user_location": dict}
# What the `auto` policy cannot clear by itself.
RISKY_TOOLS = ("bash", "edit", "write")


def resolve_servers(servers: list[Json] | None) -> list[Json]:
    return [checked(server, "mcp_servers[]", {"type": str, "name": str, "url": str}) for server in servers or []]


def resolve_tools(tools: list[Json] | None, servers: list[Json]) -> list[Json]:
    return [_resolve_tool(tool, f"tools[{index}]", servers) for index, tool in enumerate(tools or [])]


def _resolve_tool(tool: Json, where: str, servers: list[Json]) -> Json:
    kind = type_of(tool, where, BUILTIN_TOOLSET, "mcp_toolset", "custom")
    if kind == "custom":
        required = {"type": str, "name": str, "description": str, "input_schema": dict}
        return _check_policy(checked(tool, where, required, {"permission_policy": dict}), where)
    builtin = kind == BUILTIN_TOOLSET
    required = {"type": str} if builtin else {"type": str, "mcp_server_name": str}
    checked(tool, where, required, {"configs": list, "default_config": dict})
    if not builtin and tool["mcp_server_name"] not in [server["name"] for server in servers]:
        raise ApiError(400, f"{where}.mcp_server_name: no MCP server is named {tool['mcp_server_name']}")
    default = {
        "enabled": True,
        "permission_policy": {"type": "always_allow" if builtin else "always_ask"},
        **_check_policy(checked(tool.get("default_config") or {}, f"{where}.default_config", {}, SETTINGS), where),
    }
    configs = []
    for config in tool.get("configs") or []:
        optional = {**SETTINGS, **WEB_SETTINGS, "type": str} if builtin else SETTINGS
        resolved = {**default, **_check_policy(checked(config, f"{where}.configs[]", {"name": str}, optional), where)}
        if builtin:
            resolved["type"] = one_of(config["name"], f"{where}.configs[].name", *BUILTIN_TOOLS)
        configs.append(resolved)
    return {**tool, "default_config": default, "configs": configs}


def _check_policy(settings: Json, where: str) -> Json:
    if settings.get("permission_policy") is not None:
        type_of(settings["permission_policy"], f"{where}.permission_policy", "always_allow", "always_ask", "auto")
    return {key: value for key, value in settings.items() if value is not None}


def evaluate(agent: Json, name: str, server: str | None = None) -> tuple[str, Json]:
    """Return the kind of a call, and the permission fields of its event."""
    for tool in agent["tools"]:
        if tool["type"] == "custom" and server is None and tool["name"] == name:
            policy = tool.get("permission_policy")
            return "custom", _verdict(policy["type"], risky=True) if policy else {}
    kind = "mcp" if server else "builtin"
    for tool in agent["tools"]:
        if tool["type"] != "custom" and tool.get("mcp_server_name") == server:
            config = next((each for each in tool["configs"] if each["name"] == name), tool["default_config"])
            if config["enabled"]:
                return kind, _verdict(config["permission_policy"]["type"], risky=bool(server) or name in RISKY_TOOLS)
    return kind, {"evaluated_permission": "deny"}


def _verdict(policy: str, *, risky: bool) -> Json:
    if policy != "auto":
        return {"evaluated_permission": policy.removeprefix("always_"), "evaluation": {"type": policy}}
    outcome = {"type": "ask", "reason_code": "indeterminate"} if risky else {"type": "allow"}
    return {"evaluated_permission": outcome["type"], "evaluation": {"type": "auto", "evaluated_permission": outcome}}
