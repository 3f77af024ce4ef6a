"""Kaldi's log-mel filter bank, which the Audio Spectrogram Transformer was trained on."""

from functools import cache

import numpy as np

from egosense.sensors.chunks import Floats

_RATE = 16_000
_FRAME = 400
_HOP = 160
_FFT = 512
_LOWEST_HERTZ = 20.0
_PREEMPHASIS = 0.97


def kaldi_spectrogram(samples: Floats, bands: int) -> Floats:
    """16 kHz sound to (bands, frames), a frame every 10 ms."""
    padded = np.pad(samples.astype(np.float64), (0, max(0, _FRAME - len(samples))))
    frames = np.lib.stride_tricks.sliding_window_view(padded, _FRAME)[::_HOP]
    frames = frames - frames.mean(axis=1, keepdims=True)
    frames = frames - _PREEMPHASIS * np.concatenate([frames[:, :1], frames[:, :-1]], axis=1)
    power = np.abs(np.fft.rfft(frames * np.hanning(_FRAME), _FFT)) ** 2
    energies = np.maximum(_filters(bands) @ power.T, np.finfo(np.float32).eps)
    return np.log(energies).astype(np.float32)


@cache
def _filters(bands: int) -> np.ndarray:
    """Triangles that are straight on the mel scale, not in hertz."""
    edges = np.linspace(_mel(_LOWEST_HERTZ), _mel(_RATE / 2), bands + 2)
    bins = _mel(np.fft.rfftfreq(_FFT, 1 / _RATE))
    return np.maximum(0, 1 - np.abs(bins - edges[1:-1, None]) / (edges[1] - edges[0]))


def _mel(hertz: float | np.ndarray) -> np.ndarray:
    return 1127 * np.log1p(hertz / 700)
