"""One fault run, from starting the processes to the last comparison."""

import sys
import time
from contextlib import ExitStack, closing
from functools import partial
from random import Random

from dashboard.simulator import Simulator, SimulatorServer
from tests.faults.comparison import Comparison
from tests.faults.injection import NESTING_DEPTH, Injector
from tests.faults.pages import OpenPages
from tests.faults.workload import APPROVERS, RULE, Workload, plan
from tests.support.deployment import Deployment

LEAST_DECISIONS = 24
_DECISIONS_PER_ROUND = 160
_CALM_WITHIN = 60


def fault_run(browser, folder, *, scaled, seed, sessions, decisions, outage_seconds=45, leave_out=()):
    """Prints what it injects and compares, and returns the differences."""
    random, sim = Random(seed), Simulator(pace=0.2, keepalive=1, workspace_id="wrkspc_ours")
    with ExitStack() as stack:
        enter = stack.enter_context
        # The simulator and the comparison run here, and handle the deeply nested input by recursion.
        stack.callback(sys.setrecursionlimit, sys.getrecursionlimit())
        sys.setrecursionlimit(5 * NESTING_DEPTH)
        upstream = enter(SimulatorServer(sim))
        deployment = enter(Deployment(folder, upstream.url, scaled=scaled, THREADBOARD_READS_PER_MINUTE=12_000))
        web, clients = deployment.web, {}
        for name, role in zip(APPROVERS, ("approver", "admin"), strict=True):
            web.add_user(name, role)
            clients[name] = enter(web.api(name))
        clients[APPROVERS[1]].post("/rules", json=RULE).raise_for_status()
        workload = enter(closing(Workload(sim, clients)))
        pages = OpenPages(enter(browser.new_context(base_url=web.url)), workload.team(0)[0])
        injector = enter(closing(Injector(sim, deployment, workload, random, outage_seconds)))
        for name in leave_out:
            del injector.faults[name]

        rounds = range(max(1, decisions // _DECISIONS_PER_ROUND))
        schedule = [name for _ in rounds for name in random.sample([*injector.faults], len(injector.faults))]
        for name, wave in zip(schedule, plan(random, sessions, decisions, len(schedule)), strict=True):
            print(f"{time.strftime('%X')} {len(wave)} calls, with {name}", flush=True)
            injector.inject(name, partial(workload.start, wave))
            workload.wait(but_for=1)
        workload.finish()

        comparison = Comparison(sim, clients[APPROVERS[0]], workload.calls)
        differences = _once_calm(comparison) + _once_calm(pages)
        differences += _once_calm(comparison, 0) if not differences else []  # A late resend would show only now.
        differences += [f"Never fired: {name}" for name in injector.faults if not injector.fired[name]]
        verified = web.run("verify_audit")
        if verified.returncode:
            differences.append(f"verify_audit: {verified.stdout}{verified.stderr}")
        for title, counts in (("Injected", injector.fired), ("Compared", comparison.compared | pages.compared)):
            print(f"{title}:", *(f"{count:7,} {name}" for name, count in sorted(counts.items())), sep="\n")
        print(verified.stdout.strip())
        return differences


def _once_calm(check, seconds=_CALM_WITHIN):
    """Only a difference that outlasts Threadboard's slowest timer is a fault."""
    deadline = time.monotonic() + seconds
    while (differences := list(check.differences())) and time.monotonic() < deadline:
        time.sleep(1)
    return differences
