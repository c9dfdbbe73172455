"""Finds text in one transcript, anywhere in a word and in any case. SQL picks candidates, and Python checks them."""

import re
from collections.abc import Iterator
from functools import cache, reduce
from operator import or_
from typing import Any, NamedTuple

from django.db.models import Q

from dashboard.store.sessions.transcript import REPLIES, EventKey, Transcript
from dashboard.trace.decoding import decode
from dashboard.trace.fields import encode

MAX_FIND_LENGTH = 200

_HIDDEN_FIELDS = re.compile("id|.*_ids?|type|processed_at|evaluated_permission|source")
_MAX_FILTERED_CHARACTERS = 4
_END_OF_CASED_SCRIPTS = 0x1F000
_CALLS_PER_QUERY = 500


class Match(NamedTuple):
    place: EventKey
    event_id: str


def matches(transcript: Transcript, text: str) -> list[Match]:
    """The entries that hold the text, in their own event or in a reply, oldest first."""
    pattern, candidates = re.compile(re.escape(text), re.IGNORECASE), _candidates(text)

    def holds(raw: str) -> bool:
        return any(map(pattern.search, _texts(decode(raw))))

    columns = ("position", "pk", "event_id")
    openers = transcript.openers().filter(candidates).values_list(*columns, "raw")
    found = {(position, number, event_id) for position, number, event_id, raw in openers.iterator() if holds(raw)}

    replies = transcript.events().filter(candidates, category__in=REPLIES, is_copy=False).values_list("call_id", "raw")
    calls = sorted({call_id for call_id, raw in replies.iterator() if holds(raw)})
    for start in range(0, len(calls), _CALLS_PER_QUERY):
        some = calls[start : start + _CALLS_PER_QUERY]
        found.update(transcript.openers().filter(event_id__in=some).values_list(*columns))
    return [Match(EventKey(position, number), event_id) for position, number, event_id in sorted(found)]


def _candidates(text: str) -> Q:
    """A filter that every matching event passes. In stored JSON each case of a non-ASCII letter is its own escape."""
    longest_run = max(re.split("[^\x00-\x7f]", text), key=len)
    candidates = _stored_with(longest_run)
    for character in list(dict.fromkeys(each for each in text if not each.isascii()))[:_MAX_FILTERED_CHARACTERS]:
        cases = {character, *re.findall(character, _characters(), re.IGNORECASE)}
        candidates &= reduce(or_, map(_stored_with, cases))
    return candidates


def _stored_with(text: str) -> Q:
    return Q(raw__icontains=encode(text)[1:-1])


@cache
def _characters() -> str:
    return "".join(map(chr, range(_END_OF_CASED_SCRIPTS)))


def _texts(event: Any) -> Iterator[str]:
    """What a reader sees of an event: no ids, type names or image data, but all of a tool's input."""
    pending = [(event, False)]
    while pending:
        value, is_input = pending.pop()
        if isinstance(value, str):
            yield value
        elif isinstance(value, list):
            pending += [(each, is_input) for each in value]
        elif isinstance(value, dict):
            for name, each in value.items():
                if is_input or not _HIDDEN_FIELDS.fullmatch(name):
                    pending.append((each, is_input or name == "input"))
        elif is_input:
            yield encode(value)
