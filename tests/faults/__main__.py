import argparse
import os
import shutil
import sys
import tempfile

from playwright.sync_api import sync_playwright

from tests.browser.conftest import NAMES, QUIET
from tests.faults.run import LEAST_DECISIONS, fault_run

parser = argparse.ArgumentParser("python -m tests.faults", description="Runs Threadboard under faults, and checks it.")
parser.add_argument("--scaled", action="store_true", help="a web process and two followers, over Postgres and Redis")
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--sessions", type=int, default=50)
parser.add_argument("--decisions", type=int, default=500)
parser.add_argument("--outage-seconds", type=int, default=45, help="how long a key is refused, and a reply takes")
options = parser.parse_args()
if options.sessions < 1 or options.decisions < max(LEAST_DECISIONS, 2 * options.sessions):
    parser.error(f"a run needs a session, two decisions for each session, and {LEAST_DECISIONS} decisions in all")

folder = tempfile.mkdtemp(prefix="threadboard-faults-")
print(f"Seed {options.seed}. Unless the run passes, the processes' logs stay in {folder}")
with sync_playwright() as playwright:
    path = os.environ.get("THREADBOARD_TEST_BROWSER") or next(filter(None, map(shutil.which, NAMES)), None)
    browser = playwright.chromium.launch(executable_path=path, args=QUIET)
    differences = fault_run(browser, folder, **vars(options))
if differences:
    sys.exit("\n".join([f"Differences: {len(differences)}", *differences]))
shutil.rmtree(folder)
print("No differences.")
