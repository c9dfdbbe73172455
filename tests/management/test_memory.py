import platform
import re
import subprocess
import sys

import pytest

from dashboard.simulator import Simulator, SimulatorServer
from tests.support.server import Server
from tests.support.waiting import until

OPTIONAL = {
    *("apprise", "cryptography", "jwt", "mozilla_django_oidc", "ninja", "prometheus_client", "psycopg", "pydantic"),
    *("redis", "standardwebhooks", "yaml"),
}

# The blocks that are kept lie between the freed ones, so the heap cannot simply shrink.
FREEING = """
import asyncio, psutil
from dashboard.runtime.allocator import release_free_memory, tune_allocator

def mebibytes():
    return psutil.Process().memory_info().rss >> 20

tune_allocator()
before = mebibytes()
large = b"x" * 20_000_000
del large
kept = [b"x" * size for size in (5_000_000, 1_000) * 20][1::2]
print(mebibytes() - before)
kept += [b"x" * size for size in (100_000, 1_000) * 1_000][1::2]
asyncio.run(release_free_memory())
print(mebibytes() - before)
"""


def imported(server):
    return set(re.findall(r"(?m)^import time:.*\| +(\w+)", server.output))


def test_a_server_imports_an_optional_library_only_when_it_is_used(tmp_path):
    simulator = Simulator(api_key="sk-only-for-tests")
    simulator.start_demo()
    with SimulatorServer(simulator) as upstream:
        settings = {"ANTHROPIC_BASE_URL": upstream.url, "ANTHROPIC_API_KEY": "sk-only-for-tests"}
        with Server(tmp_path, PYTHONPROFILEIMPORTTIME=1, **settings) as server:
            server.add_user("admin", "admin")
            with server.signed_in("admin") as browser:
                session = until(lambda: re.search(r"/sessions/sesn_\w+/", browser.get("/sessions/").text))
                for address in ("/", session[0], "/audit/"):
                    browser.get(address).raise_for_status()
                assert imported(server) & OPTIONAL == set()

                browser.get("/api/v1/openapi.json").raise_for_status()
                assert imported(server) > {"ninja", "pydantic"}


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="Other allocators are left as they are.")
def test_freed_memory_goes_back_to_the_system():
    done = subprocess.run([sys.executable, "-c", FREEING], capture_output=True, check=True)
    of_large_blocks, of_small_blocks = map(int, done.stdout.split())
    assert of_large_blocks < 10
    assert of_small_blocks < 20
