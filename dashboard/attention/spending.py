"""How much a session has spent in the last hour. The API reports only running totals."""

from collections.abc import Iterable, Sequence

HOUR = 3_600_000_000
MIN_SAMPLE_CENTS = 25

Sample = tuple[int, int]
"""A stamp, and the session's cost in cents by then."""


def with_sample(samples: Sequence[Sample], new: Sample) -> list[Sample]:
    """Leaves out a rise that is too small to matter, and all samples but one from before the hour."""
    stamp, cents = new
    if cents < (samples[-1][1] if samples else 0) + MIN_SAMPLE_CENTS:
        return list(samples)
    older = sum(at <= stamp - HOUR for at, _ in samples)
    return [*samples[max(0, older - 1) :], new]


def rise(samples: Iterable[Sample], turn_starts: Iterable[int], now: int) -> int:
    """The cents spent in the hour before `now`. The first sample is the session's creation, at no cost.

    Between two samples, the cost is taken to have risen evenly from the first turn that began between them.
    """
    start, ordered = now - HOUR, sorted(samples)
    total = max(cents for _, cents in ordered)
    before = [sample for sample in ordered if sample[0] <= start]
    if not before:
        return total
    earlier_at, earlier = before[-1][0], max(cents for _, cents in before)
    if len(before) == len(ordered):
        return 0
    later_at, later = ordered[len(before)]
    began = min((at for at in turn_starts if earlier_at <= at < later_at), default=earlier_at)
    spent_before = max(0, later - earlier) * max(0, start - began) // (later_at - began)
    return total - earlier - spent_before
