"""How fast pages and search answer with 1,000,000 events in 10,000 sessions, and with a tenth of that."""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

from tests.support.server import PASSWORD, Server

SAMPLES = 25
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, help="a folder in which to keep the databases for the next run")
    parser.add_argument("--sessions", type=int, default=10_000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        sizes = options.sessions // 10, options.sessions
        small, large = (measure((options.keep or Path(scratch)) / str(size), size) for size in sizes)
    print(f"| Median, in ms | {sizes[0] * 100:,} events | {sizes[1] * 100:,} events | Ratio | Queries |\n{'|---' * 5}|")
    for name, (taken, queries) in large.items():
        before, queries_before = small[name]
        counts = f"{queries_before}, {queries}" if queries else ""
        print(f"| {name} | {before:.0f} | {taken:.0f} | {taken / before:.1f} | {counts} |")


def measure(folder, sessions):
    folder.mkdir(parents=True, exist_ok=True)
    server = Server(folder)
    filling = [sys.executable, "-m", "tests.benchmarks.fill", str(sessions)]
    if not server.data_dir.exists():
        server.add_user("approver")
    environment = server.env | {"DJANGO_SETTINGS_MODULE": "dashboard.settings"}
    pages = json.loads(subprocess.run(filling, env=environment, stdout=subprocess.PIPE, check=True).stdout)
    with server, server.signed_in("approver") as client:
        figures = {name: (median_of(client, urls), queries) for name, (urls, queries) in pages.items()}
        shown, drawn = in_chromium(server, pages["Largest session"][0][0])
        return figures | {"Chromium: its transcript shown": (shown, 0), "Chromium: its timeline drawn": (drawn, 0)}


def median_of(client, urls):
    taken = []
    for number in range(SAMPLES):
        began = time.perf_counter()
        client.get(urls[number % len(urls)]).raise_for_status()
        taken.append(1000 * (time.perf_counter() - began))
    return statistics.median(taken)


def in_chromium(server, url):
    """From the start of navigation until the transcript is shown, and until the timeline is drawn."""
    path = (
        os.environ.get("THREADBOARD_TEST_BROWSER")
        or shutil.which("chromium")
        or shutil.which("chromium-headless-shell")
    )
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=QUIET)
        page = browser.new_page(base_url=server.url, viewport={"width": 1440, "height": 900})
        page.goto("/login/")
        page.fill("[name=username]", "approver")
        page.fill("[name=password]", PASSWORD)
        page.press("[name=password]", "Enter")
        page.wait_for_url("/")
        shown, drawn = [], []
        for _ in range(7):
            page.goto(url, wait_until="commit")
            for selector, taken in (("#trace > li", shown), ("#timeline[aria-busy=false]", drawn)):
                moment = f"() => document.querySelector('{selector}') && performance.now()"
                taken.append(page.wait_for_function(moment).json_value())
        return statistics.median(shown), statistics.median(drawn)


if __name__ == "__main__":
    main()
