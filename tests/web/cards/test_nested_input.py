import html
import json
import re

import pytest
from django.urls import reverse
from hypothesis import given, settings
from hypothesis import strategies as st

from dashboard.actions.access import people
from dashboard.store.models import AuditEntry, Event, ToolRequest
from dashboard.trace.decoding import MAX_DEPTH, TOO_DEEP, decode
from dashboard.web.text.escaping import MAX_UNFOLDED_FIELDS, fields_of
from tests.support.events import ask, confirm, store

texts = st.text('a0.[]"\\\n', max_size=4)
values = st.recursive(
    st.none() | st.integers(0, 1) | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=8,
)
STEP = re.compile(r'\[?("(?:[^"\\]|\\.)*")\]?|\[(\d+)\]|\.?([^.\[]+)')


def nested(depth):
    return "[" * depth + '"the ]\\" end"' + "]" * depth


def test_a_nested_script_reads_as_lines_beside_its_path():
    script = '#!/bin/sh\nset -e\ncd "C:\\srv"\nmake deploy\n'
    files = [{"content": script, "path": "deploy.sh"}, {"path": "b", "content": "x\ny"}]
    assert [(field.name, field.text) for field in fields_of({"files": files, "branch": "main"})] == [
        ("branch", "main"),
        ("files[0].path", "deploy.sh"),
        ("files[0].content", script),
        ("files[1].path", "b"),
        ("files[1].content", "x\ny"),
    ]


@settings(max_examples=300, deadline=None, derandomize=True)
@given(st.dictionaries(texts, values, max_size=3))
def test_the_whole_input_can_be_read_back_from_its_fields(given_input):
    read = {}
    for field in fields_of(given_input):
        steps = [key or json.loads(quoted or index) for quoted, index, key in STEP.findall(field.name)]
        read[tuple(steps or [""])] = json.loads(field.text) if field.is_json else field.text

    def rebuilt(path):
        if path in read:
            return read[path]
        keys = dict.fromkeys(other[len(path)] for other in read if other[: len(path)] == path)
        members = {key: rebuilt((*path, key)) for key in keys}
        return list(members.values()) if 0 in members else members

    assert rebuilt(()) == given_input


def test_a_very_long_list_stays_one_field():
    lines = ["a\nb"] * (2 * MAX_UNFOLDED_FIELDS)
    (field,) = fields_of({"lines": lines})
    assert json.loads(field.text) == lines


@pytest.mark.parametrize("depth", [MAX_DEPTH + 1, 900, 5000])
def test_what_is_too_deep_to_parse_is_kept_as_text(depth):
    value = decode(nested(depth))
    assert decode(json.dumps(value)) == value
    for _ in range(MAX_DEPTH):
        (value,) = value
    assert value == TOO_DEEP + nested(depth - MAX_DEPTH)


@pytest.mark.parametrize("text", ["[" * 5000, nested(5000)[:-1], nested(5000) + "]"], ids=["open", "short", "long"])
def test_deep_text_that_is_no_json_is_refused(text):
    with pytest.raises(ValueError, match=r"ends inside|Extra data|Expecting"):  # Newer Pythons parse this deep.
        decode(text)


@pytest.mark.parametrize("depth", [200, MAX_DEPTH - 2, 950, 5000])
def test_every_page_shows_a_stored_input_of_any_depth(approver, depth):
    store("sesn_1", asked := ask("deep", {"tree": "HERE"}))
    raw = Event.objects.get().raw.replace('"HERE"', nested(depth))
    Event.objects.update(raw=raw)
    ToolRequest.objects.update(raw_call=raw)
    approver.defaults["HTTP_AUTHORIZATION"] = f"Bearer {people.add_token(people.COMMAND_LINE, 'approver')}"
    card = f"/sessions/sesn_1/requests/{asked['id']}/"

    def check(*addresses):
        for address in addresses:
            page = html.unescape(approver.get(address).text)
            assert '" end' in page, address
            assert (TOO_DEEP in page) == (depth > MAX_DEPTH), address

    check("/", card, "/sessions/sesn_1/", f"/sessions/sesn_1/events/{asked['id']}/")
    check(reverse("inspect-event", args=["sesn_1"]) + f"?event={asked['id']}")
    check(reverse("body", args=[Event.objects.get().pk]), "/api/v1/requests")
    store("sesn_1", confirm(asked, "deny"))
    check(card, reverse("audit_entry", args=[AuditEntry.objects.get(action="request.answered").number]))
    assert "[[[[" in approver.get("/sessions/sesn_1/").text
