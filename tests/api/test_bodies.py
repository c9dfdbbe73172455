"""A body is refused cheaply: for the caller's role before it is parsed, and for its size before its items."""

import json
import re

import pytest

from dashboard.api.urls import api as ninja
from tests.support.clients import Api

pytestmark = pytest.mark.django_db

WRITES = {
    (method.upper(), re.sub(r"\{\w+\}", "1", path)): "requestBody" in operation
    for path, methods in ninja.get_openapi_schema(path_prefix="/")["paths"].items()
    for method, operation in methods.items()
    if method != "get"
}


def refused_for_role(caller):
    return {
        (method, path)
        for method, path in WRITES
        if caller.client.generic(method, f"/api/v1{path}", "{not JSON", "application/json").status_code == 403
    }


def test_the_role_is_checked_before_the_body_on_every_route():
    assert refused_for_role(Api("viewer", "viewer")) == set(WRITES) - {("POST", "/rules/check")}  # It only reads.
    for_admins = {("POST", "/agents"), ("POST", "/environments"), ("PUT", "/rules/1")}
    for_admins |= {("POST", "/groups"), ("PUT", "/groups/1"), ("DELETE", "/groups/1")}
    assert refused_for_role(Api("approver", "approver")) == for_admins


def test_every_body_is_refused_for_its_size_before_its_fields():
    admin, body = Api("admin", "admin"), {f"field{number}": 0 for number in range(1001)}
    replies = [
        admin.client.generic(method, f"/api/v1{path}", json.dumps(body), "application/json")
        for (method, path), has_body in WRITES.items()
        if has_body
    ]
    assert {(reply.status_code, reply.json()["detail"]) for reply in replies} == {
        (422, "The body has 1,001 items, and a body can hold at most 1,000 values in all.")
    }


@pytest.mark.parametrize(
    ("route", "body", "cause"),
    [
        ("/agents", {"mcp_servers": [{}] * 500_000}, "mcp_servers has 500,000 items"),
        ("/agents", {"tools": dict.fromkeys(map(str, range(5000)), 0)}, "tools has 5,000 items"),
        ("/agents", {"callable_agents": [dict.fromkeys("abcdefghij")] * 200}, "at most 1,000 values in all"),
        ("/environments", {"networking": {"allowed_hosts": [0] * 5000}}, "allowed_hosts has 5,000 items"),
    ],
)
def test_a_long_list_is_refused_for_its_length_and_not_for_its_items(route, body, cause):
    reply = Api("admin", "admin").post(route, body)
    assert (reply.status_code, cause in reply.json()["detail"]) == (422, True)
