import math
from contextlib import suppress

import httpx

from dashboard.runtime.retry import ExpectedError
from dashboard.trace.fields import Json, label, mapping


class ApiError(ExpectedError):
    """A request failed. `str()` of it names the cause for a person, and never holds the key."""

    def __init__(
        self,
        message: str,
        *,
        status: int | None = None,
        may_have_arrived: bool = True,
        retry_after: float | None = None,
        request_id: str = "",
    ) -> None:
        super().__init__(message)
        self.status = status
        self.may_have_arrived = may_have_arrived
        self.retry_after = retry_after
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
    def may_still_arrive(self) -> bool:
        """The reply was lost or timed out, so the API may be working on the request even now."""
        return self.may_have_arrived and self.status in (None, 408, 504)

    @classmethod
    def from_response(cls, response: httpx.Response, body: Json) -> "ApiError":
        status = response.status_code
        cause = {
            401: "The API refused the key",
            403: "The API refused the key's access",
            429: "The API's rate limit was reached",
            529: "The API is overloaded",
        }.get(status, "The API failed" if status >= 500 else "The API refused the request")
        detail = label(mapping(body.get("error")).get("message"))
        return cls(
            f"{cause} ({status})" + (f": {detail}" if detail else "."),
            status=status,
            # A gateway can answer 5xx for a request that the API went on to apply.
            may_have_arrived=status == 408 or (status >= 500 and status != 529),
            retry_after=_retry_after(response.headers),
            request_id=label(response.headers.get("request-id")),
        )

    @classmethod
    def from_transport(cls, error: Exception) -> "ApiError":
        # Only the class is quoted: the text of a protocol error can repeat a header.
        if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout | httpx.PoolTimeout | httpx.ProxyError):
            return cls(f"The API is unreachable ({type(error).__name__}).", may_have_arrived=False)
        if isinstance(error, httpx.TimeoutException | TimeoutError):
            return cls("The API did not answer in time.")
        return cls(f"The connection to the API broke ({type(error).__name__}).")


def _retry_after(headers: httpx.Headers) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            if math.isfinite(seconds := float(headers[name]) * unit):
                return max(0, seconds)
    return None
