"""A log's time column, turned into seconds."""

import re
from datetime import datetime, timedelta, timezone

import numpy as np

from egosense.sensors.chunks import Seconds

_CLOCK_TIME = re.compile(
    r"(?:(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)|\d\d?[-/.]\w{1,3}[-/.]\d{2,4})?"
    r"[T_ ,]*(?:(?P<hour>\d\d?):)?(?P<minute>\d\d?):(?P<second>\d\d)"
    r"(?:[.,](?P<fraction>\d+)|:(?P<millis>\d{1,3}))?"
    r" ?(?P<half>[AP]M)? ?(?:Z|UTC|GMT)?(?:(?P<zone>[-+]\d\d):?(?P<zone_minutes>\d\d)?)?",
    re.IGNORECASE,
)
_CONTEXT_ROWS = 5


def clock_seconds(cell: str) -> float:
    """Read "2024-02-11T15:02:01.25" or "15:02:01:250". Raises ValueError for anything else.

    A date that does not begin with its year is ignored, since day and month could be either way
    round; `Restarts` carries such a clock over midnight.
    """
    found = _CLOCK_TIME.fullmatch(cell.strip())
    if not found:
        raise ValueError(cell)
    hour = int(found["hour"] or 0)
    if found["half"]:
        hour = hour % 12 + (12 if found["half"].upper() == "PM" else 0)
    fraction = int(found["millis"] or 0) / 1000 + float(f"0.{found['fraction'] or 0}")
    seconds = hour * 3600 + int(found["minute"]) * 60 + int(found["second"]) + fraction
    if not found["year"]:
        return seconds
    zone = found["zone"] or "+0"
    offset = timedelta(hours=int(zone), minutes=int(zone[0] + (found["zone_minutes"] or "0")))
    date = int(found["year"]), int(found["month"]), int(found["day"])
    return datetime(*date, tzinfo=timezone(offset)).timestamp() + seconds


class Restarts:
    """Keeps time rising where a device's clock went back to its beginning: a reset or a wrap.

    Any other step back is a row out of order, which sorting puts right.
    """

    def __init__(self) -> None:
        self._first: float | None = None
        self._before: Seconds = np.empty(0)
        self._shift = 0.0
        self.count = self.steps_back = 0

    def unwrap(self, times: Seconds) -> Seconds:
        known = np.flatnonzero(np.isfinite(times))
        stamps = np.concatenate([self._before, times[known]])
        if len(stamps) and self._first is None:
            self._first = float(np.median(stamps[:_CONTEXT_ROWS]))
        shifted = times + self._shift
        for row in (np.flatnonzero(np.diff(stamps) < -1) + 1).tolist():
            if row < len(self._before):
                continue
            if (step := self._step_if_restart(stamps, row)) is None:
                self.steps_back += 1
                continue
            jump = stamps[row - 1] - stamps[row] + step
            shifted[known[row - len(self._before)] :] += jump
            self._shift += jump
            self._first = float(stamps[row])
            self.count += 1
        self._before = stamps[-_CONTEXT_ROWS:]
        return shifted

    def _step_if_restart(self, stamps: Seconds, row: int) -> float | None:
        before = np.diff(stamps[max(0, row - _CONTEXT_ROWS) : row])
        after = np.diff(stamps[row : row + _CONTEXT_ROWS])
        steps = np.concatenate([before, after])
        steady = len(steps) >= _CONTEXT_ROWS and ((steps >= 0) & (steps <= 1)).all()
        is_back = self._first is not None and stamps[row] < self._first + 1
        return float(steps.mean()) if steady and is_back else None
