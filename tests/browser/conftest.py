import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from dashboard.simulator import Simulator, SimulatorServer
from tests.browser.acting import sign_in
from tests.support.server import Server
from tests.support.waiting import until

NAMES = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome")
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
# Chromium reports each refused or failed request, which several tests bring about.
NETWORK_REPORTS = ("Failed to load resource", "WebSocket connection to", "htmx:sendError", "htmx:afterRequest")

expect.set_options(timeout=20_000)


# Playwright keeps an event loop running on this thread, and Django's tests must not meet it: hence the scope.
@pytest.fixture(scope="module")
def browser():
    path = os.environ.get("THREADBOARD_TEST_BROWSER") or next(filter(None, map(shutil.which, NAMES)), None)
    if not path:
        reason = "The browser tests need Chromium or Chrome on PATH, or its path in THREADBOARD_TEST_BROWSER."
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture
def new_profile(browser):
    """Opens browser profiles. A script error or a policy violation in any of them fails the test."""
    profiles, errors = [], []

    def open_profile(**options):
        profile = browser.new_context(**{"viewport": {"width": 1280, "height": 900}, **options})
        profile.on("weberror", lambda error: errors.append(str(error.error)))
        profile.on("console", lambda message: message.type == "error" and errors.append(message.text))
        profiles.append(profile)
        return profile

    yield open_profile
    for profile in profiles:
        profile.close()
    assert [error for error in errors if not error.startswith(NETWORK_REPORTS)] == []


@pytest.fixture(scope="module")
def sim():
    return Simulator(pace=0)


@pytest.fixture(scope="module")
def server(browser, sim, tmp_path_factory):
    with SimulatorServer(sim) as api:
        settings = {"ANTHROPIC_BASE_URL": api.url, "ANTHROPIC_API_KEY": "sim-key", "THREADBOARD_READS_PER_MINUTE": 6000}
        with Server(tmp_path_factory.mktemp("browser"), THREADBOARD_NOTIFY_AFTER=1, **settings) as server:
            server.add_user("approver")
            yield server


@pytest.fixture
def page(new_profile, server):
    return sign_in(new_profile(base_url=server.url).new_page())


@pytest.fixture
def session_id(sim, page):
    """A session that the server has found. Deleting it afterwards leaves the inbox empty for the next test."""
    session_id = sim.create_session("Fix the build")
    until(lambda: page.request.get(f"/sessions/{session_id}/").ok)
    yield session_id
    sim.faults.clear()
    sim.delete_session(session_id)
