"""What every driver and every file yields.

Times are seconds from the start of the source or the run.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from egosense.sensors.names import Sensor

Floats = NDArray[np.float32]
Seconds = NDArray[np.float64]
Pixels = NDArray[np.uint8]

GRAVITY = 9.80665


@dataclass(frozen=True, slots=True)
class VideoFrame:
    """One upright RGB picture, of any size."""

    sensor: ClassVar[Sensor] = "video"
    start: float
    rgb: Pixels
    # The scene's width over its height, where the pixels have been squeezed to a square.
    aspect: float | None = None
    # For a photo that stands for a while: when it was taken, which its repeats share.
    taken: float | None = None
    # For a frame that was not decoded, so that `rgb` is an earlier one's: what would decode it.
    decode: Callable[[], Pixels] | None = None

    def __post_init__(self) -> None:
        if self.rgb.ndim != 3 or self.rgb.shape[2] != 3 or self.rgb.dtype != np.uint8:
            raise ValueError(
                f"A frame is uint8 (height, width, 3), not {self.rgb.dtype} {self.rgb.shape}."
            )

    @property
    def end(self) -> float:
        return self.start


@dataclass(frozen=True, slots=True)
class AudioChunk:
    """Mono sound between -1 and 1, at the source's own rate."""

    sensor: ClassVar[Sensor] = "audio"
    start: float
    rate: int
    samples: Floats

    def __post_init__(self) -> None:
        if self.samples.ndim != 1 or self.rate <= 0:
            raise ValueError(
                f"Sound is mono at a positive rate, not {self.samples.shape} at {self.rate} Hz."
            )

    @property
    def end(self) -> float:
        return self.start + len(self.samples) / self.rate


@dataclass(frozen=True, slots=True)
class ImuChunk:
    """Acceleration in m/s² with gravity, and angular speed in rad/s, at rising times."""

    sensor: ClassVar[Sensor] = "imu"
    times: Seconds
    accel: Floats
    gyro: Floats | None

    def __post_init__(self) -> None:
        shape = (len(self.times), 3)
        gyro_shape = shape if self.gyro is None else self.gyro.shape
        if not len(self.times) or self.accel.shape != shape or gyro_shape != shape:
            raise ValueError(
                f"{len(self.times)} IMU times need readings of shape {shape}, and at least one; "
                f"got {self.accel.shape} and {gyro_shape}."
            )

    @property
    def start(self) -> float:
        return float(self.times[0])

    @property
    def end(self) -> float:
        return float(self.times[-1])


Chunk = VideoFrame | AudioChunk | ImuChunk


def delayed(chunk: Chunk, seconds: float) -> Chunk:
    if isinstance(chunk, ImuChunk):
        return replace(chunk, times=chunk.times + seconds)
    return replace(chunk, start=chunk.start + seconds)
