import random

import pytest
from httpx_sse._decoders import SSEDecoder

from dashboard.upstream.sse import EventParser

LINES = ["", "", ": note", "event: ping", "event:message", "data: é\u2028✓", "data:{}", "data:  two", "data", "id: 1"]


@pytest.mark.parametrize("seed", range(40))
def test_a_stream_cut_anywhere_gives_the_events_that_another_library_finds(seed):
    chance = random.Random(seed)
    lines, ending = ["data: first", *chance.choices(LINES, k=60)], chance.choice(["\n", "\r\n", "\r"])
    sent = "".join([chance.choice(["", "\ufeff"]), *(line + ending for line in lines)]).encode()
    parser, size = EventParser(), chance.randint(1, 40)
    chunks = [*(sent[at : at + size] for at in range(0, len(sent), size)), b""]
    found = [(name or "message", data) for chunk in chunks for name, data in parser.events(chunk)]
    assert found == [(each.event, each.data) for each in map(SSEDecoder().decode, lines) if each and each.data]
