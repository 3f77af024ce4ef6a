"""What a board prints on a serial port, turned into chunks.

Boards also print boot text, are joined in the middle of a line, reset, and wrap their counters.
"""

import math
import re
from dataclasses import dataclass

import numpy as np

from egosense.sensors.chunks import GRAVITY, ImuChunk, Seconds
from egosense.sensors.clock import DeviceClock
from egosense.sensors.devices.choices import DeviceChoices
from egosense.sensors.devices.driver import DeviceError
from egosense.sensors.files import table
from egosense.sensors.imu import inference, units
from egosense.sensors.imu.columns import Axes, Layout, parse_columns, read_header
from egosense.sensors.imu.series import Readings
from egosense.sensors.imu.track import MAX_READING

MAX_LINE_BYTES = 1024
# How long to listen before working out units that were not stated.
_EVIDENCE_SECONDS = 1.0
_HEADER_PATIENCE_SECONDS = 4.0
# The Arduino plotter's form: "ax:0.1,ay:0.2,az:9.8".
_LABELLED = re.compile(r"([A-Za-z][\w ()/^\[\]]*?)\s*[:=]\s*([-+]?\d[\d.eE+-]*)")


@dataclass(frozen=True, slots=True)
class _Columns:
    width: int
    time: int | None
    time_unit: units.Unit | None
    accel: Axes
    gyro: Axes | None


class SerialLines:
    def __init__(self, choices: DeviceChoices, *, header: str = "") -> None:
        self._rate = choices.imu_rate
        self._given = units.parse_units(choices.imu_units)
        self._is_fixed = bool(choices.imu_columns)
        self._columns = (
            _columns(parse_columns(choices.imu_columns)) if choices.imu_columns else None
        )
        self.header = ""
        self.damaged_lines = 0
        self._unfinished = b""
        self._rows: list[list[float]] = []
        self._waiting_since: float | None = None
        self._scales: dict[units.Dimension, float] | None = None
        self._clock = DeviceClock()
        self._count = 0
        self._last_arrival: float | None = None
        self._read_line(header)

    def skip(self, data: bytes) -> None:
        """For what was waiting as the port opened: too old to use, but for a header."""
        self._split(data)
        self._rows.clear()
        self._waiting_since, self.damaged_lines = None, 0

    def feed(self, data: bytes, arrival: float) -> ImuChunk | None:
        self._split(data)
        if not self._rows:
            return None
        if self._waiting_since is None:
            self._waiting_since = arrival
        waited = arrival - self._waiting_since
        columns = self._columns
        rows = [row for row in self._rows if columns and _fits(row, columns)]
        if not columns or not rows:
            self.damaged_lines += len(self._rows) - 1 if self._count else 0
            self._rows = self._rows[-1:]
            if waited > _HEADER_PATIENCE_SECONDS:
                raise self._unknown_columns()
            return None
        if self._scales is None:
            self._scales = self._find_scales(np.array(rows), columns, waited)
            if self._scales is None:
                return None
        self.damaged_lines += len(self._rows) - len(rows)
        self._rows, self._waiting_since = [], None
        return self._chunk(np.array(rows), columns, self._scales, arrival, waited)

    def _split(self, data: bytes) -> None:
        *lines, rest = re.split(rb"[\r\n]", self._unfinished + data)
        self._unfinished = rest[: MAX_LINE_BYTES + 1]
        for line in filter(None, lines):
            if len(line) > MAX_LINE_BYTES:
                self.damaged_lines += 1
            else:
                self._read_line(line.decode(errors="replace").strip().replace("\0", ""))

    def _read_line(self, line: str) -> None:
        if len(pairs := _LABELLED.findall(line)) >= 3:
            names, cells = map(list, zip(*pairs, strict=True))
            self._read_header(",".join(names))
        else:
            separator = next((mark for mark in ";\t," if mark in line), None)
            cells = table.split(line.rstrip(separator), separator)
        numbers = [_number(cell) for cell in cells]
        if sum(map(math.isfinite, numbers)) >= 3:
            self._rows.append(numbers)
        elif not self._read_header(line) and self._scales and re.match(r"[-+\d]", line):
            self.damaged_lines += 1

    def _read_header(self, line: str) -> bool:
        if line == self.header or self._is_fixed:
            return line == self.header
        found = table.find_header([line], lambda cells: bool(_columns(read_header(cells))))
        columns = _columns(read_header(found.cells)) if found else None
        # A header whose start was lost would shift every column.
        if columns is None or (self.header and self.header.endswith(line[1:])):
            return False
        self.header, self._columns, self._scales = line, columns, None
        return True

    def _find_scales(
        self, rows: Readings, columns: _Columns, waited: float
    ) -> dict[units.Dimension, float] | None:
        time = self._given.get("time") or columns.time_unit
        accel = self._given.get("accel") or columns.accel.unit
        gyro = self._given.get("gyro") or (columns.gyro and columns.gyro.unit)
        needs_time = columns.time is not None and not self._rate and not time
        if needs_time or not accel or (columns.gyro and not gyro):
            if waited < _EVIDENCE_SECONDS or len(rows) < 3:
                return None
            times = np.linspace(0, waited, len(rows))
            readings = rows[:, columns.accel.columns]
            accel = accel or inference.accel_unit(times, readings)
            if accel is None:
                raise _unknown_unit("acceleration", "g/16384,deg/s/131 for raw counts, or g,deg/s")
            if columns.gyro and not gyro:
                turning = rows[:, columns.gyro.columns]
                gyro = inference.gyro_unit(times, readings * accel.scale, turning)
                gyro = gyro or inference.gyro_unit_by_convention(accel, turning)
                if gyro is None or accel.is_counts:
                    raise _unknown_unit("gyroscope", "deg/s, or rad/s")
            if needs_time:
                time = inference.time_unit_against(rows[:, columns.time], times)
        return {unit.dimension: unit.scale for unit in (time, accel, gyro) if unit}

    def _chunk(
        self,
        rows: Readings,
        columns: _Columns,
        scales: dict[units.Dimension, float],
        arrival: float,
        waited: float,
    ) -> ImuChunk | None:
        accel = rows[:, columns.accel.columns] * scales["accel"]
        gyro = rows[:, columns.gyro.columns] * scales["gyro"] if columns.gyro else None
        if not self._count and not 0.3 < np.median(np.linalg.norm(accel, axis=1)) / GRAVITY < 5:
            raise DeviceError(
                "The IMU's acceleration is far from gravity's. Send it with gravity included, "
                "and check its unit against the header or --imu-units."
            )
        times = self._clock.place(self._stamps(rows, columns, scales, arrival, waited), arrival)
        self._count, self._last_arrival = self._count + len(rows), arrival
        sound = (abs(accel if gyro is None else np.hstack([accel, gyro])) < MAX_READING).all(axis=1)
        self.damaged_lines += int((~sound).sum())
        if not sound.any():
            return None
        turning = None if gyro is None else gyro[sound].astype(np.float32)
        return ImuChunk(times[sound], accel[sound].astype(np.float32), turning)

    def _stamps(
        self,
        rows: Readings,
        columns: _Columns,
        scales: dict[units.Dimension, float],
        arrival: float,
        waited: float,
    ) -> Seconds:
        if self._rate:
            return (self._count + np.arange(len(rows))) / self._rate
        if columns.time is not None and "time" in scales:
            return rows[:, columns.time] * scales["time"]
        # With no clock on the board, lines are spread over the time in which they arrived.
        since = arrival - waited - 0.05 if self._last_arrival is None else self._last_arrival
        return np.linspace(max(since, arrival - 0.1 * len(rows)), arrival, len(rows) + 1)[1:]

    def _unknown_columns(self) -> DeviceError:
        seen = len(self._rows[-1])
        if self._columns:
            return DeviceError(
                f"The IMU sends {seen} values a line, but {self._columns.width} columns are named. "
                "Name each one with --imu-columns, using - for one to skip."
            )
        names = {3: "ax,ay,az", 4: "t,ax,ay,az", 6: "ax,ay,az,gx,gy,gz"}
        return DeviceError(
            "The IMU sends numbers but no header. Reset the board, or say what they hold, such as "
            f"--imu-columns {names.get(seen, 't,ax,ay,az,gx,gy,gz')} --imu-units g,deg/s."
        )


def _columns(layout: Layout) -> _Columns | None:
    kinds = {axes.quantity: axes for axes in reversed(layout.axes)}
    accel = kinds.get("total") or kinds.get("accel") or kinds.get("linear")
    if accel is None or layout.incomplete:
        return None
    time = layout.times[0] if layout.times else None
    column, unit = (time.column, time.unit) if time else (None, None)
    return _Columns(layout.width, column, unit, accel, kinds.get("gyro"))


def _fits(row: list[float], columns: _Columns) -> bool:
    used = [*columns.accel.columns, *(columns.gyro.columns if columns.gyro else ())]
    used += [] if columns.time is None else [columns.time]
    return len(row) == columns.width and all(abs(row[column]) < 1e19 for column in used)


def _number(cell: str) -> float:
    try:
        return table.parse_number(cell, decimal_comma=True)
    except ValueError:
        return math.nan


def _unknown_unit(what: str, example: str) -> DeviceError:
    return DeviceError(
        f"Cannot tell the unit of the IMU's {what}. Put it in the header, or give --imu-units "
        f"{example}."
    )
