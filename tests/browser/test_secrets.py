from playwright.sync_api import expect

from tests.browser.acting import visit
from tests.browser.test_reviewing import use_tool
from tests.support.credentials import armoured, github_token, key_body, password


def test_a_double_click_reveals_one_credential_and_is_audited_once(page, sim, session_id):
    token = github_token()
    text = f"It is `{token}`, not ⟦GitHub token⟧.\n```sh\nDB_PASSWORD={password()}\n{armoured(key_body())}\n```"
    sim.emit(session_id, {"type": "agent.message", "content": [{"type": "text", "text": text}]})
    sim.ask(session_id, input={"command": f"git push https://shop:{password()}@github.com/acme/shop main"})
    page.goto(f"/sessions/{session_id}/")
    expect(page.locator("button.secret:visible")).to_have_count(4)
    page.locator("button.secret:visible", has_text="GitHub token").dblclick()
    expect(page.locator(".secret-shown")).to_have_text(token)
    expect(page.locator(".secret-shown")).to_be_focused()
    assert password() not in page.content()
    page.goto("/audit/?action=secret.revealed")
    expect(page.locator("main").get_by_text("Credential revealed").locator("visible=true")).to_have_count(1)


def test_a_mask_in_a_closed_row_reports_a_lost_request_and_then_reveals_without_opening_it(page, sim, session_id):
    token = github_token()
    use_tool(sim, session_id, "bash", {"command": "deploy"}, f"Refused {token}", is_error=True)
    summary = visit(page, f"/sessions/{session_id}/").locator(".call summary")
    page.route("**/reveal/", lambda route: route.abort(), times=1)
    summary.locator("button.secret").click()
    expect(page.locator("#toast")).to_contain_text("Check the connection")
    summary.locator("button.secret").click()
    expect(summary.locator(".call-error")).to_have_text(f"Refused {token}")
    expect(page.locator(".call[open]")).to_have_count(0)
