"""The diary as text, and as CSV, iCalendar and HTML. With no zone, days are this machine's."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from datetime import date, datetime, timedelta, timezone, tzinfo
from functools import partial
from pathlib import Path
from typing import NamedTuple

from egosense.errors import InputError
from egosense.journal.days import cut_at_midnight
from egosense.journal.episodes import Episode
from egosense.journal.records import ADDED, LIVE, Entry
from egosense.journal.times import day_of
from egosense.journal.totals import Day
from egosense.overwriting import check_replaceable, replace_text
from egosense.reports.listing import Line, listing, time_spent
from egosense.reports.page import Row, Section, page
from egosense.sensors.table import csv_text
from egosense.text import counted
from egosense.wording import clock, duration, one_line

COLUMNS = ("date", "time", "activity", "duration", "source", "start", "end", "utc", "id", "track")


def diary_lines(entries: Sequence[Entry], zone: tzinfo | None = None) -> Iterator[str]:
    """Each day with its totals, then the totals of each week that has several of the days."""
    weeks: dict[date, list[list[Line]]] = defaultdict(list)
    for day, own in _by_day(entries, zone).items():
        lines = [
            Line(_time_of_day(e.began, zone), e.activity, e.end - e.start, _where(e), e.track)
            for e in own
        ]
        weeks[day - timedelta(day.weekday())].append(lines)
        yield from (_day_name(day), *listing(lines), "  In all:", *time_spent(lines), "")
    for monday, days in weeks.items():
        if len(days) > 1:
            spent = time_spent([line for lines in days for line in lines])
            yield from (f"The week from {_day_name(monday)}", *spent, "")


def episode_lines(episodes: Sequence[Episode], zone: tzinfo | None = None) -> Iterator[str]:
    """With a line for each minute or more between them."""
    days: dict[date, list[Line]] = defaultdict(list)
    ended = 0.0
    for episode in episodes:
        began = datetime.fromisoformat(episode.utc).timestamp()
        if (lines := days[day_of(began, zone)]) and began - ended >= 60:
            lines.append(Line(_time_of_day(ended, zone), "(not recorded)", began - ended))
        lines.append(Line(_time_of_day(began, zone), episode.title, episode.seconds, episode.id))
        ended = began + episode.seconds
    for day, lines in days.items():
        yield from (_day_name(day), *listing(lines), "")


def total_lines(days: Sequence[Day]) -> Iterator[str]:
    for day in days:
        figures = f"{duration(day.recorded)} recorded"
        figures += f", of which {duration(day.unworn)} not worn" * bool(day.unworn)
        figures += f", of which {duration(day.added)} only added" * bool(day.added)
        figures += f"; {duration(day.unrecorded)} not recorded"
        figures += "" if day.steps is None else f"; {counted(day.steps, 'step')}"
        lines = [
            Line(track if rank == 0 else "", activity, seconds)
            for track, own in day.totals.items()
            for rank, (activity, seconds) in enumerate(own.items())
        ]
        yield from (_day_name(day.date), f"  {figures}", *listing(lines), "")


def as_csv(entries: Sequence[Entry], zone: tzinfo | None) -> str:
    rows = [
        (
            *f"{datetime.fromtimestamp(entry.began, zone):%Y-%m-%d %H:%M:%S}".split(),
            entry.activity,
            round(entry.end - entry.start, 3),
            *(entry.source, entry.start, entry.end, entry.utc, entry.id, entry.track),
        )
        for entry in cut_at_midnight(entries, zone)
    ]
    return csv_text([COLUMNS, *rows])


def as_calendar(entries: Sequence[Entry], _zone: tzinfo | None) -> str:
    from icalendar import Calendar, Event

    calendar = Calendar(version="2.0", prodid="-//egosense//diary//EN")
    for entry in entries:
        start = datetime.fromtimestamp(int(entry.began), timezone.utc)
        event = Event()
        for name, value in {
            "uid": f"{entry.id}@egosense",
            "dtstamp": start,
            "dtstart": start,
            "dtend": start + timedelta(seconds=max(round(entry.end - entry.start), 1)),
            "summary": entry.activity,
            "description": one_line(_where(entry)),
            # So that a shared calendar shows neither the entry nor a busy time.
            "class": "PRIVATE",
            "transp": "TRANSPARENT",
        }.items():
            event.add(name, value)
        calendar.add_component(event)
    return calendar.to_ical().decode()


def as_html(entries: Sequence[Entry], zone: tzinfo | None) -> str:
    sections = []
    for day, own in _by_day(entries, zone).items():
        rows = [Row(e.activity, *e.period, _where(e), track=e.track) for e in own]
        span = rows[0].start, max(row.end for row in rows)
        sections.append(Section(_day_name(day), *span, partial(_time_of_day, zone=zone), rows))
    return page("Diary", counted(len(sections), "day"), sections)


class Format(NamedTuple):
    render: Callable[[Sequence[Entry], tzinfo | None], str]
    media_type: str


FORMATS = {
    "csv": Format(as_csv, "text/csv"),
    "ics": Format(as_calendar, "text/calendar"),
    "html": Format(as_html, "text/html"),
}


def check_export(path: Path, *, force: bool) -> Format:
    if (chosen := FORMATS.get(path.suffix.lower().lstrip("."))) is None:
        raise InputError(f"{path} has no known format. End it in .csv, .ics or .html.")
    check_replaceable(path, force=force)
    return chosen


def export(entries: Sequence[Entry], path: Path, *, zone: tzinfo | None, force: bool) -> None:
    text = check_export(path, force=force).render(entries, zone)
    try:
        replace_text(path, text, private=True)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Give another place.") from error


def _by_day(entries: Sequence[Entry], zone: tzinfo | None) -> dict[date, list[Entry]]:
    days = defaultdict(list)
    for entry in cut_at_midnight(entries, zone):
        days[day_of(entry.began, zone)].append(entry)
    return days


def _day_name(day: date) -> str:
    return f"{day:%A} {day.day} {day:%B %Y}"


def _time_of_day(seconds: float, zone: tzinfo | None) -> str:
    return f"{datetime.fromtimestamp(seconds, zone):%H:%M:%S}"


def _where(entry: Entry) -> str:
    return "" if entry.source in (LIVE, ADDED) else f"{entry.source} at {clock(entry.start)}"
