"""When windows begin and end."""

import math
from dataclasses import dataclass

from egosense.errors import InputError

# Window bounds are whole milliseconds, so that two never differ by rounding alone.
DIGITS = 3
MAX_WINDOW_SECONDS = 30.0

Span = tuple[float, float]


@dataclass(frozen=True, slots=True)
class Windowing:
    seconds: float = 5.0
    hop_seconds: float = 1.0

    def __post_init__(self) -> None:
        if not (0.5 <= self.seconds <= MAX_WINDOW_SECONDS and 0.1 <= self.hop_seconds < math.inf):
            raise InputError(
                f"A window lasts 0.5 to {MAX_WINDOW_SECONDS:g} s and a hop at least 0.1 s, "
                f"not {self.seconds:g} and {self.hop_seconds:g}."
            )


class Schedule:
    """Windows end at each hop after `origin` and at the end, never twice."""

    def __init__(self, windowing: Windowing, origin: float = 0.0) -> None:
        self._windowing = windowing
        self._origin = origin
        self._hops = 0
        self._last_end = -math.inf

    @property
    def next_end(self) -> float:
        return round(self._origin + (self._hops + 1) * self._windowing.hop_seconds, DIGITS)

    @property
    def has_no_gaps(self) -> bool:
        return self._windowing.hop_seconds <= self._windowing.seconds

    def end_after(self, time: float) -> float:
        """Of the window that follows one that ended then."""
        return round(time + self._windowing.hop_seconds, DIGITS)

    def covers(self, time: float) -> bool:
        """Whether a window has this time in it. A hop longer than a window leaves gaps."""
        hop = self._windowing.hop_seconds
        return hop - (time - self._origin) % hop <= self._windowing.seconds

    def due(self, now: float) -> list[Span]:
        spans = []
        while self.next_end <= now:
            spans.append(self._ending_at(self.next_end))
            self._hops += 1
        return spans

    def skip_to_newest(self, now: float) -> int:
        """Leave at most one window due, and say how many were passed over."""
        behind = int((now - self._origin) / self._windowing.hop_seconds) - 1 - self._hops
        self._hops += max(behind, 0)
        return max(behind, 0)

    def final(self, end: float) -> list[Span]:
        end = round(end, DIGITS)
        spans = self.due(end)
        return [*spans, self._ending_at(end)] if end > self._last_end else spans

    def _ending_at(self, end: float) -> Span:
        self._last_end = end
        return round(max(self._origin, end - self._windowing.seconds), DIGITS), end


def covering_spans(
    start: float, end: float, *, seconds: float, hop_seconds: float, at_most: int | None = None
) -> list[Span]:
    """Whole windows spread evenly from `start` to `end`; a shorter span is one window."""
    spare = end - start - seconds
    # A clip that is a few frames over a window's length does not need a second one.
    gaps = max(math.ceil(spare / hop_seconds - 0.2), 0)
    if at_most is not None:
        gaps = min(gaps, at_most - 1)
    ends = [start + seconds + spare * step / gaps for step in range(gaps)] + [end]
    return [(round(max(start, stop - seconds), DIGITS), round(stop, DIGITS)) for stop in ends]
