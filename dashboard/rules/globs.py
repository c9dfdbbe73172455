"""Globs on a tool's input. `*` stands for any text, `?` for one character, and `[*]` and `[?]` for those two signs.

All else stands for itself. A glob that allows is read narrowly, and one that forbids is read widely, so that an
unclear call goes to a person. Globs on shell commands are in `shell/`.
"""

import posixpath
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from urllib.parse import unquote

import regex

from dashboard.rules import wildcards

MAX_VALUE_LENGTH = 20_000
"""Past this, a value is too long for a wildcard to allow."""

SHELL_FIELDS = ("command", "cmd", "script")
_PATH_FIELDS = ("file_path", "path")
_ADDRESS_FIELDS = ("url", "uri", "host", "hostname", "domain")
_URL = regex.compile(r"[a-z*]+://", regex.I)
_ADDRESS = regex.compile(rf"({_URL.pattern})?((?:(?!\[\?\])[^/?#\\])*)(.*)", regex.DOTALL | regex.I)
# A wildcard in a host or port that no scheme announces, as in `*.example.com/` and `localhost:*`.
_WILD_HOST = r"(?=[^/]*\*)(?:[\w*.\-]*\.[a-z]{2,}|localhost)(?:/|:(?:\*|[0-9]+)(?!\w))"
_ADDRESS_PARTS = regex.compile(
    r"\A([a-z]+://)?(?:[^/?#]*@)?([^/?#]*?)\.?(:[0-9]{0,5})?(/[^?#]*)?([?#].*)?\Z", regex.DOTALL
)
_USUAL_PORT = regex.compile(r"(?<=://[^/\s]{1,260}):(?:80|443)\b")
_SIGNS = regex.compile(r"(\[[*?]\]|[*?])")
_SHELL_BREAKS = regex.compile(r"[;&|\n\r`(){}]")
# Neither `main..feature` nor `./...` climbs out of a folder.
_PARENT_FOLDER = regex.compile(r"(?<![\w.])\.\.(?!\.)|(?<!\.)\.\.(?![\w.])")

# What a wildcard may stand for, by where it stands.
_HIDDEN = r"\p{C}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}"
_IN_HOST = r"[A-Za-z0-9.\-]"
_IN_MAILBOX = r"[\w.+\-]"
_IN_URL = rf"[^{_HIDDEN}\s;|<>`$\\]"
_IN_TEXT = rf"[^{_HIDDEN};&|<>`$\\]"
_IN_PATH = rf"[^{_HIDDEN}]"
_MATCH_SECONDS = 0.05


def literal(text: str) -> str:
    """The glob that matches this text and no other."""
    return regex.sub(r"[*?]", r"[\g<0>]", text)


def has_wildcard(glob: str) -> bool:
    return wildcards.has_wildcard(wildcards.from_glob(glob))


def matches(glob: str, text: str) -> bool:
    return wildcards.matches(wildcards.from_glob(glob), text)


def covers(glob: str, text: str, field: str = "") -> bool:
    """Whether the text is one that a reader of the glob would expect it to match."""
    if glob == "*" or not has_wildcard(glob):
        return matches(glob, text)
    if len(text) > MAX_VALUE_LENGTH or not matches(glob, text) or _climbs(text) > _climbs(_SIGNS.sub("x", glob)):
        return False
    # Without a scheme, nothing says where the host of `*.example.com/*` begins.
    if _URL.match(text.lstrip()) and not _URL.match(glob):
        return False
    try:
        return bool(_narrow(glob, field).fullmatch(text, timeout=_MATCH_SECONDS))
    except TimeoutError:
        return False


def may_match(glob: str, text: str, field: str = "") -> bool:
    """Whether a part of the text, or another spelling of it, matches the glob."""
    if len(text) > MAX_VALUE_LENGTH:
        return True
    is_relative = field in _PATH_FIELDS and glob.startswith("/") and not text.startswith("/")
    if is_relative and wildcards.overlap(wildcards.from_glob(glob), f"{wildcards.ANY_TEXT}/{posixpath.basename(text)}"):
        return True
    glob, text = _plain(glob).casefold(), _plain(text).casefold()
    spellings = {(glob, text), (" ".join(glob.split()), text), (_any_scheme(glob), _any_scheme(text))}
    if field in _PATH_FIELDS and not glob.startswith("/"):  # It does not say which folder it starts from.
        spellings.add((regex.sub(r"^(?:[.~]/)?", "*/", glob), text))
    if field in _ADDRESS_FIELDS or _URL.match(text):
        wide = _any_scheme(glob)
        if any(matches(wide, each) for each in _addresses(text.strip())):
            return True
    return any(
        matches(wide, each)
        for wide, spelled in spellings
        for reading in _readings(spelled)
        # A folder is named without its last slash, and a file in the working folder without its first.
        for each in (reading, f"{reading}/", f"/{reading}")
    )


@lru_cache(maxsize=1024)
def _narrow(glob: str, field: str) -> "regex.Pattern[str]":
    is_address = field in _ADDRESS_FIELDS or _URL.match(glob) or regex.match(_WILD_HOST, glob, regex.I)
    if is_address:
        return regex.compile(_address(glob, _IN_URL))
    return regex.compile(_expand(glob, _IN_PATH if field in _PATH_FIELDS else _IN_TEXT))


def _address(glob: str, allowed: str) -> str:
    scheme, host, rest = _ADDRESS.findall(glob)[0]
    # In `https://example.com*` and `https://example.com?*`, no wildcard is for the rest of a longer host.
    after_host = rf"(?:[/?#]{allowed}*)?" if host.endswith("*") and not rest else ""
    port = "[0-9]+" if host.endswith(":*") else ""
    host = host if host == "*" else host.rstrip("*")
    rest = regex.sub(r"^\?", "[?]", rest)
    return _expand(scheme, "[a-z]") + _expand(host, _IN_HOST) + port + after_host + _expand(rest, allowed)


def _expand(glob: str, allowed: str) -> str:
    signs = {"*": f"{allowed}*", "?": allowed, "[*]": r"\*", "[?]": r"\?"}
    parts = _SIGNS.split(glob)
    return "".join(
        f"{_IN_MAILBOX}*" if part == "*" and following.startswith("@") else signs.get(part) or regex.escape(part)
        for part, following in zip(parts, [*parts[1:], ""], strict=True)
    )


def _plain(text: str) -> str:
    """The text without the encodings and quotes that a server or a shell would take off."""
    return regex.sub(r"""["'\\]""", "", unicodedata.normalize("NFKC", unquote(unquote(text))))


def _any_scheme(text: str) -> str:
    return _USUAL_PORT.sub("", text).replace("https://", "http://")


def _addresses(text: str) -> set[str]:
    """The address with and without each part that a glob may leave out."""
    scheme, host, port, path, query = _ADDRESS_PARTS.findall(text)[0]
    path = _resolved(path) or "/"
    return {
        start + host + each_port + end
        for start in ("", _any_scheme(scheme) or "http://")
        for each_port in ("", port)
        for end in ("", path, f"{path}/", path + query)
    }


def _climbs(text: str) -> int:
    return len(_PARENT_FOLDER.findall(_plain(text)))


def _readings(text: str) -> Iterator[str]:
    yield text
    for command in {text, *_SHELL_BREAKS.split(text)}:
        words = [_resolved(word) for word in command.split()]
        yield " ".join(words)
        # `sudo /bin/rm -rf x` runs `rm -rf x`.
        for start in range(min(len(words), 8)):
            yield " ".join([posixpath.basename(words[start]), *words[start + 1 :]])


def _resolved(word: str) -> str:
    if "/" not in word or "://" in word:
        return word
    return posixpath.normpath(regex.sub("/+", "/", word)) + ("/" if word.endswith("/") and word.strip("/") else "")
