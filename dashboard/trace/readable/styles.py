"""A terminal's colour codes as the CSS classes of code.css.

Every colour becomes one of six hues, grey or the page's own, and a background becomes a faint wash, so no code can
make text illegible. The codes that conceal or blink are ignored.
"""

from colorsys import rgb_to_hsv
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

_BASIC = ("", "red", "green", "yellow", "blue", "magenta", "cyan", "")
_SIXTEEN = (*_BASIC, "grey", *_BASIC[1:])
_HUES = ("red", "yellow", "green", "cyan", "blue", "magenta")
_CUBE_LEVELS = (0, 95, 135, 175, 215, 255)


class Style(NamedTuple):
    colour: str = ""
    background: str = ""
    effects: frozenset[str] = frozenset()
    classes: str = ""


PLAIN = Style()

_EFFECTS = {1: "bold", 2: "dim", 3: "italic", 4: "underline", 7: "inverse", 9: "struck"}
_EFFECTS_ENDED = {22: {"bold", "dim"}, 23: {"italic"}, 24: {"underline"}, 27: {"inverse"}, 29: {"struck"}}


@lru_cache(maxsize=1024)
def restyled(style: Style, codes: str) -> Style:
    """The style after `ESC [ codes m`."""
    if codes.strip("0123456789;:"):
        return style
    colour, background, effects, _ = style
    parameters = iter(codes.split(";"))
    for parameter in parameters:
        code, *details = (int(number or 0) for number in parameter.split(":"))
        if code in (38, 48, 58) and not details:
            mode = int(next(parameters, "").partition(":")[0] or 0)
            details = [mode, *(int(each.partition(":")[0] or 0) for each in islice(parameters, 3 if mode == 2 else 1))]
        if code == 0:
            colour, background, effects, _ = PLAIN
        elif 30 <= code <= 39 or 90 <= code <= 97:
            colour = _colour(code - 30, details)
        elif 40 <= code <= 49 or 100 <= code <= 107:
            background = _colour(code - 40, details)
        elif code in _EFFECTS:
            effects |= {_EFFECTS[code]}
        else:
            effects = effects.difference(_EFFECTS_ENDED.get(code, ()))
    names = (colour, background and f"on-{background}", *sorted(effects))
    return Style(colour, background, effects, " ".join(f"ansi-{name}" for name in names if name))


def _colour(offset: int, details: list[int]) -> str:
    match offset, details:
        case 8, [5, index] if index < 16:
            return _SIXTEEN[index]
        case 8, [5, index] if index < 232:
            return _nearest(*(_CUBE_LEVELS[(index - 16) // step % 6] for step in (36, 6, 1)))
        case 8, [5, index]:
            return _nearest(*[8 + 10 * (index - 232)] * 3)
        case 8, [2, *_, red, green, blue]:
            return _nearest(red, green, blue)
        case 8 | 9, _:
            return ""
    return _SIXTEEN[offset if offset < 8 else offset - 52]


def _nearest(red: int, green: int, blue: int) -> str:
    hue, saturation, brightness = rgb_to_hsv(red, green, blue)
    if saturation < 0.2 or brightness < 40:
        return "grey" if 64 <= brightness < 192 else ""
    return _HUES[round(hue * 6) % 6]
