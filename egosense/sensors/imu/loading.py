"""A sheet's rows, put on a clock in seconds and sorted into one series for each quantity."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from itertools import chain, pairwise
from typing import get_args

import numpy as np

from egosense.errors import InputError
from egosense.sensors.began import UNDATED, Began, in_name, in_text, is_plausible, surest
from egosense.sensors.chunks import Seconds
from egosense.sensors.imu import inference, units
from egosense.sensors.imu.apps import App
from egosense.sensors.imu.columns import Axes, Quantity, TimeColumn, quantity_named
from egosense.sensors.imu.dates import CLOCK_TIME, LocalClock, clock_seconds, is_local_date
from egosense.sensors.imu.preamble import stated_start
from egosense.sensors.imu.series import Readings, Series, usual_step
from egosense.sensors.imu.sheet import Converter, Sheet
from egosense.sensors.imu.units import Unit
from egosense.text import counted

# Successive rows of a sheet: the numbers of each column, by its index.
Block = dict[int, Readings]

_QUANTITIES: tuple[Quantity, ...] = get_args(Quantity)
_DAY_SECONDS = _LONGEST_VIDEO_SECONDS = 24 * 3600

# A step back in time is judged by this many rows on each side.
_CONTEXT_ROWS = 5


@dataclass
class Loaded:
    series: dict[Axes, Series]
    # For `ImuTrack`.
    epoch: Began = UNDATED
    understood: list[str] = field(default_factory=list)
    assumed: list[str] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class _Clock:
    time: TimeColumn
    # For a column of dates or times of day. None for plain numbers.
    convert: Converter | None
    unit: Unit
    is_guessed: bool
    is_local: bool = False

    def seconds(self, block: Block) -> Seconds:
        return block[self.time.column] * self.unit.scale


def offered_axes(sheet: Sheet) -> list[Axes]:
    """Where a column names each row's sensor, x, y and z stand for each sensor that it names."""
    selector = sheet.layout.selector
    cells = {row[selector] for row in sheet.sample if selector is not None and selector < len(row)}
    named = set(map(quantity_named, cells))
    kinds = [kind for kind in _QUANTITIES if kind in named and kind != "other"]
    if not kinds:
        return list(sheet.layout.axes)
    axes = sheet.layout.axes[0]
    return [replace(axes, name=f"{axes.name} ({kind} rows)", quantity=kind) for kind in kinds]


def load(sheet: Sheet, app: App, *, rate: float | None, time_unit: Unit | None) -> Loaded:
    """`rate` and `time_unit` are the user's. With a rate, rows are counted and times ignored."""
    clock = None if rate else _choose_clock(sheet, app, time_unit)
    loaded = Loaded({axes: Series() for axes in offered_axes(sheet)})
    selector = None if list(loaded.series) == list(sheet.layout.axes) else sheet.layout.selector
    name, restarts = sheet.file.name, Restarts()
    local = LocalClock() if clock and clock.is_local else None
    if clock:
        how = "inferred" if clock.is_guessed else "stated"
        loaded.understood.append(f"time in {name}: {clock.time.name}, {clock.unit.name} ({how})")
    else:
        source = "--imu-rate" if rate else f"the {sheet.rate:g} Hz stated above the table"
        loaded.understood.append(f"time in {name}: counted at {source}")
        if not rate and sheet.layout.times:
            unread = sheet.layout.times[0].name
            loaded.assumed.append(f"{unread!r} could not be read, so rows were counted at {source}")
        rate = rate or sheet.rate

    rows_seen, left_out = dict.fromkeys(loaded.series, 0), 0
    blocks = _blocks(sheet, loaded.series, clock, selector)
    if clock and local:
        column = clock.time.column
        blocks = (block | {column: local.to_utc(block[column])} for block in blocks)
    for block, following in pairwise(chain(blocks, [{}])):
        if clock:
            stamps = clock.seconds(block)
            if app.on_video_clock:
                stamps[~((stamps >= 0) & (stamps < _LONGEST_VIDEO_SECONDS))] = np.nan
            else:
                later = clock.seconds(following) if following else np.empty(0)
                stamps = app.with_pauses(restarts.unwrap(stamps, later))
        # With a selector, each row holds one sensor, which may be one that is of no use here.
        kinds = None if selector is None else block[selector]
        is_used = np.zeros(len(next(iter(block.values()))), bool)
        if kinds is not None:
            is_used = kinds == _QUANTITIES.index("other")
        for axes, series in loaded.series.items():
            own = slice(None) if kinds is None else kinds == _QUANTITIES.index(axes.quantity)
            values = _values(block, axes)[own]
            times = (rows_seen[axes] + np.arange(len(values))) / rate if rate else stamps[own]
            is_used[own] |= series.add(times, values)
            rows_seen[axes] += len(values)
        left_out += int((~is_used).sum())

    left_out += max(series.finish().strays for series in loaded.series.values())
    for count, noun, note in (
        (restarts.count, "time", "the clock in {name} restarts {count}; joined up"),
        (left_out, "row", "left out {count} of {name} with a bad time or value"),
        (restarts.steps_back, "time", "time steps back {count} in {name}; sorted"),
    ):
        if count:
            loaded.assumed.append(note.format(name=name, count=counted(count, noun)))
    loaded.epoch = _epoch(sheet, app, clock)
    return loaded


def _epoch(sheet: Sheet, app: App, clock: _Clock | None) -> Began:
    """When the series' clock read zero, by the first row that has a time."""
    row, reading = sheet.sample[0], 0.0
    if clock:
        rows = [row for row in sheet.sample if clock.time.column < len(row)]
        stamps = sheet.sampled(clock.time.column, clock.convert or sheet.number) * clock.unit.scale
        if not np.isfinite(stamps).any():
            return UNDATED
        stamps = LocalClock().to_utc(stamps) if clock.is_local else stamps
        first = int(np.isfinite(stamps).argmax())
        row, reading = rows[first], float(stamps[first])
    stated = stated_start(sheet.preamble)
    began = surest(_row_time(sheet, row, surest(stated, in_name(sheet.file.path))), stated)
    return app.epoch if began == UNDATED else began.shifted(-reading)


def _row_time(sheet: Sheet, row: list[str], around: Began) -> Began:
    """A time of day takes its date from another column, or else from `around`."""
    cells = {time.name: row[time.column] for time in sheet.layout.times if time.column < len(row)}
    hour = next((cell for cell in cells.values() if re.match(r"\d\d?:\d\d:", cell)), "")
    numbers, dates = [], []
    for name, cell in cells.items():
        basis = f"its column {name!r}"
        try:
            number = sheet.number(cell)
        except ValueError:
            dates.append(in_text(f"{cell} {hour}".strip(), basis))
        else:
            scaled = (number * unit.scale for unit in inference.TIME_UNITS)
            numbers += [Began(time, "exact", basis) for time in scaled if is_plausible(time)]
    if hour and around.certainty == "day":
        dates.append(
            in_text(f"{datetime.fromtimestamp(around.time):%Y-%m-%d} {hour}", around.basis)
        )
    date = surest(*dates)
    # A counter from another year than 1970 can pass for Unix time, but not beside a date.
    unix = (one for one in numbers if not date.is_known or abs(one.time - date.time) < _DAY_SECONDS)
    return surest(*unix, date)


def _blocks(
    sheet: Sheet, wanted: Iterable[Axes], clock: _Clock | None, selector: int | None
) -> Iterator[Block]:
    special: dict[int, Converter] = {} if selector is None else {selector: _quantity_code}
    if clock and clock.convert:
        special[clock.time.column] = clock.convert
    used = {*special, clock.time.column} if clock else set(special)
    for axes in wanted:
        used.update(axes.columns, axes.attitude.columns if axes.attitude else ())
    columns = sorted(used)
    return (dict(zip(columns, rows.T, strict=True)) for rows in sheet.blocks(columns, special))


def _values(block: Block, axes: Axes) -> Readings:
    values = np.column_stack([block[column] for column in axes.columns])
    if axes.attitude and axes.unit:
        rotations = np.column_stack([block[column] for column in axes.attitude.columns])
        return axes.attitude.with_gravity(axes.name, axes.unit.in_si(values), rotations)
    return values


def _choose_clock(sheet: Sheet, app: App, given: Unit | None) -> _Clock | None:
    """None where the rows are to be counted at the rate that the sheet states."""
    clocks = [clock for time in sheet.layout.times if (clock := _clock(sheet, time, app, given))]
    if clocks:
        return max(clocks, key=lambda clock: _preference(sheet, clock))
    if sheet.rate:
        return None
    if not sheet.layout.times:
        raise InputError(
            f"{sheet.file} has no time column. Give its samples a second with --imu-rate HZ."
        )
    raise InputError(
        f"Cannot tell the unit of the times in {sheet.file} ({sheet.layout.times[0].name!r}), "
        "or they are not plain numbers that advance. Give it with --imu-units (s, ms, us or ns), "
        "or give the samples a second with --imu-rate HZ."
    )


def _clock(sheet: Sheet, time: TimeColumn, app: App, given: Unit | None) -> _Clock | None:
    stamps = sheet.sampled(time.column, sheet.number)
    if usual_step(stamps) and not _is_interval_column(stamps):
        stated = given or app.units.get("time") or time.unit
        unit = stated or inference.time_unit(stamps)
        return _Clock(time, None, unit, not stated) if unit else None
    dates = (CLOCK_TIME.match(row[time.column]) for row in sheet.sample if time.column < len(row))
    if first := next(filter(None, dates), None):
        convert = partial(clock_seconds, first_date=first["other_date"])
        if usual_step(sheet.sampled(time.column, convert)):
            return _Clock(time, convert, units.SECONDS, False, is_local_date(first))
    # Times may be empty for as far as the sample goes.
    if app.on_video_clock and time.unit:
        return _Clock(time, None, time.unit, False)
    return None


def _is_interval_column(stamps: Seconds) -> bool:
    """A column of the time since the previous row has a few values, which go up and down."""
    steps = np.diff(stamps)
    return bool(min(np.sum(steps < 0), np.sum(steps > 0)) > len(np.unique(stamps)))


def _preference(sheet: Sheet, clock: _Clock) -> tuple[float, bool, float]:
    """The finest clock wins, then numbers, then the largest: files share the time since 1970."""
    stamps = sheet.sampled(clock.time.column, clock.convert or sheet.number)
    stamps = stamps[np.isfinite(stamps)]
    if not len(stamps):
        return 0, False, 0
    fineness = round(4 * len(np.unique(stamps)) / len(sheet.sample))
    return fineness, clock.convert is None, float(np.median(stamps)) * clock.unit.scale


def _quantity_code(cell: str) -> float:
    return _QUANTITIES.index(quantity_named(cell) or "other")


class Restarts:
    """Keeps time rising where a device's clock went back to its beginning: a reset or a wrap.

    Any other step back is a row out of order, which sorting puts right.
    """

    def __init__(self) -> None:
        self._first: float | None = None
        self._before: Seconds = np.empty(0)
        self._shift = 0.0
        self.count = self.steps_back = 0

    def unwrap(self, times: Seconds, following: Seconds) -> Seconds:
        """One block's times, shifted past each restart. `following` are the next block's."""
        known = np.flatnonzero(np.isfinite(times))
        own = np.concatenate([self._before, times[known]])
        stamps = np.concatenate([own, following[np.isfinite(following)][:_CONTEXT_ROWS]])
        if len(own) and self._first is None:
            self._first = float(np.median(own[:_CONTEXT_ROWS]))
        shifted = times + self._shift
        for row in (np.flatnonzero(np.diff(own) < -1) + 1).tolist():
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
        self._before = own[-_CONTEXT_ROWS:]
        return shifted

    def _step_if_restart(self, stamps: Seconds, row: int) -> float | None:
        """The usual step, if time runs steadily around this row and is back at its beginning."""
        before = np.diff(stamps[max(0, row - _CONTEXT_ROWS) : row])
        after = np.diff(stamps[row : row + _CONTEXT_ROWS])
        steps = np.concatenate([before, after])
        steady = len(steps) >= _CONTEXT_ROWS and ((steps >= 0) & (steps <= 1)).all()
        is_back = self._first is not None and stamps[row] < self._first + 1
        return float(steps.mean()) if steady and is_back else None
