import re

from playwright.sync_api import expect

from tests.browser.acting import visit


def test_the_inspector_follows_the_session_and_keeps_what_is_open(page, sim, session_id):
    def spend(cents):
        sim.emit(session_id, {"type": "session.usage", "usage": {"list_cost": {"amount": cents, "currency": "USD"}}})

    spend("150")
    inspector = visit(page, f"/sessions/{session_id}/").get_by_role("complementary", name="Inspector")
    inspector.get_by_role("radio", name="Tools").click()
    page.keyboard.press("ArrowRight")
    inspector.get_by_text("As a table").click()
    spend("275")
    expect(inspector.get_by_role("cell", name="$2.75", exact=True)).to_be_visible()


def test_choosing_a_row_shows_its_json(page, sim, session_id):
    sim.emit(session_id, {"type": "agent.message", "content": [{"type": "text", "text": "All green"}]})
    visit(page, f"/sessions/{session_id}/").locator("#trace > *", has_text="All green").locator(".row-time").click()
    expect(page.get_by_role("region", name="Event details")).to_contain_text('"text": "All green"')


def test_a_tab_that_failed_to_load_says_so_and_tries_again(page, session_id):
    page.route("**/inspector/thread/*", lambda route: route.abort())
    inspector = visit(page, f"/sessions/{session_id}/").locator("#inspector")
    expect(inspector.get_by_text("could not be loaded")).to_be_visible()
    page.unroute_all()
    expect(inspector.get_by_text("System prompt")).to_be_visible()
    expect(inspector.get_by_text("could not be loaded")).to_be_hidden()


def test_only_the_tab_in_view_is_fetched(sim, page, session_id):
    fetched = []
    page.on("request", lambda request: fetched.extend(re.findall(r"/inspector/(\w+)/", request.url)))
    visit(page, f"/sessions/{session_id}/").get_by_text("System prompt").wait_for()
    with page.expect_response(re.compile("/inspector/")):
        sim.spawn_thread(session_id, "reviewer")
    assert set(fetched) == {"thread"}
