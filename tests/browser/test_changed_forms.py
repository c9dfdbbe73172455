"""A form that comes back with other rows or values keeps what the person changed, and only that."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser.acting import button, card, give_password, visit


@pytest.fixture(scope="module")
def admin_name(server):
    server.add_user("root", "admin")
    return "root"


@pytest.fixture
def admin_page(new_profile, server, admin_name):
    page = new_profile(base_url=server.url).new_page()
    page.goto("/login/")
    give_password(page, admin_name)
    page.wait_for_url("/")
    return page


def test_a_refused_review_leaves_out_the_unticked_call_and_no_other(sim, page, session_id):
    calls = [sim.ask(session_id, input={"command": f"make {name}"}) for name in "abc"]
    expect(card(page, calls[-1])).to_be_visible()
    visit(page, "/bulk/matching/").get_by_label("Include").first.uncheck()
    page.get_by_label("Reason").fill("x" * 4001)
    button(page, "Deny 2").click()
    expect(page.get_by_text("the limit is 4,000")).to_be_visible()
    expect(page.locator("[data-own-sending]")).to_have_count(0)
    ticked = "cards => cards.map(each => each.dataset.callId)"
    assert page.locator(".review-item:has(:checked) .card").evaluate_all(ticked) == calls[1:]
    page.reload()
    expect(button(page, "Deny 2")).to_be_visible()
    assert page.locator(".review-item:has(:checked) .card").evaluate_all(ticked) == calls[1:]


def test_a_refused_group_keeps_its_ticks_when_a_person_was_added(server, admin_page):
    page = visit(admin_page, "/groups/")
    page.get_by_label("approver").check()
    page.get_by_label("Name").fill("x" * 81)
    server.add_user("alice")
    button(page, "Add group").click()
    expect(page.get_by_label("alice")).not_to_be_checked()
    expect(page.get_by_label("approver")).to_be_checked()


@pytest.mark.parametrize(("detour", "minutes"), [("none", "30"), ("reload", "31"), ("login", "32"), ("lost", "33")])
def test_stale_thresholds_do_not_undo_another_save(admin_page, admin_name, detour, minutes):
    stale, other = visit(admin_page, "/thresholds/"), visit(admin_page.context.new_page(), "/thresholds/")
    guard = "Interrupt a thread that repeats itself"
    is_on = not other.get_by_label(guard).is_checked()
    stale.get_by_label("Silent").fill(minutes)
    if detour == "lost":
        stale.route("**/thresholds/", lambda route: route.abort(), times=1)
        button(stale, "Save thresholds").click()
        expect(stale.get_by_text("did not answer")).to_be_visible()
    other.get_by_label(guard).set_checked(is_on)
    button(other, "Save thresholds").click()
    expect(other.get_by_text("Thresholds saved")).to_be_visible()
    if detour in ("reload", "lost"):
        stale.reload()
    elif detour == "login":
        stale.context.clear_cookies(name=re.compile("_session$"))
        button(stale, "Save thresholds").click()
        give_password(stale, admin_name)
    expect(stale.get_by_label("Silent")).to_have_value(minutes)
    button(stale, "Save thresholds").click()
    expect(stale.get_by_text("Thresholds saved")).to_be_visible()
    expect(stale.get_by_label("Silent")).to_have_value(minutes)
    assert stale.get_by_label(guard).is_checked() == is_on


def test_a_draft_does_not_bring_back_a_choice_that_was_not_touched(admin_page):
    stale, other = visit(admin_page, "/rules/"), visit(admin_page.context.new_page(), "/rules/")
    stale.get_by_label("Reason that the agent reads").fill("Too late")
    other.get_by_label("Deny after").fill("2")
    other.get_by_label("Unit").select_option("hours")
    with other.expect_navigation():
        other.get_by_label("Deny after").press("Enter")
    stale.reload()
    expect(stale.get_by_label("Reason that the agent reads")).to_have_value("Too late")
    expect(stale.get_by_label("Unit")).to_have_value("hours")
