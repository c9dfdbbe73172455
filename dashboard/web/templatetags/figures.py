"""Numbers, short enough for a narrow column."""

from django import template

register = template.Library()

NO_FIGURE = "\N{EN DASH}"


@register.filter
def span(seconds: float | None) -> str:
    if seconds is None:
        return NO_FIGURE
    seconds = max(seconds, 0)  # Two clocks can disagree.
    if 0 < seconds < 0.9995:
        return f"{seconds * 1000:.0f}ms"
    if seconds < 9.95:
        return f"{round(seconds, 1):g}s"
    minutes, whole_seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    units = [(days, "d"), (hours, "h"), (minutes, "m"), (whole_seconds, "s")]
    largest = next(place for place, (amount, _) in enumerate(units) if amount)
    return " ".join(f"{amount}{unit}" for amount, unit in units[largest : largest + 2] if amount)


@register.filter
def grouped(number: int) -> str:
    return f"{number:,}"


@register.filter
def compact(number: int) -> str:
    rounded = float(f"{number:.3g}")
    size, suffix = next((unit for unit in ((1e9, "B"), (1e6, "M"), (1e3, "k")) if rounded >= unit[0]), (1, ""))
    return f"{rounded / size:g}{suffix}"


@register.filter
def percent(share: float) -> str:
    return "<1%" if 0 < share < 0.01 else f"{share:.0%}"
