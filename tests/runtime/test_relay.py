import asyncio
import json

import pytest
from redis.asyncio import Redis

from dashboard.runtime.relay import MAX_UNSENT_BYTES, _Relay
from tests.support.services import RedisServer


@pytest.mark.slow
def test_what_waits_for_redis_is_bounded_by_size_and_later_messages_go_out():
    async def run(url):
        async with asyncio.timeout(20), Redis.from_url(url) as redis, redis.pubsub() as heard:
            await heard.subscribe("channel")
            await heard.get_message(timeout=None)
            relay = _Relay(redis, "channel")
            for _ in range(100):
                relay.forward(("preview", "x" * (MAX_UNSENT_BYTES // 10)))
            sending = asyncio.create_task(relay.send())
            first = await heard.get_message(timeout=None)
            relay.forward(("inbox", None))
            second = await heard.get_message(timeout=None)
            sending.cancel()
            return [json.loads(each["data"])[1] for each in (first, second)]

    with RedisServer() as server:
        previews, later = asyncio.run(run(server.url))
    assert (len(previews), later) == (10, [["inbox", None]])
