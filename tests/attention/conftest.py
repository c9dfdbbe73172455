import pytest

from tests.attention.building import World


@pytest.fixture
def world(db, monkeypatch):
    return World(monkeypatch)
