"""A row for every form that changes something: a function that prepares the form and describes it."""

import json
import re
from itertools import count

from tests.browser.acting import button, card, visit
from tests.browser.hurried import attention, groups
from tests.browser.hurried.preparing import (
    FORMS,
    Form,
    agent_and_environment,
    become_a_new_person,
    form,
    new_person,
    new_token,
    once_it_says,
    only_one_rule,
    other_workspace,
    post,
    session_with_a_thread,
    unique,
    waiting_call,
)
from tests.support.server import PASSWORD

__all__ = ["FORMS", "attention", "groups"]

DEADLINES = count(100)  # Saving an unchanged deadline is not audited.
NEW_PASSWORD = {"New password": "another long phrase", "New password again": "another long phrase"}


@form("decide")
def approve(world):
    call_id = waiting_call(world)
    return Form("/", "Approve", "request.decided", "Approved by admin", call_id=call_id, can_resend=False)


@form("decide")
def deny(world):
    call_id = waiting_call(world)
    return Form(
        "/", "Deny", "request.decided", "Denied by admin", {"Reason": "Not today"}, call_id=call_id, can_resend=False
    )


@form("answer")
def give_a_result(world):
    call_id = waiting_call(world, name="lookup_order", kind="custom", permission="allow")
    typed = {"Result": "Shipped"}
    return Form("/", "Send result", "request.decided", "Answered by admin", typed, call_id=call_id, can_resend=False)


@form("approve_and_allow")
def approve_and_allow(world):
    label, card = "Approve and allow for this session", {"call_id": waiting_call(world, input={"command": "pytest"})}
    return Form("/", label, "rule.created", "Approved by admin", opened_by=("More",), can_resend=False, **card)


@form("deny_and_interrupt")
def deny_and_interrupt(world):
    card = {"call_id": waiting_call(world), "typed": {"Reason": "Not today"}, "continued_by": ("More",)}
    return Form("/", "Deny and interrupt", "session.interrupted", "Denied by admin", can_resend=False, **card)


@form("withdraw")
def withdraw(world):
    call_id = waiting_call(world)
    world.sim.faults.refuse(401, times=None, path=f"{world.session_id}/events$")
    address = f"/sessions/{world.session_id}/requests/{call_id}/"
    post(world, address + "decision/", {"result": "allow"})
    once_it_says(world, address, "The API refused the key")
    return Form(address, "Withdraw", "request.withdrawn", "Deny", call_id=call_id, can_resend=False)


@form("hold")
def hold_a_call(world):
    card = {"call_id": waiting_call(world), "typed": {"Why you hold it": "Asking the DBA"}, "opened_by": ("More",)}
    return Form("/", "Hold", "request.held", "Held by admin: Asking the DBA", can_resend=False, **card)


@form("release")
def release_a_call(world):
    call_id = waiting_call(world)
    post(world, f"/sessions/{world.session_id}/requests/{call_id}/hold/", {"note": "Asking the DBA"})
    return Form("/", "Release", "request.released", "More", call_id=call_id, can_resend=False)


@form("bulk-decide")
def deny_in_bulk(world):
    calls = [waiting_call(world), waiting_call(world)]
    page = visit(world.page, "/")
    for call_id in calls:
        card(page, call_id).get_by_role("checkbox").check()
    button(page, "Review").click()
    page.wait_for_url("/bulk/*")
    typed, refused = {"Reason": "Not today"}, {"Reason": "x" * 4001}
    done = "2 of 2 denials recorded"
    return Form(page.url, "Deny 2", "request.decided", done, typed, refused=refused, entries=2, can_resend=False)


@form("add_note")
def add_a_note(world):
    address, typed, refused = f"/sessions/{world.session_id}/", {"Note": "Taking over"}, {"Note": "x" * 2001}
    return Form(address, "Add note", "note.added", "admin: Taking over", typed, refused=refused, opened_by=("Note",))


@form("freeze")
def freeze_an_agent(world):
    agent = unique("deployer")
    world.session_id = world.sim.create_session(agent_name=agent)  # A freeze of anything else would stop later rows.
    typed, refused = {"What to freeze": f"agent:{agent}", "Reason": "Bad rollout"}, {"Reason": "x" * 501}
    address = once_it_says(world, "/freezes/", agent)
    return Form(address, "Freeze now", "freeze.created", f"admin froze the agent {agent}", typed, refused=refused)


@form("lift_freeze")
def lift_a_freeze(world):
    for freeze in world.api.get("/freezes").json()["data"]:
        world.api.delete(f"/freezes/{freeze['id']}").raise_for_status()
    world.api.post("/freezes", json={"reason": "Bad rollout", "agent": "unused"}).raise_for_status()
    return Form("/freezes/", "Lift", "freeze.lifted", "Nothing is frozen", can_resend=False)


@form("send_message")
def send_a_message(world):
    typed = {"Follow-up message": "Try the other branch"}
    return Form(f"/sessions/{world.session_id}/", "Send", "session.messaged", "Try the other branch", typed)


@form("interrupt_and_send")
def interrupt_and_send(world):
    typed = {"Follow-up message": "Stop that"}
    address = session_with_a_thread(world)
    return Form(address, "Interrupt and send", "session.interrupted", "Stop that", typed, can_resend=False)


@form("interrupt")
def interrupt(world):
    return Form(session_with_a_thread(world), "Interrupt", "session.interrupted", "Interrupt sent", can_resend=False)


@form("interrupt_thread")
def interrupt_a_thread(world):
    address, label = session_with_a_thread(world), "Interrupt reviewer"
    return Form(address, label, "session.interrupted", "Interrupt sent", opened_by=("Manage",), can_resend=False)


@form("archive_thread")
def archive_a_thread(world):
    address, opened_by = session_with_a_thread(world), ("Manage", "Archive reviewer")
    post(world, address + "interrupt/", {"key": unique("key")})
    return Form(
        address, "Archive for good", "thread.archived", "Thread archived", opened_by=opened_by, can_resend=False
    )


@form("change_budget")
def change_the_budget(world):
    agent, environment = agent_and_environment(world)
    earlier = set(world.sim.session_ids())
    values = {"agent": agent, "environment": environment, "message": "Go", "budget": "5", "key": unique("key")}
    post(world, "/sessions/new/", values)
    (world.session_id,) = set(world.sim.session_ids()) - earlier
    typed, refused = {"Budget in dollars": "9.25"}, {"Budget in dollars": "plenty"}
    address, action = f"/sessions/{world.session_id}/", "session.budget_changed"
    return Form(address, "Set budget", action, r"\$9\.25", typed, refused=refused, opened_by=("Manage",))


@form("archive_session")
def archive_a_session(world):
    address, opened_by = f"/sessions/{world.session_id}/", ("Manage", "Archive session")
    return Form(address, "Archive for good", "session.archived", "is archived", opened_by=opened_by, can_resend=False)


@form("new_session")
def start_a_session(world):
    agent, environment = agent_and_environment(world)
    budget = "Budget in dollars (optional)"
    typed = {"Agent": agent, "Environment": environment, "First message": "Review the release", budget: "7.50"}
    return Form("/sessions/new/", "Start session", "session.started", r"\$7\.50", typed, refused={budget: "plenty"})


@form("new_session")
def run_again(world):
    agent, environment = agent_and_environment(world)
    task = unique("Review")
    address = f"/sessions/new/?rerun_of={world.session_id}"
    typed = {"Agent": agent, "Environment": environment, "First message": task}
    return Form(address, "Start session", "session.started", task, typed)


@form("create_environment")
def create_an_environment(world):
    name = unique("sandbox")
    return Form("/sessions/new/", "Create environment", "environment.created", name, {"Name": name})


@form("import")
def import_a_session(world):
    event = {"id": unique("sevt"), "type": "user.message", "content": [{"type": "text", "text": unique("Hello")}]}
    upload = {"name": "saved.jsonl", "mimeType": "text/plain", "buffer": json.dumps(event).encode()}
    return Form("/import/", "Import", "session.imported", "Imported 1 event", upload=upload)


@form("new_agent")
def create_an_agent(world):
    name = unique("reviewer")
    return Form("/agents/new/", "Create agent", "agent.created", name, {"Name": name})


@form("starter_team")
def create_the_starter_team(world):
    return Form("/agents/starter-team/", "Create team", "agent.created", "Start a session", entries=4)


@form("create_rule")
def save_a_rule(world):
    typed = {"Name": unique("rule"), "Tool": "unused"}
    return Form("/rules/new/", "Save rule", "rule.created", "Rule saved", typed, continued_by=("Test on history",))


@form("change_rule")
def change_a_rule(world):
    address, typed = only_one_rule(world), {"Name": unique("rule")}
    return Form(address, "Save rule", "rule.changed", "Rule saved", typed, continued_by=("Test on history",))


@form("turn_off_rule")
def turn_a_rule_off(world):
    only_one_rule(world)
    return Form("/rules/", "Turn off", "rule.changed", "Turn on", can_resend=False)


@form("turn_on_rule")
def turn_a_rule_on(world):
    post(world, only_one_rule(world) + "off/", {"version": 1})
    return Form("/rules/", "Turn on", "rule.changed", "Turn off", can_resend=False)


@form("pause_rules")
def pause_the_rules(world):
    return Form("/rules/", re.compile("^Pause allow"), "rules.paused", "Resume allow rules", can_resend=False)


@form("resume_rules")
def resume_the_rules(world):
    post(world, "/rules/pause/")
    return Form("/rules/", re.compile("^Resume allow"), "rules.resumed", "Pause allow rules", can_resend=False)


@form("delete_rule")
def delete_a_rule(world):
    only_one_rule(world)
    return Form("/rules/", "Delete rule", "rule.deleted", "Rule deleted", opened_by=("Delete",), can_resend=False)


@form("deadline")
def save_the_deadline(world):
    typed, refused = {"Deny after": str(next(DEADLINES))}, {"Deny after": "99999999"}
    return Form("/rules/", "Save deadline", "deadline.changed", "Deadline saved", typed, refused=refused)


@form("people")
def add_a_person(world):
    typed, refused = {"Username": unique("dev1")}, {"Username": "two words"}
    return Form("/people/", "Add person", "person.added", "The person is added", typed, refused=refused)


@form("invite")
def invite_a_person(world):
    return Form(new_person(world), "Create a link", "invitation.created", "Send them this link")


@form("set_password")
def set_a_password(world):
    return Form(new_person(world), "Set password", "password.set", "The password is set", passwords=NEW_PASSWORD)


@form("disable_person")
def disable_a_person(world):
    return Form(new_person(world), "Disable", "person.disabled", "Disabled", can_resend=False)


@form("create_token")
def create_a_token(world):
    return Form("/account/", "Create a token", "token.added", r"tb_[\w-]{48}")


@form("revoke_own_token")
def revoke_my_token(world):
    return Form("/account/", new_token(world), "token.revoked", "The token is revoked", can_resend=False)


@form("revoke_token")
def revoke_a_token(world):
    address, admin_cookies = become_a_new_person(world)
    label = new_token(world)
    world.page.context.add_cookies(admin_cookies)
    return Form(address, label, "token.revoked", "The token is revoked", can_resend=False)


@form("change_password")
def change_my_password(world):
    become_a_new_person(world)
    passwords = {"Current password": PASSWORD} | NEW_PASSWORD
    return Form("/account/", "Change password", "password.changed", "Your password is changed", passwords=passwords)


@form("change_role")
def change_a_role(world):
    typed = {re.compile(r"^\s*Approver"): True}
    return Form(new_person(world), "Save role", "person.role_changed", "The role is saved", typed)


@form("enable_person")
def enable_a_person(world):
    post(world, (address := new_person(world)) + "disable/")
    return Form(address, "Enable", "person.enabled", "Enabled", can_resend=False)


@form("remove_person")
def remove_a_person(world):
    post(world, (address := new_person(world)) + "disable/")
    return Form(address, "Remove this person", "person.removed", "The person is removed", can_resend=False)


@form("test_alerts")
def send_a_test_alert(world):
    return Form("/alerts/", "Send a test", lambda: len(world.receiver.naming("admin")), "1 of 1 destination")


@form("adopt_workspace")
def adopt_a_workspace(world):
    return Form(other_workspace(world), "Adopt the new workspace", "workspace.adopted", "Inbox", can_resend=False)


@form("review")
def finish_a_review(world):
    only_one_rule(world, action="allow")
    post(world, other_workspace(world) + "adopt/", {"workspace": world.sim.workspace_id})
    typed = {re.compile("Turn off"): True}
    return Form("/review/", "Resume the rest", "review.finished", "The review is done", typed, can_resend=False)


@form("confirm_deletion")
def confirm_a_deletion(world):
    assert world.session_id
    world.server.stop()
    world.sim.workspace_id = None
    for session_id in world.sim.session_ids():
        world.sim.delete_session(session_id)
    world.server.start()
    address = once_it_says(world, "/workspace/", "They were deleted")
    return Form(address, "They were deleted", "workspace.deletion_confirmed", "Inbox", can_resend=False)
