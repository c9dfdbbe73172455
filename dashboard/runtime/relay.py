"""Carries the bus between processes, over one Redis subscription each. While Redis is down, listeners poll."""

import json
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

from redis import RedisError
from redis.asyncio import Redis

from dashboard.runtime import bus
from dashboard.runtime.retry import ExpectedError
from dashboard.runtime.tasks import Loop, supervising

MAX_UNSENT_BYTES = 1_000_000
"""Later messages are dropped, as they are while Redis is down."""
_QUIET_SECONDS = 5


class _Relay:
    def __init__(self, redis: Redis, channel: str) -> None:
        self._redis = redis
        self._channel = channel
        self._sender = secrets.token_hex(8)
        self._unsent: list[tuple[str, Any]] = []
        self._unsent_bytes = 0
        self._has_unsent = bus.Wakeup()

    def forward(self, message: tuple[str, Any]) -> None:
        if self._unsent_bytes < MAX_UNSENT_BYTES:
            self._unsent.append(message)
            self._unsent_bytes += len(repr(message))
        self._has_unsent.wake()

    async def send(self) -> None:
        while await self._has_unsent.wait():
            hints = dict.fromkeys(topic for topic, payload in self._unsent if payload is None)
            messages = [message for message in self._unsent if message[1] is not None] + list(hints.items())
            self._unsent, self._unsent_bytes = [], 0
            await self._redis.publish(self._channel, json.dumps([self._sender, messages]))

    async def receive(self) -> None:
        async with self._redis.pubsub(ignore_subscribe_messages=True) as subscription:
            await subscription.subscribe(self._channel)
            while True:
                if received := await subscription.get_message(timeout=_QUIET_SECONDS):
                    sender, messages = json.loads(received["data"])
                    for topic, payload in messages if sender != self._sender else ():
                        bus.deliver(topic, payload)


@asynccontextmanager
async def relaying(url: str, channel: str) -> AsyncIterator[None]:
    async with Redis.from_url(url, health_check_interval=_QUIET_SECONDS, socket_connect_timeout=2) as redis:
        relay = _Relay(redis, channel)
        loops = {
            "Sending hints": partial(_over_redis, relay.send),
            "Receiving hints": partial(_over_redis, relay.receive),
        }
        async with supervising(loops):
            with bus.listening(bus.EVERYTHING, relay.forward):
                yield


async def _over_redis(loop: Loop) -> None:
    try:
        await loop()
    except (RedisError, OSError) as error:
        raise ExpectedError(f"Redis failed, so pages and decisions are slower until it is back: {error}") from error
