"""Steps, and how much a device moved at all, from the accelerometer of a block's windows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from egosense.journal.codec import IMU_CHANNELS
from egosense.runtime.bundle import ImuSpec
from egosense.runtime.windows.tokens import EncodedWindow

RATE = 25
# A wrist swings once a stride, which this band leaves out, and jolts once a step.
LOWEST_HERTZ, HIGHEST_HERTZ = 1.45, 2.8
# In m/s².
LEAST_PEAK = 0.3
# Hands and vehicles make peaks too, but seldom so many in a row at a steady pace.
LEAST_IN_A_ROW = 16
LONGEST_STEP_SECONDS, MOST_CHANGE_OF_PACE = 1.0, 1.65


class Movement(NamedTuple):
    step_times: np.ndarray
    # The largest standard deviation of any axis, in m/s².
    deviation: float


def movement_in(windows: Sequence[EncodedWindow]) -> Movement:
    times, accel = _readings(windows)
    grid = np.arange(times[0], times[-1] + 0.5 / RATE, 1 / RATE)
    magnitude = np.interp(grid, times, np.linalg.norm(accel, axis=0))
    return Movement(_steady(grid[_peaks(_band_passed(magnitude))]), float(accel.std(axis=1).max()))


def _readings(windows: Sequence[EncodedWindow]) -> tuple[np.ndarray, np.ndarray]:
    """Times, and a row for each axis."""
    spec, tokens = ImuSpec(), [window.tokens["imu"] for window in windows]
    offsets = (np.arange(spec.patch) - spec.patch // 2) / spec.rate
    middles = [w.start + each.times.astype(float) for w, each in zip(windows, tokens, strict=True)]
    times = (np.concatenate(middles)[:, None] + offsets).ravel()
    accel = np.vstack([each.values for each in tokens]).reshape(-1, IMU_CHANNELS).T[:3]
    # A recording's last window overlaps the one before.
    is_new = times >= np.maximum.accumulate(times)
    return times[is_new], accel.compress(is_new, axis=1)


def _band_passed(signal: np.ndarray) -> np.ndarray:
    """As a Butterworth filter run both ways. SciPy's would add its memory to every live run."""
    padded = np.pad(signal - signal.mean(), RATE)
    hertz = np.fft.rfftfreq(len(padded), 1 / RATE).clip(1e-3)
    detuning = (hertz**2 - LOWEST_HERTZ * HIGHEST_HERTZ) / hertz / (HIGHEST_HERTZ - LOWEST_HERTZ)
    return np.fft.irfft(np.fft.rfft(padded) / (1 + detuning**4), len(padded))[RATE:-RATE]


def _peaks(signal: np.ndarray) -> np.ndarray:
    middle = signal[1:-1]
    return 1 + np.flatnonzero(
        (middle > signal[:-2]) & (middle >= signal[2:]) & (middle > LEAST_PEAK)
    )


def _steady(times: np.ndarray) -> np.ndarray:
    intervals = np.diff(times)
    breaks = intervals >= LONGEST_STEP_SECONDS
    breaks[1:] |= np.abs(np.diff(np.log(intervals))) > np.log(MOST_CHANGE_OF_PACE)
    runs = np.append(0, breaks.cumsum())[: len(times)]
    return times[np.bincount(runs)[runs] >= LEAST_IN_A_ROW]
