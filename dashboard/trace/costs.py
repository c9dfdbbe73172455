"""Splits a session's cost among its threads. The API reports a thread's own cost only when the thread stops."""

from collections.abc import Mapping
from typing import NamedTuple

from dashboard.trace.events import PRIMARY
from dashboard.trace.fields import dollars


class ThreadCost(NamedTuple):
    cents: int
    is_estimate: bool

    def __str__(self) -> str:
        return f"~{dollars(self.cents)}" if self.is_estimate else dollars(self.cents)


def split_cost(total: int, reported: Mapping[str, int], unreported_work: Mapping[str, int]) -> dict[str, ThreadCost]:
    """Parts that add up to `total`, by thread, with the coordinator as `PRIMARY`.

    What the reports leave over goes to the threads in `unreported_work`, in proportion to it. If there are none, it
    is running time and rounding, and goes to the coordinator.
    """
    parts = {PRIMARY: 0, **dict.fromkeys(unreported_work, 0), **reported}
    rest = total - sum(parts.values())
    if rest > 0 and unreported_work:
        for key, cents in _apportion(rest, unreported_work).items():
            parts[key] += cents
    elif parts[PRIMARY] + rest >= 0:
        parts[PRIMARY] += rest
    else:  # The threads' reports are newer than the session's.
        return {key: ThreadCost(cents, is_estimate=True) for key, cents in _apportion(total, parts).items()}
    return {key: ThreadCost(cents, key in unreported_work) for key, cents in parts.items()}


def _apportion(cents: int, weights: Mapping[str, int]) -> dict[str, int]:
    """By the largest remainder, so that no cent is lost. Equally, if all weights are zero."""
    if not (whole := sum(weights.values())):
        return _apportion(cents, dict.fromkeys(weights, 1))
    parts = {key: cents * weight // whole for key, weight in weights.items()}
    by_remainder = sorted(weights, key=lambda key: (-(cents * weights[key] % whole), key))
    for key in by_remainder[: cents - sum(parts.values())]:
        parts[key] += 1
    return parts
