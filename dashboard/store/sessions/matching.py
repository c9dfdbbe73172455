"""Finds text in one transcript, anywhere in a word and in any case. SQL picks candidates, and Python checks them."""

import re
from functools import cache, reduce
from itertools import filterfalse
from operator import or_
from typing import NamedTuple

import regex
from django.db.models import Q, TextField, Value
from django.db.models.functions import Replace
from django.db.models.lookups import IContains

from dashboard.store.models.sessions import EVENTS_AT_ONCE
from dashboard.store.search.text import readable_text
from dashboard.store.sessions.transcript import REPLIES, EventKey, Transcript
from dashboard.trace.decoding import decode
from dashboard.trace.events import Category
from dashboard.trace.fields import encode

MAX_FIND_LENGTH = 200

_REWRITING = ("\x1b", "\r", "\\u")
"""What makes a result read differently from how it is stored: colour codes, carriage returns and JSON's escapes."""
_PART_OF_FLOAT = re.compile("[0-9]*[eE]|0?[0-9]")
"""`3e-05` may be stored as `0.00003`."""
_MAX_FILTERED_CHARACTERS = 4
_END_OF_CASED_SCRIPTS = 0x1F000
_CALLS_PER_QUERY = 500


class Match(NamedTuple):
    place: EventKey
    event_id: str


def matches(transcript: Transcript, text: str) -> list[Match]:
    """The entries that hold the text, in their own event or in a reply, oldest first."""
    pattern = regex.compile(regex.escape(text), regex.IGNORECASE, cache_pattern=False)  # Ten times as fast as `re`.
    candidates = _candidates(text)

    def holds(raw: str) -> bool:
        return bool(pattern.search(readable_text(decode(raw))))

    columns = ("position", "pk", "event_id")
    openers = transcript.openers().filter(candidates).values_list(*columns, "raw")
    found = {(position, pk, event_id) for position, pk, event_id, raw in openers.iterator(EVENTS_AT_ONCE) if holds(raw)}

    replies = transcript.events().filter(candidates, category__in=REPLIES, is_copy=False).values_list("call_id", "raw")
    calls = sorted({call_id for call_id, raw in replies.iterator(EVENTS_AT_ONCE) if holds(raw)})
    for start in range(0, len(calls), _CALLS_PER_QUERY):
        some = calls[start : start + _CALLS_PER_QUERY]
        found.update(transcript.openers().filter(event_id__in=some).values_list(*columns))
    return [Match(EventKey(position, number), event_id) for position, number, event_id in sorted(found)]


def _candidates(text: str) -> Q:
    """A filter that every matching event passes. In stored JSON each case of a non-ASCII letter is its own escape."""
    longest_word = max(filterfalse(_PART_OF_FLOAT.fullmatch, re.split("[^A-Za-z0-9]", text)), key=len, default="")
    # Markdown's marks can stand inside a word, as in `test`s.
    unmarked = Replace(Replace("raw", Value("`")), Value("*"), output_field=TextField())
    in_prose = Q(category__in=(Category.MESSAGE, Category.DELEGATION)) & Q(IContains(unmarked, longest_word))
    candidates = _stored_with(longest_word) | in_prose
    for character in list(dict.fromkeys(each for each in text if not each.isascii()))[:_MAX_FILTERED_CHARACTERS]:
        cases = {character, *re.findall(character, _characters(), re.IGNORECASE)}
        candidates &= reduce(or_, map(_stored_with, cases))
    return candidates | (Q(category=Category.RESULT) & reduce(or_, map(_stored_with, _REWRITING)))


def _stored_with(text: str) -> Q:
    return Q(raw__icontains=encode(text)[1:-1])


@cache
def _characters() -> str:
    return "".join(map(chr, range(_END_OF_CASED_SCRIPTS)))
