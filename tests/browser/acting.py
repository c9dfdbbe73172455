"""What a person does on the pages."""

from playwright.sync_api import expect

from tests.support.server import PASSWORD
from tests.support.waiting import until


def sign_in(page):
    page.goto("/login/")
    give_password(page)
    page.wait_for_url("/")
    return page


def give_password(page, name="approver"):
    page.get_by_label("Username").fill(name)
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Sign in").click()


def visit(page, address):
    page.goto(address)
    expect(page.locator("html")).to_have_attribute("data-connection", "online")
    return page


def card(page, call_id):
    return page.locator(f'[data-call-id="{call_id}"]')


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def answer(within, name):
    """For a page that is still growing. It drops a click on a button that has just moved, and a person clicks again."""
    until(lambda: button(within, name).evaluate("it => it.ariaDisabled !== 'true' && (it.click(), true)"))
