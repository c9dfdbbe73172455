"""Every form that changes something acts once, says truly what happened, and keeps what was typed.

Each function under `@form` prepares one form and describes it. The tests at the end hurry through all of them.
"""

import re
from dataclasses import dataclass, field
from itertools import count
from types import SimpleNamespace
from uuid import uuid4

import pytest
from playwright.sync_api import expect

from tests.browser.acting import button, card, visit
from tests.support.server import PASSWORD
from tests.support.waiting import until

FORMS = []
DEADLINES = count(100)  # Saving an unchanged deadline is not audited.
NEW_PASSWORD = {"New password": "another long phrase", "New password again": "another long phrase"}


@dataclass
class Form:
    address: str
    button: str
    audited_as: str
    done: str
    """A pattern for what the page says afterwards."""
    typed: dict = field(default_factory=dict)
    passwords: dict = field(default_factory=dict)
    refused: dict = field(default_factory=dict)
    """Values with which the server refuses the form."""
    opened_by: tuple = ()
    """The buttons to press before the form's own is shown."""
    call_id: str = ""
    """Of the card that holds the form."""
    entries: int = 1
    can_resend: bool = True
    """False if the form is gone once it has acted."""


def form(prepare):
    FORMS.append(prepare)
    return prepare


def unique(word):
    return f"{word}-{uuid4().hex[:8]}"


def waiting_call(world, **call):
    call_id = world.sim.ask(world.session_id, **call)
    until(lambda: call_id in world.page.request.get("/").text())
    return call_id


def new_person(world):
    name = unique("ana")
    values = {"username": name, "role": "viewer", "password1": PASSWORD, "password2": PASSWORD}
    return re.search(rf'href="(/people/\d+/)">(<bdi>)?{name}', post(world, "/people/", values))[1]


def post(world, address, values):
    token = next(cookie["value"] for cookie in world.page.context.cookies() if cookie["name"].endswith("_csrf"))
    reply = world.page.request.post(address, form={"csrfmiddlewaretoken": token, **values})
    assert reply.ok, reply.text()
    return reply.text()


def only_one_rule(world):
    for rule in world.api.get("/rules").json()["data"]:
        world.api.delete(f"/rules/{rule['id']}").raise_for_status()
    world.api.post("/rules", json={"name": "Unused", "action": "deny", "tool": "unused"}).raise_for_status()


@form
def approve(world):
    call_id = waiting_call(world)
    return Form("/", "Approve", "request.decided", "Approved by admin", call_id=call_id, can_resend=False)


@form
def deny(world):
    call_id = waiting_call(world)
    return Form(
        "/", "Deny", "request.decided", "Denied by admin", {"Reason": "Not today"}, call_id=call_id, can_resend=False
    )


@form
def give_a_result(world):
    call_id = waiting_call(world, name="lookup_order", kind="custom", permission="allow")
    typed = {"Result": "Shipped"}
    return Form("/", "Send result", "request.decided", "Answered by admin", typed, call_id=call_id, can_resend=False)


@form
def deny_in_bulk(world):
    calls = [waiting_call(world), waiting_call(world)]
    page = visit(world.page, "/")
    for call_id in calls:
        card(page, call_id).get_by_role("checkbox").check()
    button(page, "Review").click()
    page.wait_for_url("/bulk/*")
    typed, refused = {"Reason": "Not today"}, {"Reason": "x" * 4001}
    done = "2 of 2 denials recorded"
    return Form(page.url, "Deny 2", "request.decided", done, typed, refused=refused, entries=2, can_resend=False)


@form
def send_a_message(world):
    typed = {"Follow-up message": "Try the other branch"}
    return Form(f"/sessions/{world.session_id}/", "Send", "session.messaged", "Try the other branch", typed)


@form
def archive_a_session(world):
    address, opened_by = f"/sessions/{world.session_id}/", ("Manage", "Archive session")
    return Form(address, "Archive for good", "session.archived", "is archived", opened_by=opened_by, can_resend=False)


@form
def start_a_session(world):
    agent = world.api.post("/agents", json={"name": unique("lead"), "model": "claude-sonnet-4-5"}).json()["id"]
    environment = world.api.post("/environments", json={}).json()["id"]
    budget = "Budget in dollars (optional)"
    typed = {"Agent": agent, "Environment": environment, "First message": "Review the release", budget: "7.50"}
    return Form("/sessions/new/", "Start session", "session.started", r"\$7\.50", typed, refused={budget: "plenty"})


@form
def create_an_agent(world):
    name = unique("reviewer")
    return Form("/agents/new/", "Create agent", "agent.created", name, {"Name": name})


@form
def create_the_starter_team(world):
    return Form("/agents/starter-team/", "Create team", "agent.created", "Start a session", entries=4)


@form
def save_a_rule(world):
    typed = {"Name": unique("rule"), "Tool": "unused"}
    return Form("/rules/new/", "Save rule", "rule.created", "Rule saved", typed, opened_by=("Test on history",))


@form
def delete_a_rule(world):
    only_one_rule(world)
    return Form("/rules/", "Delete rule", "rule.deleted", "Rule deleted", opened_by=("Delete",), can_resend=False)


@form
def save_the_deadline(world):
    typed, refused = {"Deny after": str(next(DEADLINES))}, {"Deny after": "99999999"}
    return Form("/rules/", "Save deadline", "deadline.changed", "Deadline saved", typed, refused=refused)


@form
def add_a_person(world):
    typed, refused = {"Username": unique("ana")}, {"Username": "two words"}
    return Form("/people/", "Add person", "person.added", "The person is added", typed, NEW_PASSWORD, refused)


@form
def set_a_password(world):
    return Form(new_person(world), "Set password", "password.set", "The password is set", passwords=NEW_PASSWORD)


@form
def disable_a_person(world):
    return Form(new_person(world), "Disable", "person.disabled", "Disabled", can_resend=False)


@form
def create_a_token(world):
    return Form("/account/", "Create a token", "token.added", r"tb_[\w-]{48}")


@pytest.fixture(scope="module")
def admin(browser, server):
    """Signed in once, since hashing a password is slow."""
    server.add_user("admin", "admin")
    with server.signed_in("admin") as client, server.api("admin") as api:
        cookies = [{"name": name, "value": value, "url": server.url} for name, value in client.cookies.items()]
        yield SimpleNamespace(cookies=cookies, api=api)


@pytest.fixture
def page(new_profile, server, admin):
    profile = new_profile(base_url=server.url)
    profile.add_cookies(admin.cookies)
    return profile.new_page()


@pytest.fixture(params=FORMS, ids=lambda prepare: prepare.__name__)
def hurried(request, page, sim, session_id, admin):
    form = request.param(SimpleNamespace(page=page, sim=sim, session_id=session_id, api=admin.api))
    return Hurried(visit(page, form.address), form, admin.api)


class Hurried:
    def __init__(self, page, form, api):
        self.page, self.form, self.api = page, form, api
        self.area = card(page, form.call_id) if form.call_id else page.locator("body")
        self.earlier = self.audited()

    def audited(self):
        entries = self.api.get("/audit", params={"action": self.form.audited_as, "limit": 100}).json()["data"]
        return sum(entry["action"] == self.form.audited_as for entry in entries)

    def box(self, label):
        return self.area.get_by_label(label, exact=True)

    def fill(self, values):
        for label, value in values.items():
            box = self.box(label)
            (box.select_option if box.evaluate("box => box.matches('select')") else box.fill)(value)

    def get_ready(self, values):
        self.fill(values)
        for name in self.form.opened_by:
            button(self.area, name).click()
        self.fill(self.form.passwords)
        expect(button(self.area, self.form.button)).to_be_visible()

    def press(self, times=1):
        button(self.area, self.form.button).click(click_count=times)

    def expect_kept(self, values):
        expect(self.page.locator("html")).to_have_attribute("data-connection", "online")
        for label, value in values.items():
            expect(self.box(label)).to_have_value(value)
        stored = self.page.evaluate("JSON.stringify(sessionStorage)")
        assert not [password for password in self.form.passwords.values() if password in stored]

    def expect_done_once(self):
        expect(self.area).to_contain_text(re.compile(self.form.done), use_inner_text=True)
        expect(self.page.locator("[data-own-sending]")).to_have_count(0)
        expect(self.page.locator("main [role=alert]:visible")).to_have_count(0)
        assert self.audited() - self.earlier == self.form.entries
        assert "tb_" not in self.page.evaluate("JSON.stringify(sessionStorage) + location.href")


def test_a_refusal_then_back_then_a_double_click(hurried):
    page, form = hurried.page, hurried.form
    if form.refused:
        hurried.get_ready(form.typed | form.refused)
        hurried.press()
        expect(page.locator("main [role=alert]:visible")).to_have_count(1)
        visit(page, "/audit/").go_back()
        hurried.expect_kept(form.typed | form.refused)
    hurried.get_ready(form.typed)
    hurried.press(times=2)
    hurried.expect_done_once()


def test_an_ended_login_then_a_reload_while_the_reply_is_slow(hurried, admin):
    page, form = hurried.page, hurried.form
    hurried.get_ready(form.typed)
    page.context.clear_cookies(name=re.compile("_session$"))
    hurried.press()
    page.wait_for_url(re.compile("/login/"))
    page.context.add_cookies(admin.cookies)
    page.reload()
    hurried.expect_kept(form.typed)
    hurried.get_ready({})

    withheld = []

    def withhold_first_reply(route):
        if withheld or route.request.method != "POST":
            return route.fallback()
        route.fetch()
        return withheld.append(route)

    page.route(lambda url: "/static/" not in url, withhold_first_reply)
    hurried.press()
    expect(page.get_by_text("Sending…")).to_be_visible()
    until(lambda: page.evaluate("true") and withheld)  # Playwright runs a route only while it is being called.
    page.reload()
    withheld[0].abort()
    if form.can_resend:
        expect(page.get_by_text("it was not confirmed")).to_be_visible()
        hurried.expect_kept(form.typed)
        hurried.get_ready({})
        hurried.press()
        hurried.expect_done_once()
    else:
        expect(button(hurried.area, form.button).and_(page.locator(":enabled"))).to_have_count(0)
        assert hurried.audited() - hurried.earlier == form.entries
