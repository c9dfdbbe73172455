from playwright.sync_api import expect

from tests.browser.acting import answer, card, give_password, visit


def test_two_people_approve_and_each_sees_the_other_live(server, sim, page, session_id, new_profile):
    server.add_user("admin", role="admin")
    with server.api("admin") as api:
        api.post("/groups", json={"name": "dba", "members": ["admin", "approver"]}).raise_for_status()
        rule = {"name": "Production", "action": "ask", "tool": "bash", "group": "dba", "approvals": 2}
        api.post("/rules", json=rule).raise_for_status()
    other = new_profile(base_url=server.url).new_page()
    other.goto("/login/")
    give_password(other, "admin")
    other.wait_for_url("/")
    visit(page, "/").get_by_role("link", name="For me").click()
    call_id = sim.ask(session_id)

    expect(card(other, call_id)).to_contain_text("0 of 2 approvals")
    answer(card(page, call_id), "Approve")
    expect(card(other, call_id)).to_contain_text("approver approved. admin can still approve.")
    answer(card(other, call_id), "Approve")
    expect(card(page, call_id)).to_contain_text("Approved by approver and admin")
