import pytest

from tests.notify.receiver import Receiver


@pytest.fixture
def receiver():
    with Receiver() as receiver:
        yield receiver
