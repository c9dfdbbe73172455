"""One shell word: its text without quotes, and what it can turn into when the command runs."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

from dashboard.rules.wildcards import ANY_NAME, ANY_TEXT, overlap

_NAME = r"(?:[A-Za-z_]\w*|[0-9]+|[?#$!@*-])"
# Other expansions, such as `${x:=y}`, `${x@P}` and `$((x))`, can assign or run something.
_VARIABLE = (
    r"\$(?:[A-Za-z_]\w*|[0-9?#$!@*-]|\(\([0-9 +*/%-]+\)\)"
    rf"|\{{#?{_NAME}(?:\[[0-9@*]\])?(?:(?::?-|[#%/])[\w ./*:=,%#+-]*)?\}})"
)
_QUOTED_PART = rf"(?P<variable>{_VARIABLE})|(?P<substitution>\$\((?!\()|`)|\\\n"
_PLAIN_DOLLAR = r"\$(?![({[]|\\\n)"
_IN_DOUBLE_QUOTES = re.compile(rf'{_QUOTED_PART}|\\(?P<escaped>[$`"\\])|(?P<plain>[^$`"]|{_PLAIN_DOLLAR})', re.ASCII)
_IN_HEREDOC = re.compile(rf"{_QUOTED_PART}|\\(?P<escaped>[$`\\])|(?P<plain>[^$`]|{_PLAIN_DOLLAR})", re.ASCII)
_UNQUOTED = re.compile(
    rf"{_QUOTED_PART}|(?P<process>[<>]\()|\\(?P<escaped>.)|'(?P<quoted>[^']*)'|(?P<encoded>\$'(?:[^'\\]|\\.)*')"
    r"""|(?P<bare>[^$`"'\\ \t\n;&|<>()]|\$(?![({["'\\]))""",
    re.ASCII | re.DOTALL,
)
_NOT_BARE = "_"
LITERAL = re.compile(r"[\w./:=+,@%-]+", re.ASCII)
"""A word in which the shell changes nothing, as in most."""


class Unreadable(Exception):
    """What would run cannot be known from the text. The message says why, to a person."""


@dataclass(frozen=True)
class Word:
    source: str
    text: str
    """Without its quotes. Variables and substitutions stand as written."""
    shape: str
    """`text`, with a wildcard for each part that is known only at run time."""
    has_variable: bool = False
    may_split: bool = False
    """It can become any number of words of any text, as an unquoted variable can."""

    @classmethod
    def unknown(cls, source: str) -> Self:
        return cls(source, source, ANY_TEXT, has_variable=True, may_split=True)

    @property
    def is_known(self) -> bool:
        return self.text == self.shape

    def may_be(self, pattern: str) -> bool:
        return self.may_split or overlap(self.shape, pattern)


def read_word(script: str, start: int, end: int, substitution_end: Callable[[int], int]) -> Word:
    """`substitution_end` is told where each substitution begins, and returns where it ends."""
    if literal := LITERAL.fullmatch(script, start, end):
        return Word(literal[0], literal[0], literal[0])
    text: list[str] = []
    shape: list[str] = []
    bare: list[str] = []  # Has the unquoted characters, in step with `shape`.
    has_variable = may_split = in_quotes = False
    at = start
    while at < end:
        if script[at] == '"':
            in_quotes, at = not in_quotes, at + 1
            continue
        part = (_IN_DOUBLE_QUOTES if in_quotes else _UNQUOTED).match(script, at, end)
        if part is None:
            raise Unreadable("It uses shell syntax that rules cannot judge.")
        kind = part.lastgroup
        part_end = substitution_end(at) if kind in ("substitution", "process") else part.end()
        if kind in ("variable", "substitution", "process", "encoded"):
            text.append(script[at:part_end])
            shape.append(f"/dev/fd/{ANY_NAME}" if kind == "process" else ANY_TEXT)
            has_variable = True
            may_split |= kind in ("variable", "substitution") and (not in_quotes or "@" in part[0])
        elif kind:
            text.append(part[kind])
            shape.append(part[kind])
        if kind:
            bare.append(part[kind] if kind == "bare" else _NOT_BARE)
        at = part_end
    if in_quotes or at != end:
        raise Unreadable("It uses shell syntax that rules cannot judge.")
    source = script[start:end]
    if _has_brace_expansion("".join(bare)):
        return Word(source, "".join(text), ANY_TEXT, has_variable=True, may_split=True)
    return Word(source, "".join(text), _expand_file_names(shape, "".join(bare)), has_variable, may_split)


def read_heredoc(script: str, start: int, end: int, substitution_end: Callable[[int], int]) -> None:
    """Visits the substitutions in the body of an unquoted heredoc."""
    while start < end:
        if not (part := _IN_HEREDOC.match(script, start, end)):
            raise Unreadable("Its heredoc has an expansion that rules cannot judge.")
        start = substitution_end(start) if part.lastgroup == "substitution" else part.end()


def _has_brace_expansion(bare: str) -> bool:
    inside = bare.partition("{")[2].rpartition("}")[0]
    return "," in inside or ".." in inside


def _expand_file_names(shape: list[str], bare: str) -> str:
    shape = [ANY_NAME if character in "*?" else part for part, character in zip(shape, bare, strict=True)]
    if 0 <= (first := bare.find("[")) < (last := bare.rfind("]")):
        is_one_name = "/" not in "".join(shape[first:last]) and ANY_TEXT not in shape[first:last]
        shape[first : last + 1] = [ANY_NAME if is_one_name else ANY_TEXT]
    if bare.startswith("~"):
        shape[: len(bare.partition("/")[0])] = ["/", ANY_TEXT]
    return "".join(shape)
