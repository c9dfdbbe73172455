from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from dashboard.web.text.markdown import plain_run

STOCK, QUICK = MarkdownIt("js-default"), MarkdownIt("js-default")
QUICK.inline.ruler.at("text", plain_run)
PIECES = [*"_*`~[]()<>!&#;\\-+=:@$%^{}|.é1 \n", "a", "a_b", "__", "**", "~~", "&amp;", "](https://a_b)", "  \n"]


@settings(max_examples=1000)
@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join))
def test_our_quicker_rule_for_plain_text_changes_no_rendering(text):
    assert QUICK.render(text) == STOCK.render(text)
