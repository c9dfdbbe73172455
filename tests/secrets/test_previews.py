import random

import pytest

from dashboard.trace.secrets.previews import PreviewMasker
from tests.support.credentials import samples


def shown(pieces):
    masker = PreviewMasker("")
    frames = ({"event_id": "sevt_1", "delta": {"index": 0, "content": {"text": piece}}} for piece in pieces)
    return "".join(preview["text"] for frame in frames if (preview := masker.preview_of(frame)))


def in_pieces(text, seed):
    cuts = sorted(random.Random(seed).sample(range(1, len(text)), len(text) // (2 + seed)))
    return [text[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]


@pytest.mark.parametrize("seed", range(10))
def test_no_more_than_its_prefix_shows_however_a_credential_is_cut(seed):
    for kind, text, secret in samples(seed):
        preview = shown(in_pieces(f"Found {text.format(secret)}\nand more words", seed))
        assert preview.count(f"⟦{kind}⟧") == 1
        assert preview.endswith("\nand more words")
        assert not any(secret[start : start + 5] in preview for start in range(len(secret) - 4))


def test_the_rest_of_a_token_does_not_show_when_the_stream_opens_inside_it():
    _, _, token = samples()[0]
    assert shown(in_pieces(f"{token[8:]} is it.", 1)).endswith("… is it.")


def test_ordinary_words_are_not_held_back():
    assert shown(["Hel", "lo, wor"]) == "Hello, wor"


@pytest.mark.parametrize(
    "text", ["**Password:** {} ok", "Password: `{}` ok", "Password: *{}* ok", "**DB_PASSWORD**: `{}` ok"]
)
def test_a_password_in_markdown_is_held_back(text):
    assert shown(text.format("xk9!mP2vLq8Rt4")) == text.format("⟦password⟧")
