"""The table's rows for groups."""

from tests.browser.hurried.preparing import Form, form, unique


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
