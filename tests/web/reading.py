"""Reads a response as a person would."""

import html
import json
import re
from typing import NamedTuple

from django.db import connection
from django.test.utils import CaptureQueriesContext

HTMX = {"HX-Request": "true"}


def words(markup):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())


def call_ids(markup):
    return re.findall(r'data-call-id="([^"]*)"', markup)


def buttons(markup):
    return re.findall(r'<button[^>]*name="result"[^>]*>([^<]*)<', markup)


def link(markup, text):
    return html.unescape(re.search(rf'href="([^"]*)"[^>]*>\s*{text}', markup)[1])


def query_count(client, address):
    with CaptureQueriesContext(connection) as queries:
        assert client.get(address).status_code == 200
    return len(queries)


class Swap(NamedTuple):
    style: str
    id: str
    html: str
    """Empty for a removal."""
    into: str


def swaps(markup):
    """The out-of-band swaps of a socket message or a response, without the one that moves the cursor."""
    found = []
    for part in markup.split('<template hx-swap-oob="')[1:]:
        style, into, content = re.match(r'(\w+):(?:body|#([^"]*))">(.*)</template>', part, re.DOTALL).groups("")
        element = re.match(r'\s*<[^>]*?\sid="([^"]*)"', content)
        element = html.unescape(element[1]) if element else ""
        if not element.startswith("subscription-"):
            found.append(Swap(style, element, "" if style == "remove" else content, into))
    return found


def subscription(markup, name="page"):
    """The view, its arguments (`of`) and the cursor in a page, or in the last message of an update. Else None."""
    found = re.search(rf'id="subscription-{name}" name="{name}" value="([^"]+)"', markup)
    return found and json.loads(html.unescape(found[1]))


def subscribing(wanted):
    """The message by which a page subscribes. With None it gets only the status bar."""
    return json.dumps({"page": json.dumps(wanted) if wanted else ""})
