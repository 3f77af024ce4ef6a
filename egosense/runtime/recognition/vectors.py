"""A window as a unit vector in each of several spaces."""

import numpy as np

from egosense.sensors.chunks import Floats
from egosense.sensors.names import Sensor

Vectors = dict[str, Floats]

# Each sensor's own spaces. "picture" is "video" before centring, which is what words match.
SENSOR_OF: dict[str, Sensor] = {
    "video": "video",
    "picture": "video",
    "audio": "audio",
    "motion": "imu",
    "posture": "imu",
}


def sound_and_motion(vectors: Vectors) -> Vectors:
    """Those that owe nothing to the camera, as the shared space may."""
    return {space: v for space, v in vectors.items() if SENSOR_OF.get(space) in ("audio", "imu")}


def unit(vectors: np.ndarray) -> Floats:
    length = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return (vectors / np.maximum(length, 1e-9)).astype(np.float32)
