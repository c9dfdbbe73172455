import re

from playwright.sync_api import expect

from tests.browser.acting import visit


def test_rows_update_under_the_pointer_but_move_only_once_it_has_left(sim, page, session_id):
    visit(page, "/sessions/")
    rows = page.locator("#sessions tr")
    rows.first.hover()
    sim.ask(session_id)
    expect(rows.first).to_contain_text("Waiting for approval")
    later = sim.create_session("Started later")
    expect(page.get_by_text("Order paused")).to_be_visible()
    expect(rows).to_contain_text(["Fix the build"])
    expect(rows).to_have_count(1)

    page.get_by_role("heading", name="Sessions", exact=True).hover()
    expect(rows).to_contain_text(["Started later", "Fix the build"])
    sim.delete_session(later)


def test_a_chosen_filter_goes_into_the_address_and_rows_enter_it_live(sim, page, session_id):
    visit(page, "/sessions/")
    page.get_by_label("State").select_option("Waiting")
    expect(page).to_have_url(re.compile(r"/sessions/\?state=waiting%2Cblocked$"))
    expect(page.get_by_text("No sessions match")).to_be_visible()
    sim.ask(session_id)
    expect(page.locator("#sessions tr")).to_contain_text(["Fix the build"])
    expect(page.get_by_text("No sessions match")).to_be_hidden()
