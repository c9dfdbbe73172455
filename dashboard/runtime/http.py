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
    if proxy and proxy.password:  # Other clients send it as UTF-8, but aiohttp encodes it as Latin-1.
        proxy = proxy.with_password(proxy.password.encode().decode("latin-1"))
    return aiohttp.ClientSession(connector=connector, proxy=proxy, read_bufsize=_READ_BUFFER_BYTES)
