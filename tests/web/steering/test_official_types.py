"""The official SDK's request types judge the bodies that we send."""

from collections.abc import Iterable, Sequence
from types import UnionType
from typing import Annotated, Literal, Required, Union, get_args, get_origin

from anthropic.types.beta import EnvironmentCreateParams, SessionCreateParams, SessionUpdateParams
from anthropic.types.beta.sessions import EventSendParams
from typing_extensions import get_type_hints, is_typeddict

from tests.web.steering.wire import mirror, posts


def fits(value, kind):
    """Pydantic would check an `Iterable` only as it is read, and would let unknown keys pass."""
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Required, Annotated):
        return fits(value, arguments[0])
    if origin in (Union, UnionType):
        return any(fits(value, each) for each in arguments)
    if origin is Literal:
        return value in arguments
    if origin in (Iterable, list, Sequence):
        return isinstance(value, list) and all(fits(item, arguments[0]) for item in value)
    if not is_typeddict(kind):
        return type(value) is kind
    fields = get_type_hints(kind, include_extras=True)
    required = {name for name, field in fields.items() if get_origin(field) is Required}
    has_right_keys = isinstance(value, dict) and required <= value.keys() <= fields.keys()
    return has_right_keys and all(fits(item, fields[name]) for name, item in value.items())


def test_the_judge_refuses_an_unknown_key_a_missing_one_and_a_wrong_type():
    for event in ({"type": "user.interrupt", "thread": "t"}, {"type": "user.message"}, {"type": 1}):
        assert not fits({"events": [event]}, EventSendParams)


def test_every_body_fits_its_request_type(rig, api, choice):
    for networking in (None, {"type": "limited", "allowed_hosts": ["example.com"]}, {"type": "unrestricted"}):
        api.post("/environments", {"networking": networking})
    started = api.post("/sessions", choice | {"title": "All", "message": "Go", "budget_cents": 900}).json()["id"]
    thread = rig.sim.spawn_thread(started, "reviewer")
    mirror(rig, started)
    api.post(f"/sessions/{started}/budget", {"budget_cents": 1900})
    for route, body in [
        ("messages", {"text": "More"}),
        ("interrupt", {"thread_id": thread}),
        ("messages", {"text": "Other", "interrupt": True}),
        ("interrupt", {}),
    ]:
        assert api.post(f"/sessions/{started}/{route}", body).status_code == 202
    for ending, kind, count in [
        ("/environments", EnvironmentCreateParams, 4),
        ("/sessions", SessionCreateParams, 1),
        (started, SessionUpdateParams, 1),
        ("/events", EventSendParams, 4),
    ]:
        assert [fits(body, kind) for body in posts(rig, ending)] == [True] * count
