"""Reads a response as a person would."""

import html
import re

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
