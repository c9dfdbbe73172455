"""Plants credentials in every kind of event, then reads every address of the URLconf, and the socket, as each role."""

import asyncio
import contextlib
import html
import itertools
import json
import logging
import re
from urllib.parse import unquote

import pytest
from asgiref.sync import async_to_sync
from asgiref.testing import ApplicationCommunicator
from django.urls import get_resolver

from dashboard.actions import decisions, notes
from dashboard.actions.access import people
from dashboard.notify.escaping import escape_for_alert
from dashboard.runtime.logs import SafeFormatter
from dashboard.store import search
from dashboard.store.models import AuditEntry, Event, ToolRequest, User
from dashboard.store.sessions.matching import matches
from dashboard.store.sessions.transcript import Transcript
from dashboard.web.live.consumer import LiveConsumer
from tests.support.clients import Api, signed_in
from tests.support.credentials import anthropic_key, armoured, github_token, key_body, password
from tests.support.deriving import catch_up
from tests.support.events import ask, blocks, call, confirm, custom_call, discover, event, message, result, store
from tests.support.events import thread_created as created
from tests.web.catalogue import EVENTS
from tests.web.reading import subscribing, subscription

TOKEN, KEY, PASSWORD, BODY = github_token(), anthropic_key(), password(), key_body()
PARTS = {text[start : start + 8] for text in (TOKEN[4:], KEY[13:], PASSWORD, BODY) for start in range(len(text) - 7)}
LINE = f"use {TOKEN} with DB_PASSWORD='{PASSWORD}'"
TEXT = f"{LINE}\n{armoured(BODY)}\n{KEY}"
FREE_TEXT = {"text", "description", "message", "explanation", "title", "deny_message", "pattern", "name"}
QUERIES = {"sessions/": ["q=use"], "calls/": ["q=use"], "sessions/<id:session_id>/matches/": ["q=use"]}


def planted(value):
    if isinstance(value, dict):
        return {name: LINE if name in FREE_TEXT else planted(each) for name, each in value.items()}
    return [planted(each) for each in value] if isinstance(value, list) else value


def plant():
    repository = {"type": "github_repository", "url": f"https://shop:{PASSWORD}@github.com/acme/shop"}
    agent = {"name": "lead", "system": TEXT}
    metadata = {"token": TOKEN, "db_password": PASSWORD}
    discover(title=LINE, metadata=metadata, resources=[repository], agent=agent)
    discover("sesn_2", title="")
    store(
        "sesn_2", message("x " * 30 + LINE, "user.message"), *(event(type, **planted(its)) for type, its, _ in EVENTS)
    )
    ran = [
        call(input={"command": "x" * 170 + f" {TOKEN}"}),
        call("write", {"file_path": f"/work/{TOKEN}.txt", "content": TEXT}),
        call("edit", {"file_path": "/work/.env", "old_string": LINE, "new_string": TEXT}),
        call("login", {"password": PASSWORD}, type="agent.mcp_tool_use", mcp_server_name="shop"),
    ]
    outputs = [f"\x1b[31m{TOKEN[:20]}\x1b[0m{TOKEN[20:]}", json.dumps({"out": TEXT}), TEXT, "x " * 3900 + TEXT * 30]
    denied, waiting = ask(input={"command": f"deploy {KEY}"}), ask(input={"command": f"wc .env; echo {LINE}"})
    store(
        "sesn_1",
        message(TEXT, "user.message"),
        created("sthr_a"),
        event("agent.thread_message_sent", content=blocks(TEXT), to_session_thread_id="sthr_a"),
        *ran,
        *(result(each, output, is_error=each is ran[0]) for each, output in zip(ran, outputs, strict=True)),
        event("agent.message", content=blocks(f"It is {TOKEN[:9]}") + blocks(TOKEN[9:])),
        message(f"**{TOKEN}** [link](https://shop:{PASSWORD}@localhost/)\n```sh\n{TEXT}\n```"),
        denied,
        waiting,
        custom_call(input={"note": TEXT}, thread="sthr_a"),
    )
    decisions.decide(people.COMMAND_LINE, "sesn_1", denied["id"], "deny", LINE)
    store("sesn_1", confirm(denied, "deny", deny_message=LINE))
    notes.add(people.COMMAND_LINE, "sesn_1", TEXT)
    catch_up()
    while search.index_some():
        pass


def routes(resolver, prefix=""):
    for each in resolver.url_patterns:
        route = prefix + str(each.pattern)
        yield from routes(each, route) if hasattr(each, "url_patterns") else [route]


def addresses():
    """A parameter that is not listed here gets the value 1."""
    events = Event.objects.filter(raw__regex=f"{TOKEN[24:]}|{KEY[20:40]}|{PASSWORD[:7]}")
    for route in dict.fromkeys(routes(get_resolver("dashboard.api.urls"))):
        for session_id in ("sesn_1", "sesn_2") if "session_id>" in route else ("",):
            own = events.filter(session_id=session_id) if session_id else events
            rows = AuditEntry.objects.all() if route.startswith("audit") else own
            values = {
                "session_id": [session_id],
                "thread_id": ["sthr_a"],
                "call_id": ToolRequest.objects.filter(session_id=session_id).values_list("call_id", flat=True),
                "event_id": own.values_list("event_id", flat=True),
                "number": rows.values_list("pk", flat=True),
            }
            queries = ["", *QUERIES.get(route, ()), *(["whole", "whole&exact"] if route.startswith("bodies") else ())]
            if "inspector/event" in route or "timeline/detail" in route:
                queries = [f"event={each}" for each in values["event_id"]]
            names, pattern = re.findall(r"(\w+)>", route), re.sub("<.*?>", "{}", route)
            for *chosen, query in itertools.product(*(values.get(name, [1]) for name in names), queries):
                yield f"/{pattern.format(*chosen)}?{query}"


def text_of(response):
    async def gather():
        return b"".join([piece async for piece in response.streaming_content])

    return (async_to_sync(gather)() if response.streaming else response.content).decode(errors="replace")


def leak_in(text):
    for form in (unquote(text), html.unescape(re.sub("<[^>]*>", "", text))):
        for word in set(re.findall(r"[A-Za-z0-9+/!]{8,}", form)):
            if any(word[start : start + 8] in PARTS for start in range(len(word) - 7)):
                return form[: form.index(word)][-100:] + word
    return ""


@pytest.mark.slow
@pytest.mark.parametrize("role", ["viewer", "approver", "admin"])
def test_no_address_shows_a_credential_but_the_exact_downloads_of_an_approver(db, role):
    plant()
    browser, api = signed_in(role), Api("script", role)
    answers = {each: text_of((api.client if each.startswith("/api/") else browser).get(each)) for each in addresses()}
    leaks = {address: leak for address, text in answers.items() if (leak := leak_in(text))}
    exact = re.compile(r"^/api/|export\.(json|jsonl|csv)\?")
    assert {address: leak for address, leak in leaks.items() if role == "viewer" or not exact.search(address)} == {}
    assert 'class="secret"' in answers["/sessions/sesn_1/?"]
    assert not [address for address, text in answers.items() if re.search(r"\dn\d+s[0-9a-f]{10}", text)]
    if role != "viewer":
        for route in ("api/v1/sessions", "api/v1/requests", "api/v1/calls", "api/v1/audit", "audit/export.jsonl"):
            assert TOKEN in answers[f"/{route}?"]
        for route in ("sessions/sesn_1/export.json", "api/v1/sessions/sesn_1/summary"):
            assert TOKEN in answers[f"/{route}?"]
            assert "⟦" not in str(json.loads(answers[f"/{route}?"]))


@pytest.mark.parametrize("role", ["viewer", "approver"])
def test_no_socket_shows_a_credential(transactional_db, role):
    browser = signed_in(role)
    discover()
    store("sesn_1", message())
    wanted = [subscription(browser.get(page).text) for page in ("/", "/sessions/", "/sessions/sesn_1/")]
    plant()
    scope = {"type": "websocket", "user": User.objects.get(username=role), "session": browser.session}

    async def update(page):
        socket, received = ApplicationCommunicator(LiveConsumer.as_asgi(), scope), ""
        await socket.send_input({"type": "websocket.connect"})
        await socket.send_input({"type": "websocket.receive", "text": subscribing(page)})
        while not subscription(received):
            received += (await socket.receive_output(20)).get("text", "")
        await socket.send_input({"type": "websocket.disconnect", "code": 1000})
        with contextlib.suppress(asyncio.CancelledError):
            await socket.wait()
        return received

    for page in wanted:
        received = async_to_sync(update)(page)
        assert leak_in(received) == ""
        assert "GitHub token" in received


def test_no_search_or_filter_confirms_a_credential(db):
    plant()
    api, viewer = Api("script", "viewer"), signed_in("viewer")
    everything = Transcript("sesn_1")
    assert api.rows("/sessions", q="DB_PASSWORD")
    assert matches(everything, "DB_PASSWORD")
    for guess in (TOKEN, TOKEN[:12], f"{TOKEN[:12]}*", TOKEN[20:], KEY, PASSWORD, BODY[:64]):
        assert api.rows("/sessions", q=guess) == api.rows("/calls", q=guess) == []
        assert api.rows("/sessions", metadata=f"token:{guess}") == []
        assert "sevt_" not in viewer.get("/sessions/sesn_1/matches/", {"q": guess}).text
        assert matches(everything, guess) == []


def test_a_note_or_a_reason_is_masked_before_it_is_cut(viewer):
    store("sesn_1", denied := ask(), confirm(denied, "deny", deny_message="x " * 191 + TOKEN), ask())
    store("sesn_1", denied := ask(input={}), confirm(denied, "deny", deny_message="x " * 491 + TOKEN))
    notes.add(people.COMMAND_LINE, "sesn_1", "x " * 141 + TOKEN)
    assert leak_in(viewer.get("/sessions/sesn_1/").text) == ""


def test_alerts_and_logs_are_masked():
    record = logging.makeLogRecord({"msg": "Refused %r", "args": (TEXT,)})
    assert leak_in(SafeFormatter().format(record) + escape_for_alert(TEXT, 30) + escape_for_alert(TEXT, 900)) == ""
