"""Globs on a tool's input. `*` stands for any text and `?` for one character; all else stands for itself.

A glob that allows is read narrowly, and one that forbids is read widely, so that doubt ends with a person.
"""

import fnmatch
import posixpath
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from urllib.parse import unquote

import regex

LONGEST_VALUE = 20_000
"""Past this, a value is too long for a wildcard to vouch for."""

_COMMAND_FIELDS = ("command", "cmd", "script")
_URL = regex.compile(r"([a-z*]+://)([^/?#\\]*)(.*)", regex.DOTALL | regex.IGNORECASE)
_WILDCARDS = regex.compile(r"([*?])")
_SHELL_BREAKS = regex.compile(r"[;&|\n\r`(){}]")
# Neither `main..feature` nor `./...` climbs out of a folder.
_PARENT_FOLDER = regex.compile(r"(?<![\w.])\.\.(?!\.)|(?<!\.)\.\.(?![\w.])")

# What a wildcard may stand for, by where it stands.
_HIDDEN = r"\p{C}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}"
_IN_HOST = r"[A-Za-z0-9.\-]"
_IN_URL = rf"[^{_HIDDEN}\s;|<>`$\\]"
_IN_TEXT = rf"[^{_HIDDEN};&|<>`$\\]"
_IN_SHELL_WORD = r"[\p{L}\p{N}_./:=,+@%\-]"
_IN_SHELL_QUOTES = r"[\p{L}\p{N}_./:=,+@%\- ]"
_IN_SHELL_ARGUMENTS = r"""[\p{L}\p{N}_./:=,+@%\- "']"""
_MATCH_SECONDS = 0.05


def matches(glob: str, text: str) -> bool:
    return fnmatch.fnmatchcase(text, glob.replace("[", "[[]"))


def vouches_for(glob: str, text: str, field: str) -> bool:
    """Whether the text is one that a reader of the glob would expect it to match."""
    if glob == "*" or not _WILDCARDS.search(glob):
        return matches(glob, text)
    if len(text) > LONGEST_VALUE or not matches(glob, text) or _climbs(text) > _climbs(glob):
        return False
    try:
        return bool(_narrow(glob, field).fullmatch(text, timeout=_MATCH_SECONDS))
    except TimeoutError:
        return False


def may_hide(glob: str, text: str) -> bool:
    """Whether a part of the text, or another spelling of it, matches the glob."""
    if len(text) > LONGEST_VALUE:
        return True
    glob = _plain(glob).casefold()
    return any(matches(glob, reading) for reading in _readings(_plain(text).casefold()))


@lru_cache(maxsize=1024)
def _narrow(glob: str, field: str) -> "regex.Pattern[str]":
    if field not in _COMMAND_FIELDS and (url := _URL.fullmatch(glob)):
        scheme, host, rest = url.groups()
        # In `https://example.com*`, the star is for a path and not for the rest of a longer host.
        after_host = rf"(?:[/?#]{_IN_URL}*)?" if host.endswith("*") and not rest else ""
        host = host if host == "*" else host.rstrip("*")
        return regex.compile(_expand(scheme, "[a-z]") + _expand(host, _IN_HOST) + after_host + _expand(rest, _IN_URL))
    if field not in _COMMAND_FIELDS:
        return regex.compile(_expand(glob, _IN_TEXT))
    arguments = _IN_SHELL_QUOTES if "'" in glob or '"' in glob else _IN_SHELL_ARGUMENTS
    return regex.compile(" ".join(_shell_word(word, arguments) for word in glob.split(" ")))


def _shell_word(word: str, arguments: str) -> str:
    """`cat /app/*` names files under /app, and not a second argument that lies elsewhere."""
    if _URL.fullmatch(word):
        return f"(?={_IN_SHELL_WORD}*(?: |$))" + _narrow(word, "url").pattern
    is_path = "/" in word or (word[:1] in "*?" and word.strip("*?"))
    return _expand(word, _IN_SHELL_WORD if is_path else arguments)


def _expand(glob: str, allowed: str) -> str:
    wildcards = {"*": f"{allowed}*", "?": allowed}
    return "".join(wildcards.get(part) or regex.escape(part) for part in _WILDCARDS.split(glob))


def _plain(text: str) -> str:
    """The text without the encodings and quotes that a server or a shell would take off."""
    return regex.sub(r"""["'\\]""", "", unicodedata.normalize("NFKC", unquote(unquote(text))))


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
