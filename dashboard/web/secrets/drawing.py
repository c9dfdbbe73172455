"""The last step of all HTML. It draws signed masks, and masks any credential that came by another way, as in a note."""

import re

from django.urls import reverse
from django.utils.html import format_html
from django.utils.safestring import SafeString

from dashboard.runtime.masks import is_genuine, without_places
from dashboard.trace.secrets import mask

_EXACT = r"<!--exact-->.*?<!--/exact-->"
# The body's tag has the CSRF token, and a form must send back what it was given.
_LEFT_ALONE = re.compile(rf"({_EXACT}|<body [^>]*+>|<input [^>]*+>|<textarea.*?</textarea>)", re.DOTALL)
# Highlighting puts tags inside a mask.
_MASK = re.compile(r"⟦((?>[A-Za-z0-9 ]|</?span[^<>]*+>){1,200}+)⟧")
_SPAN = re.compile(r"</?span[^<>]*+>")
_PARTS = re.compile(r"(.+) ([a-z]\d+n\d+)s(\w+)")
_TEXT_ONLY = re.compile(r"(<(title|textarea|option)\b.*?</\2>|<[^<>⟦]*+⟦[^<>]*+>)", re.DOTALL)
# It may stand inside a form, a link or another element that htmx loads, so it inherits nothing and keeps its click.
_BUTTON = (
    '<button type="button" class="secret" title="Reveal. This is audited." hx-post="{}" hx-trigger="click consume" '
    'hx-params="none" hx-sync="this:drop" hx-target="this" hx-select="unset" hx-swap="outerHTML">{}</button>'
)


def exact(html: SafeString) -> SafeString:
    """Keeps the last step from masking more of it."""
    return format_html("<!--exact-->{}<!--/exact-->", html)


def draw_masks(html: str, *, can_reveal: bool) -> str:
    parts = _LEFT_ALONE.split(html)
    parts[::2] = mask("\0".join(part.replace("\0", "") for part in parts[::2])).split("\0")
    html = "".join(parts)
    if "⟦" not in html:
        return html
    return _MASK.sub(lambda each: _drawn(each, can_reveal), _TEXT_ONLY.sub(lambda each: without_places(each[0]), html))


def _drawn(found: re.Match[str], can_reveal: bool) -> str:
    parts = _PARTS.fullmatch(_SPAN.sub("", found[1]))
    if not parts or not is_genuine(*parts.groups()):
        return found[0]
    kind, place, _ = parts.groups()
    element = (
        _BUTTON.format(reverse("reveal_secret", args=[place]), kind)
        if can_reveal
        else f'<span class="secret" title="Masked. Approvers can reveal it.">{kind}</span>'
    )
    return element + "".join(_SPAN.findall(found[1]))
