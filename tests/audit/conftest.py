import pytest

from tests.web.conftest import signed_in


@pytest.fixture
def admin(db):
    return signed_in("admin")


@pytest.fixture
def viewer(db):
    return signed_in("viewer")
