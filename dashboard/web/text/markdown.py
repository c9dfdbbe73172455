"""Markdown that can neither run nor load anything: no raw HTML, no images, and only ordinary links."""

from functools import lru_cache

from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe
from markdown_it.token import Token

from dashboard.trace.readable.markdown import may_have_marks, parse, parser, walk
from dashboard.web.text.direction import has_rtl, set_directions
from dashboard.web.text.escaping import reveal, reveal_name, reveal_prose
from dashboard.web.text.highlight import MAX_HIGHLIGHTED_SIZE, highlight, language_named

MAX_CACHED_SIZE = 4_000


def render_markdown(text: str) -> SafeString:
    if text.isprintable() and not may_have_marks(text) and not has_rtl(text):
        return mark_safe(f"<p>{reveal_prose(text)}</p>\n")
    return _cached(text) if len(text) <= MAX_CACHED_SIZE else _render(text)


def _render(text: str) -> SafeString:
    tokens = parse(text)
    if tokens is None:
        return format_html("<pre>{}</pre>", reveal(text))
    if has_rtl(text):
        set_directions(tokens)
    highlight_budget = MAX_HIGHLIGHTED_SIZE
    for token in walk(tokens):
        token.attrs.pop("style", None)  # A table's alignment, which the content security policy would refuse.
        if token.type == "link_open":
            token.attrs.update(rel="noopener noreferrer nofollow", target="_blank", title=token.attrs["href"])
        elif token.type in ("heading_open", "heading_close"):
            token.tag = "h3"  # Below the page's own headings.
        elif token.type == "text":
            token.type, token.content = "html_inline", reveal_prose(token.content)
        elif token.type == "code_inline":
            token.type, token.content = "html_inline", format_html("<code>{}</code>", reveal(token.content))
        elif token.type in ("fence", "code_block"):
            highlight_budget -= len(token.content)
            token.type, token.content = "html_block", _code_block(token, may_highlight=highlight_budget >= 0)
    return mark_safe(parser.renderer.render(tokens, parser.options, {}))


_cached = lru_cache(maxsize=2048)(_render)


def _code_block(token: Token, may_highlight: bool) -> SafeString:
    info = token.info.strip()
    language = language_named(info.partition(" ")[0]) if may_highlight else ""
    caption = format_html('<small class="fence-info">{}</small>', reveal_name(info)) if info else ""
    return format_html("<pre>{}<code>{}</code></pre>", caption, highlight(token.content.removesuffix("\n"), language))
