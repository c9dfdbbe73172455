"""What a row of the table says about its form, and the steps that rows share."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from uuid import uuid4

from tests.support.server import PASSWORD
from tests.support.waiting import until

FORMS = {}


@dataclass
class Form:
    address: str
    button: str
    audited_as: str | Callable
    """Or, for what is not audited, a function that counts how often it has happened."""
    done: str
    """A pattern for what the page says afterwards."""
    typed: dict = field(default_factory=dict)
    passwords: dict = field(default_factory=dict)
    refused: dict = field(default_factory=dict)
    """Values with which the server refuses the form."""
    opened_by: tuple = ()
    """The buttons to press before typing."""
    continued_by: tuple = ()
    """The buttons to press after typing, before the form's own is shown."""
    upload: dict | None = None
    call_id: str = ""
    """Of the card that holds the form."""
    entries: int = 1
    can_resend: bool = True
    """False if the form is gone once it has acted."""
    is_removed_live: bool = False
    """True if the socket takes the form off the page, perhaps before its reply comes."""


def form(route):
    """`route` is the name of the address to which the form posts."""
    return lambda prepare: FORMS.setdefault(prepare, route)


def unique(word):
    return f"{word}-{uuid4().hex[:8]}"


def waiting_call(world, **call):
    call_id = world.sim.ask(world.session_id, **call)
    until(lambda: call_id in world.page.request.get("/").text())
    return call_id


def new_person(world, name=None):
    name = name or unique("dev1")
    values = {"username": name, "role": "viewer", "password1": PASSWORD, "password2": PASSWORD}
    return re.search(rf'href="(/people/\d+/)">(<bdi>)?{name}', post(world, "/people/", values))[1]


def post(world, address, values=()):
    token = next(cookie["value"] for cookie in world.page.context.cookies() if cookie["name"].endswith("_csrf"))
    reply = world.page.request.post(address, form={"csrfmiddlewaretoken": token, **dict(values)})
    assert reply.ok, reply.text()
    return reply.text()


def only_one_rule(world, **values):
    for rule in world.api.get("/rules").json()["data"]:
        world.api.delete(f"/rules/{rule['id']}").raise_for_status()
    rule = {"name": "Unused", "action": "deny", "tool": "unused"} | values
    return f"/rules/{world.api.post('/rules', json=rule).raise_for_status().json()['id']}/"


def session_with_a_thread(world):
    world.sim.spawn_thread(world.session_id, "reviewer")
    return once_it_says(world, f"/sessions/{world.session_id}/", "Interrupt reviewer")


def once_it_says(world, address, text):
    until(lambda: text in world.page.request.get(address).text())
    return address


def agent_and_environment(world):
    agent = world.api.post("/agents", json={"name": unique("lead"), "model": "claude-sonnet-4-5"}).json()["id"]
    return agent, world.api.post("/environments", json={}).json()["id"]


def become_a_new_person(world):
    """Returns the address of their page, and the admin's cookies."""
    address, cookies = new_person(world, name := unique("dev1")), world.page.context.cookies()
    with world.server.signed_in(name) as client:
        world.page.context.add_cookies(cookies_of(client, world.server))
    return address, cookies


def cookies_of(client, server):
    return [{"name": name, "value": value, "url": server.url} for name, value in client.cookies.items()]


def new_token(world):
    return re.findall(r'aria-label="(Revoke [^"]+)"', post(world, "/account/tokens/", {"key": unique("key")}))[-1]


def other_workspace(world):
    world.sim.workspace_id = unique("wrkspc")
    return once_it_says(world, "/workspace/", "Adopt the new workspace")
