import asyncio
import re
from contextlib import ExitStack
from dataclasses import dataclass, field

import pytest
from django.utils.html import format_html

from dashboard.runtime import bus
from dashboard.web.live import feeds, swaps
from dashboard.web.live.views import Update, View
from tests.web import reading


@dataclass(frozen=True)
class Lines(View):
    """A list that grows. Its cursor is a length."""

    lines: list = field(default_factory=list, compare=False)
    draws: list = field(default_factory=list, compare=False)

    name = "lines"
    topics = ("lines",)

    def read_cursor(self, value):
        return value

    def head(self):
        return len(self.lines)

    def since(self, cursor, head):
        self.draws.extend(self.lines[cursor:head])
        return Update([swaps.morph(format_html("<p>{}</p>", line)) for line in self.lines[cursor:head]], head)

    def add(self, line):
        self.lines.append(line)
        bus.publish("lines")


async def next_lines(outbox):
    async with asyncio.timeout(10):
        while not (lines := re.findall("<p>(.*?)</p>", "".join(await outbox.get()))):
            pass
    return lines


@pytest.fixture
def run():
    with asyncio.Runner() as runner:
        yield runner.run


def test_a_change_is_drawn_once_for_all_who_watch(run):
    async def watch():
        view, outboxes = Lines(), [feeds.Outbox() for _ in range(200)]
        with ExitStack() as stack:
            for outbox in outboxes:
                stack.enter_context(feeds.watching(view, 0, outbox))
            view.add("a")
            assert [await next_lines(outbox) for outbox in outboxes] == [["a"]] * 200
        assert view.draws == ["a"]

    run(watch())


@pytest.mark.parametrize(("max_updates", "first"), [(1, "a"), (8, "a" * feeds.MAX_QUEUED_LENGTH)], ids=["many", "long"])
def test_a_slow_watcher_holds_up_nobody_and_misses_nothing(run, max_updates, first):
    async def watch():
        view, slow, quick = Lines([first]), feeds.Outbox(max_updates), feeds.Outbox(max_updates)
        with feeds.watching(view, 0, slow), feeds.watching(view, 0, quick):
            assert await next_lines(quick) == [first]
            for line in "bc":
                view.add(line)
                assert await next_lines(quick) == [line]
            assert [await next_lines(slow), await next_lines(slow)] == [[first], ["b", "c"]]

    run(watch())


def test_a_change_whose_hint_was_lost_still_arrives(run):
    async def watch():
        view, outbox = Lines(), feeds.Outbox()
        with feeds.watching(view, 0, outbox):
            await outbox.get()
            view.lines.append("a")
            assert await next_lines(outbox) == ["a"]

    run(watch())


def test_a_large_update_is_split_and_only_its_last_frame_moves_the_cursor(run):
    async def watch():
        outbox = feeds.Outbox()
        with feeds.watching(Lines(["x" * feeds.MAX_FRAME_LENGTH] * 3), 0, outbox):
            *earlier, last = map(reading.subscription, await outbox.get())
            assert (earlier, last["cursor"]) == ([None] * 3, 3)

    run(watch())


def test_an_update_that_fails_for_one_page_holds_up_no_other(run):
    async def watch():
        view, failing, working = Lines(["a"]), feeds.Outbox(), feeds.Outbox()
        with feeds.watching(view, "not a length", failing), feeds.watching(view, 0, working):
            assert await next_lines(working) == ["a"]
        assert failing.empty()

    run(watch())
