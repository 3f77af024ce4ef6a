"""What a board prints on a serial port, turned into chunks.

Boards also print boot text, are joined in the middle of a line, reset, and wrap their counters.
"""

import math
import re

import numpy as np

from egosense.sensors.chunks import ImuChunk
from egosense.sensors.devices.choices import DeviceChoices
from egosense.sensors.devices.driver import DeviceError
from egosense.sensors.devices.serial_rows import RowDecoder, acceleration_in
from egosense.sensors.files import table
from egosense.sensors.imu.columns import Layout, likely_columns, parse_columns, read_header

MAX_LINE_BYTES = 1024
_HEADER_PATIENCE_SECONDS = 4.0
# The Arduino plotter's form: "ax:0.1,ay:0.2,az:9.8".
_LABELLED = re.compile(r"([A-Za-z][\w ()/^\[\]]*?)\s*[:=]\s*([-+]?\d[\d.eE+-]*)")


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
        if len(pairs := _LABELLED.findall(line)) >= 3:
            names, cells = map(list, zip(*pairs, strict=True))
            # Some sketches print each sensor on a line of its own, and only one kind can be used.
            self._labels = self._labels or names
            if not self._read_header(",".join(names)) and names != self._labels:
                return
        else:
            separator = next((mark for mark in ";\t," if mark in line), None)
            cells = table.split(line.rstrip(separator), separator)
        numbers = [_number(cell) for cell in cells]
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

    def _use(self, layout: Layout) -> None:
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


def _number(cell: str) -> float:
    try:
        return table.parse_number(cell, decimal_comma=True)
    except ValueError:
        return math.nan
