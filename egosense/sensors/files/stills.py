"""Pictures taken now and then, as by an all-day camera, each standing until the next."""

import logging
import math
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from egosense.errors import InputError
from egosense.sensors.began import Began
from egosense.sensors.chunks import VideoFrame
from egosense.sensors.files.photo import Photo, open_photo
from egosense.sensors.files.tracks import Pictures, Source
from egosense.sensors.zips import Stored
from egosense.text import counted

log = logging.getLogger(__name__)

# A video with fewer frames a second is a time-lapse.
SPARSE_RATE = 1.0
# A pause is a gap if it is this many of the usual ones, within these bounds.
_GAP_INTERVALS, _GAP_SECONDS = 5, (60.0, 600.0)
# For photos that are all far apart: one window.
_LONE_SECONDS = 5.0
# Photos over a longer time are an album.
_MAX_DAYS = 31
# A picture is shown again this often, so that every window has it.
_REPEAT_SECONDS = 0.5
_LEAST_SECONDS = 0.25
_EVERY_FRAME_RATE = 100
_STAMP_ROUNDING = 0.002


@dataclass(frozen=True)
class Stills:
    pictures: Pictures
    # When each was taken, rising.
    times: tuple[float, ...]

    @cached_property
    def _interval(self) -> float:
        pauses = np.diff(self.times)
        pauses = pauses[pauses <= _GAP_SECONDS[1]]
        return float(np.median(pauses)) if len(pauses) else _LONE_SECONDS

    @cached_property
    def _ends(self) -> list[float]:
        """The picture before a gap stands for the usual interval."""
        pauses = np.diff(self.times, append=np.inf)
        is_gap = pauses > np.clip(_GAP_INTERVALS * self._interval, *_GAP_SECONDS)
        return np.where(is_gap, np.add(self.times, self._interval), [*self.times[1:], 0]).tolist()

    @property
    def start(self) -> float:
        return self.times[0]

    @property
    def end(self) -> float:
        return self._ends[-1]

    @property
    def rate(self) -> float:
        return 1 / self._interval

    def frames(self, start: float, end: float, *, rate: float, size: int) -> Iterator[VideoFrame]:
        first = bisect_right(self._ends, start)
        if first == len(self.times):
            return
        since = max(0.0, self.times[first] - _STAMP_ROUNDING)
        for frame in self.pictures.frames(since, end, rate=_EVERY_FRAME_RATE, size=size):
            index = bisect_right(self.times, frame.start + _STAMP_ROUNDING) - 1
            time = max(start, self.times[index])
            while time < min(end, self._ends[index]):
                yield replace(frame, start=time, taken=self.times[index])
                time = (math.floor(time / _REPEAT_SECONDS) + 1) * _REPEAT_SECONDS


@dataclass(frozen=True)
class _Photos:
    # By their time.
    photos: dict[float, Photo]
    start: float = 0.0
    end: float = math.inf
    rate: float = 0.0

    def frames(self, start: float, end: float, *, rate: float, size: int) -> Iterator[VideoFrame]:
        for time in (time for time in self.photos if start <= time < end):
            try:
                [frame] = self.photos[time].frames(0, 0, rate=rate, size=size)
            except InputError as error:
                log.warning("%s It was left out.", error)
            else:
                yield replace(frame, start=time)


def timed_photos(files: Sequence[Stored]) -> list[Photo]:
    """Those that can be opened and know when they were taken, in that order."""
    photos = []
    for file in files:
        try:
            photo = open_photo(file)
        except InputError:
            continue
        photos += [photo] if photo.began.is_known else []
    return sorted(photos, key=lambda photo: photo.began.time)


def stills_of(photos: Sequence[Photo]) -> tuple[Began, Stills]:
    """When the first of these timed photos was taken, and all of them from then on."""
    began = photos[0].began
    # Of a burst, or of a video saved as frames, a few a second are enough.
    thinned = {(photo.began.time - began.time) // _LEAST_SECONDS: photo for photo in photos}
    by_time = {round(photo.began.time - began.time, 3): photo for photo in thinned.values()}
    return began, Stills(_Photos(by_time), tuple(by_time))


def open_photo_stream(name: str, path: Path, files: Sequence[Path]) -> Source | None:
    """None unless several of the photos are timed, within a month."""
    photos = timed_photos(files)
    if not photos or not 0 < photos[-1].began.time - photos[0].began.time < _MAX_DAYS * 86_400:
        return None
    began, stills = stills_of(photos)
    used = tuple(photo.path for photo in photos if isinstance(photo.path, Path))
    source = Source(name, path, stills.end, stills, files=used, began=began)
    if left_out := len(files) - len(photos):
        return source.with_warning(
            f"left out {counted(left_out, 'photo')}, damaged or with no time"
        )
    return source
