"""Gives each block of a message its own direction.

`dir="auto"` would not do: it leaves a list without one once its items have theirs, and goes by the first letter alone.
"""

import regex
from markdown_it.token import Token

_RTL = r"[\p{Bidi_Class=R}\p{Bidi_Class=AL}]"
_RTL_LETTER = regex.compile(_RTL)
_WORD = regex.compile(rf"(?:({_RTL})|\p{{L}})\S*")


def has_rtl(text: str) -> bool:
    return not text.isascii() and bool(_RTL_LETTER.search(text))


def set_directions(tokens: list[Token]) -> None:
    """A list, quote or table takes the direction of its first words. Code does not count."""
    undecided: list[Token] = []
    for token in tokens:
        if token.nesting > 0:
            undecided.append(token)
        elif token.nesting < 0:
            del undecided[-1:]
        elif direction := _direction(" ".join(each.content for each in token.children or [] if each.type == "text")):
            while undecided:
                undecided.pop().attrs["dir"] = direction


def _direction(text: str) -> str:
    """Right to left if the first word is, or most words are. Empty without words."""
    is_rtl = [bool(letter) for letter in _WORD.findall(text)]
    if not is_rtl:
        return ""
    return "rtl" if is_rtl[0] or 2 * sum(is_rtl) > len(is_rtl) else "ltr"
