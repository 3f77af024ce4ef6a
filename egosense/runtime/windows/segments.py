"""Brief activities, such as a knock, which fill only a part of a window.

A burst is a span of a take whose level stands out. A segment is a short part of a window, about as
long as the activity's bursts, on which the activity is scored.
"""

import math
from collections.abc import Sequence

import numpy as np

from egosense.runtime.windows.schedule import Span
from egosense.runtime.windows.tokens import FLOW_GRID, EncodedWindow, Tokens
from egosense.sensors.chunks import Floats
from egosense.sensors.names import Sensor

STEP_SECONDS = 0.5
# An activity is brief if its bursts last no longer than the first of these, in seconds. A take
# with no quiet part must be within the second, since it may be a short sample of something long.
LONGEST_BURST, LONGEST_BRIEF_TAKE = 3.0, 2.0
# In a longer take, bursts are just the ups and downs of something that lasts.
LONGEST_TAKE_OF_BURSTS = 31.0
# A shorter lull, as between two knocks, does not end a burst.
LONGEST_LULL = 1.0
# A take has a burst if its peak stands this far over its quietest quarter.
CONTRAST_DECIBELS = 20.0
# Half as far will do over a noise whose level mostly stays within this range, such as a fan.
STEADY_DECIBELS = 1.5
# Over these levels (see `levels`) the picture or the wearer is moving.
MOVING: dict[Sensor, float] = {"video": 0.02, "imu": 0.5}
# The least peak of a burst of motion, in m/s². Less may be fidgeting.
LEAST_MOTION_PEAK = 2.0


def levels(sensor: Sensor, tokens: Tokens) -> Floats | None:
    """For each token: the share of the picture that moves, dBFS, or RMS acceleration in m/s²."""
    if sensor == "imu":
        return motion_levels(tokens.values)
    if tokens.descriptors is None:
        return None
    if sensor == "audio":
        return tokens.descriptors[:, 0]
    return tokens.descriptors.sum(axis=1) / FLOW_GRID**2


def motion_levels(patches: Floats) -> Floats:
    """Each patch, along the last axis, becomes its RMS acceleration."""
    by_axis = patches.reshape(*patches.shape[:-1], -1, 7)[..., :3].swapaxes(-1, -2)
    return np.sqrt(np.ascontiguousarray(by_axis, float).var(axis=-1).sum(axis=-1))


def active_spans(windows: Sequence[EncodedWindow]) -> list[Span]:
    """A short take's bursts of sound or motion, if every sensor is at rest for most of it."""
    if windows and windows[-1].end - windows[0].start > LONGEST_TAKE_OF_BURSTS:
        return []
    times, active, has_burst = [], [], False
    for sensor in {sensor for window in windows for sensor in window.tokens}:
        parts = [(w.start, w.tokens[sensor]) for w in windows if sensor in w.tokens]
        found = [levels(sensor, tokens) for _, tokens in parts]
        if any(part is None for part in found):
            return []
        level = np.concatenate([part for part in found if part is not None])
        floor, peak = np.quantile(level, [0.25, 1])
        if sensor == "audio":
            is_steady = np.ptp(np.quantile(level, [0.1, 0.6])) <= STEADY_DECIBELS
            needed = CONTRAST_DECIBELS / 2 if is_steady else CONTRAST_DECIBELS
            is_burst = peak - floor >= needed
            active.append(is_burst & (level > floor + needed / 2))
        else:
            contrast = peak >= max(floor * 10 ** (CONTRAST_DECIBELS / 20), LEAST_MOTION_PEAK)
            is_burst = sensor == "imu" and contrast
            active.append(level > MOVING[sensor])
        has_burst |= is_burst
        times.append(np.concatenate([start + tokens.times for start, tokens in parts]))
    if not has_burst:
        return []
    moments = np.sort(np.concatenate(times)[np.concatenate(active)])
    runs = np.split(moments, np.flatnonzero(np.diff(moments) > LONGEST_LULL + STEP_SECONDS) + 1)
    spans = [(float(run[0]) - STEP_SECONDS / 2, float(run[-1]) + STEP_SECONDS / 2) for run in runs]
    first, last = extent(windows)
    return spans if sum(end - start for start, end in spans) <= (last - first) * 2 / 3 else []


def moments_of_change(window: EncodedWindow) -> np.ndarray:
    """In order, the times at which any sensor's level is over twice its lower quartile."""
    times: list[np.ndarray] = [np.zeros(0)]
    for sensor, tokens in window.tokens.items():
        level = levels(sensor, tokens)
        # What is too short to have a quiet part may be the happening itself.
        if level is None or len(level) * STEP_SECONDS < 2 * LONGEST_BURST:
            times.append(tokens.times)
        else:
            amplitude = 10 ** (level / 20) if sensor == "audio" else level
            times.append(tokens.times[amplitude > 2 * np.quantile(amplitude, 0.25)])
    return window.start + np.sort(np.concatenate(times))


def activity_seconds(windows: Sequence[EncodedWindow], spans: Sequence[Span]) -> float:
    """How long the activity lasts, given the take's active spans. Infinity if it does not show."""
    if spans:
        return float(np.median([end - start for start, end in spans]))
    first, last = extent(windows)
    is_photo = windows[0].start == windows[-1].end
    return last - first if last - first <= LONGEST_BRIEF_TAKE and not is_photo else math.inf


def segment_seconds(durations: Sequence[float]) -> float | None:
    """In whole seconds, for an activity whose takes are mostly brief."""
    usual = round(sorted(durations)[len(durations) // 2], 1) if durations else math.inf
    return float(max(math.ceil(usual), 1)) if usual <= LONGEST_BURST else None


def segments_of(window: EncodedWindow, seconds: float) -> list[EncodedWindow]:
    """Parts of this length, half a second apart, the last at the window's end."""
    count = max(math.floor((window.end - window.start - seconds) / STEP_SECONDS + 0.1), 0) + 1
    ends = window.end - STEP_SECONDS * np.arange(count)[::-1]
    parts = (window.clipped(end - seconds, end) for end in ends.tolist())
    return [part for part in parts if part.tokens]


def extent(windows: Sequence[EncodedWindow]) -> Span:
    """The span that has tokens, which leaves out any digital silence at either end."""
    times = [w.start + tokens.times[[0, -1]] for w in windows for tokens in w.tokens.values()]
    first, last = float(np.min(times)) - STEP_SECONDS / 2, float(np.max(times)) + STEP_SECONDS / 2
    return max(first, windows[0].start), min(last, windows[-1].end)
