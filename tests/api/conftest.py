import pytest

from tests.support.clients import Api


@pytest.fixture
def api(db):
    return Api("approver", "approver")
