import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dashboard.trace.secrets import find_secrets
from dashboard.trace.secrets.erasing import PURGED, PURGED_TEXT, Eraser, digests_of
from tests.support import credentials


def eraser_of(text):
    return Eraser("salt", [digest for secret in find_secrets(text) for digest in digests_of(secret, "salt")])


@pytest.mark.parametrize("number", range(len(credentials.samples())))
def test_it_erases_the_credential_and_leaves_another_of_its_kind(number):
    (_, around, secret), (_, _, other) = credentials.samples()[number], credentials.samples(1)[number]
    eraser = eraser_of(around.format(secret))
    assert eraser.text(around.format(secret)) == around.format(PURGED)
    assert eraser.text(around.format(other)) == around.format(other)
    assert set(eraser.text(secret).split("\n")) <= {PURGED, PURGED_TEXT}


@given(st.integers(1, 15), st.sampled_from(["", " ", "-p", "é\n", '="']), st.sampled_from(["", ".", "@host", "\n"]))
def test_it_finds_one_however_it_is_interrupted(cut, before, after):
    secret = credentials.password()
    eraser, start, rest = eraser_of(f"PASSWORD={secret}"), before + secret[:cut], secret[cut:] + after
    expected = before + PURGED_TEXT + after
    assert eraser.text(f"{start}\x1b[1;31m{rest}") == expected
    assert json.loads(eraser.text(json.dumps(f"{start}\x1b[0m{rest}"))) == expected
    assert "".join(block["text"] for block in eraser.value([{"text": start}, {"text": rest}])) == expected


@pytest.mark.parametrize("word", ["postgres", "agent.message"])
def test_an_ordinary_word_goes_only_where_it_is_a_password(word):
    eraser = eraser_of(f"DB_PASSWORD={word}")
    erased = eraser.value({"type": word, "url": f"db://{word}:{word}@host", "DB_PASSWORD": word})
    assert erased == {"type": word, "url": f"db://{word}:{PURGED}@host", "DB_PASSWORD": PURGED}


def test_a_key_that_shares_only_its_first_line_stays():
    first, other = credentials.key_body(0), credentials.key_body(1)
    alike = credentials.armoured(first[:64] + other[64:])
    assert eraser_of(credentials.armoured(first)).text(alike) == alike


def test_json_without_the_credential_is_returned_as_it_came():
    raw = "[ " * 400 + '"text"' + "]" * 400
    assert eraser_of(credentials.github_token()).json(raw) is raw
