"""The forms that the browser posts itself, without htmx."""

from playwright.sync_api import expect

from dashboard.simulator import SimulatorServer
from tests.browser.acting import button
from tests.support.server import PASSWORD, Server


def press_twice(page, label):
    """The first reply has renewed the cookies by the second click, but its page is not there yet."""
    values = page.locator("form").evaluate("form => Object.fromEntries(new FormData(form))")
    assert page.request.post(page.url, form=values, max_redirects=0).status == 302
    button(page, label).click()


def reload_without_posting(page):
    assert page.reload().request.method == "GET"


def test_set_up_log_out_and_sign_in_survive_a_double_click_a_reload_and_back(new_profile, sim, tmp_path):
    with (
        SimulatorServer(sim) as api,
        Server(tmp_path, ANTHROPIC_BASE_URL=api.url, ANTHROPIC_API_KEY="sim-key") as server,
    ):
        page = new_profile(base_url=server.url).new_page()

        def fill(password):
            page.get_by_label("Username").fill("dev1")
            for box in page.locator("[type=password]").all():
                box.fill(password)

        def be_refused(label):
            fill("short")
            button(page, label).click()
            expect(page.locator("[role=alert]:visible").first).to_be_visible()
            page.wait_for_load_state()

        page.goto(server.link)
        be_refused("Create admin")
        fill(PASSWORD)
        press_twice(page, "Create admin")
        expect(page).to_have_url("/")
        page.go_back()
        expect(page).to_have_url("/")

        page.goto("/rules/")
        page.locator("[data-username]").click()
        button(page, "Log out").dblclick()
        expect(button(page, "Sign in")).to_be_visible()
        reload_without_posting(page)
        page.go_back()
        expect(button(page, "Sign in")).to_be_visible()

        page.goto("/rules/")
        be_refused("Sign in")
        reload_without_posting(page)
        be_refused("Sign in")
        fill(PASSWORD)
        press_twice(page, "Sign in")
        expect(page).to_have_url("/rules/")
        page.go_back()
        expect(page.locator("[data-username]")).to_be_visible()


def test_an_invitation_survives_a_refusal_a_reload_and_a_double_click(new_profile, server):
    link = server.run("add_user", "invited", "--role", "viewer", "--invite").stdout.strip()
    page = new_profile(base_url=server.url).new_page()
    page.goto(link.replace(":8000", f":{server.port}"))

    def fill(password):
        for box in page.locator("[type=password]").all():
            box.fill(password)

    fill("short")
    button(page, "Sign in").click()
    expect(page.locator("[role=alert]:visible")).to_contain_text("too short")
    page.wait_for_load_state()
    reload_without_posting(page)
    fill(PASSWORD)
    press_twice(page, "Sign in")
    expect(page.locator("[data-username]")).to_contain_text("invited")
