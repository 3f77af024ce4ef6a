"""From a window's tokens to one unit vector in each space."""

import hashlib
from collections.abc import Mapping
from functools import cached_property

import numpy as np

from egosense.runtime.backends.spec import Backend
from egosense.runtime.bundle import MANIFEST_NAME, Bundle
from egosense.runtime.recognition.calibration import ARRAYS_NAME, Calibration
from egosense.runtime.recognition.motion import MotionSpaces
from egosense.runtime.recognition.shared import SharedSpace
from egosense.runtime.recognition.vectors import Vectors, unit
from egosense.runtime.windows.tokens import Tokens, WindowTokens
from egosense.sensors.chunks import Floats

# Raise this when the same tokens would give other vectors.
_VERSION = 1


class Spaces:
    def __init__(self, bundle: Bundle, backend: Backend, calibration: Calibration) -> None:
        self.shared = SharedSpace(bundle, backend) if bundle.manifest.shared else None
        self._bundle = bundle
        self._backend = backend
        self._arrays = calibration.arrays
        digest = hashlib.sha256(bytes([_VERSION]))
        for name in (MANIFEST_NAME, ARRAYS_NAME):
            digest.update((bundle.folder / name).read_bytes())
        # Vectors of one identity can be compared with each other.
        self.identity = digest.hexdigest()[:16]

    def embed(self, tokens: WindowTokens) -> Vectors:
        vectors: Vectors = {}
        if "video" in tokens:
            picture = summarise_video(tokens["video"])
            vectors["video"] = centred(self._arrays, "video", picture)
            if self._bundle.manifest.words.matches_video:
                vectors["picture"] = picture
        if "audio" in tokens:
            pooled = self._bundle.manifest.audio.pooled_seconds is not None
            vectors["audio"] = centred(
                self._arrays, "audio", summarise_audio(tokens["audio"], pooled)
            )
        if "imu" in tokens:
            vectors |= self._motion.embed(tokens["imu"])
        if self.shared and tokens and (shared := self.shared.embed(tokens)) is not None:
            vectors["shared"] = shared
        return vectors

    @cached_property
    def _motion(self) -> MotionSpaces:
        return MotionSpaces(self._bundle, self._backend)


def centred(arrays: Mapping[str, Floats], space: str, summaries: Floats) -> Floats:
    """The projection damps the directions in which takes of one activity differ most."""
    vectors = (summaries - arrays[f"{space}_centre"]) / arrays.get(f"{space}_spread", 1)
    if (projection := arrays.get(f"{space}_projection")) is not None:
        vectors = vectors - vectors @ projection @ projection.T
    return unit(vectors)


def summarise_video(tokens: Tokens) -> Floats:
    return unit(tokens.values.mean(axis=0))


def summarise_audio(tokens: Tokens, pooled: bool = True) -> Floats:
    """Each channel's mean and deviation over the window."""
    if not pooled:
        return np.concatenate([tokens.values.mean(axis=0), tokens.values.std(axis=0)])
    means, deviations = np.split(tokens.values, 2, axis=1)
    deviation = np.sqrt(means.var(axis=0) + (deviations**2).mean(axis=0))
    return np.concatenate([means.mean(axis=0), deviation])
