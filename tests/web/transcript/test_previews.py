"""What a socket sends of the text that models are writing."""

import asyncio
import re

import pytest

from dashboard.web.live.feeds import Outbox
from dashboard.web.live.previews import MAX_CHARACTERS, PreviewRelay
from dashboard.web.transcript.live import TraceView
from tests.support.events import store, thread_created
from tests.web.reading import words

pytestmark = pytest.mark.django_db


@pytest.fixture
def relay():
    return PreviewRelay(Outbox(1))


def watch(relay, thread_id=""):
    store("sesn_1", thread_created("sthr_a", "reviewer"))
    relay.view = TraceView("sesn_1", thread_id, can_decide=False)
    relay.view.head()


def send(relay, *pieces):
    async def add():
        for piece in pieces:
            relay.add({"thread_id": "", "event_id": "sevt_1", "index": 0, **piece})

    asyncio.run(add())
    return "".join(relay.take())


def test_pieces_are_joined_sent_once_and_bounded(relay):
    watch(relay)
    frames = [
        send(relay, {"text": "Deploy "}, {"text": "is"}, {"text": "Next", "index": 1}),
        send(relay, {"text": "x" * MAX_CHARACTERS, "index": 1}),
        send(relay, {"text": "Past the limit", "index": 1}),
        send(relay, {"text": "Another", "event_id": "sevt_2"}),
    ]
    first = "Deploy is\n\nNext"
    texts = [re.findall("<span>([^<]*)", frame) for frame in frames]
    assert texts == [[first], ["x" * (MAX_CHARACTERS - len(first))], [], ["Another"]]


def test_a_threads_page_gets_only_its_own_text(relay):
    watch(relay, "sthr_a")
    sent = send(relay, {"text": "From the lead"}, {"text": "Mine", "thread_id": "sthr_a", "event_id": "sevt_2"})
    assert words(sent) == "Writing reviewer Mine"
