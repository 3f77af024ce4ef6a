"""Tracks laid along one timeline, each at its own offset."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

from egosense.sensors.chunks import AudioChunk, VideoFrame
from egosense.sensors.files.tracks import Pictures, Sound, Track

T = TypeVar("T", bound=Track)


@dataclass(frozen=True)
class _Joined(Generic[T]):
    # In order, each with the time of its own zero.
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
    def frames(self, start: float, end: float, *, rate: float, size: int) -> Iterator[VideoFrame]:
        for at, part in self._within(start, end):
            for frame in part.frames(max(0, start - at), end - at, rate=rate, size=size):
                yield replace(frame, start=frame.start + at)


class JoinedSound(_Joined[Sound]):
    def chunks(self, start: float, end: float) -> Iterator[AudioChunk]:
        for at, part in self._within(start, end):
            for chunk in part.chunks(max(0, start - at), end - at):
                yield replace(chunk, start=chunk.start + at)
