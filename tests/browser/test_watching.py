import re

from playwright.sync_api import expect

from tests.browser.acting import button, card, visit
from tests.support.events import blocks


def say(sim, session_id, *texts):
    return [sim.emit(session_id, {"type": "agent.message", "content": blocks(text)}) for text in texts]


def lines(count):
    return [f"Line {number}" for number in range(count)]


def test_a_page_that_was_offline_catches_up_with_no_gap_or_double(sim, page, session_id):
    visit(page, f"/sessions/{session_id}/")
    say(sim, session_id, *lines(6)[:3])
    expect(page.locator(".prose")).to_have_text(lines(3))
    page.context.set_offline(True)
    expect(page.get_by_text("Offline")).to_be_visible()
    say(sim, session_id, *lines(6)[3:])
    page.context.set_offline(False)
    expect(page.locator(".prose")).to_have_text(lines(6))
    expect(page.get_by_text("Offline")).to_be_hidden()


def test_an_empty_inbox_promises_nothing_while_offline(page):
    expect(page.get_by_text("Nothing waits")).to_be_visible()
    page.context.set_offline(True)
    expect(page.get_by_text("Nothing waits")).to_be_hidden()
    expect(page.get_by_text("No connection")).to_be_visible()


def test_a_socket_that_falls_silent_is_given_up(page):
    page.clock.install()
    page.route_web_socket("**/ws/", lambda socket: None)
    page.goto("/")
    page.clock.fast_forward(15_000)
    expect(page.get_by_text("Offline")).to_be_visible()


def test_logging_out_sends_the_other_tabs_to_the_login_page(page):
    other = visit(page.context.new_page(), "/sessions/")
    button(page, "Log out").click()
    expect(other).to_have_url(re.compile("/login/"))


def test_the_card_under_the_pointer_stays_put_when_a_row_above_it_grows(sim, page, session_id):
    visit(page, f"/sessions/{session_id}/")
    say(sim, session_id, *lines(40))
    first, second = (sim.ask(session_id, sim.spawn_thread(session_id, name)) for name in ("reviewer", "tester"))
    approve = button(card(page, second), "Approve")
    approve.hover()
    top = approve.bounding_box()["y"]
    sim.answer(session_id, first)
    expect(page.locator("summary", has_text="Result")).to_be_visible()
    assert abs(approve.bounding_box()["y"] - top) <= 1


def test_a_clipped_message_loads_its_rest(sim, page, session_id):
    visit(page, f"/sessions/{session_id}/")
    say(sim, session_id, "word " * 2000 + "the end")
    page.get_by_role("link", name="Show all").click()
    expect(page.locator(".prose")).to_contain_text("the end")


def test_hostile_text_stays_text_and_loads_nothing(sim, page, session_id):
    hostile = '<img src="/leak"><b hx-post="/leak" hx-trigger="load">x</b><script>fetch("/leak")</script> ![s](/leak)'
    hostile += ' </template><p hx-swap-oob="delete:#main"></p>'
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    visit(page, f"/sessions/{session_id}/")
    say(sim, session_id, hostile)
    call_id = sim.ask(session_id, sim.spawn_thread(session_id, hostile, hostile), hostile, {hostile: hostile})
    for address in (None, f"/sessions/{session_id}/", "/"):
        if address:
            visit(page, address)
        expect(card(page, call_id).locator("dd")).to_have_text(hostile)
        expect(page.locator("main").locator("img, script:not([src]), b[hx-post]")).to_have_count(0)
    assert [url for url in requested if "leak" in url] == []


def test_no_page_is_wider_than_a_phone(sim, page, session_id):
    page.set_viewport_size({"width": 390, "height": 844})
    wide = "w" * 300
    say(sim, session_id, wide)
    call_id = sim.ask(session_id, sim.spawn_thread(session_id, wide), wide, {wide: wide})
    expect(card(page, call_id)).to_be_visible()
    session = f"/sessions/{session_id}/"
    for address in ("/", "/sessions/", session, f"{session}requests/{call_id}/", f"{session}events/{call_id}/"):
        assert visit(page, address).evaluate("document.documentElement.scrollWidth") <= 390, address
