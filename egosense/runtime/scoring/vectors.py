"""A window as a unit vector in each of several spaces."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from egosense.sensors.chunks import Floats
from egosense.sensors.names import Sensor

Vectors = dict[str, Floats]

# The spaces in which windows are compared. A sensor that is present always has its first.
SPACES: dict[Sensor, tuple[str, ...]] = {
    "video": ("video", "semantic", "movement"),
    "audio": ("audio", "loudness", "spectrum", "yamnet"),
    "imu": ("motion", "posture"),
}
# What priors read: "picture" is what words are compared with, and a classifier gives log-odds.
PRIOR_INPUTS: dict[str, Sensor] = {
    "picture": "video",
    "sound_classes": "audio",
    "motion_classes": "imu",
    "level_classes": "imu",
}
# A window has this key, whose value means nothing, if its camera is worn.
WORN = "worn"
# And this one if some of its frames were encoded one after another, as a gesture's are.
CLOSE = "close"
# Only "shared", the fusion model's space, belongs to no one sensor.
SENSOR_OF = {space: sensor for sensor, own in SPACES.items() for space in own}
SENSOR_OF |= {**PRIOR_INPUTS, WORN: "video", CLOSE: "video"}


def sensors_in(vectors: Vectors) -> list[Sensor]:
    return [sensor for sensor, spaces in SPACES.items() if spaces[0] in vectors]


def without(vectors: Vectors, sensor: Sensor) -> Vectors:
    """Without this sensor's vectors, and without "shared", which any sensor may have shaped."""
    return {space: v for space, v in vectors.items() if SENSOR_OF.get(space, sensor) != sensor}


def by_spaces(windows: Sequence[Vectors]) -> list[tuple[list[int], list[Vectors]]]:
    """Batches of windows that have the same spaces, each with its positions."""
    alike = defaultdict(list)
    for row, window in enumerate(windows):
        alike[frozenset(window)].append(row)
    return [(rows, [windows[row] for row in rows]) for rows in alike.values()]


def mean_vectors(windows: Sequence[Vectors]) -> Vectors:
    """Each space's mean over the windows that have it. All but classifiers' outputs are unit."""
    spaces = dict.fromkeys(space for window in windows for space in window)
    means = {s: np.mean([each[s] for each in windows if s in each], axis=0) for s in spaces}
    return {s: mean if s.endswith("_classes") else unit(mean) for s, mean in means.items()}


def unit(vectors: np.ndarray) -> Floats:
    length = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return (vectors / np.maximum(length, 1e-9)).astype(np.float32)
