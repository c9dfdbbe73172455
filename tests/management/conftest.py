import pytest

from dashboard.simulator import Simulator, SimulatorServer

KEY = "sk-only-for-the-tests-of-operations"


@pytest.fixture
def sim():
    return Simulator(pace=0, api_key=KEY)


@pytest.fixture
def upstream(sim):
    with SimulatorServer(sim) as server:
        yield {"ANTHROPIC_BASE_URL": server.url, "ANTHROPIC_API_KEY": KEY}
