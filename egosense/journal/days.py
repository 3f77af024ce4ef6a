"""The journal's one clock, cut into days. With no zone, they are this machine's."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import date, timedelta, tzinfo

from msgspec import structs

from egosense.journal.records import Entry, Period, id_of, place_of, utc_text
from egosense.journal.spans import TOUCHING_SECONDS
from egosense.journal.times import day_of, midnight
from egosense.library.records import Place
from egosense.runtime.windows.schedule import Span


def by_day(since: float, until: float, zone: tzinfo | None) -> Iterator[tuple[date, float, float]]:
    """The part of a period that lies in each day."""
    day = day_of(since, zone)
    while (end := midnight(day + timedelta(1), zone)) < until - TOUCHING_SECONDS:
        yield day, since, end
        day, since = day_of(end, zone), end
    yield day, since, until


def spans_by_day(spans: Iterable[Span], zone: tzinfo | None) -> dict[date, list[Span]]:
    days = defaultdict(list)
    for span in spans:
        for day, since, until in by_day(*span, zone):
            days[day].append((since, until))
    return dict(days)


def whole_days(period: Period, zone: tzinfo | None) -> Period:
    since, until = period
    if math.isfinite(since):
        since = midnight(day_of(since, zone), zone)
    if math.isfinite(until):
        until = midnight(day_of(until - TOUCHING_SECONDS, zone) + timedelta(1), zone)
    return Period(since, until)


def cut_at_midnight(entries: Iterable[Entry], zone: tzinfo | None) -> list[Entry]:
    parts = []
    for entry in entries:
        place, zero = place_of(entry.id), entry.began - entry.start
        days = list(by_day(*entry.period, zone))
        if len(days) == 1:
            parts.append(entry)
            continue
        for _, since, until in days:
            start, end = round(since - zero, 3), round(until - zero, 3)
            key = entry.id.replace(id_of(place), id_of(Place(place.recording, start, end)))
            parts.append(structs.replace(entry, id=key, start=start, end=end, utc=utc_text(since)))
    return sorted(parts, key=lambda entry: entry.utc)
