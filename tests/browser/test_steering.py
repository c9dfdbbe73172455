import re

import pytest
from playwright.sync_api import expect

from dashboard.simulator import Simulator, SimulatorServer
from tests.browser.acting import answer, button, card, sign_in, visit
from tests.support.server import Server
from tests.support.waiting import until

PHONE = {"width": 390, "height": 700}


def sent(sim, session_id):
    posts = (got for got in sim.received if got.method == "POST" and got.path.endswith(f"{session_id}/events"))
    return [[event["type"] for event in got.body["events"]] for got in posts]


@pytest.mark.parametrize("dialect", ["current", "preview"])
def test_from_no_agents_to_a_finished_session_whose_follow_up_wakes_the_same_thread(new_profile, tmp_path, dialect):
    sim = Simulator(dialect=dialect, pace=0)
    settings = {"ANTHROPIC_API_KEY": "sim-key", "THREADBOARD_READS_PER_MINUTE": 6000}
    with SimulatorServer(sim) as api, Server(tmp_path, ANTHROPIC_BASE_URL=api.url, **settings) as server:
        server.add_user("approver", "admin")
        page = sign_in(new_profile(base_url=server.url).new_page())
        page.goto("/agents/")
        page.get_by_role("link", name="Starter team").first.click()
        button(page, "Create team").click()
        page.get_by_role("link", name="Start a session").first.click()
        page.get_by_label("First message").fill("Review the release")
        button(page, "Create environment").click()
        expect(page.get_by_label("Environment", exact=True)).to_have_value(re.compile("env"))
        button(page, "Start session").click()
        expect(page.locator("#trace")).to_contain_text("Review the release")

        (session_id,) = sim.session_ids()
        assert sim.waiting(session_id)
        while waiting := sim.waiting(session_id):
            answer(card(page, waiting[0]), "Approve")
            until(lambda: waiting[0] not in sim.waiting(session_id))
        expect(page.locator("#session-header .state")).to_have_text("Finished")
        threads = [thread["id"] for thread in sim.threads(session_id)]
        assert any(event["type"] == "user.tool_confirmation" for t in threads[1:] for event in sim.log(session_id, t))
        logged = len(sim.log(session_id, threads[1]))

        page.get_by_label("Follow-up message").fill("Look once more")
        button(page, "Send").click()
        expect(page.locator("#trace")).to_contain_text("I looked again with the follow-up in mind")
        expect(page.locator("#session-header .state")).to_have_text("Finished")
        expect(page.locator("#trace .from-person", has_text="Look once more")).to_have_count(1)
        assert [thread["id"] for thread in sim.threads(session_id)] == threads
        assert len(sim.log(session_id, threads[1])) > logged


def test_live_updates_change_what_is_offered_but_keep_the_text_and_the_buttons_in_place(sim, page, session_id):
    page.set_viewport_size(PHONE)
    box = visit(page, f"/sessions/{session_id}/").get_by_label("Follow-up message")
    box.fill("Try the other branch")
    place = button(page, "Interrupt and send").bounding_box()
    sim.ask(session_id)
    expect(button(page, "Send")).to_be_disabled()
    expect(page.locator("#steering-hint")).to_contain_text("Answer it first")
    expect(box).to_be_focused()
    assert button(page, "Interrupt and send").bounding_box() == pytest.approx(place, abs=1)

    sim.faults.refuse(400, method="POST", message="Not now")
    button(page, "Interrupt and send").click()
    expect(page.locator(".composer").get_by_role("alert")).to_contain_text("Not now")
    expect(box).to_have_value("Try the other branch")
    button(page, "Interrupt and send").dblclick()
    expect(box).to_have_value("")
    expect(page.locator(".composer").get_by_role("alert")).to_have_count(0)
    expect(page.locator("#trace")).to_contain_text("Try the other branch")
    assert sent(sim, session_id) == [["user.interrupt", "user.message"]] * 2


def test_interrupt_goes_out_while_a_message_hangs(sim, page, session_id):
    sim.spawn_thread(session_id, "reviewer")  # Only a running session offers Interrupt.
    box = visit(page, f"/sessions/{session_id}/").get_by_label("Follow-up message")
    box.fill("Slow one")
    hold = sim.faults.hold(method="POST")
    try:
        button(page, "Send").click()
        expect(page.get_by_text("Sending…")).to_be_visible()
        assert hold.arrived.wait(20)
        button(page, "Interrupt").click()
        expect(page.locator("#toast")).to_contain_text("Interrupt sent")
        expect(box).to_have_value("Slow one")
    finally:
        hold.release()
    expect(box).to_have_value("")
    assert sorted(sent(sim, session_id)) == [["user.interrupt"], ["user.message"]]


def test_choosing_a_thread_keeps_the_composers_text(sim, page, session_id):
    thread = sim.spawn_thread(session_id, "reviewer")
    address = f"/sessions/{session_id}/threads/{thread}/"
    until(lambda: page.request.get(address).ok)
    visit(page, f"/sessions/{session_id}/").get_by_label("Follow-up message").fill("Half a thought")
    expect(visit(page, address).get_by_label("Follow-up message")).to_have_value("Half a thought")
    button(page, "Manage").click()
    button(page, "Interrupt reviewer").click()
    expect(page.locator("#toast")).to_contain_text("Interrupt sent")
    assert sent(sim, session_id) == [["user.interrupt"]]


@pytest.fixture
def admin_site(new_profile, tmp_path):
    """An empty simulator of the test's own, and an admin's page."""
    sim = Simulator(pace=0)
    sim.record_requests()
    settings = {"ANTHROPIC_API_KEY": "sim-key", "THREADBOARD_READS_PER_MINUTE": 6000}
    with SimulatorServer(sim) as api, Server(tmp_path, ANTHROPIC_BASE_URL=api.url, **settings) as server:
        server.add_user("approver", "admin")
        yield sim, sign_in(new_profile(base_url=server.url).new_page())


def send_reload_and_send_again(sim, page, name, path):
    hold = sim.faults.hold(method="POST")
    try:
        button(page, name).click()
        assert hold.arrived.wait(20)
        page.reload()
        expect(page.get_by_text("You sent this")).to_be_visible()
        button(page, name).click()
    finally:
        hold.release()
    expect(button(page, name)).to_have_count(0)
    return [got.body for got in sim.received if got.method == "POST" and got.path == path]


def test_a_reload_while_the_api_is_slow_creates_each_agent_once_with_all_its_fields(admin_site):
    sim, page = admin_site
    visit(page, "/agents/starter-team/")
    assert len(send_reload_and_send_again(sim, page, "Create team", "/v1/agents")) == 4

    visit(page, "/agents/new/").get_by_label("Name", exact=True).fill("solo")
    page.get_by_role("radiogroup", name="bash").get_by_label("Off").check()
    page.get_by_role("checkbox", name="reviewer").check()
    for row in (1, 2):
        expect(page.get_by_label(f"Name of server {row + 1}", exact=True)).to_be_hidden()
        page.get_by_label(f"Name of server {row}", exact=True).fill(f"server{row}")
        page.get_by_label(f"URL of server {row}", exact=True).fill("https://example.com/mcp")
    (agent,) = send_reload_and_send_again(sim, page, "Create agent", "/v1/agents")[4:]
    assert [server["name"] for server in agent["mcp_servers"]] == ["server1", "server2"]


def test_a_reload_while_the_api_is_slow_starts_one_session_with_its_budget(admin_site):
    sim, page = admin_site
    visit(page, "/agents/new/").get_by_label("Name", exact=True).fill("solo")
    button(page, "Create agent").click()
    page.get_by_role("link", name="Start a session").click()
    page.get_by_label("First message").fill("Review the release")
    page.get_by_label("Budget in dollars").fill("12.50")
    page.get_by_label("Network access").select_option("packages")
    button(page, "Create environment").click()
    expect(page.get_by_label("Environment", exact=True)).to_have_value(re.compile("env"))
    page.reload()
    expect(page.get_by_label("First message")).to_have_value("Review the release")
    (session,) = send_reload_and_send_again(sim, page, "Start session", "/v1/sessions")
    assert "1250" in str(session["budget"])


def test_archiving_asks_first(sim, page, session_id):
    button(visit(page, f"/sessions/{session_id}/"), "Manage").click()
    button(page, "Archive session").click()
    button(page, "Cancel").click()
    assert sim.session(session_id)["archived_at"] is None
    button(page, "Archive session").click()
    button(page, "Archive for good").click()
    expect(page.locator("#steering-hint")).to_contain_text("This session is archived")
    assert sim.session(session_id)["archived_at"]


def test_a_short_finished_session_stays_at_its_top_on_a_phone_while_its_rows_arrive(sim, page, session_id):
    sim.emit(session_id, {"type": "session.status_idle", "stop_reason": {"type": "end_turn"}})
    until(lambda: "Finished" in page.request.get(f"/sessions/{session_id}/").text())
    page.set_viewport_size(PHONE | {"height": 900})
    visit(page, f"/sessions/{session_id}/")
    sim.emit(session_id, {"type": "agent.message", "content": [{"type": "text", "text": "Read late.\n\n" * 40}]})
    expect(page.locator("#trace")).to_contain_text("Read late.")
    expect(page.locator("#session-header")).to_be_in_viewport(ratio=1)
