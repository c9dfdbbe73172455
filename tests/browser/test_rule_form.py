from playwright.sync_api import expect

from tests.browser.acting import button, visit
from tests.support.server import PASSWORD


def test_the_form_keeps_local_time_and_saves_only_what_it_tested(new_profile, server):
    server.add_user("admin", "admin")
    page = new_profile(base_url=server.url, timezone_id="Asia/Kolkata").new_page()
    page.goto("/login/")
    page.get_by_label("Username").fill("admin")
    page.get_by_label("Password").fill(PASSWORD)
    button(page, "Sign in").click()
    page.wait_for_url("/")

    visit(page, "/rules/new/")
    page.get_by_label("Name", exact=True).fill("Pushes")
    page.get_by_label("Tool", exact=True).fill("bash")
    page.get_by_label("Field", exact=True).first.fill("command")
    expect(page.get_by_role("textbox", name="Field", exact=True)).to_have_count(2)
    page.get_by_label("Field", exact=True).nth(1).fill("cwd")
    page.get_by_label("Only until").fill("2099-06-01T17:00")
    button(page, "Test on history").click()
    expect(button(page, "Save rule")).to_be_visible()
    page.reload()
    expect(page.get_by_label("Field", exact=True).nth(1)).to_have_value("cwd")
    button(page, "Test on history").click()
    expect(button(page, "Save rule")).to_be_in_viewport()
    page.get_by_label("Glob", exact=True).first.fill("git push*")
    button(page, "Test again before saving").click()
    button(page, "Save rule").dblclick()
    page.get_by_role("link", name="Edit").click()
    expect(page.get_by_label("Only until")).to_have_value("2099-06-01T17:00")

    with server.api("admin") as api:
        (rule,) = api.get("/rules").json()["data"]
    assert (rule["input"], rule["expires_at"]) == ({"command": "git push*", "cwd": ""}, "2099-06-01T11:30:00+00:00")
