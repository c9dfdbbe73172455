"""Reads the workspace's agents. They live upstream only, so every call spends from the read budget."""

from dashboard.actions import gateway
from dashboard.trace.fields import Json
from dashboard.upstream import agents as upstream


def list_agents() -> list[Json]:
    """The unarchived agents, up to the newest thousand, as the API gives them. Raises `ApiError`."""
    return gateway.call(lambda client: upstream.agents(client, gateway.for_a_person)).agents
