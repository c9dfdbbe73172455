from playwright.sync_api import expect

from tests.support.proxies import strict_reverse_proxy
from tests.support.server import PASSWORD


def test_behind_a_strict_proxy_people_sign_in_and_are_told_of_the_socket(new_profile, server):
    with strict_reverse_proxy(server.port) as port:
        page = new_profile(base_url=f"http://127.0.0.1:{port}").new_page()
        assert page.goto("/login/").headers["referrer-policy"] == "no-referrer"
        page.fill("[name=username]", "approver")
        page.fill("[name=password]", PASSWORD)
        page.keyboard.press("Enter")
        expect(page.get_by_text("WebSockets do not get through")).to_be_visible()
