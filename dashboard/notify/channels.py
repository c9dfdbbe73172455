"""The configured URLs, and the only code that uses them. Each is secret, so it is named by position and scheme."""

import hashlib
import logging
import re
import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import TYPE_CHECKING

from django.conf import settings

from dashboard.notify import plugins
from dashboard.notify.messages import Message
from dashboard.runtime import network

if TYPE_CHECKING:
    from apprise import Apprise

SEND_SECONDS = 20
NO_ANSWER = f"It did not answer within {SEND_SECONDS} seconds."

_loading = threading.Lock()  # Apprise finds its plugins on first use.


@dataclass(frozen=True)
class Channel:
    position: int
    url: str = field(repr=False)
    group: str = ""
    """Set if it gets only the calls that wait for this group."""

    @property
    def scheme(self) -> str:
        return self.url.partition("://")[0].lower()

    @property
    def name(self) -> str:
        return (
            f"{self.position} ({self.scheme}, for {self.group})" if self.group else f"{self.position} ({self.scheme})"
        )

    @property
    def digest(self) -> str:
        return _slow_hash(f"{self.group}={self.url}" if self.group else self.url)

    @cached_property
    def is_pager(self) -> bool:
        return any(map(plugins.is_pager, self._client() or ()))

    @cached_property
    def is_read_by_program(self) -> bool:
        return self.is_pager or any(map(plugins.is_webhook, self._client() or ()))

    @property
    def _unusable(self) -> str:
        return f"Apprise cannot use this URL. Check it in THREADBOARD_NOTIFY_{'GROUP_' if self.group else ''}URLS."

    def check(self) -> Future[str]:
        """Sends nothing. The result is the problem with the URL, or empty."""
        return _in_background(lambda: "" if self._client() else self._unusable)

    def send(self, message: Message) -> Future[str]:
        """The result is why the message did not arrive, or empty. Wait no longer than `SEND_SECONDS` for it."""
        return _in_background(lambda: self._send(message))

    def _send(self, message: Message) -> str:
        if not (client := self._client()):
            return self._unusable
        if not re.search(r"[?&;]rto=", self.url, re.IGNORECASE):
            # Apprise waits only 4 s, so a slower destination would get the message again with each try.
            client[0].socket_read_timeout = SEND_SECONDS
        result = client.notify(**plugins.prepare(client[0], message, self.url), log_level=logging.DEBUG)
        # Why a connection failed is a debug entry. The other debug entries quote the message, which could mislead.
        entries = [each for each in result.logs() if each.level != "DEBUG" or each.message.startswith("Socket")]
        return "" if result else _cause(" ".join(entry.message for entry in entries))

    def _client(self) -> "Apprise | None":
        with _loading:
            import apprise  # Slow and large, and most servers never need it.

            network.configure_requests()
            # With a timeout of its own, Apprise sends from a pool that the process must wait for when it exits.
            asset = apprise.AppriseAsset(app_id="Threadboard", app_desc="Threadboard", service_timeout=0)
            client = apprise.Apprise(asset=asset)
            # As a list, so that Apprise does not split the URL at its commas.
            return client if client.add([self.url]) else None


def configured() -> list[Channel]:
    urls: list[str] = settings.THREADBOARD_NOTIFY_URLS
    named: list[tuple[str, str]] = settings.THREADBOARD_NOTIFY_GROUP_URLS
    general = [Channel(urls.index(url) + 1, url) for url in dict.fromkeys(urls)]
    return general + [Channel(named.index((group, url)) + 1, url, group) for group, url in dict.fromkeys(named)]


@cache
def _slow_hash(url: str) -> str:
    """A URL can hold a password that a fast hash would let a reader of the database guess."""
    return hashlib.pbkdf2_hmac("sha256", url.encode(), b"threadboard destination", 50_000).hex()


def _cause(log: str) -> str:
    """Describes a failure in our own words, since Apprise's log can quote the secret URL."""
    if status := re.search(r"error=([1-5]\d\d)\b", log):
        return f"It answered with HTTP {status[1]}."
    if "CERTIFICATE_VERIFY_FAILED" in log:
        return f"Its certificate is not trusted. {network.CERTIFICATE_ADVICE}"
    if "ProxyError" in log:
        return "It could not be reached through the proxy."
    if "connection error" in log.lower():
        return "It could not be reached, or did not answer."
    return "It did not take the message."


def _in_background(work: Callable[[], str]) -> Future[str]:
    """Runs on a daemon thread, so that a destination that hangs blocks nothing, not even shutdown."""
    outcome: Future[str] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(work())
        except Exception as error:
            outcome.set_result(f"Apprise failed ({type(error).__name__}).")

    threading.Thread(target=run, name="alert", daemon=True).start()
    return outcome
