import json
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dashboard.store.archive import json_reader
from dashboard.store.archive.json_reader import BrokenFile, JsonReader

TEXTS = st.text('a,[{"\\\n', max_size=6)
VALUES = st.recursive(
    st.none() | st.integers(0, 99) | TEXTS, lambda inner: st.lists(inner) | st.dictionaries(TEXTS, inner), max_leaves=12
)


def walk(reader):
    if reader.peek() == "[":
        return [walk(reader) for _ in reader.items()]
    return {name: walk(reader) for name in reader.names()} if reader.peek() == "{" else reader.read()


def read_all(text, max_values=10_000):
    reader = JsonReader(text, max_values)
    return [walk(reader) for _ in reader.values()]


def count(value):
    if not isinstance(value, list | dict):
        return 0
    return max(1, len(value)) + sum(map(count, value.values() if isinstance(value, dict) else value))


@given(VALUES, st.data())
def test_it_takes_and_refuses_what_the_standard_decoder_does(value, data):
    text = json.dumps([value], indent=data.draw(st.sampled_from([None, 1])))
    assert read_all(text) == [[value]]
    at = data.draw(st.integers(1, len(text) - 1))
    damaged = text[:at] + data.draw(st.sampled_from(["", ",", ":", "0", '"'])) + text[at + 1 :]
    try:
        expected = json.loads(damaged)
    except ValueError:
        with pytest.raises(BrokenFile, match="not valid JSON"):
            read_all(damaged)
    else:
        assert read_all(damaged) == [expected]


@given(VALUES, st.integers(1, 7))
def test_values_are_counted_exactly_wherever_a_chunk_ends(value, chunk_length):
    text = json.dumps([value]) + " " * 10
    with patch.object(json_reader, "_CHUNK_LENGTH", chunk_length):
        assert read_all(text, count([value])) == [[value]]
        with pytest.raises(BrokenFile, match="over the limit"):
            read_all(text, count([value]) - 1)
