"""Log-mel spectrograms: Whisper's, without its padding to 30 s, and Kaldi's, which AST reads."""

from functools import cache

import cv2
import numpy as np

from egosense.sensors.chunks import Floats

RATE = 16_000
FRAME_SAMPLES = 400
HOP_SAMPLES = 160

_KALDI_FFT = 512
_KALDI_LOWEST_HERTZ = 20.0
_PREEMPHASIS = 0.97


def whisper_spectrogram(samples: Floats, bands: int) -> Floats:
    """(bands, frames), with one frame for every 10 ms of 16 kHz sound."""
    padded = np.pad(samples, FRAME_SAMPLES // 2, mode="reflect")
    frames = np.lib.stride_tricks.sliding_window_view(padded, FRAME_SAMPLES)[::HOP_SAMPLES][:-1]
    power = packed_power(frames * _hann())
    level = np.log10(np.maximum(_whisper_filters(bands) @ power.T, 1e-10))
    return (np.maximum(level, level.max() - 8) + 4) / 4


def packed_power(rows: Floats) -> Floats:
    """Each row's squared Fourier coefficients: columns 2k - 1 and 2k add up to bin k's power."""
    # OpenCV's transform is four times as fast as NumPy's.
    return np.square(cv2.dft(rows.astype(np.float32, copy=False), flags=cv2.DFT_ROWS))


@cache
def _hann() -> Floats:
    return np.hanning(FRAME_SAMPLES + 1)[:-1].astype(np.float32)


@cache
def _whisper_filters(bands: int) -> Floats:
    """Triangles of equal area on Slaney's mel scale: linear up to 1 kHz, logarithmic above."""
    knee, growth = 15.0, np.log(6.4) / 27
    mels = np.linspace(0, knee + np.log(RATE / 2 / 1000) / growth, bands + 2)
    edges = np.where(mels < knee, mels * 1000 / knee, 1000 * np.exp(growth * (mels - knee)))
    hertz = (np.arange(FRAME_SAMPLES) + 1) // 2 * RATE / FRAME_SAMPLES
    corners = np.lib.stride_tricks.sliding_window_view(edges, 3)
    triangles = [np.interp(hertz, at, [0, 2 / (at[2] - at[0]), 0]) for at in corners]
    return np.array(triangles, dtype=np.float32)


def kaldi_spectrogram(samples: Floats, bands: int) -> Floats:
    """16 kHz sound to (bands, frames), a frame every 10 ms."""
    padded = np.pad(samples.astype(np.float64), (0, max(0, FRAME_SAMPLES - len(samples))))
    frames = np.lib.stride_tricks.sliding_window_view(padded, FRAME_SAMPLES)[::HOP_SAMPLES]
    frames = frames - frames.mean(axis=1, keepdims=True)
    frames = frames - _PREEMPHASIS * np.concatenate([frames[:, :1], frames[:, :-1]], axis=1)
    power = np.abs(np.fft.rfft(frames * np.hanning(FRAME_SAMPLES), _KALDI_FFT)) ** 2
    energies = np.maximum(_kaldi_filters(bands) @ power.T, np.finfo(np.float32).eps)
    return np.log(energies).astype(np.float32)


@cache
def _kaldi_filters(bands: int) -> np.ndarray:
    """Triangles that are straight on the mel scale, not in hertz."""
    edges = np.linspace(_mel(_KALDI_LOWEST_HERTZ), _mel(RATE / 2), bands + 2)
    bins = _mel(np.fft.rfftfreq(_KALDI_FFT, 1 / RATE))
    return np.maximum(0, 1 - np.abs(bins - edges[1:-1, None]) / (edges[1] - edges[0]))


def _mel(hertz: float | np.ndarray) -> np.ndarray:
    return 1127 * np.log1p(hertz / 700)
