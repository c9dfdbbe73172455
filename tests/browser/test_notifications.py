from playwright.sync_api import expect

from tests.browser.acting import button, card, visit
from tests.support.waiting import until

# Headless Chromium has nowhere to show a notification.
RECORDER = """
window.notified = [];
window.Notification = class extends EventTarget {
  static permission = "granted";
  static requestPermission = async () => "granted";
  constructor(title, { body }) { super(); notified.push(Object.assign(this, { title, body })); }
  close() { this.closed = true; }
};
"""


def test_of_two_tabs_one_announces_a_request_once_and_a_click_opens_its_card(page, sim, session_id):
    page.context.add_init_script(RECORDER)
    visit(page, "/").get_by_role("link", name="Get notified").click()
    button(page, "Turn on notifications").click()
    expect(page.locator("#notify-state")).to_have_text("On", use_inner_text=True)
    other = visit(page.context.new_page(), "/sessions/")

    first = sim.ask(session_id)
    until(lambda: page.evaluate("notified.length"))
    with page.context.expect_page() as opened:
        page.evaluate("notified[0].dispatchEvent(new Event('click'))")
    expect(card(opened.value, first)).to_be_visible()
    assert other.evaluate("notified.length") == 0

    opened.value.close()
    page.close()
    second = sim.ask(session_id, name="write")
    until(lambda: other.evaluate("notified.length"))
    sim.answer(session_id, second)
    until(lambda: other.evaluate("notified[0].closed"))
    assert ["calls write" in body for body in other.evaluate("notified.map((shown) => shown.body)")] == [True]
