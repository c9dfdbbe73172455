"""Following, paging, jumping, finding and streamed text."""

import re

from playwright.sync_api import expect

from dashboard.store.sessions.transcript import MAX_CHANGED_ENTRIES, PAGE
from dashboard.trace.fields import encode
from tests.browser.acting import button, card, visit
from tests.browser.test_watching import lines, say
from tests.support.events import blocks
from tests.support.waiting import until
from tests.web.reading import words

MAX_ROWS = 400


def line(page, text):
    return page.locator("#trace").get_by_text(text, exact=True)


def write(sim, thread_id, event_id, text):
    frame = {"type": "event_delta", "event_id": event_id, "delta": {"content": {"type": "text", "text": text}}}
    sim._world.streams.publish(thread_id, encode(frame).encode(), preview_of="agent.message")


def test_a_trace_follows_its_end_only_while_the_reader_is_there(sim, page, session_id):
    visit(page, f"/sessions/{session_id}/")
    say(sim, session_id, *lines(PAGE + 20))
    expect(line(page, f"Line {PAGE + 19}")).to_be_in_viewport()

    line(page, "Line 20").scroll_into_view_if_needed()
    say(sim, session_id, "Later", "The latest")
    expect(button(page, "2 new ↓")).to_be_visible()
    expect(line(page, "Line 20")).to_be_in_viewport()
    button(page, "2 new ↓").click()
    expect(line(page, "The latest")).to_be_in_viewport()


def test_scrolling_pages_both_ways_with_no_gap_and_a_bounded_number_of_rows(sim, page, session_id):
    total = MAX_ROWS + MAX_CHANGED_ENTRIES
    visit(page, f"/sessions/{session_id}/")
    page.context.set_offline(True)
    last = say(sim, session_id, *lines(total))[-1]
    until(lambda: last in page.request.get(f"/sessions/{session_id}/").text())
    page.context.set_offline(False)
    expect(line(page, f"Line {total - 1}")).to_be_in_viewport()
    assert page.locator("#trace > li").count() < MAX_CHANGED_ENTRIES

    for edge, height, held in [("earlier", 0, lines(MAX_ROWS)), ("later", 10**6, lines(total)[-MAX_ROWS:])]:
        page.wait_for_function(
            "([edge, y]) => (scrollTo(0, y), document.getElementById(edge).hidden)", arg=[edge, height], timeout=90_000
        )
        expect(page.locator("#trace .prose")).to_have_text(held)


def test_a_reason_typed_into_a_card_is_back_after_its_row_was_dropped_and_loaded_again(sim, page, session_id):
    call_id = sim.ask(session_id, thread_id=sim.spawn_thread(session_id, "reviewer"))
    reason = card(visit(page, f"/sessions/{session_id}/"), call_id).get_by_label("Reason")
    reason.fill("Not on staging")
    last = say(sim, session_id, *lines(MAX_ROWS + PAGE))[-1]
    until(lambda: last in page.request.get(f"/sessions/{session_id}/").text())
    until(lambda: page.evaluate("void scrollTo(0, 10 ** 6)") or not reason.count())

    until(lambda: page.evaluate("void scrollTo(0, 0)") or reason.count())
    expect(reason).to_have_value("Not on staging")


def test_the_picker_narrows_its_threads_and_opens_one(sim, page, session_id):
    thread_id, _ = (sim.spawn_thread(session_id, name) for name in ("reviewer", "tester"))
    threads = visit(page, f"/sessions/{session_id}/").locator("#threads")
    expect(threads).to_contain_text("tester")
    page.get_by_title("Choose a thread").click()
    page.get_by_label("Narrow the threads").fill("REV")
    threads.get_by_role("link").click()
    expect(page).to_have_url(f"/sessions/{session_id}/threads/{thread_id}/")


def test_a_row_that_changes_while_its_page_is_on_the_way_is_brought_up_to_date(sim, page, session_id):
    call = sim.emit(
        session_id, {"type": "agent.tool_use", "name": "grep", "input": {}, "evaluated_permission": "allow"}
    )
    last = say(sim, session_id, *lines(PAGE))[-1]
    until(lambda: last in page.request.get(f"/sessions/{session_id}/").text())
    held = []
    page.route(re.compile("before="), lambda route: held.append((route, route.fetch())))
    visit(page, f"/sessions/{session_id}/")
    until(lambda: page.evaluate("void scrollTo(0, 0)") or held)

    sim.emit(session_id, {"type": "agent.tool_result", "tool_use_id": call, "content": blocks("Found")})
    say(sim, session_id, "Afterwards")
    expect(line(page, "Afterwards")).to_be_attached()
    route, stale = held[0]
    assert "No result yet" in words(stale.text())
    route.fulfill(response=stale)
    expect(page.locator(".call summary")).to_contain_text("Done")


def test_a_jump_leaves_the_thread_and_stays_live_without_a_reload(sim, page, session_id):
    deep, *_ = say(sim, session_id, *lines(4 * PAGE))
    thread = f"/sessions/{session_id}/threads/{sim.spawn_thread(session_id, 'reviewer')}/"
    until(lambda: page.request.get(thread).ok)
    visit(page, thread)
    page.evaluate("() => { document.addEventListener('threadboard:select', (e) => (window.selected = e.detail)) }")
    page.evaluate("(eventId) => document.dispatchEvent(new CustomEvent('threadboard:jump', {detail: {eventId}}))", deep)
    expect(page.locator("[data-own-target] .prose")).to_have_text("Line 0")
    expect(line(page, "Line 0")).to_be_in_viewport()
    expect(page).to_have_url(f"/sessions/{session_id}/?event={deep}")
    expect(page.locator("#picker h2")).to_have_text("All threads")
    expect(page).to_have_title("Fix the build · Threadboard")
    assert page.evaluate("[selected.eventId, selected.threadId]") == [deep, ""]

    say(sim, session_id, "From the lead")
    button(page, "1 new ↓").click()
    expect(line(page, "From the lead")).to_be_in_viewport()


def test_find_steps_highlights_and_counts_live(sim, page, session_id):
    visit(page, f"/sessions/{session_id}/")
    say(sim, session_id, "Привет", *lines(2 * PAGE), "привет снова")
    expect(line(page, "привет снова")).to_be_visible()
    page.get_by_role("link", name="Messages").click()
    expect(page).to_have_url(re.compile("show=messages"))
    field = page.get_by_label("Find in this transcript")
    field.fill("ПРИВЕТ")
    for count, text in [("1 of 2", "Привет"), ("2 of 2", "привет снова")]:
        field.press("Enter")
        expect(page.locator("#matches output")).to_have_text(count)
        expect(line(page, text)).to_be_in_viewport()
    page.wait_for_function("() => [...CSS.highlights.get('found')].map(String).includes('привет')")
    say(sim, session_id, "Ещё привет")
    expect(page.locator("#matches output")).to_have_text("2 of 3")

    page.go_back()
    expect(page).to_have_url(f"/sessions/{session_id}/?show=messages")
    expect(field).to_have_value("")


def test_a_subagents_text_streams_in_until_its_event_replaces_it(sim, page, session_id):
    visit(page, f"/sessions/{session_id}/")
    thread_id = sim.spawn_thread(session_id, "reviewer")
    until(lambda: sim.open_streams(session_id) == 2)
    previews = page.locator(".preview:visible")
    expect(page.locator("#threads")).to_contain_text("reviewer")
    write(sim, thread_id, "sevt_final", "<b>Deploy")
    expect(previews).to_have_count(1)
    write(sim, thread_id, "sevt_final", " is ")
    expect(previews).to_have_text(re.compile(r"reviewer\s+<b>Deploy is"))
    sim.emit(session_id, {"type": "span.model_request_end"}, thread_id)
    expect(previews).to_have_count(0)

    sim.emit(
        session_id, {"id": "sevt_final", "type": "agent.message", "content": blocks("Deploy is unsafe")}, thread_id
    )
    expect(line(page, "Deploy is unsafe")).to_be_visible()
    write(sim, thread_id, "sevt_final", "late")
    write(sim, sim.threads(session_id)[0]["id"], "sevt_abandoned", "Hmm")
    expect(previews.locator(".preview-text")).to_have_text(["Hmm"])
    page.evaluate("document.getAnimations().find((each) => each.animationName === 'silence').finish()")
    expect(previews).to_have_count(0)
    write(sim, thread_id, "sevt_next", "Next\u202e")
    expect(previews.locator(".preview-text")).to_have_text(["NextU+202E"])
    sim.emit(session_id, {"id": "sevt_next", "type": "agent.message", "content": blocks("Next step")}, thread_id)
    expect(previews).to_have_count(0)
    expect(page.locator("#trace .prose")).to_contain_text(["Deploy is unsafe", "Next step"])


def test_a_row_gets_its_agents_name_when_that_arrives(sim, page, session_id):
    visit(page, f"/sessions/{session_id}/")
    sim.emit(session_id, {"type": "agent.tool_use", "session_thread_id": "sthr_late", "name": "grep", "input": {}})
    speaker = page.locator(".row", has_text="grep").locator(".row-speaker")
    expect(speaker).to_have_text("Subagent")
    sim.emit(session_id, {"type": "session.thread_created", "session_thread_id": "sthr_late", "agent_name": "tester"})
    expect(speaker).to_have_text("tester")
