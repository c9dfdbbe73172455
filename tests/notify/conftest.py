from datetime import timedelta
from urllib.parse import urlsplit

import pytest
from requests.adapters import HTTPAdapter

from dashboard.notify import outbox
from tests.notify.desk import Desk
from tests.notify.receiver import Receiver


@pytest.fixture
def receiver():
    with Receiver() as receiver:
        yield receiver


@pytest.fixture
def desk_for(db, settings, receiver, monkeypatch):
    """Makes a desk for any service's URL. Whatever Apprise sends goes to the receiver instead."""
    send = HTTPAdapter.send

    def send_to_receiver(adapter, request, **_):
        request.url = urlsplit(request.url)._replace(scheme="http", netloc=f"127.0.0.1:{receiver.server_port}").geturl()
        return send(adapter, request, timeout=20)

    def make(url):
        settings.THREADBOARD_NOTIFY_URLS = [url]
        return Desk(receiver)

    monkeypatch.setattr(HTTPAdapter, "send", send_to_receiver)
    monkeypatch.setattr(outbox, "BURST_GAP", timedelta())
    settings.THREADBOARD_NOTIFY_AFTER = 0
    settings.THREADBOARD_URL = "https://board.example"
    return make


@pytest.fixture
def desk(desk_for, receiver):
    return desk_for(receiver.url)
