"""When a recording began, how surely, and what says so."""

import re
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta, timezone, tzinfo
from functools import lru_cache
from pathlib import Path, PurePath
from typing import Literal

# "local" is a time with no zone, which is read in this machine's.
Certainty = Literal["exact", "local", "day", "guessed"]

_RANKS: dict[Certainty, int] = {"exact": 0, "local": 0, "day": 1, "guessed": 2}
# 2001. A clock that was never set says 1904, 1970 or 2000.
_EARLIEST = 978_307_200
_DAY_SECONDS = 86_400

# "10 June 2026" or "Jun 10, 2026".
WORDED_DATE = r"(?:\d\d? [a-z]{3,9}|\b[a-z]{3,9} \d\d?),? 20\d\d"
_DATE = re.compile(
    r"(?<!\d)(?:(?P<year>20\d\d)[-_.:/]?(?P<month>[01]\d)[-_.:/]?(?P<day>[0-3]\d)"
    r"(?=\D|$|\d{6}(?:\d{3})?(?!\d))"
    r"|(?P<other>20\d\d[-./]\d\d?[-./]\d\d?|\d\d?[-./](?:\d\d?|[a-z]{3})[-./]20\d\d"
    rf"|{WORDED_DATE}"
    # Two digits are a year only in what can be nothing else.
    r"|\d\d?(?:/\d\d?/|-[a-z]{3}-|\.\d\d\.(?=\d\d \d\d?:))\d\d)(?!\d))",
    re.IGNORECASE,
)
# Four digits alone are a counter, as in 20260709_0001.jpg, so only a time with marks may be short.
_TIME = re.compile(
    r"(?:[-_ T,]|at)*(?P<hour>\d\d?(?=\D)|\d\d(?=\d{4}))[-_.:h]?(?P<minute>\d\d)"
    r"(?:[-_.:m]?(?P<second>\d\d)(?:(?:[.,:]|(?=\d{3}(?!\d)))(?P<fraction>\d+))?)?(?!\d)"
    r"\s?(?P<half>[AP]M\b)?",
    re.IGNORECASE,
)
_ZONE = re.compile(
    r"(?:_\d{3})? ?\(?(?:UTC|GMT|Z(?![a-z])"
    # A bare offset, unless it could be a counter in a file's name.
    r"|(?=\+\d\d:?(?:00|30|45)|-\d\d(?::\d\d|\d\d$|$)|\+\d\d$))"
    r"(?:(?P<sign>[-+])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?"
)


@dataclass(frozen=True, slots=True)
class Began:
    # Seconds since 1970.
    time: float
    certainty: Certainty
    # Such as "its name". It follows the word "by".
    basis: str

    @property
    def is_known(self) -> bool:
        """Well enough to line it up with another device's recording."""
        return self.certainty in ("exact", "local")

    @property
    def note(self) -> str:
        """For the user, where the time may be wrong."""
        if self.is_known:
            return ""
        what = (
            "Only its day is known, from" if self.certainty == "day" else "Its time is a guess, by"
        )
        return f"{what} {self.basis}."

    def shifted(self, seconds: float) -> "Began":
        return replace(self, time=self.time + seconds)

    def __str__(self) -> str:
        moment = datetime.fromtimestamp(round(self.time, 3)).astimezone()
        if self.certainty == "day":
            return f"on {moment:%Y-%m-%d}, by {self.basis}"
        clock = moment.isoformat(" ", "milliseconds" if moment.microsecond else "seconds")
        how = {"local": ", in this machine's zone", "guessed": ", which is a guess"}
        return f"{clock}, by {self.basis}{how.get(self.certainty, '')}"


UNDATED = Began(0.0, "guessed", "nothing")


def is_plausible(seconds: float) -> bool:
    """A clock in another zone may be a day ahead."""
    return _EARLIEST < seconds < time.time() + _DAY_SECONDS


def surest(*candidates: Began | None) -> Began:
    """The first of the most certain that are plausible, or `UNDATED`."""
    plausible = (one for one in candidates if one and is_plausible(one.time))
    return min(plausible, key=lambda one: _RANKS[one.certainty], default=UNDATED)


def of_file(stated: Began | None, path: Path, seconds: float) -> Began:
    """What a recording states, or else its name, or else its file's last change."""
    changed = min(path.stat().st_mtime, time.time()) - seconds
    best = surest(stated, in_name(path))
    if best == UNDATED:
        return Began(changed, "guessed", "its file's last change")
    is_that_day = changed > 0 and date.fromtimestamp(changed) == date.fromtimestamp(best.time)
    return replace(best, time=changed) if best.certainty == "day" and is_that_day else best


def in_name(path: PurePath) -> Began | None:
    if re.fullmatch(r"1\d{9}(\d{3})*", path.stem):
        return in_text(path.stem, "its name")
    # A Pixel names its files in UTC.
    return in_text(path.name, "its name", zone=timezone.utc if path.name[:4] == "PXL_" else None)


def in_text(
    text: str, basis: str, *, zone: tzinfo | None = None, day_first: bool | None = None
) -> Began | None:
    """Unix time in any unit, or the first date in the text with the time that follows it.

    `zone` and `day_first` are for text that does not say. A date with no time stands at noon.
    """
    if unix := re.fullmatch(r"(1\d{9})((?:\d{3})*)(?:[.,](\d*))?", text.strip()):
        return Began(float(f"{unix[1]}.{unix[2]}{unix[3] or ''}"), "exact", basis)
    for found in _DATE.finditer(text):
        written = found["other"] or "-".join(found.group("year", "month", "day"))
        if not (days := possible_days(written, day_first)):
            continue
        began = Began(days[0].replace(hour=12).timestamp(), "day", basis)
        with suppress(ValueError):
            moment = _with_time(days[0], text[found.end() :], zone)
            began = Began(moment.timestamp(), "exact" if moment.tzinfo else "local", basis)
        if len(days) > 1:
            doubt = f"{basis}, where {written} could be {days[0]:%B %d} or {days[1]:%B %d}"
            return Began(began.time, "guessed", doubt)
        return began
    return None


@lru_cache(maxsize=64)
def possible_days(written: str, day_first: bool | None = None) -> tuple[datetime, ...]:
    """Each plausible way to read a date, the latest first."""
    from dateutil.parser import parse

    days = set()
    # Wherever dates are written with points, the day comes first.
    day_first = True if day_first is None and "." in written else day_first
    orders = (
        [False] if written[:4].isdigit() else [True, False] if day_first is None else [day_first]
    )
    for order in orders:
        # A month's name may be in another language.
        with suppress(ValueError, OverflowError):
            days.add(parse(written, dayfirst=order))
    plausible = (day for day in days if day.year > 2000 and is_plausible(day.timestamp()))
    return tuple(sorted(plausible, reverse=True))


def _with_time(day: datetime, text: str, zone: tzinfo | None) -> datetime:
    """Raises ValueError unless the text begins with a time."""
    if not (found := _TIME.match(text)):
        raise ValueError(text)
    hour, minute, second = (int(found[part] or 0) for part in ("hour", "minute", "second"))
    if found["half"]:
        hour = hour % 12 + 12 * (found["half"].upper() == "PM")
    if stated := _ZONE.match(text, found.end()):
        offset = timedelta(hours=int(stated["hours"] or 0), minutes=int(stated["minutes"] or 0))
        zone = timezone(-offset if stated["sign"] == "-" else offset)
    moment = day.replace(hour=hour, minute=minute, second=second, tzinfo=zone)
    return moment + timedelta(seconds=float(f"0.{found['fraction'] or 0}"))
