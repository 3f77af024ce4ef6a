"""The IMU in a GoPro's own telemetry track."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path

import numpy as np

from egosense.errors import InputError
from egosense.sensors.files.container import only_stream, open_container, time_zero
from egosense.sensors.files.gpmf import parse_telemetry
from egosense.sensors.imu.series import Readings, Series
from egosense.sensors.imu.track import Channel, ImuTrack

# Its start and length in seconds, and its bytes.
Payload = tuple[float, float, bytes]

_MAX_BARE_BYTES = 256 << 20
_BARE_PAYLOAD_SECONDS = 1.0


def read_track(path: Path, stream_index: int) -> ImuTrack | None:
    return _cached_track(path, stream_index, path.stat().st_mtime_ns)


def read_bare(path: Path) -> ImuTrack:
    """Telemetry saved without its video, which has no times: a payload is about a second."""
    if path.stat().st_size > _MAX_BARE_BYTES:
        raise InputError(f"{path} is over {_MAX_BARE_BYTES >> 20} MiB. Give the video instead.")
    track = _track(_bare_payloads(path.read_bytes()))
    if track is None:
        raise InputError(f"{path} holds no GoPro motion telemetry. Give the camera's own video.")
    return track


@lru_cache(maxsize=8)
def _cached_track(path: Path, stream_index: int, _version: int) -> ImuTrack | None:
    with open_container(path) as container:
        zero = time_zero(container)
        return _track(
            (
                float(packet.pts * packet.time_base) - zero,
                float(packet.duration * packet.time_base),
                bytes(packet),
            )
            for packet in container.demux(only_stream(container, stream_index))
            if packet.pts is not None and packet.duration
        )


def _bare_payloads(data: bytes) -> Iterator[Payload]:
    at = count = 0
    while data[at : at + 4] == b"DEVC" and at + 8 <= len(data):
        length = 8 + data[at + 5] * int.from_bytes(data[at + 6 : at + 8], "big")
        yield count * _BARE_PAYLOAD_SECONDS, _BARE_PAYLOAD_SECONDS, data[at : at + length]
        at, count = at + length + -length % 4, count + 1


class _Sensor:
    """Spreads each payload's samples over its span, since samples carry no times."""

    def __init__(self) -> None:
        self.series = Series()
        self._held: tuple[float, float, Readings] | None = None

    def add(self, start: float, length: float, values: Readings) -> None:
        if not len(values):
            return
        if self.series.is_empty and self._held:
            # The sensor may have started late in the first payload, at the rate of the second.
            first_start, first_length, first = self._held
            needed = min(first_length, len(first) * length / len(values))
            self._held = first_start + first_length - needed, needed, first
        self._release()
        self._held = start, length, values

    def finish(self) -> Channel | None:
        self._release()
        return Channel(self.series) if self.series.finish().step else None

    def _release(self) -> None:
        if self._held:
            start, length, values = self._held
            self.series.add(start + np.arange(len(values)) * length / len(values), values)


def _track(payloads: Iterable[Payload]) -> ImuTrack | None:
    accel, gyro = _Sensor(), _Sensor()
    camera, axes_are_known, damaged = "", True, 0
    for start, length, data in payloads:
        try:
            telemetry = parse_telemetry(data)
        except ValueError:
            damaged += 1
            continue
        camera = camera or telemetry.camera
        axes_are_known &= telemetry.axes_are_known
        accel.add(start, length, telemetry.accel)
        gyro.add(start, length, telemetry.gyro)
    acceleration = accel.finish()
    if acceleration is None:
        return None
    assumed = [f"left out {damaged} damaged second(s) of telemetry"] if damaged else []
    if not axes_are_known:
        assumed.append(f"{camera!r} does not state its axes; took the usual order Z, X, Y")
    understood = f"GoPro telemetry from {camera!r}, on the camera's X, Y, Z"
    return ImuTrack(acceleration, gyro.finish(), understood=(understood,), assumed=tuple(assumed))
