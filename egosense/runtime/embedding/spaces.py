"""From a window's tokens to one unit vector in each space."""

import hashlib
from collections.abc import Mapping, Sequence
from functools import cached_property

import msgspec
import numpy as np

from egosense.runtime.bundle import FROZEN_MODELS
from egosense.runtime.embedding.calibration import Calibration
from egosense.runtime.embedding.motion import MotionSpaces, first_export, packaged_graph
from egosense.runtime.embedding.shared import SharedSpace
from egosense.runtime.scoring.activity import SHIPPED_WEIGHT, Sample
from egosense.runtime.scoring.vectors import CLOSE, SPACES, Vectors, unit
from egosense.runtime.threads import single_threaded
from egosense.runtime.windows.audio import rows_by_space
from egosense.runtime.windows.encoders import Encoders
from egosense.runtime.windows.flow import of_the_camera
from egosense.runtime.windows.pictures import NEW_SCENE_SECONDS
from egosense.runtime.windows.tokens import FLOW_GRID, Tokens, WindowTokens
from egosense.sensors.chunks import Floats

# Raise this when the same tokens would give other vectors.
_VERSION = 8
# A window's movement is summed in three overlapping phases, so that order counts.
PHASES = (np.arange(3) + 0.5) / 3
# A scene with less flow than this, summed over the grid, is still.
STILL_FLOW = 0.03
# Flow in nearly every cell is the camera's own motion. Its direction differs from take to take, so
# its amount gets a coordinate of its own, with this weight.
CAMERA_FLOW_WEIGHT = 10
# Loudness is an angle, so that it is a unit vector like the others.
RADIANS_PER_DECIBEL = np.pi / 120


class Spaces:
    def __init__(self, encoders: Encoders, calibration: Calibration) -> None:
        self._bundle = bundle = encoders.bundle
        self._backend, self._sounds = encoders.backend, encoders.sounds
        self._calibration = calibration
        self.shared = SharedSpace(bundle, self._backend) if bundle.manifest.shared else None
        sounds = [encoder.identity for encoder in self._sounds]
        digest = hashlib.sha256(
            repr((_VERSION, first_export(packaged_graph()[1]), sounds)).encode()
        )
        # A frozen model counts by its identity, whether or not its graph has been made yet.
        graphs = {
            k: first_export(v) for k, v in bundle.manifest.graphs.items() if k not in FROZEN_MODELS
        }
        digest.update(msgspec.json.encode(msgspec.structs.replace(bundle.manifest, graphs=graphs)))
        for array in calibration.arrays.values():
            digest.update(array.tobytes())
        # Vectors of one identity can be compared with each other.
        self.identity = digest.hexdigest()[:16]

    def embed(self, tokens: WindowTokens) -> Vectors:
        return self.embed_all([tokens])[0]

    @single_threaded()
    def embed_all(self, windows: Sequence[WindowTokens]) -> list[Vectors]:
        """Motion costs half as much with many windows at once."""
        moving = [tokens["imu"] for tokens in windows if "imu" in tokens]
        motions, found = iter(self._motion.embed_all(moving) if moving else ()), []
        for tokens in windows:
            vectors: Vectors = {}
            if "video" in tokens:
                vectors |= self._embed_video(tokens["video"])
            if "audio" in tokens:
                vectors |= self._embed_audio(tokens["audio"])
            if "imu" in tokens:
                vectors |= next(motions)
            if self.shared and tokens and (own := self.shared.embed(tokens, vectors)) is not None:
                vectors["shared"] = own
            found.append(vectors)
        return found

    @cached_property
    def general_samples(self) -> list[Sample]:
        """The background that ships, for the first window of a run."""
        general, arrays = dict(self._calibration.general), self._calibration.arrays
        # Each sound encoder's are stored as its summaries.
        for space in (general.keys() & SPACES["audio"]) - {"loudness"}:
            general[space] = centred(arrays, space, general[space])
        samples = []
        for sensor, spaces in SPACES.items():
            own = {space: general[space] for space in spaces if space in general}
            for number, row in enumerate(zip(*own.values(), strict=True)):
                vectors = dict(zip(own, row, strict=True))
                samples.append(Sample(vectors, f"general {sensor} {number}", weight=SHIPPED_WEIGHT))
        return samples

    def _embed_video(self, tokens: Tokens) -> Vectors:
        picture = summarise_video(tokens)
        vectors = {"video": centred(self._calibration.arrays, "video", picture)}
        if self._bundle.manifest.words.matches_video:
            vectors["picture"] = unit(picture - self._calibration.arrays.get("picture_centre", 0))
        if (basis := self._calibration.arrays.get("semantic_basis")) is not None:
            # The part of a picture that words can describe carries over to other scenes.
            vectors["semantic"] = unit(basis @ vectors["video"])
        if tokens.descriptors is not None and len(tokens.times) > 1:
            vectors["movement"] = summarise_flow(tokens.descriptors)
        encoded = tokens.times[1:][np.diff(tokens.values, axis=0).any(axis=1)]
        if (
            self._bundle.manifest.video.skips_frames
            and (np.diff(encoded) < NEW_SCENE_SECONDS).any()
        ):
            vectors[CLOSE] = np.ones(1, np.float32)
        return vectors

    def _embed_audio(self, tokens: Tokens) -> Vectors:
        arrays, vectors = self._calibration.arrays, {}
        by_space = rows_by_space(tokens)
        for encoder in self._sounds:
            if (rows := by_space.get(encoder.space)) is None:
                continue
            vectors[encoder.space] = centred(arrays, encoder.space, encoder.summary(rows, arrays))
            if encoder.class_names:
                vectors["sound_classes"] = encoder.class_log_odds(rows)
        if tokens.descriptors is not None:
            vectors["loudness"] = summarise_loudness(tokens.descriptors[:, 0])
        return vectors

    @cached_property
    def _motion(self) -> MotionSpaces:
        return MotionSpaces(self._bundle, self._backend)


def centred(arrays: Mapping[str, Floats], space: str, summaries: Floats) -> Floats:
    """Standardised, then within-class covariance normalisation (WCCN) if there is a projection."""
    vectors = (summaries - arrays[f"{space}_centre"]) / arrays.get(f"{space}_spread", 1)
    if (projection := arrays.get(f"{space}_projection")) is not None:
        vectors = vectors - vectors @ projection @ projection.T
    return unit(vectors)


def summarise_video(tokens: Tokens) -> Floats:
    return unit(tokens.values.mean(axis=0))


def summarise_flow(histograms: Floats) -> Floats:
    """Histograms summed over the first, middle and last part of the window's cumulative flow.

    The parts go by flow and not by time, so a gesture may come anywhere in the window.
    """
    amounts = histograms.sum(axis=1) + 1e-9
    progress = (amounts.cumsum() - amounts / 2) / amounts.sum()
    weights = (1 - 2 * np.abs(progress - PHASES[:, None])).clip(0)
    camera = of_the_camera(histograms.mean(axis=0)) * FLOW_GRID**2
    whole_scene = STILL_FLOW, CAMERA_FLOW_WEIGHT * camera
    # Square roots, so that the cosine is the Bhattacharyya coefficient.
    return unit(np.sqrt(np.append(weights @ histograms / len(histograms), whole_scene)))


def summarise_loudness(decibels: Floats) -> Floats:
    angle = RADIANS_PER_DECIBEL * decibels.max()
    return np.array([np.cos(angle), np.sin(angle)], np.float32)
