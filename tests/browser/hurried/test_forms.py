"""Every form in `table.py` acts once, says truly what happened, and keeps what was typed."""

import re
from functools import cached_property
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest
from django.urls import resolve
from playwright.sync_api import expect

from dashboard.simulator import SimulatorServer
from tests.browser.acting import button, card, visit
from tests.browser.hurried.preparing import cookies_of
from tests.browser.hurried.table import FORMS
from tests.notify.receiver import Receiver
from tests.support.server import Server
from tests.support.waiting import until


@pytest.fixture(scope="module")
def receiver():
    with Receiver() as receiver:
        yield receiver


@pytest.fixture(scope="module")
def server(browser, sim, receiver, tmp_path_factory):
    sim.workspace_id = "wrkspc_first"
    with SimulatorServer(sim) as api:
        settings = {"ANTHROPIC_BASE_URL": api.url, "ANTHROPIC_API_KEY": "sim-key", "THREADBOARD_READS_PER_MINUTE": 6000}
        with Server(tmp_path_factory.mktemp("hurried"), THREADBOARD_NOTIFY_URLS=receiver.url, **settings) as server:
            yield server


@pytest.fixture(scope="module")
def admin(browser, server):
    """Signed in once, since hashing a password is slow."""
    server.add_user("admin", "admin")
    with server.signed_in("admin") as client, server.api("admin") as api:
        yield SimpleNamespace(cookies=cookies_of(client, server), api=api)


@pytest.fixture
def page(new_profile, server, admin):
    profile = new_profile(base_url=server.url)
    profile.add_cookies(admin.cookies)
    return profile.new_page()


class World(SimpleNamespace):
    @cached_property
    def session_id(self):
        session_id = self.sim.create_session("Fix the build")
        until(lambda: self.page.request.get(f"/sessions/{session_id}/").ok)
        return session_id

    def clear(self):
        self.sim.faults.clear()
        if (session_id := vars(self).pop("session_id", None)) in self.sim.session_ids():
            self.sim.delete_session(session_id)


@pytest.fixture
def world(page, sim, server, admin, receiver):
    world = World(page=page, sim=sim, server=server, api=admin.api, receiver=receiver)
    yield world
    world.clear()


class Hurried:
    def __init__(self, world, prepare):
        form = prepare(world)
        page = visit(world.page, form.address)
        self.page, self.form, self.api = page, form, world.api
        self.area = card(page, form.call_id) if form.call_id else page.locator("body")
        self.earlier = self.audited()

    def audited(self):
        if callable(self.form.audited_as):
            return self.form.audited_as()
        entries = self.api.get("/audit", params={"action": self.form.audited_as, "limit": 100}).json()["data"]
        return sum(entry["action"] == self.form.audited_as for entry in entries)

    def box(self, label):
        return self.area.get_by_label(label, exact=True)

    def fill(self, values):
        for label, value in values.items():
            box = self.box(label)
            if value is True:
                box.check()
            else:
                (box.select_option if box.evaluate("box => box.matches('select')") else box.fill)(value)

    def get_ready(self, values):
        self.page.evaluate("document.querySelectorAll('main form details').forEach(each => each.open = true)")
        for name in self.form.opened_by:
            button(self.area, name).click()
        self.fill(values)
        for name in self.form.continued_by:
            button(self.area, name).click()
        if self.form.upload:
            self.area.locator("[type=file]").set_input_files(self.form.upload)
        self.fill(self.form.passwords)
        expect(button(self.area, self.form.button)).to_be_visible()

    def press(self, times=1):
        button(self.area, self.form.button).click(click_count=times)

    def expect_kept(self, values):
        expect(self.page.locator("html")).to_have_attribute("data-connection", "online")
        for label, value in values.items():
            box = expect(self.box(label))
            box.to_be_checked() if value is True else box.to_have_value(value)
        stored = self.page.evaluate("JSON.stringify(sessionStorage)")
        assert not [password for password in self.form.passwords.values() if password in stored]

    def expect_audited_once(self):
        assert until(lambda: self.audited() - self.earlier) == self.form.entries

    def expect_done_once(self):
        expect(self.area).to_contain_text(re.compile(self.form.done), use_inner_text=True)
        expect(self.page.locator("[data-own-sending]")).to_have_count(0)
        expect(self.page.locator("main [role=alert]:visible")).to_have_count(0)
        self.expect_audited_once()
        assert "tb_" not in self.page.evaluate("JSON.stringify(sessionStorage) + location.href")


def be_refused_and_go_back(hurried):
    values = hurried.form.typed | hurried.form.refused
    hurried.get_ready(values)
    hurried.press()
    expect(hurried.page.locator("main [role=alert]:visible")).to_have_count(1)
    visit(hurried.page, "/audit/").go_back()
    hurried.expect_kept(values)


def lose_the_login(hurried):
    page, cookies = hurried.page, hurried.page.context.cookies()
    page.context.clear_cookies(name=re.compile("_session$"))
    hurried.press()
    page.wait_for_url(re.compile("/login/"))
    page.context.add_cookies(cookies)
    page.reload()
    hurried.expect_kept(hurried.form.typed)
    hurried.get_ready({})


def reload_before_the_reply(hurried):
    page, withheld = hurried.page, []

    def withhold_reply(route):
        if route.request.method != "POST":
            return route.fallback()
        route.fetch()
        return withheld.append(route)

    page.route(lambda url: "/static/" not in url, withhold_reply)
    hurried.press(times=2)
    if not hurried.form.is_removed_live:
        expect(page.get_by_text("Sending…")).to_be_visible()
    until(lambda: page.evaluate("true") and withheld)  # Playwright runs a route only while it is being called.
    page.reload()
    (only,) = withheld
    only.abort()
    page.unroute_all()


@pytest.mark.parametrize("prepare", FORMS, ids=lambda prepare: prepare.__name__)
def test_a_hurried_person(world, prepare):
    hurried = Hurried(world, prepare)
    page, form = hurried.page, hurried.form
    if form.refused:
        be_refused_and_go_back(hurried)
    hurried.get_ready(form.typed)
    if form.typed:
        lose_the_login(hurried)
    if form.can_resend:
        reload_before_the_reply(hurried)
        expect(page.get_by_text("it was not confirmed")).to_be_attached()
        hurried.expect_kept(form.typed)
        hurried.get_ready({})
    with page.expect_request(lambda request: request.method == "POST") as sent:
        hurried.press(times=2)
    assert resolve(urlsplit(sent.value.url).path).url_name == FORMS[prepare]
    hurried.expect_done_once()

    if form.typed and not form.can_resend:  # The form is used up, so a lost reply needs another.
        world.clear()
        hurried = Hurried(world, prepare)
        hurried.get_ready(hurried.form.typed)
        reload_before_the_reply(hurried)
        expect(button(hurried.area, hurried.form.button).and_(page.locator(":enabled"))).to_have_count(0)
        hurried.expect_audited_once()
