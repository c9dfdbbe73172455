"""The geometry of charts. Coordinates are percentages, so a chart fits any width and its text keeps its size."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

_MAX_STEPS = 4
_BAR_SHARE = 0.72
_MAX_BAR_WIDTH = 12


class Tick(NamedTuple):
    at: float
    text: str


class Part(NamedTuple):
    """One layer of a column."""

    value: int
    style: str
    title: str


class Column(NamedTuple):
    label: str
    parts: Sequence[Part]


class Bar(NamedTuple):
    x: float
    y: float
    width: float
    height: float
    part: Part


@dataclass(frozen=True)
class Chart:
    description: str
    levels: list[Tick]
    labels: list[Tick]
    bars: Sequence[Bar] = ()
    line: str = ""
    """An SVG path."""
    limit: Tick | None = None


@dataclass(frozen=True)
class Scale:
    """From zero to a round number, in a few round steps."""

    step: int
    top: int

    @classmethod
    def up_to(cls, highest: int) -> "Scale":
        steps = (first * 10**power for power in count() for first in (1, 2, 5))
        step = next(step for step in steps if step * _MAX_STEPS >= highest)
        return cls(step, step * max(1, -(-highest // step)))

    def y(self, value: int) -> float:
        return round(100 - 100 * value / self.top, 3)

    def levels(self, format_value: Callable[[int], str]) -> list[Tick]:
        return [Tick(self.y(value), format_value(value)) for value in range(0, self.top + 1, self.step)]


def column_chart(
    description: str, columns: Sequence[Column], format_value: Callable[[int], str], max_labels: int = 4
) -> Chart:
    """Stacked columns. The last one always has a label."""
    scale = Scale.up_to(max(sum(part.value for part in column.parts) for column in columns))
    slot = 100 / len(columns)
    width = min(slot * _BAR_SHARE, _MAX_BAR_WIDTH)
    bars = []
    for index, column in enumerate(columns):
        x, reached = round(slot * (index + 0.5) - width / 2, 3), 0
        for part in column.parts:
            if part.value:
                reached += part.value
                bars.append(Bar(x, scale.y(reached), round(width, 3), round(100 * part.value / scale.top, 3), part))
    named = range(len(columns) - 1, -1, -math.ceil(len(columns) / max_labels))
    ticks = [Tick(round(slot * (index + 0.5), 3), columns[index].label) for index in reversed(named)]
    return Chart(description, scale.levels(format_value), ticks, bars)


def line_chart(
    description: str,
    points: Sequence[tuple[float, int]],
    format_x: Callable[[float], str],
    format_y: Callable[[int], str],
    limit: tuple[int, str] | None = None,
) -> Chart:
    """A line from the origin through points that rise to the right, with a labelled horizontal line at `limit`."""
    width = max(points[-1][0], 1)
    scale = Scale.up_to(max(points[-1][1], limit[0] if limit else 0))
    # Points that the eye cannot tell apart become one.
    corners = {round(100 * x / width, 1): scale.y(y) for x, y in points}
    return Chart(
        description,
        scale.levels(format_y),
        [Tick(100 * share, format_x(width * share)) for share in (0, 0.5, 1)],
        line="M0 100" + "".join(f"L{x} {y}" for x, y in corners.items()),
        limit=Tick(scale.y(limit[0]), limit[1]) if limit else None,
    )
