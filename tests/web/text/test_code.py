import functools
import html
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dashboard.web.text.diff import MAX_CHARACTERS, MAX_LINES, render_diff
from dashboard.web.text.escaping import reveal
from dashboard.web.text.highlight import _ALIASES, MAX_HIGHLIGHTED_SIZE, highlight, language_of_file
from dashboard.web.text.markdown import render_markdown
from dashboard.web.text.tool_input import display_input
from tests.web.reading import words

CHANGED = r'<span class="changed-\w+">(.*?)</span>'
quick = settings(max_examples=150, deadline=None, derandomize=True)
PIECES = [*"\"'`#$\\{}()<>&;=/*\n\r\t\x00\u202e\u200b\ufeff\ud83d", "if ", "<b>", "x", "1", " " * 30, "\n\n\n", "<<E\n"]
PIECES += ["אב", "جد"]
code = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=30).map("".join)
files = st.lists(st.sampled_from(["a", "b", "a ", "\tb", "if x:", "  '<i>'", '"""']), max_size=12).map("\n".join)


def uncoloured(markup):
    return re.sub(r'<span class="t-\w+">((?:<span class="rtl">.*?</span>|.)*?)</span>', r"\1", markup)


def lines_of(diff):
    found = re.findall(r'<(\w+) class="line">(.*?)</\1>', re.sub(CHANGED, r"\1", uncoloured(diff)))
    return [(tag, html.unescape(line)) for tag, line in found]


@quick
@given(code, st.sampled_from(sorted(_ALIASES)))
def test_highlighting_adds_colour_and_changes_nothing_else(text, language):
    assert uncoloured(highlight(text, language)) == reveal(text)


def test_a_bidi_override_is_marked_inside_a_string():
    assert re.search('t-string">[^<]*</span><mark class="unseen">U.202E<', highlight('echo "a\u202eb"', "bash"))


@pytest.mark.parametrize("text", ["if x:\n" * MAX_HIGHLIGHTED_SIZE, "if " * 400], ids=["large", "wide"])
def test_code_past_the_limits_is_shown_whole_without_colour(text):
    assert highlight(text, "python") == text


def test_the_language_follows_the_name_of_the_file():
    paths = ["/a/b.PY", "x/Dockerfile", "notes.txt", "", None]
    assert [language_of_file(path) for path in paths] == ["python", "docker", "", "", ""]


@quick
@given(files, files)
def test_both_texts_can_be_read_back_from_their_diff(old, new):
    lines = lines_of(render_diff(old, new, "python"))
    assert "\n".join(line for tag, line in lines if tag != "ins") == old
    assert "\n".join(line for tag, line in lines if tag != "del") == new


def test_a_small_change_in_a_long_text_is_a_small_diff():
    old = "\n".join(map(str, range(900)))
    lines = lines_of(render_diff(old, old.replace("\n450\n", "\nx\n"), ""))
    assert [line for line in lines if line[0] != "span"] == [("del", "450"), ("ins", "x")]


@pytest.mark.parametrize("length", [150, MAX_LINES // 2])
def test_scattered_changes_remove_and_add_only_their_own_lines(length):
    old = [f"line {number}" for number in range(length)]
    new = [line if number % 20 else f"{line}!" for number, line in enumerate(old)]
    lines = lines_of(render_diff("\n".join(old), "\n".join(new), ""))
    changed = [(tag, line + end) for line in old[::20] for tag, end in (("del", ""), ("ins", "!"))]
    assert [line for line in lines if line[0] != "span"] == changed


@quick
@given(*[st.lists(st.sampled_from("abc"), min_size=1, max_size=12)] * 2)
def test_a_diff_keeps_as_many_lines_as_can_be_kept(old, new):
    @functools.cache
    def most(i, j):
        if i == len(old) or j == len(new):
            return 0
        return 1 + most(i + 1, j + 1) if old[i] == new[j] else max(most(i + 1, j), most(i, j + 1))

    lines = lines_of(render_diff("\n".join(old), "\n".join(new), ""))
    assert [tag for tag, _ in lines].count("span") == most(0, 0)


@quick
@given(code, code)
def test_a_diff_of_any_texts_has_every_line_as_it_is_revealed(old, new):
    rows = re.findall(r'<(\w+) class="line">(.*?)</\1>(?=<\w+ class="line">|</div>)', render_diff(old, new, "bash"))
    for text, other_side in ((old, "ins"), (new, "del")):
        shown = "\n".join(line for tag, line in rows if tag != other_side)
        assert re.sub("<.*?>", "", shown) == re.sub("<.*?>", "", reveal(text))


@pytest.mark.parametrize("language", ["", "bash"])
@pytest.mark.parametrize(
    ("old", "new", "changed"),
    [
        (
            "all:\n\tcc main.c \\\n\t-o app",
            "all:\n    cc main.c \\\n\t-o app",
            ["[\t]cc main.c \\", "[    ]cc main.c \\"],
        ),
        ("tar cf out.tar \\\n  src", "tar cf out.tar \\ \n  src", ["tar cf out.tar \\", "tar cf out.tar \\[ ]"]),
        ("rm -r '/tmp/a'", "# new\nrm -r '/ tmp/a'", ["rm -r '/tmp/a'", "# new", "rm -r '/[ ]tmp/a'"]),
        ("\tx 1 a\tb", " x 2 a b", ["[\t]x 1 a[\t]b", "[ ]x 2 a[ ]b"]),
        ("  say one", "  say two words", ["  say one", "  say two words"]),
        ("a\n\n\n\n\nb c", "a\n\n\n\n\nb  c", ["b[ ]c", "b[  ]c"]),
    ],
    ids=["indent", "trailing", "inside a word", "beside another change", "none", "after blank lines"],
)
def test_changed_blanks_are_marked_and_no_others(old, new, changed, language):
    lines = lines_of(re.sub(CHANGED, r"[\1]", render_diff(old, new, language)))
    assert [line for tag, line in lines if tag != "span"] == changed


@pytest.mark.parametrize("new", ["a\n" * (MAX_LINES + 1), "a" * MAX_CHARACTERS + " "], ids=["long", "large"])
def test_an_edit_too_large_to_compare_shows_both_texts(new):
    shown = display_input("edit", {"old_string": "before", "new_string": new + "after"})
    assert 'class="diff"' not in shown
    assert re.search("old_string before new_string .* after", words(shown))


@quick
@given(
    st.sampled_from(["bash", "edit", "write", "other"]),
    st.dictionaries(
        st.sampled_from(["command", "file_path", "content", "old_string", "new_string", "replace_all", "extra"]),
        st.sampled_from(["one.py", "two", 3, True, ["four"]]),
    ),
)
def test_no_key_or_value_of_an_input_is_hidden(tool, given_input):
    shown = words(uncoloured(display_input(tool, given_input)))
    for key, value in given_input.items():
        assert key in shown
        assert str(value).strip("[']").lower() in shown


def test_code_in_markdown_is_highlighted_and_hides_nothing():
    shown = render_markdown("`a\u200b`\n\n```python <i>aside\nimport os  # <b>\u202e\n```")
    assert '<span class="t-keyword">import</span>' in shown
    assert words(shown) == "a U+200B python <i>aside import os # <b> U+202E"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("pay **\u202eevil**", "pay U+202E evil"),
        ("a&#x200b;b &lt;i&gt;", "a&#x200b;b &lt;i&gt;"),
        ("[o\u200dk\U000e0041](https://x.invalid)", "o U+200D k U+E0041"),
        ("\u2764\ufe0f\ufe0f\ufe0f", "\u2764\ufe0f U+FE0F×2"),
    ],
    ids=ascii,
)
def test_prose_marks_what_hides_or_reorders_text(text, expected):
    assert words(render_markdown(text)) == expected


@pytest.mark.parametrize(
    "text", ["\u26a0\ufe0f", "\U0001f469\u200d\U0001f4bb", "\u0645\u06cc\u200c\u0631\u0648\u0645", "5\xa0km"], ids=ascii
)
def test_prose_keeps_the_joiners_and_spaces_of_ordinary_writing(text):
    assert render_markdown(text).replace(' dir="rtl"', "") == f"<p>{text}</p>\n"


def test_a_table_cannot_grow_far_past_its_text():
    text = "|a" * 100 + "\n" + "|-" * 100 + "\n" + "b\n" * 100
    assert len(render_markdown(text)) < 2 * len(text)
