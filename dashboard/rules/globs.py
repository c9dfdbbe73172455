"""Globs on a tool's input. `*` stands for any text, `?` for one character, and `[*]` and `[?]` for those two signs.

All else stands for itself. A glob that allows is read narrowly, and one that forbids is read widely, so that doubt
ends with a person.
"""

import fnmatch
import posixpath
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from itertools import zip_longest
from urllib.parse import unquote

import regex

MAX_VALUE_LENGTH = 20_000
"""Past this, a value is too long for a wildcard to vouch for."""

_COMMAND_FIELDS = ("command", "cmd", "script")
_WRAPPERS = ("command", "env", "exec", "nice", "nohup", "sudo", "time", "xargs")
_ADDRESS_FIELDS = ("url", "uri", "host", "hostname", "domain")
_URL = regex.compile(r"[a-z*]+://", regex.I)
_ADDRESS = regex.compile(rf"({_URL.pattern})?((?:(?!\[\?\])[^/?#\\])*)(.*)", regex.DOTALL | regex.I)
# A wildcard in a host or port that no scheme announces, as in `*.example.com/` and `localhost:*`.
_WILD_HOST = r"(?=[^/]*\*)(?:[\w*.\-]*\.[a-z]{2,}|localhost)(?:/|:(?:\*|[0-9]+)(?!\w))"
_URL_IN_WORD = regex.compile(rf"""(.*?)((?:[a-z*]+://|(?<![^"'=]){_WILD_HOST}).*?)(["']?)""", regex.DOTALL | regex.I)
_USUAL_PORT = regex.compile(r"(?<=://[^/\s]{1,260}):(?:80|443)\b")
_SIGNS = regex.compile(r"(\[[*?]\]|[*?])")
_PLAIN_BRACKET = regex.compile(r"\[(?![*?]\])")
_SHELL_BREAKS = regex.compile(r"[;&|\n\r`(){}]")
_SEPARATORS = regex.compile(r"([ ;&|\n\r`(]+)")
_ASSIGNMENT = regex.compile(r"""["']?\w+\+?=""")
# Neither `main..feature` nor `./...` climbs out of a folder.
_PARENT_FOLDER = regex.compile(r"(?<![\w.])\.\.(?!\.)|(?<!\.)\.\.(?![\w.])")

# What a wildcard may stand for, by where it stands.
_HIDDEN = r"\p{C}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}"
_IN_HOST = r"[A-Za-z0-9.\-]"
_IN_MAILBOX = r"[\w.+\-]"
_IN_URL = rf"[^{_HIDDEN}\s;|<>`$\\]"
_IN_TEXT = rf"[^{_HIDDEN};&|<>`$\\]"
_IN_PROGRAM = r"[\p{L}\p{N}_.+\-]"
_VERSION = r"[0-9.]*"
# After a letter, as in `HEAD~2`, a tilde is not a home folder.
_IN_SHELL_WORD = r"(?:[\p{L}\p{N}_./:=,+@%\-]|(?<=[\p{L}\p{N}~^])[~^])"
_IN_SHELL_QUOTES = rf"(?:{_IN_SHELL_WORD}| )"
# A quote left open would turn the glob's next words, such as `--dry-run`, into part of an argument.
_QUOTED = rf"""(?:"(?:{_IN_SHELL_QUOTES}|')*"|'(?:{_IN_SHELL_QUOTES}|")*')"""
_MATCH_SECONDS = 0.05


def literal(text: str) -> str:
    """The glob that matches this text and no other."""
    return regex.sub(r"[*?]", r"[\g<0>]", text)


def has_wildcard(glob: str) -> bool:
    return any(sign in ("*", "?") for sign in _SIGNS.findall(glob))


def is_shell(field: str) -> bool:
    return field in _COMMAND_FIELDS


def matches(glob: str, text: str) -> bool:
    return fnmatch.fnmatchcase(text, _PLAIN_BRACKET.sub("[[]", glob))


def vouches_for(glob: str, text: str, field: str) -> bool:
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


def may_hide(glob: str, text: str) -> bool:
    """Whether a part of the text, or another spelling of it, matches the glob."""
    if len(text) > MAX_VALUE_LENGTH:
        return True
    glob, text = _plain(glob).casefold(), _plain(text).casefold()
    spellings = {(glob, text), (" ".join(glob.split()), text), (_any_scheme(glob), _any_scheme(text))}
    return any(
        matches(wide, each)
        for wide, spelled in spellings
        for reading in _readings(spelled)
        # A folder is named without its last slash, and a file in the working folder without its first.
        for each in (reading, f"{reading}/", f"/{reading}")
    )


@lru_cache(maxsize=1024)
def _narrow(glob: str, field: str) -> "regex.Pattern[str]":
    if is_shell(field):
        return regex.compile("".join(_shell_words(glob)))
    is_address = field in _ADDRESS_FIELDS or _URL.match(glob) or regex.match(_WILD_HOST, glob, regex.I)
    return regex.compile(_address(glob, _IN_URL) if is_address else _expand(glob, _IN_TEXT))


def _address(glob: str, allowed: str) -> str:
    scheme, host, rest = _ADDRESS.findall(glob)[0]
    # In `https://example.com*` and `https://example.com?*`, no wildcard is for the rest of a longer host.
    after_host = rf"(?:[/?#]{allowed}*)?" if host.endswith("*") and not rest else ""
    port = "[0-9]+" if host.endswith(":*") else ""
    host = host if host == "*" else host.rstrip("*")
    rest = regex.sub(r"^\?", "[?]", rest)
    return _expand(scheme, "[a-z]") + _expand(host, _IN_HOST) + port + after_host + _expand(rest, allowed)


def _shell_words(glob: str) -> Iterator[str]:
    """A wildcard may not change which word is the program: `ls=1 rm x` runs `rm`, and so does `CI=1 rm x pytest`."""
    quoted = "" if "'" in glob or '"' in glob else f"|{_QUOTED}"
    parts, is_program = _SEPARATORS.split(glob), True
    for word, separator, following in zip_longest(parts[::2], parts[1::2], parts[2::2], fillvalue=""):
        ends_command = bool(separator.strip(" ") or not following or _SHELL_BREAKS.match(following))
        assigns = _ASSIGNMENT.match(word)
        # Any word with a letter in it may be a program, as in `timeout 5 ls*`.
        if word and not assigns and (is_program or word.strip("*\"'")):
            yield f"(?! *{_ASSIGNMENT.pattern})"
        if is_program and assigns:
            yield _shell_word(word, f"{_IN_SHELL_WORD}*")
        else:
            yield _shell_word(word, _last_star(word, quoted, is_program=is_program, ends_command=ends_command))
        yield regex.escape(separator)
        is_prefix = is_program and bool(assigns or not word or word in _WRAPPERS)
        is_program = is_prefix or bool(_SHELL_BREAKS.search(word[-1:] + separator))


def _last_star(word: str, quoted: str, *, is_program: bool, ends_command: bool) -> str:
    """What a star at the end of this word stands for."""
    anything = f"(?:{_IN_SHELL_QUOTES}{quoted})*"
    arguments = f"(?:(?= ){anything})?" if ends_command else ""
    if is_program:
        return (f"{_IN_PROGRAM}*" if word == "*" else _VERSION) + arguments
    if word.endswith(("'", '"')):
        return anything
    if word == "*":
        return anything if ends_command else f"(?:{_IN_SHELL_WORD}{quoted})+"  # In `git -C * status`, one value.
    rest_of_word = f"(?:{_IN_SHELL_WORD}{quoted})*"
    # `status*` may be a whole word, but `feature-*` is not.
    return f"(?:{rest_of_word}|{arguments})" if word.rstrip("*")[-1:].isalnum() else rest_of_word


def _shell_word(word: str, last_star: str) -> str:
    """In a path, a star is no more than part of that path: `cat /app/*` names one file."""
    if found := _URL_IN_WORD.fullmatch(word):
        before, url, quote = found.groups()
        return _expand(before, _IN_SHELL_WORD) + _address(url, _IN_SHELL_WORD) + quote
    stem = word.rstrip("\"'")
    if "/" in word or not stem.endswith("*") or has_wildcard(stem.rstrip("*")):
        return _expand(word, _IN_SHELL_WORD)
    return _expand(stem.rstrip("*"), _IN_SHELL_WORD) + last_star + word[len(stem) :]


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
