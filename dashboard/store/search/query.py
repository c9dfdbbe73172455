"""What a person typed: the terms that an event must have, and a snippet around them."""

import unicodedata
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import regex

from dashboard.store.search.words import JOINERS, LETTER, MAX_WORD_LENGTH, START_OF_PART, UNSPACED, words_of

MAX_QUERY_LENGTH = 1000
MAX_TERMS = 32
MIN_PREFIX_LENGTH = 3
"""A shorter word must match whole: it would be the start of a good part of all words."""

_BEFORE, _AFTER = 50, 150
_PART = regex.compile(r'["“„«](?P<phrase>[^"“”»]*[^"“”»\s][^"“”»]*)["“”»]|\S+')
_JOINED_WORDS = regex.compile(rf"(?V1)[{LETTER}{UNSPACED}\p{{Variation_Selector}}{regex.escape(JOINERS)}]+")
_IS_UNSPACED = regex.compile(UNSPACED)


class Term(NamedTuple):
    """Words that must follow each other."""

    words: tuple[str, ...]
    is_prefix: bool
    """The last one may be the start of a longer word."""

    @property
    def text(self) -> str:
        """What the `indexed_words` of a matching event contain."""
        return f" {' '.join(self.words)}{'' if self.is_prefix else ' '}"


@dataclass(frozen=True)
class Piece:
    text: str
    is_match: bool


@dataclass(frozen=True, eq=False)  # Each keeps its own sample of the index, which an equal one must not inherit.
class Query:
    """Typed text, in which only quotes are special. An event matches if it has all of the `terms`."""

    text: str

    @cached_property
    def _parts(self) -> list[tuple[str, bool]]:
        """Each with whether it was in quotes."""
        found = _PART.finditer(self.text[:MAX_QUERY_LENGTH])
        return [(part["phrase"] or part[0].strip('"') or part[0], bool(part["phrase"])) for part in found]

    @cached_property
    def _all_terms(self) -> list[Term]:
        terms = []
        for part, is_quoted in self._parts:
            normal = unicodedata.normalize("NFKC", part)
            for words in filter(None, map(words_of, [normal] if is_quoted else _JOINED_WORDS.findall(normal))):
                terms.append(Term(tuple(words), not is_quoted and len(words[-1]) >= MIN_PREFIX_LENGTH))
        return list(dict.fromkeys(terms))

    @property
    def terms(self) -> list[Term]:
        return self._all_terms[:MAX_TERMS]

    @property
    def parts(self) -> list[str]:
        """What a title, an agent's name or an id must contain, as typed."""
        return [part for part, _ in self._parts[:MAX_TERMS]]

    @property
    def is_cut(self) -> bool:
        """Only its start is searched for."""
        return len(self.text) > MAX_QUERY_LENGTH or len(self._all_terms) > MAX_TERMS

    def snippet(self, text: str) -> list[Piece]:
        """One line around the first match, or the start of the text."""
        text = unicodedata.normalize("NFKC", text)
        first = self._pattern.search(text)
        start, end = first.span() if first else (0, 0)
        start, end = _word_start(text, start - _BEFORE, start), min(end, start + MAX_QUERY_LENGTH) + _AFTER
        line = "…" * (start > 0) + " ".join(text[start:end].split()) + "…" * (end < len(text))
        return [Piece(piece, bool(place % 2)) for place, piece in enumerate(self._pattern.split(line)) if piece]

    @cached_property
    def _pattern(self) -> regex.Pattern[str]:
        choices = "|".join(map(_as_pattern, sorted(self.terms, key=lambda term: -len(term.text))))
        return regex.compile(f"(?V1i)({choices or '(?!)'})", cache_pattern=False)


def _word_start(text: str, earliest: int, latest: int) -> int:
    """Where a snippet can begin without cutting a word, if there is such a place."""
    return 0 if earliest <= 0 else text.find(" ", earliest - 1, latest) + 1 or earliest


def _as_pattern(term: Term) -> str:
    # Shorter than `LETTER`, which is slow to compile, and the same for all scripts that have case.
    letter = r"[\p{LC}\p{N}]"
    words = term.words[:MAX_TERMS]
    pattern = r"[\W_]*?".join(regex.escape(word).replace("е", "[её]") for word in words)
    if not _IS_UNSPACED.match(words[0]):
        pattern = f"(?:(?<!{letter})|(?-i:{START_OF_PART})){pattern}"
    may_go_on = term.is_prefix or len(words[-1]) == MAX_WORD_LENGTH or _IS_UNSPACED.match(words[-1])
    return pattern if may_go_on else f"{pattern}(?!{letter})"
