import re

import pytest
from playwright.sync_api import expect

from tests.browser.acting import button, card, sign_in, visit
from tests.support.waiting import until


@pytest.fixture
def posts(page):
    sent = []
    page.on("request", lambda request: request.method == "POST" and sent.append(request.post_data))
    return sent


def selected(page):
    return page.locator("[data-own-selected]")


def test_keys_decide_only_the_selected_card_and_only_when_meant(sim, page, session_id, posts):
    first, second = (sim.ask(session_id, input={"command": name}) for name in ("one", "two"))
    expect(button(card(page, second), "Approve")).to_be_enabled()
    page.keyboard.press("a")
    expect(selected(page)).to_have_count(0)
    page.keyboard.press("j")
    page.keyboard.press("Alt+a")
    card(page, first).dispatch_event("keydown", {"key": "a", "repeat": True})
    page.keyboard.press("d")
    page.keyboard.type("a bad idea")
    page.keyboard.press("Enter")
    expect(card(page, first)).to_contain_text("Denied by approver")
    expect(card(page, first).get_by_text("Make a rule")).to_be_hidden()

    page.keyboard.press("a")
    expect(selected(page)).to_have_attribute("data-call-id", first)
    page.keyboard.press("j")
    expect(button(card(page, second), "Approve")).to_be_enabled()
    page.keyboard.press("a")
    expect(card(page, second)).to_contain_text("Approved by approver")
    assert [re.search("result=([a-z]+)", post)[1] for post in posts] == ["deny", "allow"]
    assert sim.replies(session_id, first)[0]["deny_message"] == "a bad idea"

    page.keyboard.press("?")
    expect(page.get_by_role("dialog", name="Keys")).to_be_visible()


def test_a_key_waits_for_a_new_card_and_for_its_last_line(sim, page, session_id, posts):
    visit(page, "/")
    page.evaluate("""() => document.addEventListener("threadboard:afterUpdate", () => {
        if (window.told || !document.querySelector(".card")) return;
        for (const key of "ja") document.body.dispatchEvent(new KeyboardEvent("keydown", {key, bubbles: true}));
        window.told = document.getElementById("toast").textContent;
    })""")
    asking = card(page, sim.ask(session_id, input={"command": "echo\n" * 200}))
    expect(button(asking, "Approve")).to_be_enabled()
    assert "only just appeared" in page.evaluate("window.told")
    page.keyboard.press("a")
    expect(page.locator("#toast")).to_contain_text("Scroll to the last line")
    assert posts == []
    button(asking, "Approve").scroll_into_view_if_needed()
    page.keyboard.press("a")
    expect(asking).to_contain_text("Approved by approver")


def test_the_chain_fills_in_without_moving_the_buttons(sim, page, session_id):
    thread = sim.spawn_thread(session_id, "reviewer", "Look at the diff")
    asking = card(page, sim.ask(session_id, thread))
    expect(button(asking, "Approve")).to_be_enabled()
    place = button(asking, "Approve").bounding_box()
    expect(asking).to_contain_text("Look at the diff")
    expect(asking).not_to_contain_text("Not read yet")
    assert button(asking, "Approve").bounding_box() == place


def test_ticked_requests_are_decided_on_a_phone_without_javascript(sim, new_profile, server, page, session_id):
    calls = [sim.ask(session_id) for _ in range(3)]
    expect(card(page, calls[-1])).to_be_visible()
    phone = new_profile(base_url=server.url, java_script_enabled=False, viewport={"width": 390, "height": 800})
    plain = sign_in(phone.new_page())
    for call_id in calls[:2]:
        card(plain, call_id).get_by_role("checkbox").check()
    button(plain, "Review").click()
    button(plain, "Approve 2").click()
    expect(plain.get_by_role("heading", level=1)).to_have_text("2 of 2 approvals recorded")
    until(lambda: sim.waiting(session_id) == calls[2:])


def ask_many(sim, page, session_id, count):
    calls = [sim.ask(session_id, input={"command": f"pytest tests/test_{number}.py"}) for number in range(count)]
    expect(card(page, calls[-1])).to_be_visible()
    visit(page, "/")
    return calls


def test_forty_calls_take_two_keys_each(sim, page, session_id, posts):
    calls = ask_many(sim, page, session_id, 40)
    for call_id in calls:
        page.keyboard.press("j")
        expect(selected(page)).to_have_attribute("data-call-id", call_id)
        page.wait_for_timeout(250)  # The reader's look at the card. A slower machine only makes it longer.
        page.keyboard.press("a")
    until(lambda: sim.waiting(session_id) == [], timeout=60)
    assert len(posts) == 40


def test_keys_too_quick_to_see_a_card_neither_approve_nor_skip_it(sim, page, session_id, posts):
    page.set_viewport_size({"width": 1280, "height": 500})
    calls = ask_many(sim, page, session_id, 5)
    page.evaluate("""() => {
        performance.now = () => 1e9;
        for (const key of "jjjjaj") document.body.dispatchEvent(new KeyboardEvent("keydown", {key, bubbles: true}));
    }""")
    expect(page.locator("#toast")).to_contain_text("still waits")
    expect(selected(page)).to_have_attribute("data-call-id", calls[3])
    assert posts == []
    page.keyboard.press("j")
    expect(selected(page)).to_have_attribute("data-call-id", calls[4])


def test_a_leads_to_the_review_of_ticked_cards_where_one_can_be_dropped(sim, page, session_id, posts):
    calls = ask_many(sim, page, session_id, 3)
    page.keyboard.type("jxjxa")
    expect(button(page, "Approve 2")).to_be_visible()
    page.wait_for_load_state()
    assert posts == []
    page.get_by_role("checkbox").last.uncheck()
    button(page, "Approve 1").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("1 of 1 approval recorded")
    until(lambda: sim.waiting(session_id) == calls[1:])
