"""Search and Find see an event's text as its reader does."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dashboard.store import search
from dashboard.store.search.query import Query
from dashboard.store.search.text import readable_text
from dashboard.store.search.words import words_of
from dashboard.store.sessions import matching
from dashboard.store.sessions.transcript import Transcript
from tests.store.search.test_search import found
from tests.support.events import call, message, result, store

pytestmark = pytest.mark.django_db

COLOURED = "\x1b[31mFAILED\x1b[0m - \x1b[1m\x1b[31mOverflowError\x1b[0m \x1b[01;31m\x1b[Kvoucher\x1b[m\x1b[K_code\r\n"
OVERWRITTEN = "working\rreplac"
JSON = r'{"name":"J\u00fcrgen","city":"\u4e0a\u6d77","log":"started\nLookupError raised\tGatewayDown"}'
MARKDOWN = "## Verdict\n\nThe **tax rate** of `cart`s is [wrong](https://example.com/ticket)."


@pytest.fixture
def stored():
    for output in (COLOURED, OVERWRITTEN, JSON):
        store("sesn_1", called := call("bash", {"command": "run"}), result(called, output))
    store("sesn_1", message(MARKDOWN))


def find(sought):
    return matching.matches(Transcript("sesn_1"), sought)


@pytest.mark.parametrize(
    "sought",
    [
        "FAILED",
        "OverflowError",
        "voucher_code",
        "replacg",
        "Jürgen",
        "上海",
        "LookupError",
        "GatewayDown",
        "rate of carts",
    ],
)
def test_what_is_shown_is_found(stored, sought):
    assert (found(f'"{sought}"'), len(find(sought))) == (["sesn_1"], 1)


@pytest.mark.parametrize("sought", ["31m", "working", "u00fc", "nLookupError"])
def test_what_is_not_shown_is_not_found(stored, sought):
    assert (found(sought), find(sought)) == ([], [])


def test_a_snippet_has_no_markdown(stored):
    assert found("example.com/ticket") == ["sesn_1"]
    [hit] = search.hits(Query("tax"), ["sesn_1"], 9)["sesn_1"]
    assert "".join(piece.text for piece in hit.snippet).startswith("Verdict The tax rate of carts is wrong.")


@settings(max_examples=300, derandomize=True)
@given(st.lists(st.sampled_from(["a", "é", " ", "\n\nx ", "*", "**", "`", "~~", ".", "[b](https://c)"])).map("".join))
def test_the_index_has_the_words_that_are_shown(markdown):
    said = message(f"Start {markdown}")
    assert words_of(readable_text(said, words_only=True)) == words_of(readable_text(said))


@pytest.mark.parametrize("number", [3e-5, 1.25e-5, 1e-7, 1e16])
def test_a_float_is_found_as_it_is_shown(number):
    store("sesn_1", call(input={"rate": number}, id="sevt_x", processed_at=None))
    for text in (repr(number), repr(number)[-3:]):
        assert len(find(text)) == 1
