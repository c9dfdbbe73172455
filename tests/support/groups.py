"""A group, and a rule that reserves calls for it."""

import pytest

from dashboard.actions import rules
from dashboard.actions.access import groups
from dashboard.actions.access.people import COMMAND_LINE
from dashboard.store.models import User

S = "sesn_1"
PUSH = {"command": "git push origin main"}


@pytest.fixture
def team(db):
    """Three approvers in the group `dba`, and an admin outside it."""
    for name, role in {"dev1": "approver", "dev2": "approver", "dev3": "approver", "root": "admin"}.items():
        User.objects.create(username=name, role=role)
    return groups.create(COMMAND_LINE, "dba", ["dev1", "dev2", "dev3"])


def require_approvals(**changes):
    terms = {"tool": "bash", "input": {"command": "git push*"}, "group": "dba", "approvals": 2} | changes
    return rules.create(COMMAND_LINE, rules.Draft("Pushes", "ask", **terms))


def reserve_bash_for_two(server):
    """On a real server, bash then needs the approvals of both `dev1` and `dev2`."""
    server.add_user("dev1", role="admin")
    server.add_user("dev2")
    with server.api("dev1") as api:
        api.post("/groups", json={"name": "dba", "members": ["dev1", "dev2"]}).raise_for_status()
        rule = {"name": "Production", "action": "ask", "tool": "bash", "group": "dba", "approvals": 2}
        api.post("/rules", json=rule).raise_for_status()
