import httpx
import pytest

from tests.simulator.harness import HEADERS
from tests.support.following import KEY

both_dialects = pytest.mark.parametrize("rig", ["current", "preview"], indirect=True)


@pytest.fixture
def outside(rig):
    """Calls the simulator as another program would."""
    with httpx.Client(base_url=f"{rig.server.url}/v1", headers=HEADERS | {"x-api-key": KEY}, trust_env=False) as http:
        yield lambda path, **body: http.post(path, json=body).raise_for_status().json()


def create(api, name, **fields):
    response = api.post("/agents", {"name": name, "model": "claude-sonnet-5-6", **fields})
    assert response.status_code == 201, response.content
    return response.json()


def sent(rig):
    return [request.body for request in rig.requests_to("POST", "/v1/agents")]
