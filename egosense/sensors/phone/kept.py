"""What the phone's page kept while it was away, read as a source.

The file is a run of records, which `phone-kept-format.js` writes. Each has a kind, a Unix time and
a length, and then its content. Every number is little-endian, and those below are float32.

    picture   its scene's width over its height, and a JPEG
    sound     the size of one step, and 16 kHz samples as int8
    motion    acceleration, and angular speed or NaN
"""

import math
import struct
from array import array
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np

from egosense.errors import InputError
from egosense.sensors.began import Began, is_plausible
from egosense.sensors.bus import wire
from egosense.sensors.chunks import AudioChunk, VideoFrame
from egosense.sensors.files.tracks import Source
from egosense.sensors.imu.series import Series
from egosense.sensors.imu.track import ImuTrack, Signal

KEPT_SUFFIX = ".kept"
PICTURE, SOUND, MOTION = range(3)
HEADER = struct.Struct("<BdI")
SOUND_RATE = 16_000
# The page keeps eight hours.
LONGEST_SECONDS = 24 * 3600
_MOTION_ROW = np.dtype([("time", "<f8"), ("accel", "<f4", 3), ("gyro", "<f4", 3)])
_LENGTHS = {PICTURE: range(5, 1 << 20), SOUND: range(5, 1 << 14), MOTION: [24]}


@dataclass
class _Records:
    """Those of one kind, in order of time. Their content stays in the file."""

    path: Path
    zero: float = 0.0
    times: "array[float]" = field(default_factory=lambda: array("d"))
    places: "array[int]" = field(default_factory=lambda: array("q"))

    @property
    def start(self) -> float:
        return self.times[0] - self.zero

    def _read(self, start: float, end: float) -> Iterator[tuple[float, float, bytes]]:
        """Each one's time, its leading number and the rest."""
        first, last = (bisect_left(self.times, self.zero + at) for at in (start, end))
        with self.path.open("rb") as file:
            for place in self.places[first:last]:
                file.seek(place)
                _, time, length = HEADER.unpack(file.read(HEADER.size))
                (number,) = struct.unpack("<f", file.read(4))
                yield time - self.zero, number, file.read(length - 4)


class KeptPictures(_Records):
    @property
    def rate(self) -> float:
        return 1 / float(np.median(np.diff(self.times))) if self.times[1:2] else 1.0

    @property
    def end(self) -> float:
        return self.times[-1] - self.zero + min(1 / self.rate, 1)

    def frames(self, start: float, end: float, *, rate: float, size: int) -> Iterator[VideoFrame]:
        last = -math.inf
        for time, aspect, jpeg in self._read(start, end):
            # The page takes them at about this rate, so only a burst is thinned.
            if time - last < 0.5 / rate:
                continue
            last = time
            with suppress(wire.Malformed):
                frame = wire.to_chunk(wire.Video(time, jpeg, stream=0, seq=0))
                assert isinstance(frame, VideoFrame)
                square = cv2.resize(frame.rgb, (size, size), interpolation=cv2.INTER_AREA)
                yield VideoFrame(time, square.astype(np.uint8), aspect if aspect > 0 else None)


class KeptSound(_Records):
    rate = SOUND_RATE

    @property
    def end(self) -> float:
        *_, last = self.chunks(self.times[-1] - self.zero - 1, math.inf)
        return last.end

    def chunks(self, start: float, end: float) -> Iterator[AudioChunk]:
        for time, step, samples in self._read(start, end):
            yield AudioChunk(time, SOUND_RATE, np.frombuffer(samples, np.int8) * np.float32(step))


def open_kept(name: str, path: Path) -> Source:
    pictures, sound, motion = KeptPictures(path), KeptSound(path), bytearray()
    first, last, size = math.inf, -math.inf, path.stat().st_size
    with path.open("rb") as file:
        while (place := file.tell()) + HEADER.size <= size:
            kind, time, length = HEADER.unpack(file.read(HEADER.size))
            first, last = min(first, time), max(last, time)
            is_whole = length in _LENGTHS.get(kind, ()) and file.tell() + length <= size
            if not (is_whole and is_plausible(time) and last - first < LONGEST_SECONDS):
                raise InputError(f"{path} is damaged, or is not what a phone's page kept.")
            content, records = file.read(length), pictures if kind == PICTURE else sound
            if kind == MOTION:
                motion += struct.pack("<d", time) + content
            elif not records.times or time > records.times[-1]:
                records.times.append(time)
                records.places.append(place)
    pictures.zero = sound.zero = first
    video, audio = pictures if pictures.times else None, sound if sound.times else None
    imu = _motion_track(np.frombuffer(motion, _MOTION_ROW), first)
    if not (ends := [track.end for track in (video, audio, imu) if track]):
        raise InputError(f"Nothing was recorded in {path}.")
    began = Began(first, "exact", "the phone's page")
    return Source(name, path, max(ends), video, audio, imu, files=(path,), began=began)


def _motion_track(rows: np.ndarray, zero: float) -> ImuTrack | None:
    signals: list[Signal | None] = []
    for part in ("accel", "gyro"):
        series, whole = Series(), rows[np.isfinite(rows[part]).all(axis=1)]
        if len(whole):
            series.add(whole["time"] - zero, whole[part])
        signals.append(Signal(series) if series.finish().step else None)
    accel, gyro = signals
    return ImuTrack(accel, gyro) if accel else None
