import asyncio
import gc
import json

import aiohttp
import pytest

from dashboard.upstream import client as client_module
from dashboard.upstream.client import Connection, route
from dashboard.upstream.errors import ApiError
from tests.upstream.wire import KEY, answering, frames_of, live

pytestmark = pytest.mark.slow


def frames(body, **options):
    return asyncio.run(frames_of(body, **options))


def error_of(body, path="/v1/x", **options):
    async def read():
        async with answering(body, **options) as client:
            with pytest.raises(ApiError) as raised:
                [page async for page in client.pages(path, live, {})]
            return raised.value, client.budget

    return asyncio.run(read())


def test_a_page_that_was_read_is_freed_without_the_garbage_collector():
    async def read():
        async with answering(b'{"data": []}') as client:
            await client.get("/v1/freed", live)

    gc.disable()
    try:
        asyncio.run(read())
        responses = [each for each in gc.get_objects() if type(each) is aiohttp.ClientResponse]
    finally:
        gc.enable()
    assert not [each for each in responses if each.url.path == "/v1/freed"]


def test_unicode_line_separators_do_not_cut_a_frame_even_byte_by_byte():
    assert frames('event: message\ndata: {"text": "a\u2028b\u0085é"}\n\n'.encode(), chunk=1) == [
        {"text": "a\u2028b\u0085é"}
    ]


def test_keepalives_and_pings_are_not_frames_and_a_frame_needs_no_name():
    body = b': connected\n\nid: 1\ndata: {"a": 1}\n\n:keepalive\n\nevent: ping\ndata: {}\n\ndata: {"b": 2}\n\n'
    assert frames(body) == [{"a": 1}, {"b": 2}]


def test_a_frame_that_cannot_be_read_is_reported_and_the_next_one_arrives():
    body = b'data: {"cut\n\ndata: [1]\n\ndata: ' + b"[" * 100_000 + b'\n\ndata: \xff\n\ndata: {"a": 1}\n\n'
    assert frames(body) == [None, None, None, None, {"a": 1}]


def test_an_error_frame_ends_the_stream_with_its_message():
    with pytest.raises(ApiError, match="Overloaded"):
        frames(b'event: error\ndata: {"type": "error", "error": {"message": "Overloaded"}}\n\n')


def test_a_stream_that_sends_headers_and_then_nothing_times_out():
    with pytest.raises(ApiError, match="in time"):
        frames(b"", hang=True, stream_silence=0.1)


async def _list(client):
    return [page async for page in client.pages("/v1/x", live, {})]


async def _stream(client):
    async with client.stream("/v1/x", live, {}) as frames:
        return [frame async for frame in frames]


async def _download(client):
    async with client.download("/v1/x", live) as chunks:
        return [chunk async for chunk in chunks]


@pytest.mark.parametrize(
    "use",
    [_list, _stream, _download, lambda client: client.get("/v1/x", live), lambda client: client.post("/v1/x", {})],
)
def test_an_answer_that_breaks_its_chunking_is_an_error(use):
    async def run():
        late = b"HTTP/1.1 502 Bad Gateway\r\n\r\n"
        async with answering(b"{", hang=True, late=late, timeout=0.5, stream_silence=0.5) as client:
            await asyncio.wait_for(use(client), 3)

    with pytest.raises(ApiError):
        asyncio.run(run())


def test_a_write_that_is_never_read_times_out(monkeypatch):
    async def run():
        async with answering(None, hang=True, timeout=0.1) as client:
            await asyncio.wait_for(client.post("/v1/x", {"text": "x" * 20_000_000}), 3)

    monkeypatch.setattr(client_module, "_CONNECT_SECONDS", 0.5)
    with pytest.raises(ApiError, match="in time") as raised:
        asyncio.run(run())
    assert raised.value.may_still_arrive


def test_a_gateway_may_add_a_long_header():
    headers = f"content-type: text/event-stream\r\nset-cookie: login={'x' * 20_000}"
    assert frames(b'data: {"a": 1}\n\n', headers=headers) == [{"a": 1}]


def test_a_page_that_is_not_a_stream_is_an_error():
    with pytest.raises(ApiError):
        frames(b"<html>", headers="content-type: text/html")


def test_the_key_is_taken_out_of_errors_logs_and_events(caplog):
    error, _ = error_of(json.dumps({"error": {"message": f"bad key {KEY}"}}).encode(), status=401)
    assert str(error) == "The API refused the key (401): bad key [key]"
    assert KEY not in caplog.text + repr(Connection("", api_key=KEY))
    assert frames(f'data: {{"text": "KEY={KEY}"}}\n\n'.encode()) == [{"text": "KEY=[key]"}]


def test_a_rate_limit_pauses_every_read_for_as_long_as_the_api_asks():
    error, budget = error_of(b"{}", status=429, headers="retry-after: 600")
    assert error.retry_after == 600
    assert 500 < asyncio.run(budget.bucket.take(leaving=0)) <= 600


@pytest.mark.parametrize("path", ["/v1/files", "/v1/files/file_1/content"])
def test_a_rate_limit_on_files_pauses_no_other_read(path):
    error, budget = error_of(b"{}", path, status=429, headers="retry-after: 600")
    assert error.status == 429
    assert asyncio.run(budget.bucket.take(leaving=0)) == 0


def test_another_workspaces_404_is_not_a_missing_session():
    async def read():
        async with answering(b"{}", status=404, headers="anthropic-workspace-id: wrkspc_b") as client:
            client.workspace_id = "wrkspc_a"
            await client.get("/v1/sessions/sesn_1", live)

    with pytest.raises(ApiError, match="wrkspc_b") as raised:
        asyncio.run(read())
    assert raised.value.status is None


@pytest.mark.parametrize(
    ("body", "cause"),
    [(b'{"data": [], "next_page": "same"}', "repeats"), (b'{"data": {}}', "not a list"), (b"<html>", "not JSON")],
)
def test_a_broken_list_is_an_error_and_never_an_empty_log(body, cause):
    assert cause in str(error_of(body)[0])


def test_credentials_go_in_the_header_of_their_kind():
    assert Connection("", api_key="k", auth_token="t", extra_betas=["more"], workspace_id="w").headers == {
        "anthropic-version": "2023-06-01",
        "anthropic-beta": "managed-agents-2026-04-01,more",
        "anthropic-workspace-id": "w",
        "x-api-key": "k",
    }
    assert Connection("", auth_token="t").headers["authorization"] == "Bearer t"


def test_an_id_cannot_leave_its_place_in_a_route():
    assert route("sessions", "a/../b?c") == "/v1/sessions/a%2F..%2Fb%3Fc"


def test_an_integer_too_long_for_python_arrives_as_its_digits():
    assert frames(b'data: {"n": ' + b"7" * 5000 + b"}\n\n") == [{"n": "7" * 5000}]
