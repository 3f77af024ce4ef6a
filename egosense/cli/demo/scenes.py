"""What the simulated wearer sees, hears and feels. No two takes of a scene are the same."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from skimage import data

from egosense.sensors.chunks import Pixels, Seconds

AUDIO_RATE = 16_000


@dataclass(frozen=True, slots=True)
class Scene:
    activity: str
    photo: Callable[[], Pixels]
    sound: Callable[[Seconds, Generator], np.ndarray]
    # The head's main rhythm, how hard it moves (m/s²) and turns (rad/s), and its tilt (rad).
    rhythm_hz: float
    bounce: float
    turn: float
    tilt: float
    vibration: float = 0.03


def _noise(times: Seconds, random: Generator, low_hz: float, high_hz: float) -> np.ndarray:
    spectrum = np.fft.rfft(random.normal(size=len(times)))
    hertz = np.fft.rfftfreq(len(times), 1 / AUDIO_RATE)
    noise = np.fft.irfft(spectrum * ((hertz >= low_hz) & (hertz <= high_hz)), len(times))
    return noise / noise.std()


def _strikes(times: Seconds, random: Generator, hertz: float, decay: float) -> np.ndarray:
    """An envelope that jumps and dies away, at about that rate."""
    beats = times * hertz * random.uniform(0.95, 1.05) + random.random()
    return np.exp(-(beats % 1) / (hertz * decay))


def _spoon(times: Seconds, random: Generator) -> np.ndarray:
    pitch = random.uniform(2400, 2600)
    ring = sum(np.sin(2 * np.pi * pitch * partial * times) for partial in (1, 1.58, 2.3))
    return 0.08 * ring * _strikes(times, random, 3.0, 0.05)


def _pages(times: Seconds, random: Generator) -> np.ndarray:
    return 0.04 * _noise(times, random, 1500, 7000) * _strikes(times, random, 0.4, 0.2)


def _purr(times: Seconds, random: Generator) -> np.ndarray:
    breath = np.sin(np.pi * (0.7 * times + random.random())) ** 2
    return 0.1 * _noise(times, random, 40, 400) * _strikes(times, random, 25, 0.012) * breath


def _engine(times: Seconds, random: Generator) -> np.ndarray:
    firing_hz = random.uniform(55, 65) + 8 * np.sin(1.1 * times + random.uniform(0, 6))
    sawtooth = np.cumsum(firing_hz) / AUDIO_RATE % 1 - 0.5
    return 0.5 * sawtooth + 0.04 * _noise(times, random, 100, 2000)


def _footsteps(times: Seconds, random: Generator) -> np.ndarray:
    return 0.15 * _noise(times, random, 200, 4000) * _strikes(times, random, 1.8, 0.07)


def _motorcycle() -> Pixels:
    return data.stereo_motorcycle()[0]


def _lawn() -> Pixels:
    # The photo is grey.
    return (data.grass()[..., np.newaxis] * (0.62, 0.95, 0.4)).astype(np.uint8)


def _page() -> Pixels:
    return np.dstack([data.page()] * 3)


COFFEE = Scene("stirring coffee", data.coffee, _spoon, 3.0, bounce=0.25, turn=0.12, tilt=0.7)
READING = Scene("reading a page", _page, _pages, 0.4, bounce=0.04, turn=0.2, tilt=0.35)
CAT = Scene("stroking a cat", data.cat, _purr, 0.7, bounce=0.5, turn=0.5, tilt=1.1)
RIDING = Scene(
    "riding a motorcycle", _motorcycle, _engine, 0.3, bounce=0.6, turn=0.1, tilt=-0.2, vibration=1.2
)
WALKING = Scene("walking on grass", _lawn, _footsteps, 1.8, bounce=2.6, turn=0.45, tilt=0.1)
