"""Splits text into words. The databases get only these, so both find the same things whatever their locale."""

import unicodedata
from collections.abc import Callable
from itertools import filterfalse, islice

import regex

MAX_WORD_LENGTH = 64
MAX_PARTS_OF_IDENTIFIER = 8
_MAX_CACHED_CHUNKS = 50_000

JOINERS = "_./\\-:@"
UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Extended_Pictographic}]"
"""Scripts that put no space between words, Korean with its attached particles, and emoji. Each character is a word."""
LETTER = rf"[[\p{{L}}\p{{N}}\p{{M}}]--{UNSPACED}--\p{{Variation_Selector}}]"
START_OF_PART = r"(?<=[\p{LC}\p{N}])(?=\p{Lu}\p{Ll})|(?<=\p{Ll})(?=\p{Lu}{2})"
"""Where a part of an identifier begins: `parse|HTTP|Header`."""

_WORD = regex.compile(f"(?V1){UNSPACED}|{LETTER}+")
_START_OF_PART = regex.compile(START_OF_PART)
# For `bytes.translate`: a joiner becomes "_", and any other ASCII character that is not part of a word a space.
_ASCII_ROLES = bytes(
    ord("_") if chr(code) in JOINERS else code if code > 127 or chr(code).isalnum() else ord(" ") for code in range(256)
)


def indexed_words(text: str) -> str:
    """The words in order, each between spaces, and then the later parts of identifiers. Empty if there are no words.

    `See getTaxRate.py` gives ` see gettaxrate py | taxrate py | rate py `. No phrase matches across a bar.
    """
    chunks = unicodedata.normalize("NFKC", text).encode(errors="replace").translate(_ASCII_ROLES).decode().split()
    in_order = "".join(map(_words_of_chunk.__getitem__, chunks))
    with_capitals = dict.fromkeys(filterfalse(str.islower, chunks))
    return in_order and f"{in_order}{''.join(map(_parts_of_chunk.__getitem__, with_capitals))} "


def words_of(text: str) -> list[str]:
    """Of text in NFKC."""
    folded = text.casefold().replace("ё", "е")
    words = [folded] if folded.isascii() and folded.isalnum() else _WORD.findall(folded)
    return [word[:MAX_WORD_LENGTH] for word in words]


def _words(chunk: str) -> str:
    return "".join(f" {word}" for word in words_of(chunk))


def _parts(chunk: str) -> str:
    starts = (found.start() for found in islice(_START_OF_PART.finditer(chunk), MAX_PARTS_OF_IDENTIFIER))
    return "".join(f" |{_words(chunk[start : start + MAX_WORD_LENGTH])}" for start in starts)


class _Cache(dict[str, str]):
    """Most chunks have been seen before, and looking one up here runs no Python."""

    def __init__(self, compute: Callable[[str], str]) -> None:
        self._compute = compute

    def __missing__(self, chunk: str) -> str:
        found = self._compute(chunk)
        if len(self) >= _MAX_CACHED_CHUNKS:
            self.clear()
        if len(chunk) <= MAX_WORD_LENGTH:
            self[chunk] = found
        return found


_words_of_chunk, _parts_of_chunk = _Cache(_words), _Cache(_parts)
