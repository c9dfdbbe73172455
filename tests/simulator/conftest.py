import threading

import pytest

from tests.simulator.harness import Api


@pytest.fixture
def serve():
    started = []

    def start(**options):
        started.append(Api(**options))
        return started[-1]

    yield start
    for api in started:
        api.close()
        # Stopping takes two of uvicorn's 100 ms ticks, which the next test need not wait for.
        threading.Thread(target=api.server.stop).start()


@pytest.fixture
def api(serve):
    return serve()


@pytest.fixture
def sim(api):
    return api.sim
