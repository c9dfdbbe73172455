import html
import re

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from dashboard.trace.readable import message_text
from dashboard.web.text.markdown import render_markdown

LITERALS = r"""
    __init__.py pkg/__main__.py __pycache__ obj.__dict__ _private snake_case_name a__b _build/ test_*.py *_test.go
    *.tmp *.* *.log* build/* src/**/*.ts **/*.py **/node_modules/** docs/** "*test*" '*' */5 *args **kwargs count(*)
    2*3*4 2**8 a*b (a+b)*(c+d) x**2+y**2 C:\work\.cache \\nas\share C:\tmp\*.txt C:\a\_b \d+\.\d+ \$HOME \(a\) <T>
    List<Map<K,V>> </div> &amp; ?a=1&copy; ~ ~/.ssh HEAD~2 ~5 a[0](x)
"""
MARKS = {"*": "em", "_": "em", "**": "strong", "~~": "s"}
literals = st.lists(st.sampled_from([*LITERALS.split(), "and", "*", "é"]), min_size=1, max_size=6).map(" ".join)
PIECES = [*"_*`~[]()<>!&#;\\-+=:|.é1 \n", "a", "a_b", "__", "**", "~~", "&amp;", "](https://a_b)", "  \n", "\n\n"]


def shown(text):
    return html.unescape(re.sub("<[^>]*>", "", render_markdown(text))).strip()


@settings(max_examples=500)
@given(literals)
def test_paths_globs_and_arithmetic_keep_every_character(text):
    assert shown(f"See {text}") == message_text(f"See {text}") == f"See {text}"


@settings(max_examples=500)
@given(literals, st.sampled_from(sorted(MARKS)), literals)
def test_emphasis_works_between_them(before, mark, after):
    text = f"See {before} {mark}two words{mark}, {after}"
    assert f"<{MARKS[mark]}>two words</{MARKS[mark]}>" in render_markdown(text)
    assert shown(text) == f"See {before} two words, {after}"


@pytest.mark.parametrize(
    "inner", ["__init__.py", "src/", "/etc/hosts", ".env", "2*3*4", "src/**/*.ts", "rm tmp* now", "Note:", "重要"]
)
def test_they_can_be_bold(inner):
    assert render_markdown(f"(**{inner}**)") == f"<p>(<strong>{inner}</strong>)</p>\n"


@pytest.mark.parametrize(
    "text", ["***a***", "**a *b* c**", "*a **b** c*", "这是**重点**内容", "**a**/**b**", "__a b__"]
)
def test_nested_and_unspaced_emphasis_leaves_no_mark(text):
    assert shown(text) == re.sub("[*_]", "", text)


@settings(max_examples=500)
@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join))
def test_search_gets_the_text_that_the_page_shows(text):
    page = re.sub("<small.*?</small>", "", render_markdown(text))
    assert message_text(text).split() == html.unescape(re.sub("<[^>]*>", "", page)).split()


@settings(max_examples=300)
@given(st.lists(st.sampled_from([*PIECES, *["word", " "] * 20]), max_size=8).map("".join))
def test_a_paragraph_looks_the_same_whether_or_not_the_message_needs_parsing(text):
    assume(text.strip() and "`" not in text and "~" not in text)  # A fence would take in what follows.
    assert render_markdown(f"{text}\n\n# End") == render_markdown(text) + "<h3>End</h3>\n"


def test_a_table_never_drops_a_cell():
    assert "<table>" in render_markdown("| a | b |\n|-|-|\n| ls \\| wc | counts |")
    assert "counts" in shown("| a | b |\n|-|-|\n| `ls | wc` | counts |")


def test_each_block_runs_in_its_own_direction():
    page = render_markdown("Hello שלום there\n\npytest נכשל שוב\n\n- `ls -l` שלום\n- two\n\n| א | b |\n|-|-|")
    blocks = re.findall(r'<(p|ul|li|th) dir="(\w+)"', page)
    assert [" ".join(each) for each in blocks] == ["p ltr", "p rtl", "ul rtl", "li rtl", "li ltr", "th rtl", "th ltr"]
