"""Compares two lists of lines."""

from collections.abc import Iterator, Sequence
from typing import Literal

MAX_LINES = 10_000
"""Of both sides together. Comparing takes memory that grows with the product of their lengths."""

Sign = Literal[" ", "-", "+"]


def compare(before: Sequence[str], after: Sequence[str]) -> Iterator[tuple[Sign, int]]:
    """Each line's sign and its index, in `after` if it is added. As many lines are kept as can be.

    This is the bit-parallel longest common subsequence. `difflib` takes cubic time on lines that repeat.
    """
    places: dict[str, int] = {}
    for place, line in enumerate(reversed(before)):
        places[line] = places.get(line, 0) | 1 << place
    # Bit i of spare[j]: against the last j new lines, old line i from the end adds nothing to what can be kept.
    spare = [every := (1 << len(before)) - 1]
    for line in reversed(after):
        matches = spare[-1] & places.get(line, 0)
        spare.append(((spare[-1] + matches) | (spare[-1] - matches)) & every)

    old_left, new_left = len(before), len(after)
    while old_left or new_left:
        if old_left and new_left and before[-old_left] == after[-new_left]:
            yield " ", len(before) - old_left
            old_left, new_left = old_left - 1, new_left - 1
        elif old_left and spare[new_left] >> (old_left - 1) & 1:
            yield "-", len(before) - old_left
            old_left -= 1
        else:
            yield "+", len(after) - new_left
            new_left -= 1


def signed_lines(old: str, new: str) -> list[str]:
    """The lines of a diff, each behind its sign. Past `MAX_LINES`, all old lines are removed and all new ones added."""
    before, after = (text.removesuffix("\n").split("\n") if text else [] for text in (old, new))
    if not before or len(before) + len(after) > MAX_LINES:
        return [f"-{line}" for line in before] + [f"+{line}" for line in after]
    return [sign + (after if sign == "+" else before)[index] for sign, index in compare(before, after)]
