"""An accelerometer and a gyroscope, each on its own times, joined into chunks."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from egosense.sensors.began import UNDATED, Began
from egosense.sensors.chunks import ImuChunk, Seconds
from egosense.sensors.imu.series import PAGE_SECONDS, Readings, Series
from egosense.sensors.imu.units import Unit

CHUNK_SECONDS = 0.25
# Beyond any wearable's range, in m/s² or rad/s: such a reading is corrupt.
MAX_READING = 10_000.0

# Some rows of a log: their times, acceleration and, if it has any, angular speed.
Batch = tuple[Seconds, np.ndarray, np.ndarray | None]


@dataclass(frozen=True, slots=True)
class Signal:
    """A series, read in SI units."""

    series: Series
    # Turns a stored row into SI units on the output's axes.
    matrix: Readings = field(default_factory=lambda: np.eye(3))
    # What is stored for a reading of zero.
    zero: float = 0.0

    def read(self, start: float, end: float) -> tuple[Seconds, Readings]:
        times, values = self.series.read(start, end)
        with np.errstate(over="ignore", invalid="ignore"):
            values = (values - self.zero) @ self.matrix.T
        valid = (np.abs(values) < MAX_READING).all(axis=1)
        return times[valid], values[valid]

    def pages(self, start: float, end: float) -> Iterator[tuple[Seconds, Readings]]:
        for page in self.series.pages:
            low, high = max(start, page * PAGE_SECONDS), min(end, (page + 1) * PAGE_SECONDS)
            if low < high:
                yield self.read(low, high)

    def at(self, times: Seconds, *, step: float) -> tuple[Readings, NDArray[np.bool_]]:
        """Readings at another sensor's times, and which of those this one covers."""
        reach = max(0.1, 3 * self.series.step)
        own_times, values = self.read(times[0] - reach, times[-1] + reach)
        if (factor := int(step / self.series.step + 0.1)) > 1 and len(values) > factor:
            # Average first, or a fast gyroscope's vibration would alias.
            own_times = _moving_mean(own_times, factor)
            values = _moving_mean(values, factor)
        return interpolate(times, own_times, values, reach=reach)


@dataclass(frozen=True, slots=True)
class ImuTrack:
    accel: Signal
    gyro: Signal | None = None
    # Added to `accel`, where the log keeps the two apart.
    gravity: Signal | None = None
    # The source's time zero, on the log's clock.
    origin: float = 0.0
    # For `inspect`: the columns and units that were used, and what was guessed or left out.
    understood: tuple[str, ...] = ()
    assumed: tuple[str, ...] = ()
    # When the log's clock read zero.
    epoch: Began = UNDATED

    @property
    def began(self) -> Began | None:
        """When the source's time zero was, if the log says."""
        return None if self.epoch == UNDATED else self.epoch.shifted(self.origin)

    @property
    def start(self) -> float:
        return self.accel.series.first - self.origin

    @property
    def end(self) -> float:
        return round(self.accel.series.last + self.accel.series.step - self.origin, 6)

    @property
    def rate(self) -> float:
        return 1 / self.accel.series.step

    def dated(self, first: Began, *, assumed: Sequence[str] = ()) -> "ImuTrack":
        """`first` is when its first sample was taken."""
        epoch = first if first == UNDATED else first.shifted(-self.accel.series.first)
        return replace(self, epoch=epoch, assumed=(*self.assumed, *assumed))

    def blocks(self, start: float, end: float) -> Iterator[ImuChunk]:
        """A few seconds at a time. Where the gyroscope has a gap, a block has none."""
        for times, accel in self.accel.pages(start + self.origin, end + self.origin):
            yield from self._joined(times, accel)

    def chunks(self, start: float, end: float) -> Iterator[ImuChunk]:
        for block in self.blocks(start, end):
            yield from split_chunk(block)

    def _joined(self, times: Seconds, accel: Readings) -> Iterator[ImuChunk]:
        step = self.accel.series.step
        if self.gravity and len(times):
            gravity, covered = self.gravity.at(times, step=step)
            times, accel = times[covered], (accel + gravity)[covered]
        # No sensor reads exactly nothing: a logger that sleeps writes zeros.
        if not (awake := accel.any(axis=1)).all():
            times, accel = times[awake], accel[awake]
        if len(times):
            gyro, covered = (
                self.gyro.at(times, step=step) if self.gyro else (accel, np.zeros(len(times), bool))
            )
            yield from by_coverage(times - self.origin, accel, gyro, covered)


def track_of(
    batches: Iterable[Batch], accel_unit: Unit, gyro_unit: Unit | None, understood: str
) -> ImuTrack | None:
    """For a format whose units are fixed. None if it has no readings."""
    accel, gyro = Series(), Series()
    for times, accelerations, speeds in batches:
        accel.add(times, accelerations)
        if speeds is not None:
            gyro.add(times, speeds)
    if not accel.finish().step:
        return None
    turning = (
        Signal(gyro, np.eye(3) * gyro_unit.scale) if gyro_unit and gyro.finish().step else None
    )
    return ImuTrack(Signal(accel, np.eye(3) * accel_unit.scale), turning, understood=(understood,))


def interpolate(
    times: Seconds, own_times: Seconds, values: Readings, *, reach: float
) -> tuple[Readings, NDArray[np.bool_]]:
    """Values at `times`, and which of them lie within `reach` of a real sample."""
    if not len(own_times):
        return np.zeros((len(times), 3)), np.zeros(len(times), bool)
    after = np.searchsorted(own_times, times).clip(0, len(own_times) - 1)
    before = (after - 1).clip(0)
    distance = np.minimum(abs(own_times[after] - times), abs(own_times[before] - times))
    readings = np.column_stack([np.interp(times, own_times, axis) for axis in values.T])
    return readings, distance <= reach


def by_coverage(
    times: Seconds, accel: Readings, gyro: Readings, covered: NDArray[np.bool_]
) -> Iterator[ImuChunk]:
    """A chunk for each run of times with a gyroscope reading, and for each run without."""
    for part in _runs(covered):
        turning = gyro[part].astype(np.float32) if covered[part.start] else None
        yield ImuChunk(times[part], accel[part].astype(np.float32), turning)


def split_chunk(block: ImuChunk, seconds: float = CHUNK_SECONDS) -> Iterator[ImuChunk]:
    for part in _runs(block.times // seconds):
        gyro = None if block.gyro is None else block.gyro[part]
        yield ImuChunk(block.times[part], block.accel[part], gyro)


def _runs(keys: NDArray[np.generic]) -> Iterator[slice]:
    edges = [0, *(np.flatnonzero(keys[1:] != keys[:-1]) + 1).tolist(), len(keys)]
    return map(slice, edges[:-1], edges[1:])


def _moving_mean(values: Readings, length: int) -> Readings:
    windows = np.lib.stride_tricks.sliding_window_view(values - values[0], length, axis=0)
    return np.asarray(windows.mean(axis=-1) + values[0])
