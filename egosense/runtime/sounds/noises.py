"""What a sound may be heard over: steady noise, speech and a crowd. All are at 16 kHz."""

from functools import cache
from pathlib import Path

import numpy as np
import soxr

from egosense.runtime.sounds.mel import RATE
from egosense.sensors.chunks import AudioChunk, Floats

# Made by `tools/synthetic_speech.py`.
SPEECH_FILE = Path(__file__).with_name("speech.ogg")
CROWD_VOICES = 8


def steady_noise(count: int, random: np.random.Generator) -> Floats:
    return _coloured(random.normal(size=count), random, slope=random.uniform(0, 1))


def speech(count: int, random: np.random.Generator) -> Floats:
    return _coloured(excerpt(_speech(), count, random), random, slope=0)


def crowd(count: int, random: np.random.Generator) -> Floats:
    voices = np.sum([excerpt(_speech(), count, random) for _ in range(CROWD_VOICES)], axis=0)
    return _coloured(voices, random, slope=0)


def excerpt(sound: Floats, count: int, random: np.random.Generator) -> Floats:
    """A sound that is too short is repeated."""
    start = random.integers(max(len(sound) - count, 0) + 1)
    return np.resize(sound[start : start + count], count)


def at_level(sound: Floats, decibels: float) -> Floats:
    return (sound * (10 ** (decibels / 20) / max(sound.std(), 1e-9))).astype(np.float32)


def _coloured(sound: np.ndarray, random: np.random.Generator, *, slope: float) -> Floats:
    """As another room or loudspeaker would have it. A slope of 1 turns white noise brown."""
    hertz = np.fft.rfftfreq(len(sound), 1 / RATE).clip(50)
    decibels = np.interp(np.log2(hertz), np.arange(6, 14), random.normal(0, 4, 8))
    gains = 10 ** (decibels / 20) / hertz**slope
    return np.fft.irfft(np.fft.rfft(sound) * gains, len(sound)).astype(np.float32)


@cache
def _speech() -> Floats:
    # The file readers would add a tenth of a second to every live start.
    from egosense.sensors.opening import open_source

    chunks = [c for c in open_source(str(SPEECH_FILE)).chunks() if isinstance(c, AudioChunk)]
    return soxr.resample(np.concatenate([c.samples for c in chunks]), chunks[0].rate, RATE)
