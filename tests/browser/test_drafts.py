from playwright.sync_api import expect

from tests.browser.acting import button, card, give_password, visit

TYPED = "Try the other branch"


def composer(page):
    return page.get_by_label("Follow-up message")


def send_after_the_login_ended(page, session_id):
    composer(visit(page, f"/sessions/{session_id}/")).fill(TYPED)
    page.context.clear_cookies(name=next(c["name"] for c in page.context.cookies() if c["name"].endswith("_session")))
    button(page, "Send").click()


def test_a_message_that_met_an_ended_login_is_back_after_signing_in_until_it_is_sent(sim, page, session_id):
    send_after_the_login_ended(page, session_id)
    give_password(page)
    expect(composer(page)).to_have_value(TYPED)
    assert TYPED not in str(sim.log(session_id))

    button(page, "Send").click()
    expect(page.locator("#trace")).to_contain_text(TYPED)
    expect(composer(page)).to_have_value("")
    page.reload()
    expect(composer(page)).to_have_value("")


def test_someone_else_who_signs_in_does_not_get_the_text(server, page, session_id):
    server.add_user("other")
    send_after_the_login_ended(page, session_id)
    give_password(page, "other")
    expect(page.locator("html")).to_have_attribute("data-connection", "online")
    expect(composer(page)).to_have_value("")


def test_a_reason_is_back_after_the_socket_found_the_login_ended(sim, page, session_id):
    call_id = sim.ask(session_id)
    reason = card(visit(page, "/"), call_id).get_by_label("Reason")
    reason.fill("Not on staging")
    button(visit(page.context.new_page(), "/"), "Log out").click()
    give_password(page)
    expect(reason).to_have_value("Not on staging")


def test_logging_out_leaves_no_text_in_the_tab(page, session_id):
    composer(visit(page, f"/sessions/{session_id}/")).fill(TYPED)
    button(page, "Log out").click()
    expect(page.get_by_label("Username")).to_be_visible()
    assert TYPED not in page.evaluate("JSON.stringify(sessionStorage)")
