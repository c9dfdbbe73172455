import re

import pytest
from playwright.sync_api import expect

from tests.browser.acting import button, card, sign_in, visit
from tests.support.waiting import until


def test_an_answer_shows_in_every_tab(sim, page, session_id):
    call_id = sim.ask(session_id)
    addresses = (f"/sessions/{session_id}/", f"/sessions/{session_id}/requests/{call_id}/")
    expect(page).to_have_title(re.compile(r"^\(1\) Inbox"))
    expect(card(page, call_id)).to_be_visible()
    tabs = [visit(page.context.new_page(), address) for address in addresses]
    button(card(page, call_id), "Approve").click()
    for tab in (page, *tabs):
        expect(card(tab, call_id)).to_contain_text("Approved by approver")
        expect(button(tab, "Approve")).to_have_count(0)
    assert [reply["result"] for reply in sim.replies(session_id, call_id)] == ["allow"]

    expect(page).to_have_title(re.compile("^Inbox"))
    button(page, "Clear answered").click()
    expect(card(page, call_id)).to_have_count(0)


@pytest.mark.parametrize("width", [1280, 390])
def test_no_button_moves_when_other_cards_come_or_are_answered(sim, page, session_id, width):
    page.set_viewport_size({"width": width, "height": 900})
    threads = [sim.spawn_thread(session_id, name) for name in ("reviewer", "tester")]
    first, second = (sim.ask(session_id, thread, input={"command": f"echo {thread}"}) for thread in threads)
    approve = button(card(page, second), "Approve")
    expect(approve).to_be_enabled()
    place = approve.bounding_box()
    sim.answer(session_id, first, "deny", "A reason that is far too long for one line. " * 10)
    third = sim.ask(session_id)
    expect(card(page, first)).to_contain_text("Denied outside Threadboard")
    expect(card(page, third)).to_be_visible()
    assert approve.bounding_box() == place


def test_a_warning_appears_without_moving_the_button_under_the_pointer(sim, page, session_id):
    page.set_viewport_size({"width": 390, "height": 700})
    first, second = (sim.ask(session_id, sim.spawn_thread(session_id, name)) for name in ("reviewer", "tester"))
    approve = button(card(page, second), "Approve")
    approve.hover()
    place = approve.bounding_box()
    sim.answer(session_id, first, "deny", "Not today")
    expect(card(page, second)).to_contain_text("The same call was denied earlier")
    assert approve.bounding_box() == pytest.approx(place, abs=1)


def test_a_button_that_has_just_appeared_ignores_a_click(sim, page, session_id):
    visit(page, "/")
    page.evaluate("""() => document.addEventListener("threadboard:afterUpdate", () => {
        const approve = document.querySelector("[value=allow]");
        if (approve) window.wasTaken ??= approve.dispatchEvent(new MouseEvent("click", {cancelable: true}));
    })""")
    call_id = sim.ask(session_id)
    expect(button(card(page, call_id), "Approve")).to_be_enabled()
    assert page.evaluate("window.wasTaken") is False


@pytest.mark.parametrize("address", ["/", "/sessions/{}/"])
def test_typed_text_and_focus_survive_an_answer_from_elsewhere(sim, page, session_id, address):
    visit(page, address.format(session_id))
    call_id = sim.ask(session_id)
    reason = card(page, call_id).get_by_label("Reason")
    reason.fill("Half a thou")
    sim.answer(session_id, call_id)
    expect(card(page, call_id)).to_contain_text("Approved outside Threadboard")
    expect(reason).to_have_value("Half a thou")
    expect(reason).to_be_focused()
    expect(reason).to_be_visible()


def test_enter_in_the_reason_field_decides_nothing(sim, page, session_id):
    posts = []
    page.on("request", lambda request: request.method == "POST" and posts.append(request.post_data))
    asking = card(page, sim.ask(session_id))
    expect(button(asking, "Deny")).to_be_enabled()
    asking.get_by_label("Reason").press("Enter")
    asking.get_by_label("Reason").fill("No")
    button(asking, "Deny").click()
    expect(asking).to_contain_text("Denied by approver")
    assert ["reason=No" in post for post in posts] == [True]


def test_whoever_loses_a_race_is_told_and_keeps_their_text(sim, page, session_id):
    call_id = sim.ask(session_id)
    expect(card(page, call_id)).to_be_visible()
    late = page.context.new_page()
    late.route_web_socket("**/ws/", lambda socket: None)
    late.goto("/")
    card(late, call_id).get_by_label("Reason").fill("Too risky")
    button(card(page, call_id), "Approve").click()
    expect(card(page, call_id)).to_contain_text("Approved by approver")
    button(card(late, call_id), "Deny").click()
    expect(card(late, call_id)).to_contain_text("already approved by approver")
    expect(card(late, call_id).get_by_label("Reason")).to_have_value("Too risky")


def test_a_decision_that_does_not_reach_the_server_says_so(sim, page, session_id):
    asking = card(page, sim.ask(session_id))
    page.route("**/decision/", lambda route: route.abort(), times=1)
    button(asking, "Approve").click()
    expect(asking).to_contain_text("The server did not answer")
    button(asking, "Approve").click()
    expect(asking).to_contain_text("Approved by approver")
    expect(asking).not_to_contain_text("The server did not answer")


def test_a_network_error_goes_once_someone_else_has_decided(sim, page, session_id):
    call_id = sim.ask(session_id)
    page.route("**/decision/", lambda route: route.abort())
    card(page, call_id).get_by_label("Reason").fill("No")
    button(card(page, call_id), "Deny").click()
    expect(card(page, call_id)).to_contain_text("The server did not answer")
    sim.answer(session_id, call_id)
    expect(card(page, call_id)).to_contain_text("Approved outside Threadboard")
    expect(card(page, call_id).get_by_role("alert")).to_have_count(0)


def test_back_keeps_the_ticks_on_the_same_cards_when_the_queue_has_changed(sim, page, session_id):
    first, second, third = (sim.ask(session_id) for _ in range(3))
    expect(card(page, third)).to_be_visible()
    card(page, second).get_by_role("checkbox").check()
    button(page, "Review").click()
    expect(button(page, "Approve 1")).to_be_visible()
    sim.answer(session_id, first)
    until(lambda: first not in page.request.get("/").text())
    page.go_back()
    expect(card(page, second).get_by_role("checkbox")).to_be_checked()
    expect(card(page, third).get_by_role("checkbox")).not_to_be_checked()


def test_a_result_that_the_api_refuses_comes_back_to_be_sent_again(sim, page, session_id):
    call_id = sim.ask(session_id, name="lookup_order", kind="custom", permission="allow")
    asking = card(page, call_id)
    button(asking, "Send result").click()
    expect(asking).to_contain_text("The result is empty")

    sim.faults.refuse(400, times=None, method="POST", message="Not now")
    asking.get_by_label("Result", exact=True).fill("Shipped")
    button(asking, "Send result").click()
    expect(asking).to_contain_text("was not delivered")
    sim.faults.clear()
    button(asking, "Send result").click()
    expect(asking).to_contain_text("Answered by approver")
    assert [reply["content"][0]["text"] for reply in sim.replies(session_id, call_id)] == ["Shipped"]


def test_a_call_can_be_approved_without_javascript(sim, new_profile, server, page, session_id):
    call_id = sim.ask(session_id)
    expect(card(page, call_id)).to_be_visible()
    plain = sign_in(new_profile(base_url=server.url, java_script_enabled=False).new_page())
    button(card(plain, call_id), "Approve").click()
    assert until(lambda: sim.replies(session_id, call_id))[0]["result"] == "allow"


def test_a_new_call_joins_its_group_in_an_open_inbox(sim, page, session_id):
    visit(page, f"/?group=tool&session_id={session_id}")
    expect(page.get_by_text("No call matches this filter")).to_be_visible()
    calls = [sim.ask(session_id, name=name) for name in ("bash", "write")]
    expect(card(page, calls[1])).to_be_visible()
    calls.insert(1, sim.ask(session_id, name="bash"))
    expect(card(page, calls[1])).to_be_visible()
    assert page.locator(".card").evaluate_all("cards => cards.map(card => card.dataset.callId)") == calls
    expect(page.locator(".inbox-group h2")).to_have_text(["bash", "write"])
    expect(page.get_by_role("link", name="Decide 2 identical calls together")).to_have_count(2)
    expect(page.get_by_text("No call matches this filter")).to_be_hidden()
