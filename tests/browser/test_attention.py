"""The section in a browser, with items that the follower finds."""

from playwright.sync_api import expect

from tests.browser.acting import button, visit
from tests.support.events import fatal_error, idle, running


def fail(sim, session_id):
    for event in (running(), fatal_error(), idle(reason="retries_exhausted")):
        sim.emit(session_id, {name: value for name, value in event.items() if name != "processed_at"})


def test_a_row_that_grows_keeps_its_typed_note_and_its_report(sim, page, session_id):
    row = visit(page, "/").locator(".attention-row")
    fail(sim, session_id)
    sim.faults.refuse(400, method="POST")
    button(row, "Retry").click()
    expect(row.get_by_role("alert")).to_contain_text("Nothing was changed")
    expect(page.get_by_text("Nothing waits for you")).to_be_hidden()

    button(row, "Acknowledge…").click()
    page.keyboard.type("Rotating")
    fail(sim, sim.create_session())
    expect(row).to_contain_text("2 sessions")
    expect(row.get_by_role("alert")).to_contain_text("Nothing was changed")
    page.keyboard.type(" the token")
    button(row, "Acknowledge").click()
    expect(row).to_have_count(0)
    expect(page.locator("#attention-handled")).to_contain_text("Rotating the token")
    expect(page.get_by_text("Nothing waits for you")).to_be_visible()


def test_the_queue_links_to_the_section_while_cards_stand_above_it(sim, page, session_id):
    link = visit(page, "/").get_by_role("link", name="See what else needs attention")
    sim.ask(session_id)
    expect(page.locator("#queue li")).to_have_count(1)
    expect(link).to_be_hidden()
    fail(sim, failed := sim.create_session())
    expect(link).to_be_visible()
    sim.delete_session(failed)
    expect(link).to_be_hidden()
