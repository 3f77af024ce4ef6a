"""Dates and times as people type them, on this machine's clock unless they name an offset."""

import calendar
import re
import time
import unicodedata
import warnings
from datetime import date, datetime, timedelta

from egosense.errors import InputError
from egosense.journal.records import Period

When = str | date | datetime | None

_FORMS = 'Write it like 2027-01-05, "2027-01-05 14:00", "yesterday 9:30" or "2 hours ago".'
_UNITS = {
    "s(ec(ond)?)?": 1,
    "m(in(ute)?)?": 60,
    "h(ou)?r?": 3600,
    "d(ay)?": 86_400,
    "w(eek)?": 604_800,
}
_DAYS_AGO = {"today": 0, "yesterday": 1, "tomorrow": -1}
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")


def period_between(since: When, until: When) -> Period:
    """A day given as the end is included."""
    period = Period()
    if since is not None:
        period = period._replace(since=parse_when(since).since)
    if until is not None:
        period = period._replace(until=parse_when(until).until)
    if period.since >= period.until:
        raise InputError(f"The end, {until}, must come after the start, {since}.")
    return period


def parse_when(when: str | date | datetime) -> Period:
    """A day, a week or a month is a period. A time of day is one of no length."""
    text = when.isoformat() if isinstance(when, date) else str(when)
    plain = " ".join(unicodedata.normalize("NFKC", text).lower().split())
    try:
        period = _parse(plain, datetime.now().replace(hour=0, minute=0, second=0, microsecond=0))
    except (ValueError, OverflowError, OSError, RuntimeWarning):
        raise InputError(f"{text[:80]!r} is not a date or a time. {_FORMS}") from None
    if not -86_400 <= period.since < 2**33:
        raise InputError(f"{text!r} is not between 1970 and 2242. {_FORMS}")
    return period


def parse_start(when: When) -> float | None:
    """When a recording began, which cannot be in the future."""
    if when is None:
        return None
    began = parse_when(when).since
    # A minute allows for another device's clock.
    if began > time.time() + 60:
        raise InputError(
            f"{datetime.fromtimestamp(began):%Y-%m-%d %H:%M} is in the future, so no recording "
            'began then. Give its day too, as in "yesterday 14:00", or check the clock.'
        )
    return began


def is_plausible(seconds: float) -> bool:
    """A clock that was never set says 1904, 1970 or 2000. One in another zone may be a day on."""
    return calendar.timegm((2001, 1, 1, 0, 0, 0)) < seconds < time.time() + 86_400


def _parse(text: str, today: datetime) -> Period:
    if text == "now" or re.fullmatch(r"\d{10}(\.\d+)?", text):
        return _instant(time.time() if text == "now" else float(text))
    if ago := re.fullmatch(r"(\d+(?:[.,]\d+)?|an?) ?([a-z]+?)s? ago", text):
        count = 1 if ago[1].isalpha() else float(ago[1].replace(",", "."))
        for unit, seconds in _UNITS.items():
            if re.fullmatch(unit, ago[2]):
                return _instant(time.time() - count * seconds)
    if week := re.fullmatch(r"(this|last) week", text):
        return _days(today - timedelta(today.weekday() + 7 * (week[1] == "last")), 7)
    named = re.search(rf"\b(last )?({'|'.join([*_DAYS_AGO, *_WEEKDAYS])})\b,?", text)
    rest = text.replace(named[0], "").strip() if named else text
    if named:
        back = _DAYS_AGO.get(named[2])
        if back is None:
            back = (today.weekday() - _WEEKDAYS.index(named[2])) % 7 or 7 * bool(named[1])
        today -= timedelta(back)
    return _dated(rest, today) if rest or not named else _days(today, 1)


def _dated(text: str, day: datetime) -> Period:
    from dateutil import parser

    if re.fullmatch(r"(at )?\d{1,7}([.,]\d+)?", text) or len(text) > 80:
        raise ValueError(text)
    # dateutil reads "UTC+2" as POSIX does, with the opposite sign.
    text = re.sub(r" ?(utc|gmt) ?(?=[+-]\d)", " ", text).replace("noon", "12:00").upper()
    with warnings.catch_warnings():
        warnings.simplefilter("error", parser.UnknownTimezoneWarning)
        # Missing fields come from the default, so one that differs between two was not typed.
        first, second = (
            parser.parse(text, default=datetime(*default))
            for default in ((2004, 1, 1, 1), (2008, 3, 2, 2))
        )
        swapped = parser.parse(text, default=datetime(2004, 1, 1, 1), dayfirst=True)
    if swapped != first and not re.match(r"\d{4}", text):
        raise InputError(f"{text!r} could be {first:%B %d} or {swapped:%B %d}. {_FORMS}")
    typed = {f for f in ("year", "month", "day", "hour") if getattr(first, f) == getattr(second, f)}
    moment = first.replace(**{f: getattr(day, f) for f in ("year", "hour") if f not in typed})
    if not typed & {"year", "month", "day"}:
        moment = moment.replace(month=day.month, day=day.day)
    elif "month" not in typed or ("day" not in typed and "hour" in typed):
        raise ValueError(text)
    elif "year" not in typed and moment.date() > day.date():
        moment = moment.replace(year=day.year - 1)
    if "hour" not in typed:
        return _days(
            moment, 1 if "day" in typed else calendar.monthrange(*moment.timetuple()[:2])[1]
        )
    early, late = (moment.replace(fold=fold) for fold in (0, 1))
    if moment.tzinfo is None and early.timestamp() != late.timestamp():
        what = "came twice" if early.timestamp() < late.timestamp() else "was skipped"
        hint = early.astimezone().isoformat(" ", "minutes")
        raise InputError(
            f"{moment:%Y-%m-%d %H:%M} {what} as the clocks changed. Add its offset: {hint}."
        )
    return _instant(moment.timestamp())


def _instant(seconds: float) -> Period:
    return Period(seconds, seconds)


def _days(first: datetime, count: int) -> Period:
    """From midnight to midnight, which is not always 24 hours."""
    return Period(first.timestamp(), (first + timedelta(count)).timestamp())
