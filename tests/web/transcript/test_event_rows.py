import re
from base64 import b64decode

import pytest
from django.test import Client
from django.urls import reverse

from dashboard.store.models import Event
from dashboard.trace.events import CATEGORIES
from tests.support.events import ask, call, confirm, event, result, store
from tests.web.catalogue import BLOCKS, EVENTS, PNG, image
from tests.web.opening import opened
from tests.web.reading import words


def row_of(viewer, happened):
    page = viewer.get("/sessions/sesn_1/", {"event": happened["id"]}).text
    return re.search(rf'<li class="row[^>]*data-event-id="{happened["id"]}".*?title="Raw JSON">', page, re.DOTALL)[0]


def test_every_documented_event_reads_as_words(viewer):
    assert {type for type, _, _ in EVENTS} >= set(CATEGORIES)
    samples = [(event(type, **fields), expected) for type, fields, expected in EVENTS]
    store("sesn_1", *(happened for happened, _ in samples))
    for happened, expected in samples:
        row = row_of(viewer, happened)
        assert expected in words(row)
        assert "row plain" not in row


@pytest.mark.parametrize("value", [None, 7, "<i>\ud83d\x00", [None, {"name": 1}], {"type": [], "error": 1}], ids=ascii)
def test_no_value_of_a_documented_field_breaks_a_row(viewer, value):
    for type, fields, _ in EVENTS:
        happened = event(type) | dict.fromkeys(fields, value)
        store("sesn_1", happened)
    page = viewer.get("/sessions/sesn_1/", {"event": happened["id"]}).text
    assert "Deleted upstream" in page
    assert "could not be drawn" not in page
    assert "<i>\\" not in page


@pytest.mark.parametrize(("block", "expected"), BLOCKS, ids=[expected for _, expected in BLOCKS])
def test_every_content_block_is_described_and_only_a_sound_raster_is_loaded(viewer, block, expected):
    happened = event("user.message", content=[block])
    store("sesn_1", happened)
    row = row_of(viewer, happened)
    assert expected in words(row)
    assert ("<img" in row) == (block == image())


def test_an_image_comes_from_our_own_route_to_those_signed_in(viewer):
    happened = event("user.message", content=[image(), image(media_type="image/svg+xml"), image("é")])
    store("sesn_1", happened)
    row = row_of(viewer, happened)
    [address] = re.findall(r'<img src="([^"]*)"[^>]*loading="lazy"', row)
    served = viewer.get(address)
    assert PNG not in row
    assert served.content == b64decode(PNG)
    assert (served["Content-Type"], served["X-Content-Type-Options"]) == ("image/png", "nosniff")
    assert [viewer.get(f"{address[:-2]}{index}/").status_code for index in (1, 2, 3)] == [422, 422, 404]
    assert viewer.get(f"/bodies/{10**30}/").status_code == 404
    assert Client().get(address).status_code == 302


def test_a_closed_row_has_only_the_first_line_of_an_error(viewer):
    called = call()
    store("sesn_1", called, result(called, "\nNo such file\nTraceback", is_error=True))
    row = row_of(viewer, called)
    assert "Failed 1ms No such file" in words(row)
    assert "Traceback" not in row
    assert "Traceback" in opened(viewer, row)


def test_the_time_of_a_tool_leaves_out_the_wait_for_approval(viewer):
    asked = ask(processed_at="2026-03-02T09:00:00Z")
    approved = confirm(asked, processed_at="2026-03-02T09:30:00Z")
    store("sesn_1", asked, approved, result(asked, processed_at="2026-03-02T09:31:05Z"))
    assert "Done 1m 5s" in words(row_of(viewer, asked))


def test_a_file_that_was_read_is_highlighted_by_its_name(viewer):
    called = call("read", {"file_path": "/a/b.py"})
    store("sesn_1", called, result(called, "import os"))
    assert '<span class="t-keyword">import</span>' in opened(viewer, row_of(viewer, called))


def edit_body(viewer, old, new):
    store("sesn_1", call("edit", {"file_path": "a.txt", "old_string": old, "new_string": new}))
    return viewer.get(reverse("body", args=[Event.objects.get().pk])).text


def test_a_long_edit_shows_only_the_changes_that_it_made(viewer):
    old = "".join(f"Line {number} of the text as it was\n" for number in range(1000))
    body = edit_body(viewer, old, "Added\n" * 100 + old)
    assert (body.count("<ins"), body.count("<del"), "Show all" in body) == (100, 0, False)


def test_the_starts_of_an_edit_too_long_to_compare_are_not_compared(viewer):
    old = "".join(f"Line {number} of the text as it was\n" for number in range(6000))
    body = edit_body(viewer, old, "Added\n" * 100 + old)
    assert (body.count("<ins"), body.count("<del"), "Show all" in body) == (0, 0, True)
    assert len(body) < 50_000
