"""The IMU's two spaces: how the wearer moves and how the sensor lies; and the built-in motions."""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import msgspec
import numpy as np
from msgspec import Struct

from egosense.runtime.backends.spec import Backend, GraphSpec, RowGraph
from egosense.runtime.bundle import Bundle
from egosense.runtime.scoring.vectors import Vectors, unit
from egosense.runtime.windows.segments import MOVING, motion_levels
from egosense.runtime.windows.tokens import Tokens
from egosense.sensors.chunks import Floats

WEIGHTS_FOLDER = Path(__file__).with_name("motion_weights")
INDEX_NAME = "index.json"
SPACES = ("motion", "posture")
# The longest window that the network learned from: 5 s.
MAX_PATCHES = 20
# In one call. More would no longer fit the processor's cache.
MOST_ROWS = 32
# What a body does when it does nothing else. The level of its motion tells them apart.
FALLBACKS = ("still", "moving about")
# The network's odds are softened for new people, and top out near 2 to 1 even for a clear walk.
# That suits the hands, whose motions are easily mistaken. A gait gets this slope and offset. The
# network's bars treat every motion as rare, and walking is not.
GAITS = {
    "walking": (2.5, 1.0),
    "running": (2.5, 0.0),
    "climbing stairs": (2.5, 0.0),
    "cycling": (2.5, 0.0),
}
# Log-odds for each factor of e in that level.
STILL_SLOPE = 2.0

# Far past any wearable sensor's range, and small enough for its powers to stay finite.
_LARGEST_READING = 1e4


class MotionWeights(Struct, frozen=True):
    """What `tools.imu_pretraining` writes beside its graph."""

    graph: GraphSpec
    # The columns of the graph's "activities".
    activities: tuple[str, ...]
    # An earlier export of the same weights, by which stored vectors and bundles know them.
    same_as: GraphSpec | None = None


class MotionSpaces:
    def __init__(self, bundle: Bundle, backend: Backend) -> None:
        folder, packaged = packaged_graph()
        own = bundle.manifest.graphs.get("motion", packaged)
        self._graph = backend.load(folder, packaged)
        # A trained bundle's classes lie in the spaces of the graph that it was made with.
        is_same = first_export(own) == first_export(packaged)
        self._own_graph = None if is_same else RowGraph(backend.load(bundle.folder, own))

    def embed(self, tokens: Tokens) -> Vectors:
        return self.embed_all([tokens])[0]

    def embed_all(self, windows: Sequence[Tokens]) -> list[Vectors]:
        """Unit vectors: "motion" is the same however the sensor is mounted; "posture" is not.

        "motion_classes" holds the log-odds of each of `motion_class_names` against all else, and
        "level_classes" those of `FALLBACKS`.
        """
        by_length, found = defaultdict(list), dict[int, Vectors]()
        for number, tokens in enumerate(windows):
            by_length[len(tokens.times)].append(number)
        for own in by_length.values():
            for numbers in (own[at : at + MOST_ROWS] for at in range(0, len(own), MOST_ROWS)):
                rows = self._embed_alike(np.array([windows[n].values for n in numbers], np.float32))
                found |= {n: {s: v[row] for s, v in rows.items()} for row, n in enumerate(numbers)}
        return [found[number] for number in range(len(windows))]

    def _embed_alike(self, patches: Floats) -> Vectors:
        """(window, patch, value), to a row for each window in each space."""
        found = [self._run(part) for part in _in_parts(patches)]
        means = {name: np.mean([part[name] for part in found], axis=0) for name in found[0]}
        spaces = {space: unit(means[space]) for space in SPACES}
        levels = motion_levels(patches).clip(1e-3, _LARGEST_READING).mean(axis=1)
        still = STILL_SLOPE * np.log(MOVING["imu"] / levels)
        slopes, offsets = _class_lines()
        return spaces | {
            "motion_classes": slopes * means["activities"] + offsets,
            "level_classes": np.stack([still, -still], axis=1, dtype=np.float32),
        }

    def _run(self, patches: Floats) -> dict[str, np.ndarray]:
        samples = patches.clip(-_LARGEST_READING, _LARGEST_READING).reshape(len(patches), -1, 7)
        # A gyroscope that drops out would look like a sudden stop.
        samples[samples[..., -1].min(axis=1) < 1, :, 3:] = 0
        inputs = {"patches": samples.reshape(patches.shape)}
        outputs = self._graph.run(inputs)
        if self._own_graph:
            own = self._own_graph.run(inputs)
            outputs |= {space: own[space] for space in SPACES}
        return outputs


def packaged_graph() -> tuple[Path, GraphSpec]:
    """The pretrained graph, which the default bundle copies."""
    return WEIGHTS_FOLDER, _packaged().graph


def first_export(graph: GraphSpec) -> GraphSpec:
    """What identifies a graph's vectors."""
    return (_packaged().same_as or graph) if graph == _packaged().graph else graph


def motion_class_names() -> tuple[str, ...]:
    """The activities that an IMU recognises untaught."""
    return _packaged().activities


@cache
def _class_lines() -> Floats:
    return np.array([GAITS.get(name, (1, 0)) for name in motion_class_names()], np.float32).T


@cache
def _packaged() -> MotionWeights:
    return msgspec.json.decode((WEIGHTS_FOLDER / INDEX_NAME).read_bytes(), type=MotionWeights)


def _in_parts(patches: Floats) -> list[Floats]:
    """Longer windows as the fewest whole 5 s parts that cover them."""
    length = patches.shape[1]
    count, last = math.ceil(length / MAX_PATCHES), max(length - MAX_PATCHES, 0)
    starts = (round(last * part / max(count - 1, 1)) for part in range(count))
    return [patches[:, start : start + MAX_PATCHES] for start in starts]
