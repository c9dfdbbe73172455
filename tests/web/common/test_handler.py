import asyncio
import threading
from contextlib import suppress
from sqlite3 import ProgrammingError

import pytest
from django.db import connection, connections
from django.http import HttpResponse
from django.urls import path

from dashboard.store.database import write_order
from dashboard.store.models import User
from dashboard.web.common.downloads import download
from dashboard.web.common.handler import Handler

pytestmark = pytest.mark.django_db(transaction=True)


def test_a_write_finishes_and_is_answered_though_its_caller_has_left(settings):
    entered, may_end, sent = threading.Event(), threading.Event(), []

    def view(request):
        entered.set()
        return HttpResponse(request.body if may_end.wait(20) else b"")

    async def send(message):
        sent.append(message)

    async def run():
        received = asyncio.Queue()
        received.put_nowait({"type": "http.request", "body": b"deny"})
        received.put_nowait({"type": "http.disconnect"})
        scope = {"type": "http", "method": "POST", "path": "/", "headers": []}
        handling = asyncio.create_task(Handler()(scope, received.get, send))
        await asyncio.to_thread(entered.wait, 20)
        may_end.set()
        await handling

    settings.MIDDLEWARE, settings.ROOT_URLCONF = [], (path("", view),)
    asyncio.run(run())
    assert [message.get("body") for message in sent] == [None, b"deny"]


@pytest.mark.parametrize(
    ("method", "address", "pauses"), [("POST", "/", True), ("GET", "/", False), ("POST", "/webhooks/anthropic", False)]
)
def test_bulk_work_pauses_for_a_persons_post(settings, monkeypatch, method, address, pauses):
    monkeypatch.setattr(write_order, "_pauses", write_order._Pauses())
    monkeypatch.setattr(write_order, "_BEFORE_WRITE_SECONDS", 20)
    settings.MIDDLEWARE, settings.ROOT_URLCONF = [], (path(address[1:], lambda _: HttpResponse()),)
    serve(Handler(), method, address)
    assert write_order.is_paused() == pauses


def serve(handler, method="GET", address="/"):
    async def run():
        received = asyncio.Queue()
        received.put_nowait({"type": "http.request"})
        scope = {"type": "http", "method": method, "path": address, "headers": []}
        await handler(scope, received.get, asyncio.Queue().put)

    asyncio.run(run())


def test_a_download_that_fails_midway_gives_back_its_connection(settings):
    used = []

    def pieces():
        yield str(User.objects.count())
        used.append(connections["default"])
        raise OSError("The disk is gone.")

    settings.MIDDLEWARE, settings.ROOT_URLCONF = [], (path("", lambda _: download("people.csv", pieces())),)
    with pytest.raises(OSError, match="disk is gone"):
        serve(Handler())
    assert [each.connection for each in used] == [None]


@pytest.mark.skipif(connection.vendor != "sqlite", reason="Postgres has Django's own pool.")
@pytest.mark.parametrize("leaves_rows_unread", [False, True])
def test_a_connection_serves_the_next_request_unless_it_would_show_old_rows(settings, leaves_rows_unread):
    used, counts, readers = [], [], []

    def view(request):
        counts.append(User.objects.count())
        used.append(connection.connection)
        if leaves_rows_unread:
            readers.append(User.objects.iterator(chunk_size=1))
            next(readers[-1])
        return HttpResponse()

    settings.MIDDLEWARE, settings.ROOT_URLCONF = [], (path("", view),)
    handler = Handler()
    for names in ("abcd", "e"):
        User.objects.bulk_create(User(username=name) for name in names)
        serve(handler)
    assert counts == [4, 5]
    assert (used[0] is used[1]) != leaves_rows_unread
    for reader in readers:
        with suppress(ProgrammingError):  # Its connection is closed.
            reader.close()
