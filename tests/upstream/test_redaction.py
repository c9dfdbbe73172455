import asyncio
import json
from itertools import pairwise

from hypothesis import given, settings
from hypothesis import strategies as st

from dashboard.trace.text.previews import preview_of
from dashboard.upstream.redaction import MAX_SHOWN, PreviewRedactor, decode_redacted, redact
from tests.upstream.wire import KEY, frames_of

quick = settings(max_examples=200, deadline=None, derandomize=True)
SAID = f"My key is {KEY}, sk{KEY}{KEY}. Done"
cuts = st.sets(st.integers(1, len(SAID) - 1))


def pieces(text, places):
    return [text[start:end] for start, end in pairwise([0, *sorted(places), len(text)])]


def delta(text, event_id="sevt_1", index=0):
    content = {"type": "text", "text": text}
    return {"type": "event_delta", "event_id": event_id, "delta": {"index": index, "content": content}}


def read(frames, event_id="sevt_1"):
    previews = filter(None, (preview_of("", frame) for frame in frames))
    return "".join(preview["text"] for preview in previews if preview["event_id"] == event_id)


@quick
@given(cuts)
def test_a_preview_hides_the_key_however_it_is_split_and_leaves_other_text_alone(places):
    frames = [
        frame
        for index, piece in enumerate(pieces(SAID, places))
        for frame in (delta(piece, index=index), delta("ask sk-", "sevt_2"))
    ]
    frames = list(map(PreviewRedactor(KEY).redact, frames))
    assert read(frames) == "My key is sk-test[key], sksk-test[key]sk-test[key]. Done"
    assert read(frames, "sevt_2") == "ask sk-" * (len(places) + 1)


@quick
@given(cuts, st.sets(st.integers(0, 20)))
def test_a_stream_that_misses_frames_shows_no_long_part_of_the_key(places, missed):
    frames = [delta(piece) for index, piece in enumerate(pieces(SAID, places)) if index not in missed]
    shown = read(map(PreviewRedactor(KEY).redact, frames))
    assert not any(KEY[start : start + MAX_SHOWN + 1] in shown for start in range(len(KEY) - MAX_SHOWN))


def test_a_stream_hides_a_key_that_comes_a_character_at_a_time():
    body = "".join(f"data: {json.dumps(delta(character))}\n\n" for character in f"It is {KEY}.")
    assert read(asyncio.run(frames_of(body.encode()))) == "It is sk-test[key]."


def test_a_stream_carries_an_input_of_any_depth():
    (frame,) = asyncio.run(frames_of(b'data: {"id": "a", "input": %s}\n\n' % (b"[" * 5000 + b"]" * 5000)))
    assert frame["id"] == "a"


@quick
@given(st.lists(st.sampled_from(["{0}", "\\u{1:04x}", "\\u{1:04X}"]), min_size=len(KEY), max_size=len(KEY)))
def test_the_key_is_found_in_any_json_spelling_and_in_json_within_json(forms):
    spelt = '"a {} b"'.format("".join(form.format(each, ord(each)) for form, each in zip(forms, KEY, strict=True)))
    assert json.loads(redact(spelt, KEY)) == "a [key] b"
    assert json.loads(json.loads(redact(json.dumps(spelt), KEY))) == "a [key] b"


@quick
@given(cuts)
def test_the_key_is_found_across_text_blocks(places):
    event = {"content": [{"type": "text", "text": piece} for piece in pieces(SAID, places)]}
    (listed,) = decode_redacted(json.dumps({"data": [event]}), KEY)["data"]
    for each in (listed, decode_redacted(json.dumps(event), KEY)):
        text = "".join(block["text"] for block in each["content"])
        assert text.replace("sk-test[key]", "[key]") == SAID.replace(KEY, "[key]")


def test_a_stand_in_key_is_left_alone():
    assert read([PreviewRedactor("not-a-real-key").redact(delta("not-a-real-key"))]) == "not-a-real-key"
