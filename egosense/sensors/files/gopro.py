"""The IMU in a GoPro's GPMF telemetry."""

import struct
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, groupby, pairwise, starmap
from pathlib import Path

import numpy as np

from egosense.errors import InputError
from egosense.sensors.chunks import Seconds
from egosense.sensors.files.container import only_stream, open_container, time_zero
from egosense.sensors.imu.apps import signed_axes
from egosense.sensors.imu.series import Readings, Series
from egosense.sensors.imu.track import ImuTrack, Signal
from egosense.text import counted

_HEADER = struct.Struct(">4scBH")
_NUMBER_TYPES = {b"s": ">i2", b"S": ">u2", b"l": ">i4", b"L": ">u4", b"f": ">f4", b"d": ">f8"}
# The camera axis of each stored column, for models that do not write ORIN. HERO5 is "Camera".
_STORED_AXES = {"fusion": "yXZ", "hero6": "YxZ", "camera": "ZXY"}
# Its start and length in seconds, and its bytes.
Payload = tuple[float, float, bytes]
# A video's start in its take, its file, and the index of its telemetry stream.
Chapter = tuple[float, Path, int]

_MAX_BARE_BYTES = 256 << 20
_BARE_PAYLOAD_SECONDS = 1.0


@dataclass(frozen=True, slots=True)
class GpmfRecord:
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


def _records(data: bytes, *, only: bytes | None = None) -> Iterator[GpmfRecord]:
    at = 0
    while at + _HEADER.size <= len(data):
        key, kind, size, count = _HEADER.unpack_from(data, at)
        start, length = at + _HEADER.size, size * count
        if start + length > len(data):
            raise ValueError(f"{key!r} runs past the end of its payload")
        if only in (None, key):
            yield GpmfRecord(key, kind, data[start : start + length])
        at = start + length + -length % 4


def read_track(chapters: Sequence[Chapter]) -> ImuTrack | None:
    return _cached_track(tuple(chapters), tuple(path.stat().st_mtime_ns for _, path, _ in chapters))


def read_bare(path: Path) -> ImuTrack:
    """Telemetry saved without its video, which has no times: a payload is about a second."""
    if path.stat().st_size > _MAX_BARE_BYTES:
        raise InputError(f"{path} is over {_MAX_BARE_BYTES >> 20} MiB. Give the video instead.")
    track = _track(lambda: _bare_payloads(path.read_bytes()))
    if track is None:
        raise InputError(f"{path} holds no GoPro motion telemetry. Give the camera's own video.")
    return track


@lru_cache(maxsize=8)
def _cached_track(chapters: tuple[Chapter, ...], _version: object) -> ImuTrack | None:
    return _track(lambda: chain.from_iterable(starmap(_payloads, chapters)))


def _payloads(begins: float, path: Path, stream_index: int) -> Iterator[Payload]:
    with open_container(path) as container:
        zero = time_zero(container)
    # A cut by stream copy begins inside a payload, as its edit list says. FFmpeg's default
    # handling moves that payload's start to zero; its simple one shifts the track exactly.
    with open_container(path, advanced_editlist="0") as container:
        for packet in container.demux(only_stream(container, stream_index)):
            if packet.pts is not None and packet.duration:
                start, length = (
                    float(at * packet.time_base) for at in (packet.pts, packet.duration)
                )
                yield begins + start - zero, length, bytes(packet)


def _bare_payloads(data: bytes) -> Iterator[Payload]:
    at = count = 0
    while data[at : at + 4] == b"DEVC" and at + 8 <= len(data):
        length = 8 + data[at + 5] * int.from_bytes(data[at + 6 : at + 8], "big")
        yield count * _BARE_PAYLOAD_SECONDS, _BARE_PAYLOAD_SECONDS, data[at : at + length]
        at, count = at + length + -length % 4, count + 1


def _track(read_payloads: Callable[[], Iterable[Payload]]) -> ImuTrack | None:
    """Reads twice to keep memory flat: the samples' times depend on every payload's count."""
    spans, counts, damaged = [], [], 0
    camera, axes_are_known = "", True
    for start, end, telemetry in _parsed(read_payloads()):
        damaged += telemetry is None
        spans.append((start, end))
        counts.append((len(telemetry.accel), len(telemetry.gyro)) if telemetry else (0, 0))
        if telemetry:
            camera = camera or telemetry.camera
            axes_are_known &= telemetry.axes_are_known
    if not spans:
        return None
    accel, gyro = Series(), Series()
    accel_times, gyro_times = (_sample_times(spans, own) for own in zip(*counts, strict=True))
    for _, _, telemetry in _parsed(read_payloads()):
        times = next(accel_times), next(gyro_times)
        if telemetry:
            accel.add(times[0], telemetry.accel)
            gyro.add(times[1], telemetry.gyro)
    if not accel.finish().step:
        return None
    assumed = [f"left out {counted(damaged, 'damaged second')} of telemetry"] if damaged else []
    if not axes_are_known:
        assumed.append(f"{camera!r} does not state its axes; took the usual order Z, X, Y")
    return ImuTrack(
        Signal(accel),
        Signal(gyro) if gyro.finish().step else None,
        understood=(f"GoPro telemetry from {camera!r}, on the camera's X, Y, Z",),
        assumed=tuple(assumed),
    )


def _parsed(payloads: Iterable[Payload]) -> Iterator[tuple[float, float, Telemetry | None]]:
    for start, length, data in payloads:
        try:
            telemetry = parse_telemetry(data)
        except ValueError:
            telemetry = None
        yield start, start + length, telemetry


def _sample_times(spans: Sequence[tuple[float, float]], counts: Sequence[int]) -> Iterator[Seconds]:
    """Each payload's times. Samples carry none, and payloads hold uneven numbers of them.

    The sensor's rate is steady, so over each unbroken run of payloads a line is fitted:
    time = first + step × samples so far.
    """
    payloads = zip(spans, counts, strict=True)
    for has_samples, group in groupby(payloads, key=lambda payload: payload[1] > 0):
        run_spans, run_counts = zip(*group, strict=True)
        if not has_samples:
            yield from (np.empty(0) for _ in run_counts)
            continue
        totals = np.cumsum([0, *run_counts])
        edges = [run_spans[0][0], *(end for _, end in run_spans)]
        # The sensor may have started late in the first payload.
        skipped = int(len(run_counts) > 2)
        step, first = np.polyfit(totals[skipped:], edges[skipped:], 1)
        yield from (np.round(first + step * np.arange(*ends), 9) for ends in pairwise(totals))
