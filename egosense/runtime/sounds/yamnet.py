"""YAMNet as it is stored in the home folder: sound to embeddings, and those to classes."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import msgspec
import numpy as np
from msgspec import Struct

from egosense.errors import InputError
from egosense.folders import home_folder
from egosense.runtime.backends.files import DamagedBundleError, verify_files
from egosense.runtime.backends.spec import Backend, GraphSpec
from egosense.sensors.chunks import Floats

INDEX_NAME = "index.json"
ARRAYS_NAME = "arrays.npz"

RATE = 16_000
TOKEN_SECONDS = 0.5
PATCH_FRAMES = 96
_FRAME = 400
_HOP = 160
_FFT = 512
PATCH_SAMPLES = _FRAME + (PATCH_FRAMES - 1) * _HOP

# YAMNet learned from ten-second clips in which most classes are rare, so it is sure of a sound
# long before it says even odds. The few classes that fill its training set need no such allowance.
HEARD_LOGIT = -2.5
COMMON_CLASSES = ("Speech", "Music", "Animal", "Vehicle")
# How far a class must rise above what steady noise makes of it: hiss is wind, and hum is music.
ABOVE_NOISE = 0.75
# The threshold is for 5 s. A shorter window counts as that long, with nothing in the rest.
USUAL_PATCHES = 10


class YamnetIndex(Struct, frozen=True):
    # Embeddings can be compared only if they were made under one identity.
    identity: str
    graph: GraphSpec
    class_names: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class OuterSteps:
    """The steps before and after the graph, which NumPy computes."""

    window: Floats
    mel_filters: Floats
    mel_floor: Floats
    class_weights: Floats
    class_biases: Floats

    def spectrograms(self, samples: Floats) -> Floats:
        """(patches, 1, frames, bands), each patch as nearly centred on its token as fits."""
        count = max(round(len(samples) / RATE / TOKEN_SECONDS), 1)
        centres = (np.arange(count) + 0.5) * len(samples) / count
        # Silence after a short sound, as YAMNet's makers pad it.
        padded = np.pad(samples, (0, max(PATCH_SAMPLES - len(samples), 0)))
        frames = np.lib.stride_tricks.sliding_window_view(padded, _FRAME)[::_HOP]
        magnitudes = np.abs(np.fft.rfft(frames * self.window, _FFT)).astype(np.float32)
        levels = np.log(magnitudes @ self.mel_filters.T + self.mel_floor)
        starts = ((centres - PATCH_SAMPLES / 2) / _HOP).round().astype(int)
        starts = starts.clip(0, len(levels) - PATCH_FRAMES)
        return levels[starts[:, None] + np.arange(PATCH_FRAMES)][:, None]


@dataclass(frozen=True, slots=True)
class Stored:
    """The checked files, which are enough for everything but running the graph."""

    folder: Path
    index: YamnetIndex
    steps: OuterSteps


class Yamnet:
    """A `SoundEncoder` that runs beside the bundle's."""

    rate = RATE
    space = "yamnet"

    def __init__(self, stored: Stored, backend: Backend) -> None:
        self.identity = stored.index.identity
        self.class_names = stored.index.class_names
        self._steps = stored.steps
        self._graph = backend.load(stored.folder, stored.index.graph)
        self.description = self._graph.description

    def patches(self, samples: Floats) -> Floats:
        """16 kHz sound to (patches, 1024): an embedding of 0.96 s for each 0.5 s."""
        return self._graph.run({"spectrograms": self._steps.spectrograms(samples)})["embeddings"]

    def class_logits(self, embeddings: Floats) -> Floats:
        """(patches, 521), in the order of `class_names`."""
        return embeddings @ self._steps.class_weights.T + self._steps.class_biases

    def encode(self, samples: Floats, count: int | None) -> Floats:
        patches = self.patches(samples)
        count = count or len(patches)
        return patches[((np.arange(count) + 0.5) * len(patches) / count).astype(int)]

    @staticmethod
    def summary(rows: Floats, calibration: Mapping[str, Floats]) -> Floats:
        return np.sqrt(rows.clip(0).mean(axis=0))

    def class_log_odds(self, rows: Floats) -> Floats:
        """The patches' odds are averaged, so one clear knock counts, and so does faint rain."""
        margins = self.class_logits(rows) - self._thresholds
        return np.logaddexp.reduce(margins) - math.log(max(len(margins), USUAL_PATCHES))

    @cached_property
    def _thresholds(self) -> Floats:
        noises = [self.class_logits(self.patches(noise)) for noise in _steady_noises()]
        loudest = np.max([logits.mean(axis=0) for logits in noises], axis=0)
        usual = [0 if name in COMMON_CLASSES else HEARD_LOGIT for name in self.class_names]
        return np.maximum(usual, loudest + ABOVE_NOISE)


class DamagedYamnetError(InputError):
    def __init__(self, folder: Path) -> None:
        super().__init__(
            f"YAMNet's files in {folder} are damaged. Run `egosense models add yamnet` again, or "
            "`egosense models remove yamnet`."
        )


def yamnet_folder() -> Path:
    """In the home folder, since the cache holds only what can be rebuilt without asking."""
    return home_folder() / "models" / "yamnet"


def stored_yamnet() -> Stored | None:
    """None until the user adds it."""
    folder = yamnet_folder()
    if not folder.exists():
        return None
    try:
        index = msgspec.json.decode((folder / INDEX_NAME).read_bytes(), type=YamnetIndex)
        verify_files(folder, index.graph)
    except (OSError, msgspec.DecodeError, DamagedBundleError) as error:
        raise DamagedYamnetError(folder) from error
    with np.load(folder / ARRAYS_NAME) as arrays:
        return Stored(folder, index, OuterSteps(**arrays))


def installed_yamnet(backend: Backend) -> Yamnet | None:
    stored = stored_yamnet()
    return Yamnet(stored, backend) if stored else None


def _steady_noises() -> Iterator[Floats]:
    """White, pink and brown noise and mains hum, from a quiet microphone's to a poor one's."""
    time = np.arange(2 * RATE) / RATE
    spectrum = np.fft.rfft(np.random.default_rng(0).normal(size=len(time)))
    hertz = np.fft.rfftfreq(len(time), 1 / RATE).clip(20)
    noises = [np.fft.irfft(spectrum / hertz**slope) for slope in (0, 0.5, 1)]
    for mains in (50, 60):
        noises.append(np.sum([np.sin(2 * np.pi * mains * k * time) / k for k in range(1, 6)], 0))
    for noise in noises:
        for dbfs in (-66, -54, -42, -30):
            yield (noise / noise.std() * 10 ** (dbfs / 20)).astype(np.float32)
