"""Sets of time, as lists of (start, end)."""

import math
from collections.abc import Iterable

from egosense.runtime.windows.schedule import Span

# Spans that are no further apart than this touch. Stored times are whole milliseconds.
TOUCHING_SECONDS = 1e-3


def union(spans: Iterable[Span]) -> list[Span]:
    """In order, and apart from each other.

    spans  | ---- ---    -- |
           |   ----         |
    result | --------    -- |
    """
    joined: list[Span] = []
    for start, end in sorted(spans):
        if joined and start <= joined[-1][1] + TOUCHING_SECONDS:
            joined[-1] = joined[-1][0], max(joined[-1][1], end)
        else:
            joined.append((start, end))
    return joined


def without(spans: Iterable[Span], holes: Iterable[Span]) -> list[Span]:
    """A span of no length, as a photo's, stays unless a hole covers it.

    spans  | --------  --- |
    holes  |   xx    xxx   |
    result | --  ----   -- |
    """
    parts, waiting = [], [(math.inf, math.inf), *reversed(union(holes))]
    for start, end in union(spans):
        while waiting[-1][1] < start:
            waiting.pop()
        if start == end < waiting[-1][0]:
            parts.append((start, end))
        while start < end:
            first, last = waiting[-1]
            if min(first, end) > start + TOUCHING_SECONDS:
                parts.append((start, min(first, end)))
            if (start := last) < end:
                waiting.pop()
    return parts


def within(spans: Iterable[Span], bounds: Iterable[Span]) -> list[Span]:
    """The parts of the spans that the bounds cover."""
    spans = list(spans)
    return without(spans, without(spans, bounds))


def seconds_in(spans: Iterable[Span]) -> float:
    """What is covered twice counts once."""
    return round(sum(end - start for start, end in union(spans)), 3)
