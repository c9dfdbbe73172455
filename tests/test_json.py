"""The fast JSON library gives what the standard one does, also for the values that it cannot handle."""

import json

from hypothesis import example, given
from hypothesis import strategies as st

from dashboard.trace.decoding import decode
from dashboard.trace.fields import encode, encode_quickly

TEXTS = st.text(st.characters(max_codepoint=127)) | st.text(st.characters(exclude_categories=()))
EXACT = st.none() | st.booleans() | st.integers() | st.integers(2**64, 2**200) | TEXTS


def values(leaves):
    return st.recursive(leaves, lambda inner: st.lists(inner) | st.dictionaries(TEXTS, inner), max_leaves=5)


@given(values(EXACT))
@example("\x7f")
@example("\ud800")
def test_texts_are_escaped_as_queries_on_stored_json_expect(value):
    assert encode_quickly(value) == encode(value)


@given(values(EXACT | st.floats()), st.booleans())
@example([float("nan"), float("inf")], True)
@example("\ud800", False)
def test_every_value_is_read_and_written_again_unchanged(value, is_ascii):
    text = json.dumps(value, ensure_ascii=is_ascii)
    assert repr(json.loads(encode_quickly(decode(text)))) == repr(json.loads(encode(json.loads(text))))
