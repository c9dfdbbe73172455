"""Single sign-on against a real provider, with password login off."""

import pytest
from playwright.sync_api import expect
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from dashboard.simulator import SimulatorServer
from tests.browser.acting import button, card, visit
from tests.support.provider import Provider
from tests.support.server import PASSWORD, Server, submit
from tests.support.waiting import until


@pytest.fixture(scope="module")
def provider():
    with Provider() as provider:
        yield provider


@pytest.fixture(scope="module")
def server(browser, sim, provider, tmp_path_factory):
    settings = {"THREADBOARD_OIDC_ROLES": "approver=on-call", "THREADBOARD_PASSWORD_LOGIN": "off", **provider.settings}
    folder = tmp_path_factory.mktemp("sign-on")
    with (
        SimulatorServer(sim) as api,
        Server(folder, ANTHROPIC_BASE_URL=api.url, ANTHROPIC_API_KEY="sim-key", **settings) as server,
    ):
        server.add_user("root", "admin")
        yield server


@pytest.fixture
def new_page(new_profile, server):
    def open_page():
        profile = new_profile(base_url=server.url)
        # The provider's form asks for a stylesheet from the internet.
        profile.route("https://**", lambda route: route.abort())
        return profile.new_page()

    return open_page


def sign_on(page, subject, address="/", link="Continue with single sign-on"):
    if address:
        page.goto(address)
    page.get_by_role("link", name=link).click()
    page.get_by_placeholder("sub").fill(subject)
    button(page, "Authorize").click()
    return page


def test_a_link_to_a_card_survives_signing_in_and_an_open_page_closes_with_the_claim(new_page, provider, server, sim):
    session_id = sim.create_session("Fix the build")
    call_id = sim.ask(session_id)
    with server.api("root") as api:
        until(lambda: api.get("/requests").json()["data"])
    address = f"/sessions/{session_id}/requests/{call_id}/"
    provider.set_claims("temp", groups=["on-call"])

    page = sign_on(new_page(), "temp", address)
    expect(page).to_have_url(address)
    button(card(visit(page, address), call_id), "Approve").click()
    expect(card(page, call_id)).to_contain_text("Approved by sso:temp")

    provider.set_claims("temp", groups=[])
    sign_on(new_page(), "temp")
    expect(page.get_by_role("heading", name="You have no access")).to_be_visible()
    cookie = "; ".join(f"{each['name']}={each['value']}" for each in page.context.cookies(server.url))
    with pytest.raises(InvalidStatus, match="403"):
        connect(
            f"ws://127.0.0.1:{server.port}/ws/", origin=server.url, additional_headers={"Cookie": cookie}, proxy=None
        )


def test_a_provider_that_is_down_leaves_a_way_in_and_comes_back_with_a_new_key(new_page, provider, server):
    provider.set_claims("dev2", groups=["on-call"])
    before = sign_on(new_page(), "dev2")
    expect(before.locator("[data-username]")).to_contain_text("sso:dev2")
    assert "ok       Sign-on" in server.run("doctor").stdout

    provider.stop()
    visit(before, "/rules/")
    page = new_page()
    page.goto("/rules/")
    expect(page.get_by_label("Password")).to_have_count(0)
    page.get_by_role("link", name="Continue with single sign-on").click()
    expect(page.get_by_role("alert")).to_contain_text("The provider does not answer")
    assert "FAILED   Sign-on" in server.run("doctor").stdout

    admin = new_page()
    link = server.run("sign_in_link", "root").stdout.strip().replace(":8000", f":{server.port}")
    admin.goto(link)
    button(admin, "Sign in").dblclick()
    expect(admin.locator("[data-username]")).to_contain_text("root")
    assert admin.goto(link).status == 404
    with server.client() as client:
        # The form is gone, so a script borrows the CSRF token of another page.
        other = server.run("sign_in_link", "root").stdout.strip().replace(":8000", f":{server.port}")
        assert submit(client, other, "/login/", username="root", password=PASSWORD).url.path == "/login/"

    provider.start().set_claims("dev2", groups=["on-call"])
    sign_on(page, "dev2", address=None, link="Try again")
    expect(page).to_have_url("/rules/")
    assert "the-client-secret" not in server.output


def test_a_review_keeps_its_ticks_when_the_login_ends_and_starts_afresh_on_a_new_visit(new_page, provider, server, sim):
    session_id = sim.create_session("Fix the build")
    calls = [sim.ask(session_id) for _ in range(2)]
    provider.set_claims("dev3", groups=["on-call"])
    page = sign_on(new_page(), "dev3")
    expect(card(page, calls[-1])).to_be_visible()
    tick = visit(page, "/bulk/matching/?session_id=" + session_id).get_by_label("Include").first
    address = page.url
    tick.uncheck()
    button(visit(page.context.new_page(), "/"), "Log out").click()
    sign_on(page, "dev3", address=None)
    expect(page.locator("html")).to_have_attribute("data-connection", "online")
    expect(tick).not_to_be_checked()
    visit(visit(page, "/"), address)
    expect(tick).to_be_checked()
