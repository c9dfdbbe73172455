import pytest

from tests.api.conftest import Api
from tests.follower.conftest import rig
from tests.web.conftest import signed_in

__all__ = ["rig"]


@pytest.fixture
def admin(db):
    return signed_in("admin")


@pytest.fixture
def api(db):
    return Api("operator", "admin")
