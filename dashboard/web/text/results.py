"""A result's text as its reader sees it, with the colours of a terminal or of JSON."""

from dataclasses import replace
from io import StringIO

from dashboard.trace.readable import result_runs
from dashboard.web.text.blocks import Part
from dashboard.web.text.highlight import Runs

MAX_COLOURED_RUNS = 20_000
"""Each is an element in the page. Later text has no colour."""


def formatted(part: Part, length: int | None = None) -> Part:
    """Stops once it has more than `length` characters. Cutting the source instead would split codes and break JSON."""
    text, end = StringIO(), 0
    runs: Runs = []
    for piece, classes in result_runs(part.text):
        end += text.write(piece)
        if runs and runs[-1][1] == classes and runs[-1][0] == end - len(piece):
            runs[-1] = (end, classes)
        elif len(runs) < MAX_COLOURED_RUNS:
            runs.append((end, classes))
        if length is not None and end > length:
            break
    shown = text.getvalue()
    if shown == part.text:
        return part
    return replace(part, text=shown, runs=tuple(runs) if any(classes for _, classes in runs) else (), is_formatted=True)
