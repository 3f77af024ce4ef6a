"""Windows as padded tensors."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch

from egosense.models.inputs import Batch, SensorBatch
from egosense.runtime.windows.tokens import EncodedWindow, Tokens
from egosense.sensors.names import Sensor

SHORTEST_CROP = 0.4


def collate(windows: Sequence[EncodedWindow], widths: Mapping[Sensor, int]) -> Batch:
    return {
        sensor: _pad([window.tokens.get(sensor) for window in windows], width)
        for sensor, width in widths.items()
    }


def crop(window: EncodedWindow, rng: np.random.Generator) -> EncodedWindow:
    """A part of the window, or all of it if the part would lose a sensor."""
    seconds = window.end - window.start
    kept = seconds * rng.uniform(SHORTEST_CROP, 1)
    # Half begin at the start, as a recording's first windows do.
    start = window.start + rng.integers(2) * rng.uniform(0, seconds - kept)
    part = window.clipped(start, start + kept)
    return part if len(part.tokens) == len(window.tokens) else window


def drop_modalities(present: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    """What is left of (samples, sensors) when `share` of the samples lose some, but not all."""
    counts = present.sum(axis=1)
    dropping = (rng.random(len(present)) < share) & (counts > 1)
    kept = np.where(dropping, rng.integers(1, np.maximum(counts, 2)), counts)
    order = np.where(present, rng.random(present.shape), 2).argsort(axis=1).argsort(axis=1)
    return order < kept[:, None]


def _pad(parts: Sequence[Tokens | None], width: int) -> SensorBatch:
    found = [part for part in parts if part is not None]
    length = max((len(part.times) for part in found), default=1)
    values = np.zeros((len(parts), length, width), found[0].values.dtype if found else np.float32)
    times = np.zeros((len(parts), length), np.float32)
    mask = np.zeros((len(parts), length), bool)
    for row, part in enumerate(parts):
        if part is not None:
            count = len(part.times)
            values[row, :count], times[row, :count] = part.values, part.times
            mask[row, :count] = True
    return SensorBatch(*map(torch.from_numpy, (values, times, mask)))
