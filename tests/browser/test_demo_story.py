import pytest
from playwright.sync_api import expect

from tests.browser.acting import answer, card, visit
from tests.support.server import Server


@pytest.fixture
def demo(browser, tmp_path):
    with Server(tmp_path, "demo") as server:
        yield server


@pytest.fixture
def story(new_profile, demo):
    """The inbox, the reviewer's card in it, and the page of the reviewer's session."""
    profile = new_profile(base_url=demo.url)
    inbox = visit(profile.new_page(), demo.link)
    asking = inbox.locator("[data-call-id]", has_text="manage.py migrate")
    trace = visit(profile.new_page(), asking.locator(".card-session").get_attribute("href"))
    return inbox, asking, trace


def test_approving_lets_a_subagent_go_on_and_a_restart_loses_nothing(demo, story):
    inbox, asking, trace = story
    call_id = asking.get_attribute("data-call-id")
    threads = trace.get_by_role("list", name="Lanes").get_by_role("link")
    expect(inbox.get_by_text("simulated")).to_be_visible()
    expect(threads.filter(has_text="reviewer")).to_contain_text("Waiting for approval")
    expect(threads.filter(has_text="security-auditor")).to_contain_text("Running")
    loaded_at = trace.evaluate("performance.timeOrigin")

    answer(asking, "Approve")
    expect(asking).to_contain_text("Approved by demo")
    expect(trace.get_by_text("The migration took")).to_be_visible()
    assert trace.evaluate("performance.timeOrigin") == loaded_at

    demo.stop()
    expect(inbox.get_by_text("Offline")).to_be_visible()
    demo.start()
    expect(inbox.get_by_text("Offline")).to_be_hidden()
    trace.reload()
    expect(card(trace, call_id)).to_contain_text("Approved by demo")
    expect(trace.get_by_text("The migration took")).to_be_visible()


def test_denying_with_a_reason_makes_the_agent_take_another_course(story):
    _, asking, trace = story
    in_trace = card(trace, asking.get_attribute("data-call-id"))
    in_trace.get_by_label("Reason").fill("Staging is frozen")
    answer(in_trace, "Deny")
    expect(asking).to_contain_text("Denied by demo")
    expect(trace.get_by_text("I will leave the database alone")).to_contain_text("Staging is frozen")
