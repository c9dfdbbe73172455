import asyncio
import threading

import httpx
import pytest
from django.http import HttpResponse
from django.urls import path

from dashboard.web.common.handler import MAX_CONCURRENT_POLLS, Handler

pytestmark = pytest.mark.django_db(transaction=True)


def client_of(handler):
    return httpx.AsyncClient(transport=httpx.ASGITransport(handler), base_url="http://localhost")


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


def test_slow_polls_wait_for_each_other_and_hold_up_nothing_else():
    handler, entered, may_end = Handler(), [], threading.Event()

    def view(request):
        entered.append(request.path)
        return HttpResponse(request.path == "/" or may_end.wait(20))

    async def run(client):
        polls = asyncio.gather(*(client.get("/api/v1/requests") for _ in range(6)))
        while len(entered) < MAX_CONCURRENT_POLLS or "/" not in entered[MAX_CONCURRENT_POLLS:]:
            await client.get("/")
        under_way = len(entered) - entered.count("/")
        may_end.set()
        return under_way, [reply.text for reply in await polls]

    handler.get_response = view
    under_way, replies = asyncio.run(run(client_of(handler)))
    assert under_way <= MAX_CONCURRENT_POLLS
    assert replies == ["True"] * 6
