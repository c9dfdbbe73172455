import pytest

from dashboard.actions import people
from tests.server import PASSWORD


@pytest.fixture
def person(db):
    return people.add_user(people.COMMAND_LINE, "approver", "approver", PASSWORD)
