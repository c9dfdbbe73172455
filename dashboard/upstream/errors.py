import math
import ssl
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz
from typing import TypeVar
from urllib.parse import urlsplit

import aiohttp

from dashboard.runtime.http import CONNECT_ERRORS
from dashboard.runtime.network import tls_problem
from dashboard.runtime.retry import Backoff, ExpectedError
from dashboard.trace.fields import Json, label, mapping

T = TypeVar("T")

MAX_REPEATS = 2
MAX_SECONDS_BEFORE_REPEAT = 5
NOT_THE_API = "Something answered in place of the API, such as a proxy or its sign-in page"


class ApiError(ExpectedError):
    """A request failed. `str()` of it names the cause for a person, and never holds the key."""

    def __init__(
        self,
        message: str,
        *,
        status: int | None = None,
        may_have_arrived: bool = True,
        retry_after: float | None = None,
        should_retry: bool | None = None,
        request_id: str = "",
    ) -> None:
        super().__init__(message)
        self.status = status
        self.may_have_arrived = may_have_arrived
        self.retry_after = retry_after
        self.should_retry = should_retry
        """What the API's answer says about trying again, if anything."""
        self.request_id = request_id

    @property
    def needs_logging(self) -> bool:
        """The client has logged the API's own answers, with their request ids."""
        return self.status is None

    @property
    def is_refusal(self) -> bool:
        """The API understood and said no, so that waiting alone is unlikely to help."""
        return self.status is not None and self.status < 500 and self.status not in (408, 429)

    @property
    def is_key_refusal(self) -> bool:
        """The API refused the key, which says nothing about the request itself."""
        return self.status in (401, 403)

    @property
    def affects_all_requests(self) -> bool:
        """The API is unreachable or busy, or refuses the key."""
        return self.status in (401, 429, 503, 529) or (self.status is None and not self.may_have_arrived)

    @property
    def may_still_arrive(self) -> bool:
        """The reply was lost or timed out, so the API may be working on the request even now."""
        return self.may_have_arrived and self.status in (None, 408, 504)

    @classmethod
    def from_response(cls, status: int, headers: Mapping[str, str], body: Json) -> "ApiError":
        cause = {
            401: "The API refused the key",
            403: "The API refused the key's access",
            407: "The proxy refused its login",
            429: "The API's rate limit was reached",
            529: "The API is overloaded",
        }.get(status, "The API failed" if status >= 500 else "The API refused the request")
        if not body and (status == 403 or 300 <= status < 400):
            cause = NOT_THE_API
        detail = label(mapping(body.get("error")).get("message"))
        advice = headers.get("x-should-retry", "true" if status == 409 else "")  # 409 is a lock timeout.
        return cls(
            f"{cause} ({status})" + (f": {detail}" if detail else "."),
            status=status,
            # A gateway can answer 5xx for a request that the API went on to apply.
            may_have_arrived=status == 408 or (status >= 500 and status != 529),
            retry_after=_retry_after(headers),
            should_retry={"true": True, "false": False}.get(advice),
            request_id=label(headers.get("request-id")),
        )

    @classmethod
    def from_transport(cls, error: Exception, proxy: str | None = None) -> "ApiError":
        # Only the class is quoted: the text of a protocol error can repeat a header.
        # Through SOCKS, a refused certificate is only the cause of a general error.
        if isinstance(error, CONNECT_ERRORS) or isinstance(error.__cause__, ssl.SSLCertVerificationError):
            return cls(_why_unreachable(error, proxy), may_have_arrived=False)
        if isinstance(error, TimeoutError):
            return cls("The API did not answer in time.")
        return cls(f"The connection to the API broke ({type(error).__name__}).")


async def repeating_if_asked(request: Callable[[], Awaitable[T]], *, after_outage: bool = False) -> T:
    """Repeats a refused request if the API asks for that. A refusal changed nothing, so no write is doubled.

    `after_outage` is for reads: it also repeats one that got no answer, or a server's error.
    """
    backoff = Backoff()
    for _ in range(MAX_REPEATS):
        try:
            return await request()
        except ApiError as error:
            may_work = error.should_retry if error.is_refusal else after_outage
            if not may_work or (error.retry_after or 0) > MAX_SECONDS_BEFORE_REPEAT:
                raise
            await backoff.pause(error)
    return await request()


def _why_unreachable(error: Exception, proxy: str | None) -> str:
    through = f" through the proxy {urlsplit(proxy).netloc.rpartition('@')[2]}" if proxy else ""
    if problem := tls_problem(error):
        return f"The API cannot be used{through}: {problem}"
    if isinstance(error, aiohttp.ClientHttpProxyError):
        advice = " Check the name and the password in its variable." if error.status == 407 else ""
        return f"The API is unreachable{through}, which answers {error.status}.{advice}"
    return f"The API is unreachable{through} ({type(error).__name__})."


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            if math.isfinite(seconds := float(headers[name]) * unit):
                return max(0, seconds)
    with suppress(ValueError, OverflowError):
        if date := parsedate_tz(headers.get("retry-after", "")):
            return max(0, mktime_tz(date) - time.time())
    return None
