import asyncio
import threading

import httpx
import pytest
from django.http import HttpResponse

from dashboard.runtime import priority
from dashboard.web.common.handler import MAX_CONCURRENT_POLLS, Handler

pytestmark = pytest.mark.django_db(transaction=True)


def client_of(handler):
    return httpx.AsyncClient(transport=httpx.ASGITransport(handler), base_url="http://localhost")


@pytest.mark.parametrize(
    ("method", "path", "claims"),
    [
        ("POST", "/sessions/s/requests/c/decision/", 1),
        ("POST", "/api/v1/sessions/s/requests/c/result", 1),
        ("GET", "/sessions/s/requests/c/", 0),
        ("POST", "/login/", 0),
    ],
)
def test_only_an_answer_claims_precedence(monkeypatch, method, path, claims):
    claimed = []
    monkeypatch.setattr(priority, "claim", lambda: claimed.append(path))
    asyncio.run(client_of(Handler()).request(method, path))
    assert len(claimed) == claims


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
