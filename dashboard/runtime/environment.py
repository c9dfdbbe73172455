"""Reads settings as people type them. A bad value raises one line that names the setting and repeats no secret."""

import os
import re
from collections.abc import Sequence
from difflib import get_close_matches
from importlib import import_module
from importlib.util import find_spec
from ipaddress import ip_network
from pathlib import Path
from typing import Any
from urllib.parse import SplitResult, unquote, urlsplit

import dotenv
import environ
from django.core.exceptions import ImproperlyConfigured

from dashboard.runtime import network

_DEFAULT_PORTS = {"http": 80, "https": 443}
_MIN_SECRET_LENGTH = 32
MAX_IDLE_LOG_BYTES = 64 * 2**20
"""SQLite cuts its write-ahead log back to this size. A smaller one would be cut and grown again under steady load."""
_ENGINES = ("django.db.backends.sqlite3", "django.db.backends.postgresql")
# Also before a mistyped URL, which is then refused and not sent to the first host as part of its path.
_BEFORE_NEXT_URL = re.compile(r"""["']?\s*[,;][\s,;]*["']?(?=[\w+.-]*:/)""")
_BEFORE_NEXT_NAMED_URL = re.compile(r"[,;](?=[^\s,;=]+=[\w+.-]*:/)")
# Read by the script, Compose and the tests, or set by Kubernetes for a service named after us.
_NOT_SETTINGS = re.compile(r"THREADBOARD_(DEMO|PORTS|TEST_\w+|(\w+_)?(SERVICE_(HOST|PORT)|PORT_\d+_)\w*)")
_SECRETS = (
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "ANTHROPIC_WEBHOOK_SIGNING_KEY",
    "DATABASE_URL",
    "REDIS_URL",
    "THREADBOARD_NOTIFY_GROUP_URLS",
    "THREADBOARD_NOTIFY_URLS",
    "THREADBOARD_OIDC_CLIENT_SECRET",
    "THREADBOARD_SECRET_KEY",
)


class Environment:
    def __init__(self, values: dict[str, str]) -> None:
        self._values = values
        self._known: set[str] = set()

    @classmethod
    def load(cls) -> "Environment":
        """The process's environment, over the `.env` file of the working folder."""
        values = _read_file() | _filled(dict(os.environ))
        return cls(values | {name: _read_secret(name, values) for name in _SECRETS if f"{name}_FILE" in values})

    @classmethod
    def for_demo(cls) -> "Environment":
        """Nothing that belongs to a real workspace: not its key, its database or the address in its `.env`."""
        from_file = {name: value for name, value in _read_file().items() if name == "THREADBOARD_DATA_DIR"}
        kept = ("THREADBOARD_DATA_DIR", "THREADBOARD_URL", "THREADBOARD_DIALECT")
        return cls(from_file | _filled({name: os.environ.get(name) for name in kept}))

    def text(self, name: str, default: str = "") -> str:
        self._known |= {name, f"{name}_FILE"} if name in _SECRETS else {name}
        return self._values.get(name, default)

    def warnings(self) -> list[str]:
        """One for each name that looks like ours, and that nothing has read so far."""
        warnings = []
        for name in sorted(self._values.keys() - self._known):
            is_from_kubernetes = self._values[name].startswith("tcp://")
            if name.upper().startswith("THREADBOARD_") and not (_NOT_SETTINGS.fullmatch(name) or is_from_kubernetes):
                ours = [known.removeprefix("THREADBOARD_") for known in self._known if known.startswith("THREADBOARD_")]
                meant = get_close_matches(name.upper().removeprefix("THREADBOARD_"), ours, n=1)
                hint = f" Did you mean THREADBOARD_{meant[0]}?" if meant else ""
                warnings.append(f"{name} is not a setting, and is ignored.{hint}")
        return warnings

    def apply_network_variables(self, api_url: str) -> None:
        """Libraries look for proxies and certificates in the process's environment, so those in `.env` go there."""
        for spellings in network.VARIABLES:
            if not any(map(os.environ.get, spellings)) and (value := next(filter(None, map(self.text, spellings)), "")):
                os.environ.update(dict.fromkeys(spellings, value))
        if certificates := self.file("SSL_CERT_FILE"):
            _check_certificates("SSL_CERT_FILE", certificates)
            os.environ["SSL_CERT_FILE"] = str(certificates)
        try:
            if api_url:
                network.proxy_for(api_url)
        except ValueError as error:
            raise ImproperlyConfigured(str(error)) from None

    def header(self, name: str) -> str:
        """A value for an HTTP header. A client that refused it would quote it in the error."""
        value = self.text(name)
        if not re.fullmatch("[!-~]*", value):
            raise ImproperlyConfigured(f"{name} has a space or a character outside ASCII in it. Copy it again.")
        return value

    def words(self, name: str) -> list[str]:
        words = self.text(name).replace(",", " ").split()
        if not all(word.isascii() and word.isprintable() for word in words):
            raise ImproperlyConfigured(f"{name} has a character outside ASCII in it.")
        return words

    def count(self, name: str, default: int, least: int) -> int:
        value = self.text(name, str(default))
        if not re.fullmatch("[0-9]{1,9}", value) or int(value) < least:
            raise ImproperlyConfigured(f"{name} must be a whole number, {least} or more, not {value!r}.")
        return int(value)

    def switch(self, name: str, default: bool = False) -> bool:
        off, on = ("off", "false", "no", "0"), ("on", "true", "yes", "1")
        return self.choice(name, on + off if default else off + on) in on

    def pairs(self, name: str, example: str, keys: Sequence[str] = ()) -> list[tuple[str, str]]:
        """`key=value, key=value`. A key can repeat, and must be one of `keys` if those are given."""
        entries = [entry.partition("=") for entry in self.text(name).split(",") if entry.strip()]
        pairs = [(key.strip().lower() if keys else key.strip(), value.strip()) for key, _, value in entries]
        if not all(key and value and (key in keys or not keys) for key, value in pairs):
            raise ImproperlyConfigured(f"{name} must look like {example!r}.")
        return pairs

    def issuer(self, name: str, *needed: str) -> str:
        """An OpenID provider's address, or empty. It and the `needed` settings are set together or not at all."""
        if unset := [each for each in (name, *needed) if not self.text(each)]:
            if len(unset) <= len(needed):
                raise ImproperlyConfigured(f"Single sign-on also needs {' and '.join(unset)}.")
            return ""
        address = _web_address(name, self.text(name))
        if address.scheme == "http" and address.hostname not in ("127.0.0.1", "localhost", "::1"):
            raise ImproperlyConfigured(f"{name} must start with https://, unless the provider is on this machine.")
        return address.geturl().removesuffix("/.well-known/openid-configuration").rstrip("/")

    def secret_urls(self, name: str) -> list[str]:
        """A URL can hold commas and semicolons, so they separate only where the next URL starts."""
        urls = _BEFORE_NEXT_URL.sub(" ", self.text(name)).split()
        for position, url in enumerate(urls, 1):
            if not _is_url(url):
                raise ImproperlyConfigured(
                    f"Entry {position} of {name} is not a URL such as ntfys://host/topic. Separate URLs with spaces."
                )
        return urls

    def named_secret_urls(self, name: str) -> list[tuple[str, str]]:
        """From entries such as `dba=ntfys://host/topic`. A name is percent-encoded, so that it can hold spaces."""
        text = _BEFORE_NEXT_URL.sub(" ", _BEFORE_NEXT_NAMED_URL.sub(" ", self.text(name)))
        entries = [entry.partition("=") for entry in text.replace(", ", " ").replace("; ", " ").split()]
        for position, (key, _, url) in enumerate(entries, 1):
            if not (key and "://" not in key and _is_url(url)):
                raise ImproperlyConfigured(
                    f"Entry {position} of {name} is not a name and a URL, such as dba=ntfys://host/topic. "
                    "Separate entries with spaces, and write a space in a name as %20."
                )
        return [(unquote(key), url) for key, _, url in entries]

    def choice(self, name: str, choices: Sequence[str]) -> str:
        """The first choice is the default."""
        value = self.text(name, choices[0])
        if value.lower() not in choices:
            raise ImproperlyConfigured(f"{name} must be one of {', '.join(choices)}, not {value!r}.")
        return value.lower()

    def networks(self, name: str, default: str) -> list[str]:
        try:
            return [str(ip_network(word)) for word in self.words(name) or default.split()]
        except ValueError:
            raise ImproperlyConfigured(f"{name} must list addresses or networks, such as 10.0.0.0/24.") from None

    def folder(self, name: str, default: str) -> Path:
        return _path(name, self.text(name)) if self.text(name) else Path(default)

    def file(self, name: str) -> Path | None:
        return _path(name, self.text(name)) if self.text(name) else None

    def base_url(self, name: str, default: str) -> str:
        return _web_address(name, self.text(name, default)).geturl().rstrip("/")

    def origin(self, name: str) -> str:
        """The address as a browser writes it in an Origin header, or empty."""
        if not self.text(name):
            return ""
        address = _web_address(name, self.text(name))
        if address.path.strip("/") or "@" in address.netloc:
            raise ImproperlyConfigured(f"{name} takes only a scheme, a host and a port. Give Threadboard its own host.")
        host = (address.hostname or "").encode("idna").decode()
        port = "" if address.port in (None, _DEFAULT_PORTS[address.scheme]) else f":{address.port}"
        return f"{address.scheme}://{bracketed(host)}{port}"

    def database(self, name: str, default_file: Path) -> dict[str, Any]:
        database: dict[str, Any] = {"ENGINE": _ENGINES[0], "NAME": default_file}
        if url := self.text(name):
            refusal = ImproperlyConfigured(
                f"{name} must look like postgres://user:password@host/name or sqlite:///file."
            )
            if url.partition("://")[0] not in environ.Env.DB_SCHEMES:
                raise refusal
            if not url.startswith("sqlite"):
                _check_password(name, url)
            try:
                database = environ.Env.db_url_config(url)
            except ValueError:
                raise refusal from None
            if database.get("ENGINE") not in _ENGINES or database.get("NAME") in ("", ":memory:"):
                raise refusal
            if database["ENGINE"] == _ENGINES[0]:
                database["NAME"] = str(_path(name, database["NAME"]))
        if database["ENGINE"] == _ENGINES[0]:
            database["OPTIONS"] = {
                "transaction_mode": "IMMEDIATE",
                "timeout": 30,
                # SQLite's own checkpoints are unsafe beside writes; see `store.database.checkpoints`.
                "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA wal_autocheckpoint=0;"
                f" PRAGMA journal_size_limit={MAX_IDLE_LOG_BYTES}; PRAGMA temp_store=MEMORY;"
                " PRAGMA secure_delete=ON; PRAGMA cache_size=-8000",  # In KiB: room for a full commit of events.
            }
        else:
            _require(name, "psycopg_pool")
            pool = {"min_size": 2, "max_size": 24, "timeout": 5, "reconnect_timeout": 5}
            # Otherwise a query to a server that has vanished, as in a failover, waits for up to two hours.
            liveness = {"keepalives_idle": 10, "keepalives_interval": 2, "tcp_user_timeout": 20_000}
            database["OPTIONS"] = {"pool": pool, "connect_timeout": 5, **liveness, **database.get("OPTIONS", {})}
        # Under ASGI each request has a thread of its own, so a kept connection would never be used again.
        return database | {"CONN_MAX_AGE": 0, "CONN_HEALTH_CHECKS": True}

    def redis(self, name: str) -> str:
        if url := self.text(name):
            _require(name, "redis")
            _check_password(name, url)
            try:
                import_module("redis.connection").parse_url(url)
            except ValueError:
                raise ImproperlyConfigured(f"{name} must look like redis://:password@host:6379/0.") from None
        return url

    def signing_key(self, name: str) -> str:
        """Base64, whose padding may be left out."""
        value = self.text(name)
        if value and not re.fullmatch("(whsec_)?([A-Za-z0-9+/]{4}){6,}([A-Za-z0-9+/]{2,3}={0,2})?", value):
            raise ImproperlyConfigured(f"{name} must be the whole secret that starts with whsec_. Copy it again.")
        return value

    def secret(self, name: str) -> str:
        value = self.text(name)
        if 0 < len(value) < _MIN_SECRET_LENGTH:
            raise ImproperlyConfigured(f"{name} must have at least {_MIN_SECRET_LENGTH} random characters.")
        return value


def bracketed(host: str) -> str:
    """A host as it is written in a URL."""
    return f"[{host}]" if ":" in host else host


def _path(name: str, text: str) -> Path:
    """Nothing expands `~` and `$HOME` in `.env` for us, as a shell would."""
    path = os.path.expanduser(os.path.expandvars(text))
    if unset := re.search(r"\$\{?[A-Za-z_]\w*\}?|^~[^/]*", path):
        raise ImproperlyConfigured(f"{name} has {unset[0]} in it, which stands for nothing here. Write the whole path.")
    return Path(path).absolute()


def _check_certificates(name: str, path: Path) -> None:
    """OpenSSL ignores a file that it cannot use, and the failure would then blame the server's certificate."""
    try:
        is_pem = b"CERTIFICATE-----" in path.read_bytes()
    except OSError as error:
        raise ImproperlyConfigured(f"Cannot read {name}, {path}: {error.strerror}.") from None
    if not is_pem:
        raise ImproperlyConfigured(f"{name} must be in PEM format. Convert it with: openssl x509 -inform der -in FILE")


def _check_password(name: str, url: str) -> None:
    """A bare / ? or # ends the host early, and the rest of the password would be shown as a port or a database."""
    without_options = re.sub(r"(/[^/@]*)\?\w+=[^/]*$", r"\1", url.partition("://")[2])
    if re.match(r"[^/?#]*:[^/?#]*[/?#].*@", without_options):
        raise ImproperlyConfigured(f"Percent-encode the password in {name}: write / as %2F, ? as %3F and # as %23.")


def _require(name: str, module: str) -> None:
    if find_spec(module) is None:
        raise ImproperlyConfigured(f'{name} needs more packages. Run: .venv/bin/pip install ".[production]"')


def _is_url(text: str) -> bool:
    return bool(re.match("[A-Za-z0-9]{1,20}://", text)) and text.isprintable()


def _read_file() -> dict[str, str]:
    try:
        return _filled(dotenv.dotenv_values(".env", encoding="utf-8-sig", interpolate=False))
    except UnicodeError:
        raise ImproperlyConfigured("The .env file is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise ImproperlyConfigured(f"Cannot read the .env file: {error.strerror}.") from None


def _read_secret(name: str, values: dict[str, str]) -> str:
    if name in values:
        raise ImproperlyConfigured(f"{name} and {name}_FILE are both set. Remove one.")
    try:
        secret = _path(f"{name}_FILE", values[f"{name}_FILE"]).read_text("utf-8-sig").strip()
    except (OSError, ValueError):
        secret = ""
    if not secret:  # An empty DATABASE_URL would quietly mean SQLite.
        raise ImproperlyConfigured(f"{name}_FILE must name a readable UTF-8 file that is not empty.")
    return secret


def _filled(values: dict[str, str | None]) -> dict[str, str]:
    # `docker run --env-file` and cmd.exe pass quotes through.
    bare = {name: re.sub(r"""^(["'])(.*)\1$""", r"\2", (value or "").strip()) for name, value in values.items()}
    return {name: value for name, value in bare.items() if value}


def _web_address(name: str, value: str) -> SplitResult:
    refusal = ImproperlyConfigured(f"{name} must be an address that starts with http:// or https://.")
    try:
        address = urlsplit(value)
        is_whole = address.scheme in _DEFAULT_PORTS and address.port != 0 and (address.hostname or "").encode("idna")
    except ValueError:
        raise refusal from None
    if not is_whole or address.query or address.fragment or re.search(r"[\s*]", value):
        raise refusal
    return address
