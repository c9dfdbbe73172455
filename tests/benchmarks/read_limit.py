"""How soon a call shows when the read budget is the limit: `python -m tests.benchmarks.read_limit woken backlog`."""

import statistics
import sys
import tempfile
import time
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

from dashboard.simulator import Simulator, SimulatorServer
from tests.support.deployment import Deployment
from tests.support.waiting import until
from tests.support.webhooks import PATH, SIGNING_KEY

IDLE_SESSIONS = 20_000
WAITING_SESSIONS = 1000
SAMPLES = 7
PAUSE_SECONDS = 3


@contextmanager
def deployed(sim, **settings):
    with (
        tempfile.TemporaryDirectory() as folder,
        SimulatorServer(sim) as api,
        Deployment(Path(folder), api.url, **settings) as deployment,
    ):
        yield deployment


def time_calls(title, sim, deployment, next_session):
    def seconds_to_inbox():
        time.sleep(PAUSE_SECONDS)
        began, call_id = time.monotonic(), sim.ask(next_session())
        found = f"SELECT 1 FROM store_toolrequest WHERE in_inbox AND call_id = '{call_id}'"
        until(lambda: deployment.query(found), timeout=600, every=0.05)
        return time.monotonic() - began

    times = [seconds_to_inbox() for _ in range(SAMPLES)]
    print(f"{title}: median {statistics.median(times):.1f} s, slowest {max(times):.1f} s", flush=True)


def woken():
    sim, long_ago = Simulator(pace=0), datetime.now(UTC) - timedelta(days=30)
    ids = [sim.create_session(created_at=long_ago + timedelta(seconds=number)) for number in range(IDLE_SESSIONS)]
    with deployed(sim, ANTHROPIC_WEBHOOK_SIGNING_KEY=SIGNING_KEY) as deployment:
        with sim.sending_webhooks(deployment.web.url + PATH, SIGNING_KEY):
            oldest = iter(ids).__next__
            time_calls("A woken session, during the first sweep", sim, deployment, oldest)
            swept = "SELECT sweep_lag_seconds FROM store_workspace WHERE swept_at IS NOT NULL"
            [(lag,)] = until(lambda: deployment.query(swept), timeout=600, every=1)
            time_calls("A woken session, after it", sim, deployment, oldest)
        print(f"Without a webhook, the status allows for {lag} s")


def backlog():
    sim = Simulator(pace=0)
    for _ in range(WAITING_SESSIONS):
        sim.ask(sim.create_session())
    with deployed(sim) as deployment:

        def count():
            return deployment.query("SELECT count(*) FROM store_toolrequest WHERE in_inbox")[0][0]

        time_calls("A new session, after the first start", sim, deployment, sim.create_session)
        print(f"Calls of the backlog that came in meanwhile: {count() - SAMPLES}")

        settings = deployment.web.env
        deployment.web.env = settings | {"THREADBOARD_READS_PER_MINUTE": "60000"}  # Only to store the backlog sooner.
        deployment.web.restart()
        until(lambda: count() == WAITING_SESSIONS + SAMPLES, timeout=600, every=1)
        deployment.web.env = settings
        deployment.web.restart()
        time_calls("A new session, after a restart with all of them stored", sim, deployment, sim.create_session)


if __name__ == "__main__":
    for name in sys.argv[1:] or ("woken", "backlog"):
        {"woken": woken, "backlog": backlog}[name]()
