"""A log's column of dates or times of day, as seconds."""

import re
from contextlib import suppress
from datetime import datetime, timedelta, timezone
from functools import lru_cache, partial

import numpy as np

from egosense.sensors.began import WORDED_DATE, is_plausible, possible_days
from egosense.sensors.chunks import Seconds

CLOCK_TIME = re.compile(
    r"(?:(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)"
    rf"|(?P<other_date>\d\d?[-/.]\w{{1,3}}[-/.]\d{{2,4}}|{WORDED_DATE}))?"
    r"[T_ ,]*(?:(?P<hour>\d\d?):)?(?P<minute>\d\d?):(?P<second>\d\d)"
    r"(?::(?P<millis>\d{1,3}))?"
    r" ?(?P<half>[AP]M)? ?(?P<utc>Z|UTC|GMT)?(?:(?P<zone>[-+]\d\d):?(?P<zone_minutes>\d\d)?)?",
    re.IGNORECASE,
)
_FRACTION = re.compile(r"[.,](?<=:\d\d.)(\d+)")
# No change of the clocks is as small as this.
_JUMP_SECONDS = 600
_EPOCH = datetime(1970, 1, 1)


def clock_seconds(cell: str, first_date: str | None = None) -> float:
    """Read "2024-02-11T15:02:01.25" or "15:02:01:250". Raises ValueError for anything else.

    A date that does not begin with a four-digit year is counted from `first_date`, the log's first.
    Where there is no date, `Restarts` carries the clock over midnight. Where there is no zone, it
    is read as UTC, which `LocalClock` puts right.
    """
    if fraction := _FRACTION.search(cell):
        whole = cell[: fraction.start()] + cell[fraction.end() :]
        return _whole_seconds(whole, first_date) + float(f".{fraction[1]}")
    return _whole_seconds(cell, first_date)


# Successive rows share their whole second, so it is parsed once.
@lru_cache(maxsize=4)
def _whole_seconds(cell: str, first_date: str | None) -> float:
    found = CLOCK_TIME.fullmatch(cell.strip())
    if not found:
        raise ValueError(cell)
    hour = int(found["hour"] or 0)
    if found["half"]:
        hour = hour % 12 + (12 if found["half"].upper() == "PM" else 0)
    fraction = int(found["millis"] or 0) / 1000
    seconds = hour * 3600 + int(found["minute"]) * 60 + int(found["second"]) + fraction
    if first_date and found["other_date"]:
        first = next(iter(possible_days(first_date)), _EPOCH)
        day = first + timedelta(_days_between(first_date, found["other_date"]))
    elif found["year"]:
        day = datetime(int(found["year"]), int(found["month"]), int(found["day"]))
    else:
        return seconds
    zone = found["zone"] or "+0"
    offset = timedelta(hours=int(zone), minutes=int(zone[0] + (found["zone_minutes"] or "0")))
    return day.replace(tzinfo=timezone(offset)).timestamp() + seconds


@lru_cache(maxsize=16)
def _days_between(first: str, date: str) -> int:
    """Day, month and year could be in any order: the one that puts the dates closest is taken."""
    from dateutil.parser import parse

    differences = []
    for dayfirst, yearfirst in ((True, False), (False, False), (False, True)):
        # A month's name may be in another language.
        with suppress(ValueError):
            read = partial(parse, dayfirst=dayfirst, yearfirst=yearfirst)
            differences.append((read(date) - read(first)).days)
    return min(differences, key=abs, default=0)


def is_local_date(found: re.Match[str]) -> bool:
    return bool((found["year"] or found["other_date"]) and not (found["utc"] or found["zone"]))


class LocalClock:
    """Turns dates with no zone into Unix time, in this machine's zone, a block of rows at a time.

    Some loggers follow a change of the clocks and some do not, so the offset from UTC is looked up
    again only where the log's own times jump.
    """

    def __init__(self) -> None:
        self._last = -np.inf
        self._offset = 0.0

    def to_utc(self, times: Seconds) -> Seconds:
        rows = np.flatnonzero(np.isfinite(times))
        before = np.concatenate([[self._last], times[rows]])
        utc = times - self._offset
        for jump in np.flatnonzero(abs(np.diff(before)) > _JUMP_SECONDS):
            local, reached = before[jump + 1], before[jump] - self._offset
            if is_plausible(local):
                # In the hour that comes twice, the first reading that keeps time rising.
                moment = _EPOCH + timedelta(seconds=round(local))
                offsets = [round(local) - moment.replace(fold=fold).timestamp() for fold in (0, 1)]
                rising = (one for one in (*offsets, self._offset) if local - one > reached - 1)
                self._offset = next(rising, offsets[0])
                utc[rows[jump] :] = times[rows[jump] :] - self._offset
        self._last = before[-1]
        return utc
