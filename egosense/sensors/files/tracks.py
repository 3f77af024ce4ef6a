"""A source: a recording's tracks on one clock."""

import heapq
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Generic, Protocol, TypeVar, runtime_checkable

from egosense.errors import InputError
from egosense.sensors.began import UNDATED, Began
from egosense.sensors.chunks import AudioChunk, Chunk, VideoFrame
from egosense.sensors.imu.track import ImuTrack
from egosense.sensors.names import SENSORS, Sensor
from egosense.sensors.options import SourceOptions


class Track(Protocol):
    @property
    def start(self) -> float: ...
    @property
    def end(self) -> float: ...
    @property
    def rate(self) -> float: ...


class Pictures(Track, Protocol):
    def frames(
        self, start: float, end: float, *, rate: float, size: int
    ) -> Iterator[VideoFrame]: ...


@runtime_checkable
class Skimmable(Protocol):
    def skimmed(self, seconds: float) -> Pictures:
        """The same, where up to this long before each key frame need not be decoded."""


def skimmed(pictures: Pictures, seconds: float) -> Pictures:
    return pictures.skimmed(seconds) if isinstance(pictures, Skimmable) else pictures


class Sound(Track, Protocol):
    def chunks(self, start: float, end: float) -> Iterator[AudioChunk]: ...


@dataclass(frozen=True, slots=True)
class Annotation:
    start: float
    end: float
    label: str


@dataclass(frozen=True, slots=True)
class Switch:
    sensor: Sensor
    on: bool
    at: float


@dataclass(frozen=True, slots=True)
class Source:
    """Holds no file open, so there is nothing to close."""

    name: str
    path: Path
    duration: float
    video: Pictures | None = None
    audio: Sound | None = None
    imu: ImuTrack | None = None
    is_photo: bool = False
    annotations: tuple[Annotation, ...] = ()
    # Sensors that were switched off or on while it was recorded.
    switches: tuple[Switch, ...] = ()
    # Every file that its samples come from.
    files: tuple[Path, ...] = ()
    # What was assumed or left out, which the user should know.
    warnings: tuple[str, ...] = ()
    options: SourceOptions = field(default_factory=SourceOptions)
    # Where it begins in `path`, if it is only a part of that file.
    offset: float = 0.0
    # When its time zero was. `open_source` always gives at least a guess.
    began: Began = UNDATED
    # The length that it states, where it was cut short of that.
    cut_from: float | None = None

    @property
    def fingerprint(self) -> list[str]:
        """Changes whenever its samples could: with a file, or with how the files are read."""
        files = [file for path in self.files for file in (path, *sorted(path.rglob("*")))]
        stats = {file.resolve(): file.stat() for file in files if file.is_file()}
        reading = replace(self.options, imu=None, ego4d=None)
        part = [f"from {self.offset} s"] if self.offset else []
        return [
            repr(reading),
            *part,
            *(f"{f} {s.st_size} {s.st_mtime_ns}" for f, s in stats.items()),
        ]

    @property
    def sensors(self) -> tuple[Sensor, ...]:
        return tuple(sensor for sensor in SENSORS if getattr(self, sensor) is not None)

    def with_warning(self, warning: str) -> "Source":
        return replace(self, warnings=(*self.warnings, warning))

    def span(self, start: float | None, end: float | None) -> tuple[float, float]:
        """A user's span, checked, with its end cut to the source's."""
        start = start or 0.0
        if self.is_photo:
            return 0.0, self.duration
        if not 0 <= start < self.duration:
            raise InputError(
                f"{self.name} lasts {self.duration:.1f} s, so it has nothing at {start:g} s. "
                "Choose an earlier start."
            )
        if end is not None and not end > start:
            raise InputError(f"The end, {end:g} s, must come after the start, {start:g} s.")
        return start, self.duration if end is None else min(end, self.duration)

    def label_at(self, start: float, end: float) -> str | None:
        """The annotated labels that cover half of this span or more."""
        labels = {
            note.label
            for note in self.annotations
            if min(end, note.end) - max(start, note.start) >= (end - start) / 2
        }
        return "; ".join(sorted(labels)) or None

    def chunks(
        self,
        *,
        sensors: Iterable[Sensor] = SENSORS,
        start: float = 0.0,
        end: float | None = None,
        frame_rate: float = 4.0,
        frame_size: int = 224,
        in_blocks: bool = False,
    ) -> Iterator[Chunk]:
        """Everything from `start` to before `end`, in order of its start.

        `in_blocks` gives motion many seconds at a time, and not in the small pieces of a device.
        """
        wanted = set(sensors)
        end = min(math.inf if end is None else end, self.duration)
        streams: list[Iterator[Chunk]] = []
        if self.video and "video" in wanted:
            streams.append(self.video.frames(start, end, rate=frame_rate, size=frame_size))
        if self.audio and "audio" in wanted:
            streams.append(self.audio.chunks(start, end))
        if self.imu and "imu" in wanted:
            streams.append((self.imu.blocks if in_blocks else self.imu.chunks)(start, end))
        return heapq.merge(*streams, key=lambda chunk: chunk.start)


T = TypeVar("T", bound=Track)


@dataclass(frozen=True)
class _Joined(Generic[T]):
    """Tracks laid along one timeline, in order, each with the time of its own zero."""

    parts: tuple[tuple[float, T], ...]

    @property
    def start(self) -> float:
        return self.parts[0][0] + self.parts[0][1].start

    @property
    def end(self) -> float:
        return self.parts[-1][0] + self.parts[-1][1].end

    @property
    def rate(self) -> float:
        return self.parts[0][1].rate

    def _within(self, start: float, end: float) -> Iterator[tuple[float, T]]:
        return ((at, part) for at, part in self.parts if at < end and at + part.end > start)


class JoinedPictures(_Joined[Pictures]):
    def skimmed(self, seconds: float) -> Pictures:
        return JoinedPictures(tuple((at, skimmed(part, seconds)) for at, part in self.parts))

    def frames(self, start: float, end: float, *, rate: float, size: int) -> Iterator[VideoFrame]:
        for at, part in self._within(start, end):
            for frame in part.frames(max(0, start - at), end - at, rate=rate, size=size):
                taken = None if frame.taken is None else frame.taken + at
                yield replace(frame, start=frame.start + at, taken=taken)


class JoinedSound(_Joined[Sound]):
    def chunks(self, start: float, end: float) -> Iterator[AudioChunk]:
        for at, part in self._within(start, end):
            for chunk in part.chunks(max(0, start - at), end - at):
                yield replace(chunk, start=chunk.start + at)
