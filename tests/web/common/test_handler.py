import asyncio
import threading

import pytest
from django.http import HttpResponse
from django.urls import path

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
