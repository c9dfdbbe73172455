"""How requests leave this machine: through which proxy, and trusting which certificates."""

import os
import ssl
import sys
from contextlib import suppress
from functools import cache
from ipaddress import ip_address, ip_network
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass_environment  # type: ignore[attr-defined]

_PROXY_VARIABLES = ("HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY", "NO_PROXY")
_CERTIFICATE_VARIABLES = ("SSL_CERT_FILE", "SSL_CERT_DIR")
VARIABLES = (*_PROXY_VARIABLES, *map(str.lower, _PROXY_VARIABLES), *_CERTIFICATE_VARIABLES, "REQUESTS_CA_BUNDLE")
_ALWAYS_DIRECT = "localhost,127.0.0.0/8,::1"


def proxy_for(url: str) -> str | None:
    """Raises `ValueError`, in words for a person, if the proxy that applies cannot be used."""
    address, proxies = urlsplit(url), getproxies()
    kind = address.scheme if address.scheme in proxies else "all"
    exceptions = f"{_ALWAYS_DIRECT},{proxies.get('no', '')}".replace(",", " ").split()
    if kind not in proxies or any(_covers(entry, url) for entry in exceptions):
        return None
    proxy = proxies[kind] if "://" in proxies[kind] else f"http://{proxies[kind]}"
    proxy = proxy.replace("socks://", "socks5://")  # As GNOME writes it.
    with suppress(ValueError):
        parts = urlsplit(proxy)
        is_whole = parts.hostname and parts.port != 0 and "@" not in parts.path + parts.query + parts.fragment
        if is_whole and parts.scheme in ("http", "https", "socks5", "socks5h"):
            return proxy
    raise ValueError(
        f"{kind.upper()}_PROXY must look like http://host:3128 or socks5://host:1080. Percent-encode a password in it."
    )


def _covers(entry: str, url: str) -> bool:
    """Whether an entry of NO_PROXY names the URL's host. Names are not resolved to compare them with a network."""
    address = urlsplit(url)
    with suppress(ValueError):
        return ip_address(address.hostname or "") in ip_network(entry.strip("[]"), strict=False)
    name = entry.removeprefix(f"{address.scheme}://").removeprefix("*.")
    return bool(proxy_bypass_environment(address.netloc.rpartition("@")[2], {"no": name}))


@cache
def ssl_context() -> ssl.SSLContext:
    """The system's certificate store, as in the official SDK. Shared, since each costs 16 ms and half a megabyte."""
    # OpenSSL reads Linux's store by itself, where truststore would load it again for every connection.
    if sys.platform == "linux" or any(map(os.environ.get, _CERTIFICATE_VARIABLES)):
        return ssl.create_default_context()
    import truststore

    return truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def tls_problem(error: BaseException | None) -> str:
    """What went wrong in TLS and what to do about it, or empty if that is not why a connection failed."""
    if isinstance(error, ssl.SSLCertVerificationError) and hasattr(error, "verify_message"):
        return (
            f"its certificate is not trusted ({error.verify_message.rstrip('.')}). "
            "If your company signed it, add the company's certificate to the system's store, or set SSL_CERT_FILE."
        )
    if isinstance(error, ssl.SSLError) and getattr(error, "reason", None):
        return f"TLS failed ({error.reason}). Check that the address serves https, with a certificate."
    return tls_problem(error.__cause__ or error.__context__) if error else ""
