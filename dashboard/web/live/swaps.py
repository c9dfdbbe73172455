"""Builds htmx's out-of-band swaps, for the socket and for responses. static/js/swaps.js applies them.

Each is wrapped in a <template>, so that table rows and other elements can be parsed side by side.
`morph` and `remove` aim at the body and look for the id there, since htmx reports a missing target as an error.
HTML that is not marked safe is escaped. Applying a swap twice changes nothing,
unless it holds an element with `data-append`, whose children are added to those that the page has.
"""

from django.utils.html import format_html
from django.utils.safestring import SafeString


def morph(html: str) -> SafeString:
    """Makes the element with the same id look like this one, if the page has it."""
    return _swap("morph:body", html)


def upsert(html: str, into: str) -> SafeString:
    """Morphs the element, or adds it to the list with the id `into`: by its `data-order`, or else at the end."""
    return _swap(f"upsert:#{into}", html)


def remove(element_id: str) -> SafeString:
    return _swap("remove:body", format_html('<i id="{}"></i>', element_id))


def _swap(how: str, html: str) -> SafeString:
    return format_html('<template hx-swap-oob="{}">{}</template>', how, html)
