"""An HTTP client that uses this machine's proxy and certificates."""

from typing import Any

import aiohttp
import aiohttp_socks
from yarl import URL

from dashboard.runtime.network import proxy_for, ssl_context

CONNECT_ERRORS = (
    aiohttp.ClientConnectorError,
    aiohttp.ConnectionTimeoutError,
    aiohttp.ClientHttpProxyError,
    aiohttp_socks.ProxyError,
    aiohttp_socks.ProxyConnectionError,
    aiohttp_socks.ProxyTimeoutError,
)
"""After these, nothing of the request has been sent."""
ERRORS = (*CONNECT_ERRORS, aiohttp.ClientError, TimeoutError, EOFError)

_KEEP_ALIVE_SECONDS = 4
"""Many servers close an idle connection after five, which could cross a request that is never repeated."""
_READ_BUFFER_BYTES = 32 * 1024
_MAX_HEADER_BYTES = 100 * 1024
"""A gateway's cookie or content policy can exceed aiohttp's 8 KiB."""
_SOCKS_PORT = 1080


def session_for(url: str) -> aiohttp.ClientSession:
    """No request waits for a free connection. Raises `ValueError` if the proxy for `url` cannot be used."""
    proxy = URL(address) if (address := proxy_for(url)) else None
    options: dict[str, Any] = {"ssl": ssl_context(), "limit": 0, "keepalive_timeout": _KEEP_ALIVE_SECONDS}
    connector: aiohttp.TCPConnector
    if proxy and proxy.scheme == "socks5h":
        socks = proxy.with_scheme("socks5").with_port(proxy.port or _SOCKS_PORT)
        connector, proxy = aiohttp_socks.ProxyConnector.from_url(str(socks), rdns=True, **options), None
    else:
        connector = aiohttp.TCPConnector(**options)
    return aiohttp.ClientSession(
        connector=connector,
        proxy=proxy and with_utf8_login(proxy),
        read_bufsize=_READ_BUFFER_BYTES,
        max_field_size=_MAX_HEADER_BYTES,
    )


def with_utf8_login(url: URL) -> URL:
    """Other clients send a login as UTF-8, but aiohttp encodes it as Latin-1."""
    user, password = (text and text.encode().decode("latin-1") for text in (url.user, url.password))
    return url.with_user(user).with_password(password)
