"""Sound encoders. Each brings its own front end, identity and space of vectors."""

from collections.abc import Callable, Mapping
from typing import Protocol

import numpy as np

from egosense.runtime.backends.spec import Graph
from egosense.runtime.bundle import AudioSpec
from egosense.runtime.sounds.mel import kaldi_spectrogram, whisper_spectrogram
from egosense.sensors.chunks import Floats


class SoundEncoder(Protocol):
    # Features can be compared only if they were made under one identity.
    identity: str
    # Of the samples that it takes.
    rate: int
    # Its vectors' name, by which they have their calibration and their scale.
    space: str
    # What it can name with no example. There may be none.
    class_names: tuple[str, ...]

    def encode(self, samples: Floats, count: int | None) -> Floats:
        """`count` rows that share the time equally, or with None a row for each of its steps."""

    def summary(self, rows: Floats, calibration: Mapping[str, Floats]) -> Floats:
        """A window's rows as one, which is not yet centred."""

    def class_log_odds(self, rows: Floats) -> Floats:
        """For each of `class_names`, that it is heard in this window."""


class BundleSound:
    """The bundle's own: Whisper by default."""

    space = "audio"
    class_names: tuple[str, ...] = ()

    def __init__(self, spec: AudioSpec, graph: Callable[[], Graph]) -> None:
        self.identity, self.rate = spec.identity, spec.rate
        self._spec, self._graph = spec, graph

    def encode(self, samples: Floats, count: int | None) -> Floats:
        is_kaldi = self._spec.spectrogram == "kaldi"
        mel = (kaldi_spectrogram if is_kaldi else whisper_spectrogram)(samples, self._spec.bands)
        # The first convolution halves the frames.
        mel = mel[np.newaxis, :, : mel.shape[1] // 2 * 2]
        steps = self._graph().run({"mel": np.ascontiguousarray(mel, np.float32)})["tokens"]
        if count is None:
            return steps
        parts = np.array_split(steps, count)
        return np.array([np.concatenate([part.mean(0), part.std(0)]) for part in parts])

    def summary(self, rows: Floats, calibration: Mapping[str, Floats]) -> Floats:
        is_pooled = self._spec.pooled_seconds is not None
        return mean_and_deviation(rows, is_pooled, calibration.get("audio_positions"))

    def class_log_odds(self, rows: Floats) -> Floats:
        return rows[0, :0]


def mean_and_deviation(rows: Floats, pooled: bool, positions: Floats | None = None) -> Floats:
    """Of each channel, over the window. `pooled` rows are means and deviations themselves.

    `positions` are the directions in which the encoder marks a token's place in its window. With
    them left in, any two short segments from the same place would look alike.
    """
    if not pooled:
        return np.concatenate([rows.mean(axis=0), rows.std(axis=0)])
    means, deviations = np.split(rows, 2, axis=1)
    if positions is not None:
        means = means - means @ positions.T @ positions
    deviation = np.sqrt(means.var(axis=0) + (deviations**2).mean(axis=0))
    return np.concatenate([means.mean(axis=0), deviation])
