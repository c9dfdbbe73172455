"""A command's output as a terminal leaves it. The cursor moves only within a line, so no line can erase another."""

import re
from collections import deque
from collections.abc import Iterator
from io import StringIO

from dashboard.trace.readable.styles import PLAIN, Style, restyled
from dashboard.trace.text.newlines import crlf_to_lf

Run = tuple[str, str]
"""A piece of text, and its CSS classes."""

MAX_RUNS_IN_LINE = 1_000
"""Past this, a line counts as wrapped: a carriage return goes back no further."""

# A control sequence, a hyperlink's address, or a choice of character set. Other escapes are shown as marks.
_ESCAPE = r"\x1b(?:\[(?P<codes>[0-?]{0,64}+)(?P<verb>[@-~])|\]8;[^\x07\x1b\n]{0,2100}+(?:\x07|\x1b\\)|\([0AB])"
_ESCAPES = re.compile(_ESCAPE)
_CONTROLS = re.compile(rf"{_ESCAPE}|\r")
_REWRITES = re.compile(r"\r(?!\n)|\x1b\[(?:[01]?G|2K)")


def joined(runs: Iterator[Run]) -> str:
    """Unlike `str.join`, it does not hold all the pieces at once."""
    text = StringIO()
    text.writelines(piece for piece, _ in runs)
    return text.getvalue()


def terminal_text(text: str) -> str:
    if "\x1b" not in text and "\r" not in text:
        return text
    if _REWRITES.search(text):
        return joined(terminal_runs(text))
    return _ESCAPES.sub("", crlf_to_lf(text))


def terminal_runs(text: str) -> Iterator[Run]:
    line, style, done = _Line(text), PLAIN, 0
    for control in _CONTROLS.finditer(text):
        if done < control.start():
            yield from line.write(done, control.start(), style)
        done = control.end()
        codes, verb = control.group("codes", "verb")
        if verb == "m":
            style = restyled(style, codes)
        elif control[0] == "\r" or (verb == "G" and codes in ("", "0", "1")):
            line.move_to_start()
        elif verb == "K" and codes in ("", "0", "2"):
            line.erase(whole=codes == "2")
    yield from line.write(done, len(text), style)
    yield from line.finish()


class _Line:
    """The line being written, as ranges of the source, so that overwriting a long line copies none of it."""

    def __init__(self, source: str) -> None:
        self._source = source
        self._before_cursor: list[tuple[int, int, Style]] = []
        self._after_cursor: deque[tuple[int, int, Style]] = deque()

    def write(self, start: int, end: int, style: Style) -> Iterator[Run]:
        """Yields the lines that this text completes."""
        if (first_break := self._source.find("\n", start, end)) >= 0:
            self._overwrite(start, first_break, style)
            yield from self.finish()
            start = self._source.rfind("\n", start, end) + 1
            yield self._source[first_break:start], style.classes
        elif len(self._before_cursor) >= MAX_RUNS_IN_LINE:
            yield from self.finish()
        self._overwrite(start, end, style)

    def _overwrite(self, start: int, end: int, style: Style) -> None:
        if length := end - start:
            self._before_cursor.append((start, end, style))
        while length > 0 and self._after_cursor:
            old_start, old_end, old_style = self._after_cursor.popleft()
            if old_start + length < old_end:
                self._after_cursor.appendleft((old_start + length, old_end, old_style))
            length -= old_end - old_start

    def move_to_start(self) -> None:
        self._after_cursor.extendleft(reversed(self._before_cursor))
        self._before_cursor.clear()

    def erase(self, *, whole: bool) -> None:
        self._after_cursor.clear()
        if whole:
            self._before_cursor.clear()

    def finish(self) -> list[Run]:
        ranges = (*self._before_cursor, *self._after_cursor)
        self.erase(whole=True)
        return [(self._source[start:end], style.classes) for start, end, style in ranges]
