import pytest

from dashboard.actions.access import people
from tests.support.server import PASSWORD


@pytest.fixture
def person(db):
    return people.add_user(people.COMMAND_LINE, "approver", "approver", PASSWORD)
