"""HDR pictures as an ordinary screen would show them, as the encoders know them."""

import numpy as np
from numpy.typing import NDArray

from egosense.sensors.chunks import Floats, Pixels

# FFmpeg's numbers for the two transfer functions of ITU-R BT.2100.
PQ, HLG = 16, 18
# In cd/m², by BT.2408.
_REFERENCE_WHITE, _HLG_PEAK = 203.0, 1000.0
_LUMINANCE = np.array([0.2627, 0.6780, 0.0593], np.float32)
_BT2020_TO_BT709 = np.array(
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]], np.float32
)
# Light up to this share of white is kept as it is, and highlights are pressed into the rest.
_KNEE = 0.75
_SCREEN_GAMMA = 2.4


def tone_mapped(rgb: NDArray[np.uint16], transfer: int) -> Pixels:
    signal = np.divide(rgb, 65535, dtype=np.float32)
    light = _pq_light(signal) if transfer == PQ else _hlg_light(signal)
    light = (light @ _BT2020_TO_BT709.T / _REFERENCE_WHITE).clip(0)
    # All three channels are scaled alike, so that a highlight keeps its hue.
    peak = light.max(axis=-1, keepdims=True).clip(_KNEE)
    over = peak - _KNEE
    light *= (_KNEE + (1 - _KNEE) * over / (over + 1 - _KNEE)) / peak
    return np.asarray(np.rint(255 * light ** (1 / _SCREEN_GAMMA)), np.uint8)


def _pq_light(signal: Floats) -> Floats:
    power = signal ** (32 / 2523)
    ratio = (power - 107 / 128).clip(0) / (2413 / 128 - 2392 / 128 * power)
    return np.asarray(10_000 * ratio ** (8192 / 1305))


def _hlg_light(signal: Floats) -> Floats:
    bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
    scene = np.where(signal <= 0.5, signal**2 / 3, bright)
    return np.asarray(_HLG_PEAK * (scene @ _LUMINANCE)[..., None] ** 0.2 * scene)
