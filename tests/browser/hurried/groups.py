"""The table's rows for groups."""

from tests.browser.hurried.preparing import Form, form, only_one_rule, unique, waiting_call


def new_group(world):
    group = world.api.post("/groups", json={"name": unique("dba")}).raise_for_status().json()
    return f"/groups/{group['id']}/"


@form("groups")
def add_a_group(world):
    typed, refused = {"Name": unique("dba")}, {"Name": "x" * 81}
    return Form("/groups/", "Add group", "group.created", "The group is added", typed, refused=refused)


@form("group")
def save_a_groups_members(world):
    return Form(new_group(world), "Save members", "group.changed", "The members are saved", {"admin": True})


@form("delete_group")
def delete_a_group(world):
    return Form(new_group(world), "Delete group", "group.deleted", "The group is deleted", can_resend=False)


@form("approve_result")
def approve_a_proposed_result(world):
    only_one_rule(world, action="ask", tool="refund", approvals=2)
    world.server.add_user(proposer := unique("dev1"))
    call_id = waiting_call(world, name="refund", kind="custom", permission="allow")
    with world.server.api(proposer) as api:
        api.post(f"/sessions/{world.session_id}/requests/{call_id}/result", json={"text": "Done"}).raise_for_status()
    return Form("/", "Approve this result", "request.decided", "Answered by", call_id=call_id, can_resend=False)
