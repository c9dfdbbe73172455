"""Markdown that can neither run nor load anything: no raw HTML, no images, and only ordinary links."""

import re
from collections.abc import Iterator
from functools import lru_cache

from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe
from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from dashboard.trace.fields import storable
from dashboard.web.text.escaping import reveal, reveal_name, reveal_prose
from dashboard.web.text.highlight import MAX_HIGHLIGHTED_SIZE, highlight, language_named

_SCHEMES = ("https://", "http://", "mailto:")
# Inside a word, an underscore neither opens nor closes emphasis.
_PLAIN_RUN = re.compile(r"(?:[^\n!&*<\[\\\]_`~]++|(?<=[A-Za-z0-9])_(?=[A-Za-z0-9]))++")
MAX_CACHED_SIZE = 4_000
MAX_TOKENS_PER_CHARACTER = 4


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return url.lower().startswith(_SCHEMES)


def plain_run(state: StateInline, silent: bool) -> bool:
    """The stock rule stops at every `_` and `-`, which makes text about code slower to parse."""
    if run := _PLAIN_RUN.match(state.src, state.pos, state.posMax):
        if not silent:
            state.pending += run[0]
        state.pos = run.end()
    return bool(run)


# A link definition is not rendered, so with `reference` on it could hide text.
_parser = _Parser("js-default", {"breaks": True}).disable(["image", "reference"])
_parser.inline.ruler.at("text", plain_run)


def render_markdown(text: str) -> SafeString:
    return _cached(text) if len(text) <= MAX_CACHED_SIZE else _render(text)


def _render(text: str) -> SafeString:
    tokens = _parser.parse(storable(text))
    if len(tokens) > MAX_TOKENS_PER_CHARACTER * len(text):  # A table's short rows are padded to its widest.
        return format_html("<pre>{}</pre>", reveal(text))
    highlight_budget = MAX_HIGHLIGHTED_SIZE
    for token in _walk(tokens):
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
    return mark_safe(_parser.renderer.render(tokens, _parser.options, {}))


_cached = lru_cache(maxsize=2048)(_render)


def _code_block(token: Token, may_highlight: bool) -> SafeString:
    info = token.info.strip()
    language = language_named(info.partition(" ")[0]) if may_highlight else ""
    caption = format_html('<small class="fence-info">{}</small>', reveal_name(info)) if info else ""
    return format_html("<pre>{}<code>{}</code></pre>", caption, highlight(token.content.removesuffix("\n"), language))


def _walk(tokens: list[Token]) -> Iterator[Token]:
    for token in tokens:
        yield token
        yield from _walk(token.children or [])
