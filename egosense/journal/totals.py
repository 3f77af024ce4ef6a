"""Each day in figures: the time that was recorded, how it was spent, and its steps."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import date, timedelta, tzinfo
from time import time

import numpy as np
from msgspec import Struct

from egosense.journal import spans
from egosense.journal.days import by_day, spans_by_day
from egosense.journal.records import ADDED, Entry, Period
from egosense.journal.steps import Movement
from egosense.journal.store import Block, JournalStore
from egosense.journal.times import midnight
from egosense.reports.listing import track_order
from egosense.runtime.tracks import BODY
from egosense.runtime.windows.schedule import Span
from egosense.wording import duration

# A device is not worn if no axis varies by more than 13 mg in any minute of half an hour.
UNWORN_DEVIATION, UNWORN_SECONDS = 0.13, 1800.0
MOST_TOLD = 5


class Day(Struct, tag="day", frozen=True):
    """Times are in seconds. What several devices recorded at once counts once."""

    date: date
    recorded: float
    # The rest of the day, or of the part that was asked for, up to now.
    unrecorded: float
    # The part of `recorded` in which the IMU lay still.
    unworn: float
    # None for a day with no IMU.
    steps: int | None
    # By track and activity, the longest first.
    totals: dict[str, dict[str, float]]
    # The part of `recorded` for which there is only the user's word.
    added: float = 0.0


class Revision(Struct, tag="revision", frozen=True):
    """How the diary changed when it was worked out again."""

    message: str
    # The seconds that each activity gained or lost, the largest change first.
    changes: dict[str, float]

    def after(self, message: str) -> str:
        return f"{message} In the diary: {self.message if self.changes else 'no change.'}".strip()


def revision(before: Sequence[Entry], after: Sequence[Entry]) -> Revision:
    gains: dict[str, float] = defaultdict(float)
    for sign, entries in ((-1, before), (1, after)):
        for entry in entries:
            gains[entry.activity] += sign * (entry.end - entry.start)
    ranked = sorted(gains.items(), key=lambda pair: -abs(pair[1]))
    changes = {name: round(gain, 3) for name, gain in ranked if abs(gain) >= 0.05}
    told = [f"{name} {'+-'[gain < 0]}{duration(abs(gain))}" for name, gain in changes.items()]
    told[MOST_TOLD:] = [f"{len(told) - MOST_TOLD} more"] * (len(told) > MOST_TOLD)
    return Revision(f"{', '.join(told) or 'Nothing changed'}.", changes)


def totals(
    store: JournalStore, entries: Sequence[Entry], period: Period, zone: tzinfo | None
) -> list[Day]:
    """The days on which something was recorded."""
    blocks = store.blocks(Period(period.since - UNWORN_SECONDS, period.until + UNWORN_SECONDS))
    recorded = spans_by_day(recorded_in(blocks, entries, period), zone)
    movements = store.movements(blocks)
    unworn = spans_by_day(spans.within(unworn_in(blocks, movements), [period]), zone)
    steps, named = _steps(blocks, movements, period, zone), defaultdict(list)
    for entry in entries:
        for day, *span in by_day(*entry.period, zone):
            named[day].append((entry.track, entry.activity, Period(*span)))
    added = spans_by_day((entry.period for entry in entries if entry.source == ADDED), zone)
    confirmed = [entry.period for entry in entries if entry.confirmed and entry.track == BODY]
    days = []
    for day, own in recorded.items():
        since = max(midnight(day, zone), period.since)
        until = min(midnight(day + timedelta(1), zone), period.until, time())
        rest = spans.without([(since, until)] * (since < until), own)
        idle = unworn.get(day, [])
        seconds = spans.seconds_in(own), spans.seconds_in(rest), spans.seconds_in(idle)
        spent = time_spent(named[day], spans.without(idle, confirmed))
        days.append(Day(day, *seconds, steps.get(day), spent, spans.seconds_in(added.get(day, []))))
    return days


def recorded_in(blocks: Sequence[Block], entries: Sequence[Entry], period: Period) -> list[Span]:
    """With the entries, which may outlast their blocks."""
    return spans.within([*(b.period for b in blocks), *(e.period for e in entries)], [period])


def unworn_in(blocks: Sequence[Block], movements: Mapping[int, Movement]) -> list[Span]:
    """Where an IMU lay still for long, and no other device was recording."""
    by_recording, still = defaultdict(list), defaultdict(list)
    for block in blocks:
        by_recording[block.recording].append(block.period)
        if block.id in movements and movements[block.id].deviation < UNWORN_DEVIATION:
            still[block.recording].append(block.period)
    unworn, worn = [], []
    for recording, periods in by_recording.items():
        own = [(a, b) for a, b in spans.union(still[recording]) if b - a >= UNWORN_SECONDS]
        unworn += own
        worn += spans.without(periods, own)
    return spans.without(unworn, worn)


def time_spent(
    named: Sequence[tuple[str, str, Span]], unworn: Sequence[Span]
) -> dict[str, dict[str, float]]:
    """From (track, activity, span). A track counts each second once, for its shortest span there.

    So a knock keeps its second within a talk. An unworn device says nothing about the body.
    """
    spent: dict[str, dict[str, float]] = {}
    for track in sorted({track for track, _, _ in named}, key=track_order):
        own = [(activity, span) for each, activity, span in named if each == track]
        own.sort(key=lambda pair: pair[1][0] - pair[1][1])
        layers = [*own, *((None, span) for span in unworn if track == BODY)]
        edges = np.unique([span for _, span in layers])
        owners = np.full(len(edges) - 1, -1)
        for number, (_, span) in enumerate(layers):
            owners[slice(*np.searchsorted(edges, span))] = number
        lengths = np.bincount(owners + 1, np.diff(edges), len(layers) + 1)[1:]
        seconds: dict[str, float] = defaultdict(float)
        for (activity, _), length in zip(own, lengths.tolist(), strict=False):
            seconds[activity] += length
        ranked = sorted(seconds.items(), key=lambda pair: -pair[1])
        if kept := {activity: round(total, 3) for activity, total in ranked if total}:
            spent[track] = kept
    return spent


def _steps(
    blocks: Sequence[Block], movements: Mapping[int, Movement], period: Period, zone: tzinfo | None
) -> dict[date, int]:
    """Where two IMUs were worn at once, each minute goes by the one that counted more."""
    walks = defaultdict(list)
    for block in (block for block in blocks if block.id in movements):
        times = block.zero + movements[block.id].step_times
        for span in spans.within([block.period], [period]):
            for day, since, until in by_day(*span, zone):
                walks[day].append((since, until, times[(times >= since) & (times < until)]))
    counts = {}
    for day, parts in walks.items():
        counted, counts[day] = np.empty((0, 2)), 0
        walked = (part for part in parts if len(part[2]))
        for since, until, times in sorted(walked, key=lambda p: len(p[2]) / (p[0] - p[1])):
            near = counted[(counted[:, 0] < until) & (counted[:, 1] > since)]
            is_counted = (times[:, None] >= near[:, 0]) & (times[:, None] < near[:, 1])
            counts[day] += int((~is_counted.any(axis=1)).sum())
            counted = np.vstack([counted, (since, until)])
    return counts
