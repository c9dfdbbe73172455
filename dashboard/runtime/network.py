"""How requests leave this machine: through which proxy, and trusting which certificates."""

import os
import re
import ssl
import sys
from contextlib import suppress
from functools import cache
from ipaddress import ip_address, ip_network
from urllib.parse import urlsplit
from urllib.request import getproxies, getproxies_environment, proxy_bypass_environment  # type: ignore[attr-defined]

_PROXY_VARIABLES = ("HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY", "NO_PROXY")
_CERTIFICATE_VARIABLES = ("SSL_CERT_FILE", "SSL_CERT_DIR")
VARIABLES = (
    *((name.lower(), name) for name in _PROXY_VARIABLES),
    *((name,) for name in (*_CERTIFICATE_VARIABLES, "REQUESTS_CA_BUNDLE")),
)
"""The spellings of each, of which the first counts."""
CERTIFICATE_ADVICE = (
    "If your company signed it, add the company's certificate to the system's store, or set SSL_CERT_FILE."
)
_ALWAYS_DIRECT = ("localhost", "127.0.0.0/8", "::1")


def proxy_for(url: str) -> str | None:
    """Raises `ValueError`, in words for a person, if the proxy that applies cannot be used."""
    address, proxies = urlsplit(url), _normalized(getproxies())
    kind = address.scheme if address.scheme in proxies else "all"
    if kind not in proxies or any(_covers(entry, url) for entry in proxies["no"].split(",")):
        return None
    proxy = proxies[kind]
    with suppress(ValueError):
        parts = urlsplit(proxy)
        is_whole = parts.hostname and parts.port != 0 and "@" not in parts.path + parts.query + parts.fragment
        if is_whole and parts.scheme in ("http", "https", "socks5h"):
            return proxy
    raise ValueError(
        f"{kind.upper()}_PROXY must look like http://host:3128 or socks5://host:1080. Percent-encode a password in it."
    )


def _covers(entry: str, url: str) -> bool:
    """Whether an entry of NO_PROXY names the URL's host. Names are not resolved to compare them with a network."""
    address = urlsplit(url)
    with suppress(ValueError):
        return ip_address(address.hostname or "") in ip_network(entry.strip("[]"), strict=False)
    return bool(proxy_bypass_environment(address.netloc.rpartition("@")[2], {"no": entry}))


def _normalized(proxies: dict[str, str]) -> dict[str, str]:
    """Proxies by scheme, and the hosts that need none under "no", in the spelling that every library reads."""
    hosts = re.sub(r"\w+://|\*\.", "", proxies.get("no", "")).replace(",", " ").split()
    normalized = {"no": "*" if "*" in hosts else ",".join(dict.fromkeys([*_ALWAYS_DIRECT, *hosts]))}
    for kind in proxies.keys() & {"http", "https", "all"}:
        proxy = proxies[kind] if "://" in proxies[kind] else f"http://{proxies[kind]}"
        # GNOME writes socks://. With socks5h the proxy resolves names, which this machine may be unable to do.
        normalized[kind] = re.sub("^socks5?://", "socks5h://", proxy)
    return normalized


def configure_requests() -> None:
    """Has `requests`, which alerts and single sign-on use, go the same way as the API's client.

    By itself it sends loopback to the proxy, and trusts only its own list of certificates.
    """
    import truststore
    import urllib3.util.ssl_

    # The part of truststore.inject_into_ssl() that leaves `ssl_context` alone.
    vars(urllib3.util.ssl_)["SSLContext"] = truststore.SSLContext
    if proxies := getproxies_environment():
        os.environ.update({f"{kind}_proxy": value for kind, value in _normalized(proxies).items()})


@cache
def ssl_context() -> ssl.SSLContext:
    """The system's certificate store, as in the official SDK. Shared, since each costs 16 ms and half a megabyte."""
    # OpenSSL reads Linux's store by itself, where truststore would load it again for every connection.
    # A Python that was built elsewhere may not know where that store is.
    paths = ssl.get_default_verify_paths()
    if (sys.platform == "linux" and (paths.cafile or paths.capath)) or any(map(os.environ.get, _CERTIFICATE_VARIABLES)):
        context = ssl.create_default_context()
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # On since Python 3.13; many companies' certificates fail it.
        return context
    import truststore

    return truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def tls_problem(error: BaseException | None) -> str:
    """What went wrong in TLS and what to do about it, or empty if that is not why a connection failed."""
    if isinstance(error, ssl.SSLCertVerificationError) and hasattr(error, "verify_message"):
        return f"its certificate is not trusted ({error.verify_message.rstrip('.')}). {CERTIFICATE_ADVICE}"
    if isinstance(error, ssl.SSLError) and getattr(error, "reason", None):
        return f"TLS failed ({error.reason}). Check that the address serves https, with a certificate."
    return tls_problem(error.__cause__ or error.__context__) if error else ""
