"""What a board prints on a serial port, given units and times and turned into chunks.

Boards also print boot text, are joined in the middle of a line, reset, and wrap their counters.
"""

import math
import re

import numpy as np

from egosense.sensors import table
from egosense.sensors.chunks import GRAVITY, ImuChunk, Seconds
from egosense.sensors.clock import DeviceClock
from egosense.sensors.devices.choices import DeviceChoices
from egosense.sensors.devices.driver import DeviceError
from egosense.sensors.imu import inference, units
from egosense.sensors.imu.columns import (
    Axes,
    ColumnLayout,
    likely_columns,
    parse_columns,
    read_header,
)
from egosense.sensors.imu.dialects import NAMED_VALUE
from egosense.sensors.imu.series import Readings
from egosense.sensors.imu.sheet import number_or_nan
from egosense.sensors.imu.track import MAX_READING

# How long to listen before working out units that were not stated.
_EVIDENCE_SECONDS = 1.0
# Units of time differ by factors of 1,000, so less evidence tells them apart.
_TIME_EVIDENCE_SECONDS = 0.2
MAX_LINE_BYTES = 1024
_HEADER_PATIENCE_SECONDS = 4.0


def acceleration_in(layout: ColumnLayout) -> Axes | None:
    """None where these columns do not describe an IMU."""
    kinds = {axes.quantity: axes for axes in reversed(layout.axes)}
    accel = kinds.get("total") or kinds.get("accel") or kinds.get("linear")
    return None if layout.incomplete else accel


class RowDecoder:
    """Gives units and times to the rows of numbers under one header."""

    def __init__(self, layout: ColumnLayout, accel: Axes, choices: DeviceChoices) -> None:
        self.width = layout.width
        self.count = 0
        self._rate = choices.imu_rate
        self._time = None if self._rate else next(iter(layout.times), None)
        self._accel = accel
        self._gyro = next((axes for axes in layout.axes if axes.quantity == "gyro"), None)
        stated = (part.unit for part in (self._time, accel, self._gyro) if part)
        self._units = {unit.dimension: unit for unit in stated if unit}
        self._units |= units.parse_units(choices.imu_units)
        # The rows that had arrived before the wait began, whose timing is unknown.
        self._first_rows = 0
        self._clock = DeviceClock()
        self._last_arrival: float | None = None

    def fits(self, row: list[float]) -> bool:
        if len(row) != self.width:
            return False
        axes = (*self._accel.columns, *(self._gyro.columns if self._gyro else ()))
        used = (*axes, self._time.column) if self._time else axes
        return all(abs(row[column]) < 1e19 for column in used)

    def is_ready(self, rows: Readings, waited: float) -> bool:
        """Whether the units are known, or can be told from these first `waited` seconds."""
        needed = {"accel": self._accel, "gyro": self._gyro, "time": self._time}
        unknown = {name for name, part in needed.items() if part} - self._units.keys()
        if self.count or not unknown:
            return True
        if not waited:
            self._first_rows = len(rows)
        least = _TIME_EVIDENCE_SECONDS if unknown == {"time"} else _EVIDENCE_SECONDS
        if waited < least or (since := len(rows) - self._first_rows) < 2:
            return False
        self._infer_units(rows, np.arange(len(rows)) * waited / since)
        return unknown <= self._units.keys() or waited >= _EVIDENCE_SECONDS

    def decode(self, rows: Readings, arrival: float, waited: float) -> ImuChunk | None:
        """Leaves out a row with an impossible reading."""
        values = self._scaled(rows, self._accel)
        if not self.count and not 0.3 < np.median(np.linalg.norm(values, axis=1)) / GRAVITY < 5:
            raise DeviceError(
                "The IMU's acceleration is far from gravity's. Send it with gravity included, "
                "and check its unit against the header or --imu-units."
            )
        if self._gyro:
            values = np.hstack([values, self._scaled(rows, self._gyro)])
        times = self._clock.place(self._stamps(rows, arrival, waited), arrival)
        self.count, self._last_arrival = self.count + len(rows), arrival
        valid = (abs(values) < MAX_READING).all(axis=1)
        if not valid.any():
            return None
        kept = values[valid].astype(np.float32)
        return ImuChunk(times[valid], kept[:, :3], kept[:, 3:] if self._gyro else None)

    def _scaled(self, rows: Readings, axes: Axes) -> Readings:
        return self._units[axes.dimension].in_si(rows[:, axes.columns])

    def _infer_units(self, rows: Readings, times: Seconds) -> None:
        accel = self._units.get("accel") or inference.accel_unit(
            times, rows[:, self._accel.columns]
        )
        if accel is None:
            raise _unknown_unit("acceleration", "g,deg/s, or g/16384,deg/s/131 for raw counts")
        self._units["accel"] = accel
        if self._gyro and "gyro" not in self._units:
            turning = rows[:, self._gyro.columns]
            gyro = inference.gyro_unit(times, self._scaled(rows, self._accel), turning)
            gyro = gyro or inference.gyro_unit_by_convention(accel, turning)
            if gyro is None or accel.is_counts:
                raise _unknown_unit("gyroscope", "deg/s, or rad/s")
            self._units["gyro"] = gyro
        if self._time and (time := inference.time_unit_against(rows[:, self._time.column], times)):
            self._units.setdefault("time", time)

    def _stamps(self, rows: Readings, arrival: float, waited: float) -> Seconds:
        if self._rate:
            return (self.count + np.arange(len(rows))) / self._rate
        if self._time and "time" in self._units:
            return rows[:, self._time.column] * self._units["time"].scale
        # With no clock on the board, lines are spread over the time in which they arrived.
        since = arrival - waited - 0.05 if self._last_arrival is None else self._last_arrival
        return np.linspace(max(since, arrival - 0.1 * len(rows)), arrival, len(rows) + 1)[1:]


def _unknown_unit(what: str, example: str) -> DeviceError:
    return DeviceError(
        f"Cannot tell the unit of the IMU's {what}. Put it in the header, or give --imu-units "
        f"{example}."
    )


class SerialLines:
    def __init__(self, choices: DeviceChoices, *, header: str = "") -> None:
        self._choices = choices
        self.header = ""
        self.damaged_lines = 0
        self._decoder: RowDecoder | None = None
        self._unfinished = b""
        self._labels: list[str] = []
        self._rows: list[list[float]] = []
        self._waiting_since: float | None = None
        if choices.imu_columns:
            self._use(parse_columns(choices.imu_columns))
        self._read_header(header)

    def skip(self, data: bytes) -> None:
        """For what was waiting as the port opened: too old to use, but for a header."""
        self._split(data)
        self._rows.clear()

    def feed(self, data: bytes, arrival: float) -> ImuChunk | None:
        self._split(data)
        if not self._rows:
            return None
        if self._waiting_since is None:
            self._waiting_since = arrival
        decoder, waited = self._decoder, arrival - self._waiting_since
        rows = np.array([row for row in self._rows if decoder and decoder.fits(row)])
        if not decoder or not len(rows):
            if waited > _HEADER_PATIENCE_SECONDS:
                raise self._unknown_columns(len(self._rows[-1]))
            self._count_damage(len(self._rows))
            self._rows = []
            return None
        if not decoder.is_ready(rows, waited):
            return None
        chunk = decoder.decode(rows, arrival, waited)
        self._count_damage(len(self._rows) - (len(chunk.times) if chunk else 0))
        self._rows, self._waiting_since = [], None
        return chunk

    def _split(self, data: bytes) -> None:
        *lines, rest = re.split(rb"[\r\n]", self._unfinished + data)
        self._unfinished = rest[: MAX_LINE_BYTES + 1]
        for line in filter(None, lines):
            if len(line) > MAX_LINE_BYTES:
                self._count_damage(1)
            else:
                self._read_line(line.decode(errors="replace").strip().replace("\0", ""))

    def _read_line(self, line: str) -> None:
        if len(pairs := NAMED_VALUE.findall(line)) >= 3:
            names, cells = map(list, zip(*pairs, strict=True))
            # Some sketches print each sensor on a line of its own, and only one kind can be used.
            self._labels = self._labels or names
            if not self._read_header(",".join(names)) and names != self._labels:
                return
        else:
            separator = next((mark for mark in ";\t," if mark in line), None)
            cells = table.split(line.rstrip(separator), separator)
        numbers = [number_or_nan(cell) for cell in cells]
        if sum(map(math.isfinite, numbers)) >= 3:
            self._rows.append(numbers)
        elif not self._read_header(line) and re.match(r"[-+\d]", line):
            self._count_damage(1)

    def _read_header(self, line: str) -> bool:
        if line == self.header or self._choices.imu_columns:
            return line == self.header
        # A header whose start was lost would shift every column.
        if self.header and self.header.endswith(line[1:]):
            return False
        found = table.find_header([line], lambda cells: bool(acceleration_in(read_header(cells))))
        if found:
            self.header = line
            self._use(read_header(found.cells))
        return bool(found)

    def _use(self, layout: ColumnLayout) -> None:
        if accel := acceleration_in(layout):
            self._decoder = RowDecoder(layout, accel, self._choices)
            self._rows, self._waiting_since = [], None

    def _count_damage(self, lines: int) -> None:
        """Until the first good row, anything else is boot text."""
        if self._decoder and self._decoder.count:
            self.damaged_lines += lines

    def _unknown_columns(self, seen: int) -> DeviceError:
        if self._decoder:
            return DeviceError(
                f"The IMU sends {seen} values a line, but {self._decoder.width} columns are named. "
                "Name each one with --imu-columns, using - for one to skip."
            )
        return DeviceError(
            "The IMU sends numbers but no header. Reset the board, or say what they hold, such as "
            f"--imu-columns {likely_columns(seen)} --imu-units g,deg/s."
        )
