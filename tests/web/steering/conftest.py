import httpx
import pytest

from dashboard.actions.remote.gateway import configured_connection
from tests.support.clients import Api, signed_in


@pytest.fixture
def api(rig):
    return Api("operator", "admin")


@pytest.fixture
def approver(rig):
    return signed_in("approver")


@pytest.fixture
def choice(rig):
    """An agent and an environment that exist upstream."""
    with httpx.Client(
        base_url=f"{rig.server.url}/v1", headers=configured_connection().headers, trust_env=False
    ) as upstream:
        agent = upstream.post("/agents", json={"name": "solo", "model": "claude-sonnet-4-6"}).raise_for_status()
        environment = upstream.post("/environments", json={"name": "box"}).raise_for_status()
    return {"agent_id": agent.json()["id"], "environment_id": environment.json()["id"]}
