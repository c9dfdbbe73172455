import re

import pytest
from playwright.sync_api import expect

from tests.browser.acting import answer, button, card, visit

COMMANDS = ["mv טיוטה סופי && cat جديد > قديم", "אב/גד 1 (הו) 'זח טי' \u0661 \u0662"]
# The left edge of each character in the element's text, and the text as a copy has it.
MEASURE = """element => {
    const nodes = document.createTreeWalker(element, NodeFilter.SHOW_TEXT), lefts = [], range = new Range();
    while (nodes.nextNode()) for (let at = 0; at < nodes.currentNode.length; at++) {
        range.setStart(nodes.currentNode, at);
        range.setEnd(nodes.currentNode, at + 1);
        lefts.push(range.getBoundingClientRect().left);
    }
    getSelection().selectAllChildren(element);
    return [element.textContent, lefts, getSelection().toString()];
}"""


def assert_in_running_order(element, command):
    """Words run from left to right, and the letters of a right-to-left word from right to left."""
    expect(element).to_be_visible()
    text, lefts, copied = element.evaluate(MEASURE)
    start = text.index(command)
    places = sorted(range(start, start + len(command)), key=lefts.__getitem__)
    expected = re.sub("[א-ي]+", lambda word: word[0][::-1], command)
    assert "".join(text[place] for place in places) == expected
    assert command in copied


@pytest.mark.parametrize("command", COMMANDS, ids=["names", "signs and digits"])
def test_right_to_left_words_stand_in_the_order_in_which_they_run(sim, page, session_id, command):
    edit = {"file_path": command, "old_string": "x", "new_string": command, "more": [command]}
    run, edited = sim.ask(session_id, input={"command": command}), sim.ask(session_id, name=command, input=edit)
    diffed = sim.ask(session_id, name="edit", input=edit)
    expect(button(card(page, diffed), "Approve")).to_be_enabled()
    for element in (
        card(page, run).locator("dd"),
        card(page, edited).locator(".tool"),
        card(page, edited).locator("dd").first,
        card(page, edited).locator("dd.json"),
        card(page, diffed).locator("ins"),
        page.locator(".side-tool", has_text=command),
    ):
        assert_in_running_order(element, command)

    card(page, run).get_by_role("checkbox").check()
    page.locator("#bulk").evaluate("form => form.requestSubmit()")
    answer(page, "Deny 1")
    assert_in_running_order(page.locator("code", has_text=command), command)
    expect(visit(page, f"/sessions/{session_id}/").locator(".call .call-summary")).to_be_visible()
    assert_in_running_order(page.locator(".call .call-summary"), command)
    page.goto(f"/sessions/{session_id}/events/{run}/")
    assert_in_running_order(page.locator(".code").first, command)


def test_a_changed_blank_is_drawn_and_copied_as_it_is(sim, page, session_id):
    edit = {"file_path": "Makefile", "old_string": "\tcc a.c \\", "new_string": "    cc a.c \\ "}
    asking = card(page, sim.ask(session_id, name="edit", input=edit))
    expect(asking.locator("ins .changed-spaces").last).to_have_css("background-image", re.compile("gradient"))
    assert asking.locator("del .changed-tab").evaluate("it => getComputedStyle(it, '::before').content") == '"→"'
    assert asking.locator("del").evaluate(MEASURE)[2] == edit["old_string"]
    assert asking.locator("ins").evaluate(MEASURE)[2] == edit["new_string"]


@pytest.mark.parametrize("composing", [{"isComposing": True}, {"keyCode": 229}], ids=["chrome", "safari"])
def test_the_enter_that_ends_a_composed_word_sends_nothing(sim, page, session_id, composing):
    asking = card(page, call_id := sim.ask(session_id))
    expect(button(asking, "Approve")).to_be_enabled()
    page.keyboard.type("jd")
    page.keyboard.insert_text("北京")
    asking.get_by_label("Reason").dispatch_event("compositionend")
    asking.get_by_label("Reason").dispatch_event("keydown", {"key": "Enter", **composing})
    page.keyboard.insert_text("はだめ")
    page.keyboard.press("Enter")
    expect(asking).to_contain_text("Denied by approver")
    assert [reply["deny_message"] for reply in sim.replies(session_id, call_id)] == ["北京はだめ"]

    visit(page, f"/sessions/{session_id}/")
    page.evaluate("addEventListener('submit', (event) => { window.sent = true; event.preventDefault() }, true)")
    for field, keys in ((page.locator("#composer-text"), {"ctrlKey": True}), (page.locator("[name=find]"), {})):
        field.fill("北京")
        field.dispatch_event("keydown", {"key": "Enter", **keys, **composing})
    assert page.evaluate("[window.sent, location.search]") == [None, ""]
