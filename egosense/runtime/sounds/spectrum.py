"""The shape of a sound's spectrum. It still shows under speech, where Whisper hears little else."""

from collections.abc import Mapping

import numpy as np

from egosense.runtime.sounds.mel import RATE, whisper_spectrogram
from egosense.sensors.chunks import Floats

BANDS = 40
# A row has each band's level at these quantiles of its time, in dB.
QUANTILES = 0.1, 0.5, 0.98
WIDTH = BANDS * len(QUANTILES)
# What lies further under the peak is the room and the microphone.
RANGE_DECIBELS = 45.0


class Spectrum:
    identity = "spectrum-1"
    rate = RATE
    space = "spectrum"
    class_names: tuple[str, ...] = ()

    def encode(self, samples: Floats, count: int | None) -> Floats:
        levels = 40 * whisper_spectrogram(samples, BANDS).T
        parts = np.array_split(levels, count or len(levels))
        return np.array([_quantiles(part, QUANTILES).ravel() for part in parts])

    @staticmethod
    def summary(rows: Floats, calibration: Mapping[str, Floats]) -> Floats:
        """Near each band's 10th, 50th, 90th and 99th percentile, whatever the loudness."""
        low, middle, high = np.split(rows, len(QUANTILES), axis=1)
        parts = _quantiles(low, (0.25,)), _quantiles(middle, (0.5,)), _quantiles(high, (0.5, 1))
        levels = np.vstack(parts).ravel().clip(high.max() - RANGE_DECIBELS)
        return levels - levels.mean()

    def class_log_odds(self, rows: Floats) -> Floats:
        return rows[0, :0]


def _quantiles(rows: Floats, shares: tuple[float, ...]) -> Floats:
    """By nearest rank, which is many times faster than NumPy's."""
    return np.sort(rows, axis=0)[[round(share * (len(rows) - 1)) for share in shares]]
