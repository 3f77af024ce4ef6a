"""Encoded windows as bytes, for the library and the feature cache."""

from collections.abc import Sequence

import msgspec
import numpy as np

from egosense.runtime.windows.tokens import EncodedWindow, Tokens
from egosense.sensors.names import Sensor

# Half precision would bury a resting IMU's faint movements under gravity's rounding.
_STORED_AS: dict[Sensor, str] = {"video": "<f2", "audio": "<f2", "imu": "<f4"}


class _Window(msgspec.Struct, array_like=True):
    start: float
    end: float
    # Times, and the values row by row.
    tokens: dict[Sensor, tuple[list[float], bytes]]


def pack_windows(windows: Sequence[EncodedWindow]) -> bytes:
    packed = []
    for window in windows:
        tokens = {
            sensor: (part.times.tolist(), part.values.astype(_STORED_AS[sensor]).tobytes())
            for sensor, part in window.tokens.items()
        }
        packed.append(_Window(float(window.start), float(window.end), tokens))
    return msgspec.msgpack.encode(packed)


def unpack_windows(data: bytes) -> list[EncodedWindow]:
    """Raises ValueError for bytes that `pack_windows` did not write."""
    windows = []
    for window in msgspec.msgpack.decode(data, type=list[_Window]):
        tokens = {}
        for sensor, (times, values) in window.tokens.items():
            rows = np.frombuffer(values, _STORED_AS[sensor]).reshape(len(times), -1)
            tokens[sensor] = Tokens(np.array(times, np.float32), rows.astype(np.float32))
        windows.append(EncodedWindow(window.start, window.end, tokens))
    return windows
