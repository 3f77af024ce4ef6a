"""Dates and times as people type them. With no zone or offset, they are on this machine's clock."""

import calendar
import re
import time
import unicodedata
from datetime import date, datetime, timedelta, tzinfo
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from egosense.errors import InputError
from egosense.journal.records import ALWAYS, Period

When = str | date | datetime | None

_FORMS = 'Write it like 2027-01-05, "2027-01-05 14:00", "yesterday 9:30" or "2 hours ago".'
_LONGEST_TEXT = 80
_CLOCK = r"noon|midnight|\d\d?(:\d\d)* ?[ap]\.?m\.?|\d\d?(:\d\d)+(\.\d+)?"
_TIME_OF_DAY = re.compile(rf"(at )?({_CLOCK}) ?(z|utc|gmt|[a-z]{{1,3}}[sde]t)? ?([+-][\d:]+)?")
_UNITS = ("day", "week", "month", "year")
# Without one of these, "14h" would be 14 hours ago.
_RELATIVE = re.compile(r"\b(ago|now|today|yesterday|tomorrow|this|last)\b")


def zone_of(name: str | tzinfo | None) -> tzinfo | None:
    try:
        return ZoneInfo(name) if isinstance(name, str) else name
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise InputError(f"{name!r} is not a time zone, such as Europe/Berlin.") from None


def period_between(since: When, until: When, zone: tzinfo | None = None) -> Period:
    """A day given as the end is included. A time of day alone is on the other end's day."""
    first = ALWAYS if since is None else _parse_beside(since, until, zone)
    last = ALWAYS if until is None else _parse_beside(until, since, zone)
    if first.since >= last.until:
        raise InputError(f"The end, {until}, must come after the start, {since}. {_FORMS}")
    return Period(first.since, last.until)


def parse_when(
    when: str | date | datetime, zone: tzinfo | None = None, today: date | None = None
) -> Period:
    """A day, a week, a month or a year is a period. A time of day is one of no length."""
    text, now = _plain(when), datetime.now(zone).replace(tzinfo=None, microsecond=1)
    try:
        period = _parse(text, datetime.combine(today or now.date(), now.time()), zone)
    except (ValueError, OverflowError, OSError):
        shown = str(when)[:_LONGEST_TEXT]
        raise InputError(f"{shown!r} is not a date or a time. {_FORMS}") from None
    if not -86_400 <= period.since < 2**33:
        raise InputError(f"{str(when)!r} is not between 1970 and 2242. {_FORMS}")
    return period


def parse_instant(
    when: str | date | datetime, zone: tzinfo | None, *, beside: float | None = None
) -> float:
    """A time of day alone is today, or on the day of the time `beside`."""
    is_beside = beside is not None and _is_time_of_day(when)
    since, until = parse_when(when, zone, day_of(beside or 0, zone) if is_beside else None)
    if until > since:
        raise InputError(f"{str(when)!r} has no time of day. {_FORMS}")
    return since


def parse_start(when: When, zone: tzinfo | None = None) -> float | None:
    """When a recording began, which cannot be in the future."""
    if when is None:
        return None
    began = parse_when(when, zone).since
    # A minute allows for another device's clock.
    if began > time.time() + 60:
        raise InputError(
            f"{datetime.fromtimestamp(began, zone):%Y-%m-%d %H:%M} is in the future, so no "
            'recording began then. Give its day too, as in "yesterday 14:00", or check the clock.'
        )
    return began


def midnight(day: date, zone: tzinfo | None) -> float:
    return datetime(day.year, day.month, day.day, tzinfo=zone).timestamp()


def day_of(seconds: float, zone: tzinfo | None) -> date:
    return datetime.fromtimestamp(seconds, zone).date()


def _parse_beside(when: str | date | datetime, other: When, zone: tzinfo | None) -> Period:
    if other is None or not _is_time_of_day(when) or _is_time_of_day(other):
        return parse_when(when, zone)
    since, until = parse_when(other, zone)
    if (day := day_of(since, zone)) != day_of(max(since, until - 1), zone):
        raise InputError(f"{when} could be on any day of {other}. Give its day too.")
    return parse_when(when, zone, day)


def _is_time_of_day(when: str | date | datetime) -> bool:
    return bool(_TIME_OF_DAY.fullmatch(_plain(when)))


def _plain(when: str | date | datetime) -> str:
    text = when.isoformat() if isinstance(when, date) else str(when)
    return " ".join(unicodedata.normalize("NFKC", text).lower().split())


def _parse(text: str, now: datetime, zone: tzinfo | None) -> Period:
    if re.fullmatch(r"\d{10}(\.\d+)?", text):
        return Period(float(text), float(text))
    # A lone number might be an hour, a day or a month.
    if re.fullmatch(r"(at )?\d{1,7}([.,]\d+)?", text) or len(text) > _LONGEST_TEXT:
        raise ValueError(text)
    for name in re.findall(r"\b(?!LAST)[A-Z]{1,3}[SD]T\b", text.upper()):
        if name not in time.tzname:
            raise InputError(f"{name} can mean several zones. Give an offset, as in 14:00+02:00.")
    moment, unit = _read(text, now)
    if text == "now" or text.endswith(" ago"):
        # Time that has passed, whatever the clocks did meanwhile.
        seconds = time.time() - (now - moment).total_seconds()
        return Period(seconds, seconds)
    # With no year or week named, a day is the latest such.
    if moment.date() > now.date() or (text.startswith("last ") and unit in ("day", "time")):
        moment, unit = _read(text.removeprefix("last "), now, "past")
    # A time with the microsecond of `now` was counted back from it, as "yesterday 14h" would be.
    if unit == "time" and moment.microsecond != now.microsecond:
        return _instant(moment, zone)
    # dateparser passes over what it cannot read, which would make a slip into a whole day.
    if unit not in _UNITS or ":" in text or (_RELATIVE.search(text) and re.search(r"\d", text)):
        raise ValueError(text)
    day = moment.date()
    first, count = {
        "day": (day, 1),
        "week": (day - timedelta(day.weekday()), 7),
        "month": (day.replace(day=1), calendar.monthrange(day.year, day.month)[1]),
        "year": (date(day.year, 1, 1), 365 + calendar.isleap(day.year)),
    }[unit]
    return Period(midnight(first, zone), midnight(first + timedelta(count), zone))


def _read(text: str, now: datetime, prefer: str = "current_period") -> tuple[datetime, str]:
    """By the wall clock, and whether it is a "time", "day", "week", "month" or "year"."""
    from dateparser.date import DateDataParser

    # As UTC, so that dateparser does no arithmetic in a zone.
    settings: dict[str, Any] = {"RELATIVE_BASE": now, "TIMEZONE": "UTC"}
    settings |= {"RETURN_TIME_AS_PERIOD": True, "PREFER_DATES_FROM": prefer}
    settings |= {"PARSERS": ["relative-time"] * bool(_RELATIVE.search(text)) + ["absolute-time"]}
    # ISO 8601 may leave out its marks.
    text = re.sub(r"^(\d{4})(\d\d)(\d\d)(?!\d)", r"\1-\2-\3", text)
    text = re.sub(r"(?<=\d)t(\d\d)(\d\d)(\d\d)", r"t\1:\2:\3", text)
    # dateparser would take an impossible month for the day.
    if (month := re.match(r"\d{4}[-/.](\d\d)", text)) and int(month[1]) > 12:
        raise ValueError(text)
    readings = {}
    for order in ["YMD"] if re.match(r"\d{4}", text) else ["MDY", "DMY"]:
        parser = DateDataParser(["en"], settings=settings | {"DATE_ORDER": order})
        if (found := parser.get_date_data(text)).date_obj:
            readings[found.date_obj] = found.period
    if len(readings) > 1:
        either = " or ".join(f"{moment:%B %d}" for moment in readings)
        raise InputError(f"{text!r} could be {either}. {_FORMS}")
    (reading,) = readings.items()
    return reading


def _instant(moment: datetime, zone: tzinfo | None) -> Period:
    early, late = (moment.replace(fold=fold, tzinfo=moment.tzinfo or zone) for fold in (0, 1))
    if early.timestamp() != late.timestamp():
        what = "came twice" if early.timestamp() < late.timestamp() else "was skipped"
        hint = early.astimezone(zone).isoformat(" ", "minutes")
        raise InputError(
            f"{moment:%Y-%m-%d %H:%M} {what} as the clocks changed. Add its offset: {hint}."
        )
    return Period(early.timestamp(), early.timestamp())
