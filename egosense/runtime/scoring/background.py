"""What a run knows of its own past: a sample of ordinary life, and whether the camera is worn."""

import math
import random
from collections.abc import Mapping, Sequence

import numpy as np

from egosense.runtime.scoring.scorer import Length, Scorer
from egosense.runtime.scoring.vectors import WORN, Vectors, without
from egosense.sensors.names import Sensor

# The background's size, in windows.
CAPACITY = 128
# How far back a run remembers, so that it follows the wearer into a new place.
MEMORY_SECONDS = 2400.0
# Each new photo of a stream counts as this much of a moving camera.
PHOTO_WORTH_SECONDS = 120.0


class RunBackground:
    """A reservoir sample of the run, with which the scorer is fitted again as the run goes on."""

    def __init__(self) -> None:
        self._reservoir: list[dict[Length, Vectors]] = []
        # Seeded, so that a replay repeats exactly.
        self._random = random.Random(0)
        self._offered_seconds = self._changes = 0.0
        self._offered_at = -math.inf
        # The library's scorer, and that scorer fitted again.
        self._fitted: tuple[Scorer, Scorer] | None = None

    def scorer(self, library_scorer: Scorer) -> Scorer:
        """The library's scorer, fitted again with this sample."""
        # A larger fit is redone less often: it costs more, and one new window changes it less.
        is_stale = self._changes > len(self._reservoir) // 12 + library_scorer.sample_count // 256
        if is_stale or not self._fitted or self._fitted[0] is not library_scorer:
            background = {
                length: [entry[length] for entry in self._reservoir if length in entry]
                for length in library_scorer.rows
            }
            self._fitted = library_scorer, library_scorer.with_background(background)
            self._changes = 0
        return self._fitted[1]

    def offer(
        self,
        span: tuple[float, float],
        window: Vectors,
        segments: Mapping[float, Sequence[Vectors]],
    ) -> None:
        """Windows that overlap by more than half count as one."""
        start, end = span
        seconds = end - max(self._offered_at, start)
        if not window or seconds < max((end - start) / 2, 2):
            return
        self._offered_at = end
        self._offered_seconds = min(self._offered_seconds + seconds, MEMORY_SECONDS)
        if self._random.random() >= CAPACITY * seconds / self._offered_seconds:
            return
        if len(self._reservoir) == CAPACITY:
            del self._reservoir[self._random.randrange(CAPACITY)]
        newest: dict[Length, Vectors] = {n: parts[-1] for n, parts in segments.items() if parts}
        self._reservoir.append(newest | {None: window})
        self._changes += 1

    def purge(self, sensor: Sensor) -> None:
        self._reservoir = [
            {length: without(vectors, sensor) for length, vectors in entry.items()}
            for entry in self._reservoir
        ]
        self._fitted = None


class Viewpoint:
    """A camera that moves is worn. A head can keep still for a while, so the past counts too."""

    def __init__(self) -> None:
        # It counts as worn until it has been seen to keep still.
        self._seconds = self._moving_seconds = 1.0
        self._last: Vectors = {}

    def marked(self, window: Vectors, seconds: float) -> Vectors:
        """With `WORN`, if it is. `seconds` is the time that this window adds to the run."""
        if "movement" not in window:
            return window
        kept = math.exp(-seconds / MEMORY_SECONDS)
        self._seconds = kept * self._seconds + seconds
        self._moving_seconds = kept * self._moving_seconds + seconds * is_moving(window)
        # A picture that changes with no flow is the next photo of a camera that is carried about.
        if self._last and is_still(window) and window["video"] @ self._last["video"] < 0.9:
            self._moving_seconds = min(self._moving_seconds + PHOTO_WORTH_SECONDS, self._seconds)
        self._last = window
        is_worn = is_moving(window) or self._moving_seconds > self._seconds / 4
        return window | {WORN: np.ones(1, np.float32)} if is_worn else window


def is_moving(window: Vectors) -> bool:
    """The last two coordinates of "movement" are stillness and the camera's own motion."""
    return "movement" in window and bool(window["movement"][-1] > 0.5)


def is_still(window: Vectors) -> bool:
    return bool(window["movement"][-2] > 0.99)
