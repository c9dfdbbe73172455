"""What search sees of an event: its text, the tokens of that text, and a snippet around a match.

The databases get finished tokens, so both find the same things. SQLite removes an event from its index by the tokens
that it was added with: a change to `searchable_text` or `tokens` needs a migration that rebuilds the index.
"""

import string
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import Any

import regex

from dashboard.trace.events import Category
from dashboard.trace.fields import Json, said

SEARCHED = (Category.MESSAGE, Category.DELEGATION, Category.CALL, Category.RESULT, Category.ERROR)
INDEXED_CHARACTERS = 100_000
"""Of a longer text, half of this is taken from each end: a command's outcome is usually at the end of its output."""
MAX_QUERY_LENGTH = 1000
MAX_TERMS = 32

_MAX_WORD_LENGTH = 64
_MAX_CACHED_CHUNKS = 50_000
_BEFORE, _AFTER = 50, 150

_JOINERS = "_./\\-:@"
# Scripts that put no space between words, Korean with its attached particles, and emoji.
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Extended_Pictographic}]"
_LETTER = rf"[[\p{{L}}\p{{N}}\p{{M}}]--{_UNSPACED}--\p{{Variation_Selector}}]"
_UNSPACED_RUN = regex.compile(f"{_UNSPACED}+")
_IS_LETTER = regex.compile(f"(?V1){_LETTER}")
_BASE64 = regex.compile(r"(?<![A-Za-z0-9+/])(?:[A-Za-z0-9+/]{60,}+\r?\n){2,}+[A-Za-z0-9+/]*+|[A-Za-z0-9+/]{256,}+")
# For `bytes.translate`: a joiner becomes "_", and any other ASCII character that is not part of a word a space.
_ASCII_ROLES = bytes(
    ord("_") if chr(code) in _JOINERS else code if code > 127 or chr(code).isalnum() else ord(" ")
    for code in range(256)
)
_BASE64_AS_X = bytes(
    ord("x" if chr(code) in string.ascii_letters + string.digits + "+/" else " ") for code in range(256)
)
_NOT_TEXT = frozenset({"type", "media_type", "retry_status", "citations"})


def searchable_text(data: Json) -> str:
    """A message's or a result's content, a call's tool and input, or an error's message."""
    parts = [*_strings(said(data), in_blocks=True)]
    if "input" in data:
        parts += _strings([data.get("name"), data["input"]], in_blocks=False)
    if "error" in data:
        parts += _strings(data["error"], in_blocks=True)
    text = "\n".join(parts)
    if len(text) > INDEXED_CHARACTERS:
        text = f"{text[: INDEXED_CHARACTERS // 2]} … {text[-INDEXED_CHARACTERS // 2 :]}"
    # Looking for a long run first costs a twentieth of what the pattern does.
    if b"x" * 60 in text.encode("ascii", "replace").translate(_BASE64_AS_X):
        return _BASE64.sub(" … ", text)
    return text


def _strings(value: Any, *, in_blocks: bool) -> Iterator[str]:
    left = [value]
    while left:
        item = left.pop()
        if isinstance(item, str):
            yield item
        elif isinstance(item, list):
            left += reversed(item)
        elif isinstance(item, dict) and not in_blocks:
            left += reversed(item.values())
        elif isinstance(item, dict) and item.get("type") != "base64":
            left += [inner for name, inner in reversed(item.items()) if name not in _NOT_TEXT]
        elif type(item) in (int, float):
            yield str(item)


def tokens(text: str) -> str:
    """Each word, and each pair of joined neighbours: `a/b.c` gives `a b c a_b b_c`. Some may come twice.

    In unspaced scripts each character counts as a word that is joined to the next.
    """
    return " ".join(filter(None, map(_tokens_of_chunk.__getitem__, set(_chunks(text)))))


def _chunks(text: str) -> list[str]:
    folded = unicodedata.normalize("NFKC", text).casefold().replace("ё", "е")
    return folded.encode(errors="replace").translate(_ASCII_ROLES).decode().split()


class _TokensOfChunk(dict[str, str]):
    """Most chunks have been seen before, and looking one up here runs no Python."""

    def __missing__(self, chunk: str) -> str:
        if chunk.isascii() and chunk.isalnum():
            found = chunk[:_MAX_WORD_LENGTH]
        else:
            found = " ".join([token for words in _compounds(chunk) for token in words + _pairs(words)])
        if len(self) >= _MAX_CACHED_CHUNKS:
            self.clear()
        if len(chunk) <= _MAX_WORD_LENGTH:
            self[chunk] = found
        return found


_tokens_of_chunk = _TokensOfChunk()


def _compounds(chunk: str) -> list[list[str]]:
    """The runs of joined words in a stretch of text that has no space."""
    if chunk.isascii():
        return [[word[:_MAX_WORD_LENGTH] for word in chunk.split("_") if word]]
    spaced = "".join(character if character == "_" or _is_letter(character) else " " for character in chunk)
    compounds = [[word[:_MAX_WORD_LENGTH] for word in part.split("_") if word] for part in spaced.split()]
    return compounds + [list(run) for run in _UNSPACED_RUN.findall(chunk)]


@lru_cache(maxsize=20_000)
def _is_letter(character: str) -> bool:
    return bool(_IS_LETTER.match(character))


def _pairs(words: list[str]) -> list[str]:
    return [f"{first}_{second}" for first, second in pairwise(words)]


@dataclass(frozen=True)
class Piece:
    text: str
    is_match: bool


@dataclass(frozen=True)
class Query:
    """Typed text. Nothing in it is an operator: an event matches if it has all of the `terms`."""

    text: str

    @cached_property
    def _compounds(self) -> list[list[str]]:
        chunks = dict.fromkeys(_chunks(self.text[:MAX_QUERY_LENGTH]))
        return [words for chunk in chunks for words in _compounds(chunk) if words]

    @cached_property
    def _all_terms(self) -> list[str]:
        return list(dict.fromkeys(term for words in self._compounds for term in _pairs(words) or words))

    @property
    def terms(self) -> list[str]:
        return self._all_terms[:MAX_TERMS]

    @cached_property
    def parts(self) -> list[str]:
        """What a title, an agent's name or an id must contain, as typed."""
        return [part.strip('"') or part for part in self.text[:MAX_QUERY_LENGTH].split()[:MAX_TERMS]]

    @property
    def is_cut(self) -> bool:
        """Only its start is searched for."""
        return len(self.text) > MAX_QUERY_LENGTH or len(self._all_terms) > MAX_TERMS

    def snippet(self, text: str) -> list[Piece]:
        """One line around the first match, or the start of the text."""
        text = unicodedata.normalize("NFKC", text)
        first = self._pattern.search(text)
        start, end = first.span() if first else (0, 0)
        start, end = _word_start(text, start - _BEFORE, start), min(end, start + _AFTER) + _AFTER
        line = "…" * (start > 0) + " ".join(text[start:end].split()) + "…" * (end < len(text))
        return [Piece(piece, bool(place % 2)) for place, piece in enumerate(self._pattern.split(line)) if piece]

    @cached_property
    def _pattern(self) -> regex.Pattern[str]:
        longest_first = sorted(self._compounds[:MAX_TERMS], key=len, reverse=True)
        choices = "|".join(_as_pattern(words[: MAX_TERMS + 1]) for words in longest_first)
        return regex.compile(f"(?V1i)({choices or '(?!)'})", cache_pattern=False)


def _word_start(text: str, earliest: int, latest: int) -> int:
    """Where a snippet can begin without cutting a word, if there is such a place."""
    return 0 if earliest <= 0 else text.find(" ", earliest - 1, latest) + 1 or earliest


def _as_pattern(words: list[str]) -> str:
    if _UNSPACED_RUN.match(words[0]):
        return regex.escape("".join(words))
    joined = f"[{regex.escape(_JOINERS)}]+".join(regex.escape(word).replace("е", "[её]") for word in words)
    # Shorter than `_LETTER`, which is slow to compile, and the same for all scripts that have case.
    letter = r"[\p{LC}\p{N}]"
    return f"(?<!{letter}){joined}" + (f"(?!{letter})" if len(words[-1]) < _MAX_WORD_LENGTH else "")
