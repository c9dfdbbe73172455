"""Carries the bus between processes, over one Redis subscription each. While Redis is away, timers do the work."""

import asyncio
import json
import logging
import math
import secrets
import time
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any

from redis import RedisError
from redis.asyncio import Redis

from dashboard import bus

logger = logging.getLogger(__name__)

_MOST_UNSENT = 10_000
_QUIET_SECONDS = 5
_RETRY_SECONDS = 1
_WARN_EVERY = 60


class _Relay:
    def __init__(self, redis: Redis, channel: str) -> None:
        self._redis = redis
        self._channel = channel
        self._sender = secrets.token_hex(8)
        self._unsent: deque[tuple[str, Any]] = deque(maxlen=_MOST_UNSENT)
        self._has_unsent = bus.Alarm()

    def forward(self, message: tuple[str, Any]) -> None:
        self._unsent.append(message)
        self._has_unsent.ring()

    async def send(self) -> None:
        while await self._has_unsent.wait():
            hints = dict.fromkeys(topic for topic, payload in self._unsent if payload is None)
            messages = [message for message in self._unsent if message[1] is not None] + list(hints.items())
            self._unsent.clear()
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
        tasks = [asyncio.create_task(_forever(work)) for work in (relay.send, relay.receive)]
        try:
            with bus.listening(bus.EVERYTHING, relay.forward):
                yield
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks, timeout=1)


async def _forever(work: Callable[[], Awaitable[None]]) -> None:
    warned_at = -math.inf
    while True:
        try:
            await work()
        except (RedisError, OSError, ValueError, TypeError) as error:
            if time.monotonic() > warned_at + _WARN_EVERY:
                logger.warning("Redis failed, so pages and decisions are a little slower until it is back: %s", error)
                warned_at = time.monotonic()
            await asyncio.sleep(_RETRY_SECONDS)
