"""GoPro's telemetry format, GPMF: nested records, each a key, a type, a size and a count."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from egosense.sensors.imu.apps import signed_axes
from egosense.sensors.imu.series import Readings

_HEADER = struct.Struct(">4scBH")
_NUMBER_TYPES = {b"s": ">i2", b"S": ">u2", b"l": ">i4", b"L": ">u4", b"f": ">f4", b"d": ">f8"}
# The camera axis of each stored column, for models that do not write ORIN. HERO5 is "Camera".
_STORED_AXES = {"fusion": "yXZ", "hero6": "YxZ", "camera": "ZXY"}


@dataclass(frozen=True, slots=True)
class Record:
    key: bytes
    kind: bytes
    data: bytes

    def numbers(self) -> Readings:
        if self.kind not in _NUMBER_TYPES:
            raise ValueError(f"{self.key!r} does not hold numbers")
        with np.errstate(invalid="ignore"):
            return np.frombuffer(self.data, _NUMBER_TYPES[self.kind]).astype(np.float64)

    def text(self) -> str:
        return self.data.decode("latin-1").strip("\0 ")


@dataclass(frozen=True, slots=True)
class Telemetry:
    """About a second of readings on the camera's X, Y and Z, in m/s² and rad/s."""

    camera: str
    accel: Readings
    gyro: Readings
    axes_are_known: bool


def parse_telemetry(payload: bytes) -> Telemetry:
    """Raises ValueError for a damaged payload."""
    found: dict[bytes, list[Readings]] = {b"ACCL": [], b"GYRO": []}
    camera, axes_are_known = "", True
    for device in _records(payload, only=b"DEVC"):
        name = next((record.text() for record in _records(device.data, only=b"DVNM")), "")
        # A drone or another accessory may add a device of its own after the camera's.
        if camera and name != camera:
            continue
        usual = next((axes for key, axes in _STORED_AXES.items() if key in name.lower()), None)
        for stream in _records(device.data, only=b"STRM"):
            scale, axes = np.ones(1), usual
            for record in _records(stream.data):
                if record.key == b"ORIN":
                    axes = record.text()
                elif record.key == b"SCAL" and record.kind in _NUMBER_TYPES:
                    scale = record.numbers()
                elif record.key in found:
                    if len(scale) not in (1, 3) or not (np.abs(scale) > 1e-9).all():
                        raise ValueError("SCAL does not fit its readings")
                    camera, axes_are_known = name, axes is not None
                    with np.errstate(all="ignore"):
                        stored = record.numbers().reshape(-1, 3) / scale
                        found[record.key].append(stored @ signed_axes(axes or "ZXY"))
    accel, gyro = (np.concatenate([np.empty((0, 3)), *parts]) for parts in found.values())
    return Telemetry(camera, accel, gyro, axes_are_known)


def _records(data: bytes, *, only: bytes | None = None) -> Iterator[Record]:
    at = 0
    while at + _HEADER.size <= len(data):
        key, kind, size, count = _HEADER.unpack_from(data, at)
        start, length = at + _HEADER.size, size * count
        if start + length > len(data):
            raise ValueError(f"{key!r} runs past the end of its payload")
        if only in (None, key):
            yield Record(key, kind, data[start : start + length])
        at = start + length + -length % 4
