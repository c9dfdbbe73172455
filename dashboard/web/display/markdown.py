"""Markdown that can neither run nor load anything: no raw HTML, no images, and only ordinary links."""

from collections.abc import Iterator

from django.utils.safestring import SafeString, mark_safe
from markdown_it import MarkdownIt
from markdown_it.token import Token

from dashboard.trace.fields import storable

_SCHEMES = ("https://", "http://", "mailto:")


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return url.lower().startswith(_SCHEMES)


# A link definition is not drawn, so with `reference` on it could hide text.
_parser = _Parser("js-default", {"breaks": True}).disable(["image", "reference"])


def render_markdown(text: str) -> SafeString:
    tokens = _parser.parse(storable(text))
    for token in _walk(tokens):
        token.attrs.pop("style", None)  # A table's alignment, which the content security policy would refuse.
        if token.type == "link_open":
            token.attrs.update(rel="noopener noreferrer nofollow", target="_blank", title=token.attrs["href"])
        elif token.type in ("heading_open", "heading_close"):
            token.tag = "h3"  # Below the page's own headings.
    return mark_safe(_parser.renderer.render(tokens, _parser.options, {}))


def _walk(tokens: list[Token]) -> Iterator[Token]:
    for token in tokens:
        yield token
        yield from _walk(token.children or [])
