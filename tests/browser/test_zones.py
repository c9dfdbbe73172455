from pathlib import Path

from playwright.sync_api import expect

from tests.support.waiting import until

EVENING = Path(__file__).with_name("evening_session.json")


def test_days_are_the_readers_on_a_browsers_first_page(page, new_profile, server):
    server.run("import_session", str(EVENING))
    until(lambda: "$7.16" in page.request.get("/overview/?to=2026-02-13").text())
    login = [cookie for cookie in page.context.cookies() if cookie["name"] != "threadboard_zone"]

    def first_page(zone, address):
        profile = new_profile(base_url=server.url, timezone_id=zone, locale="en-US")
        profile.add_cookies(login)
        opened = profile.new_page()
        opened.goto(address, wait_until="commit")
        return opened.locator("main")

    twelfth, thirteenth = "from=2026-02-12&to=2026-02-12", "from=2026-02-13&to=2026-02-13"
    expect(first_page("America/New_York", f"/sessions/?{twelfth}")).to_contain_text("Evening job")
    expect(first_page("America/New_York", f"/overview/?{twelfth}")).to_contain_text("$7.16")
    expect(first_page("Asia/Kathmandu", f"/overview/?{thirteenth}")).to_contain_text("Days in Asia/Kat")
