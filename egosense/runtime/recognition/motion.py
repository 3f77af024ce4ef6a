"""The IMU's two spaces: how the wearer moves, and how the sensor lies."""

import numpy as np

from egosense.runtime.backends.spec import Backend
from egosense.runtime.bundle import Bundle, BundledActivity
from egosense.runtime.windows.tokens import Tokens
from egosense.sensors.chunks import Floats

_BAND_EDGES_HERTZ = np.array([0.1, 0.7, 1.3, 1.9, 2.5, 3.5, 5.0, 8.0, 15.0])
_POWER_FLOOR = 1e-4
_TYPICAL_LOG_POWER = -5.5


class MotionSpaces:
    def __init__(self, bundle: Bundle, backend: Backend) -> None:
        self._rate = bundle.manifest.imu.rate

    def embed(self, tokens: Tokens) -> dict[str, Floats]:
        """Unit vectors: "motion" is the same however the sensor is mounted; "posture" is not."""
        samples = tokens.values.reshape(-1, 7).astype(np.float64)
        up = _unit(samples[:, :3].mean(axis=0))
        features = []
        for vectors in (samples[:, :3], samples[:, 3:6]):
            moving = vectors - vectors.mean(axis=0)
            vertical = moving @ up
            scaled = vertical / (vertical.std() + 0.1)
            features += [
                self._log_bands(vertical[:, None]),
                self._log_bands(moving - np.outer(vertical, up)),
                [4 * np.tanh(np.mean(scaled**3))],
            ]
        return {"motion": _unit(np.concatenate(features)), "posture": up}

    def _log_bands(self, signals: np.ndarray) -> np.ndarray:
        size = max(1024, len(signals))
        spectrum = np.fft.rfft(signals * np.hanning(len(signals))[:, None], size, axis=0)
        power = (np.abs(spectrum) ** 2).sum(axis=1) * 5 / (size * len(signals))
        bands, _ = np.histogram(
            np.fft.rfftfreq(size, 1 / self._rate), _BAND_EDGES_HERTZ, weights=power
        )
        return np.log(bands + _POWER_FLOOR) - _TYPICAL_LOG_POWER


def builtin_motions() -> tuple[BundledActivity, ...]:
    """Activities that a head-worn IMU recognises untaught."""
    return ()


def _unit(vector: np.ndarray) -> Floats:
    return (vector / max(np.linalg.norm(vector), 1e-9)).astype(np.float32)
