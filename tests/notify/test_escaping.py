import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from dashboard.notify.escaping import escape_for_alert

PIECES = [
    "@here",
    "<!channel>",
    "<@1>",
    "https://",
    "a.example",
    "[x](y)",
    "**",
    "_",
    "`",
    "\r\n",
    "&lt;",
    " ",
    "\ud800",
]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3)).map("".join), st.integers(1, 80))
def test_any_text_becomes_one_short_line_with_no_markup_mention_or_link(text, longest):
    line = escape_for_alert(text, longest)
    assert len(line) <= longest
    assert line.isprintable()
    assert not re.search(r"[@<>&]|://|\w\.\w", line)
    assert [token.type for token in MarkdownIt().parseInline(f"In “{line}”")[0].children] == ["text"]


@pytest.mark.parametrize("text", ["lookup_order", "Fix the build: step 2 (again).", "日本語の題"])
def test_ordinary_text_is_unchanged(text):
    assert escape_for_alert(text, 80) == text
