"""A board's rows of numbers, given units and times."""

import numpy as np

from egosense.sensors.chunks import GRAVITY, ImuChunk, Seconds
from egosense.sensors.clock import DeviceClock
from egosense.sensors.devices.choices import DeviceChoices
from egosense.sensors.devices.driver import DeviceError
from egosense.sensors.imu import inference, units
from egosense.sensors.imu.columns import Axes, Layout
from egosense.sensors.imu.series import Readings
from egosense.sensors.imu.track import MAX_READING

# How long to listen before working out units that were not stated.
_EVIDENCE_SECONDS = 1.0
# Units of time lie a thousandfold apart, so they show sooner.
_TIME_EVIDENCE_SECONDS = 0.2


def acceleration_in(layout: Layout) -> Axes | None:
    """None where these columns do not describe an IMU."""
    kinds = {axes.quantity: axes for axes in reversed(layout.axes)}
    accel = kinds.get("total") or kinds.get("accel") or kinds.get("linear")
    return None if layout.incomplete else accel


class RowDecoder:
    """For the rows under one header."""

    def __init__(self, layout: Layout, accel: Axes, choices: DeviceChoices) -> None:
        self.width = layout.width
        self.count = 0
        self._rate = choices.imu_rate
        self._time = None if self._rate else next(iter(layout.times), None)
        self._accel = accel
        self._gyro = next((axes for axes in layout.axes if axes.quantity == "gyro"), None)
        stated = (part.unit for part in (self._time, accel, self._gyro) if part)
        self._units = {unit.dimension: unit for unit in stated if unit}
        self._units |= units.parse_units(choices.imu_units)
        # Those that were there when the wait for evidence began.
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
        sound = (abs(values) < MAX_READING).all(axis=1)
        if not sound.any():
            return None
        kept = values[sound].astype(np.float32)
        return ImuChunk(times[sound], kept[:, :3], kept[:, 3:] if self._gyro else None)

    def _scaled(self, rows: Readings, axes: Axes) -> Readings:
        return rows[:, axes.columns] * self._units[axes.dimension].scale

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
