import json

from playwright.sync_api import expect

from dashboard.store.archive.parsing import FORMAT
from tests.benchmarks.corpus import Corpus
from tests.browser.acting import button, card, visit
from tests.support.events import START, blocks, call, idle, result, session_object
from tests.support.waiting import until
from tests.web.transcript.test_timeline import at


def lanes(page):
    return page.get_by_role("list", name="Lanes")


def test_lanes_grow_live_without_moving_a_decision_and_end_equal_to_a_fresh_load(sim, page, session_id):
    call_id = sim.ask(session_id, sim.spawn_thread(session_id, "reviewer"))
    visit(page, f"/sessions/{session_id}/")
    expect(lanes(page).get_by_role("link", name="reviewer")).to_contain_text("Waiting for approval")
    expect(button(card(page, call_id), "Approve")).to_be_in_viewport()
    height = page.locator("#timeline").bounding_box()["height"]

    for name in ("reviewer", "anthropic.advisor", "anthropic.advisor"):
        sim.spawn_thread(session_id, name)
    lanes(page).get_by_role("button", name="Advisor (2)").click()
    expect(lanes(page).get_by_role("link")).to_have_count(5)
    assert page.locator("#timeline").bounding_box()["height"] == height

    lanes(page).get_by_role("button", name="Advisor (2)").click()
    sim.answer(session_id, call_id, "deny")
    sim.archive_session(session_id)
    expect(lanes(page).locator(".state")).to_have_text(["Ended"] * 4)
    live = lanes(page).text_content()
    page.reload()
    expect(lanes(page)).to_have_text(live)

    lanes(page).get_by_role("link", name="reviewer #2").click()
    expect(lanes(page).locator("[aria-current=page]")).to_contain_text("reviewer #2")


def test_a_click_or_the_keyboard_jumps_to_an_event(sim, page, session_id):
    first = sim.emit(session_id, {"type": "agent.message", "content": blocks("Hello")})
    last = sim.emit(session_id, {"type": "session.error", "error": {"type": "unknown_error", "message": "Broke"}})
    visit(page, f"/sessions/{session_id}/")
    expect(page.locator("[data-total=errors]")).to_have_text("1")
    page.evaluate("window.jumps = []; document.addEventListener('threadboard:jump', e => jumps.push(e.detail.eventId))")
    plot, tip = page.locator(".timeline-plot"), page.locator(".timeline-tip")
    left_edge = {"x": 9, "y": 12}

    plot.click(position=left_edge)
    expect(tip).to_contain_text("Message")
    plot.press("ArrowRight")
    expect(page.locator("[data-reading]")).to_contain_text("Error, lead")
    plot.press("Enter")
    assert page.evaluate("jumps") == [first, last]


def test_of_many_lanes_those_at_work_come_into_view_but_not_under_the_pointer(sim, page, session_id):
    threads = [sim.spawn_thread(session_id, f"worker {number}") for number in range(24)]
    for thread in threads[:-2]:
        sim.emit(session_id, idle(thread=thread, id=None, processed_at=None))
    visit(page, f"/sessions/{session_id}/")
    expect(page.locator(".timeline-counts")).to_contain_text("22 finished")
    second = lanes(page).get_by_role("link").nth(1)
    expect(second).to_contain_text("worker 22")

    second.hover()
    sim.ask(session_id, threads[-1])
    expect(lanes(page).get_by_role("link", name="worker 23")).to_contain_text("Waiting for approval of bash")
    expect(second).to_contain_text("worker 22")
    page.mouse.move(0, 0)
    expect(second).to_contain_text("worker 23")
    expect(page.locator(".timeline-counts")).to_contain_text("1 waiting for approval")


def test_a_long_session_is_merged_until_it_is_zoomed_into(page, server, tmp_path):
    session, _, logs = Corpus().session(1, START, 7000, 2)
    events = sorted((each for log in logs.values() for each in log), key=lambda each: each["processed_at"])
    (tmp_path / "long.json").write_text(json.dumps({"format": FORMAT, "session": session, "events": events}))
    assert server.run("import_session", str(tmp_path / "long.json")).returncode == 0
    visit(page, f"/sessions/{session['id']}/")
    expect(page.locator("#timeline")).to_have_attribute("aria-busy", "false")
    plot, total = page.locator(".timeline-plot"), page.locator("[data-total=model]").text_content()

    def read_marks():
        for _ in range(8):
            plot.press("ArrowRight")
            yield page.locator("[data-reading]").text_content()

    assert any("zoom in to see each" in words for words in read_marks())
    with page.expect_response("**/timeline/detail/*"):
        for _ in range(3):
            plot.press("+")
    until(lambda: not any("zoom in to see each" in words for words in read_marks()))
    expect(page.locator("[data-total=model]")).to_have_text(total)


def test_calls_that_overlap_count_once_in_a_long_session_whatever_their_outcomes(page, server, tmp_path):
    events = []
    for number in range(2100):
        second = number * 10 + number**2 // 100  # Growing gaps leave the later calls unmerged.
        fine, failed = call(**at(second)), call(**at(second + 1))
        events += [fine, failed, result(fine, **at(second + 3)), result(failed, is_error=True, **at(second + 4))]
    (tmp_path / "long.json").write_text(json.dumps({"format": FORMAT, "session": session_object(), "events": events}))
    assert server.run("import_session", str(tmp_path / "long.json")).returncode == 0
    visit(page, "/sessions/sesn_1/")
    expect(page.locator("[data-total=tool]")).to_have_text("2h 20m")
