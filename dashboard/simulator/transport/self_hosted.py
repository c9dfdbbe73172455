"""What the vendor's self-hosted server refuses. The statuses follow its guide; the words are ours."""

from dashboard.simulator.state.toolsets import BUILTIN_TOOLSET
from dashboard.simulator.transport.gate import Received
from dashboard.simulator.wire import ApiError, Json

_ABSENT_ROUTES = ("/v1/files", "/v1/deployments", "/v1/deployment_runs")


def check(request: Received) -> None:
    if request.path.startswith(_ABSENT_ROUTES):
        raise ApiError(404, "Not found")
    body = _object(request.body)
    if (request.method, request.path) == ("POST", "/v1/environments"):
        if _object(body.get("config")).get("type") != "self_hosted":
            raise ApiError(400, "config.type: this server has only self_hosted environments")
    elif request.path.startswith("/v1/agents"):
        _check_agent(body)
    elif any(resource.get("type") == "file" for resource in _objects(body.get("resources"))):
        raise ApiError(400, "resources: this server has no files")


def _check_agent(agent: Json) -> None:
    if _object(agent.get("multiagent")).get("type", "coordinator") != "coordinator":
        raise ApiError(400, "multiagent.type: must be coordinator")
    if any(skill.get("type") == "anthropic" for skill in _objects(agent.get("skills"))):
        raise ApiError(400, "skills: this server has only the skills that were uploaded to it")
    for toolset in _objects(agent.get("tools")):
        if toolset.get("type") != BUILTIN_TOOLSET:
            continue
        named = {tool.get("name"): tool for tool in _objects(toolset.get("configs"))}
        for name in ("web_search", "web_fetch"):
            if (_object(toolset.get("default_config")) | named.get(name, {})).get("enabled") is not False:
                raise ApiError(400, f"tools: {name} is turned off on this server")


def _object(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def _objects(value: object) -> list[Json]:
    return [_object(item) for item in value] if isinstance(value, list) else []
