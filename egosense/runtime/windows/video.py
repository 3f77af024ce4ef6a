"""Recent frames, each encoded at most once."""

import math
from collections import deque
from concurrent.futures import Future, wait
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from egosense.runtime.threads import single_threaded
from egosense.runtime.windows import flow
from egosense.runtime.windows.encoders import Encoders
from egosense.runtime.windows.state import LIVE, STALE, STALE_SECONDS, WARMING_UP, SensorState
from egosense.runtime.windows.tokens import Tokens
from egosense.sensors.chunks import Floats, Pixels, VideoFrame

COVERED = SensorState("unusable", "the picture is blank or dark: is the lens covered?")

THUMBNAIL_SIZE = 28
# Grey levels by which the thumbnail's sharpest detail stands out. An unevenly lit wall has 4, and
# a dim room 40.
BLANK_DETAIL = 8.0
# The time between encoded frames. When a still scene starts to move, it doubles from the first
# value to the second. In a still scene it is the third. Each lies midway between two frames'
# times, so that jitter does not change which frame is chosen.
NEW_SCENE_SECONDS, USUAL_SECONDS, STILL_SECONDS = 0.375, 1.875, 29.875
# In grey levels, over the thumbnail's most changed twentieth, so that a hand in a corner counts.
# Sensor noise stays under it.
LEAST_CHANGE = 6.0
# A scene cut: a frame whose colour histogram is this far from the last encoded one's (total
# variation distance) is encoded at once. On a walk most frames would be, hence the least interval.
CUT_DISTANCE, CUTS_APART_SECONDS = 0.3, 5.0


@dataclass(slots=True, eq=False)
class _Picture:
    """A frame that was chosen for encoding. Frames that are skipped after it share it."""

    time: float
    thumbnail: Floats
    colours: Floats
    pixels: Pixels
    token: Future[Floats] | None = None


class _Frame(NamedTuple):
    time: float
    picture: _Picture
    grey: Pixels
    # Since the frame before.
    flow: Floats


class VideoBuffer:
    def __init__(self, encoders: Encoders) -> None:
        self._encoders = encoders
        self._spec = encoders.bundle.manifest.video
        self._frames: deque[_Frame] = deque()
        self._flow = flow.FlowHistogram()
        # The photo that is standing: when it was taken, and its frame unless it is blank.
        self._photo: tuple[float, _Frame | None] | None = None
        self._newest_time = self._scene_began = self._cut_at = -math.inf
        self.encoded_frames = 0
        self.dropped_frames = 0

    @single_threaded()
    def push(self, frame: VideoFrame) -> None:
        if frame.start <= self._newest_time:
            return
        self._newest_time = frame.start
        if frame.taken is None:
            self._photo, new = (
                None,
                self._prepared(frame, self._frames[-1] if self._frames else None),
            )
        else:
            # A photo is encoded once however long it stands, and no motion leads up to it.
            if self._photo is None or self._photo[0] != frame.taken:
                self._photo = frame.taken, self._prepared(frame, None)
            new = self._photo[1]
        if new:
            self._frames.append(new._replace(time=frame.start))

    def state(self, now: float) -> SensorState:
        if self._newest_time == -math.inf:
            return WARMING_UP
        if now - self._newest_time > STALE_SECONDS:
            return STALE
        if not self._frames or now - self._frames[-1].time > STALE_SECONDS:
            return COVERED
        return LIVE

    def start_encoding(self) -> None:
        """Hand the newest frame to the encoder's threads, without waiting for its token."""
        if self._frames:
            self._start([self._frames[-1].picture])

    def encode_newest(self, count: int) -> None:
        """Encode this many of the waiting frames now, and drop the older ones."""
        if dropped := self._waiting()[:-count]:
            self.dropped_frames += len(dropped)
            self._frames = deque(each for each in self._frames if each.picture not in dropped)
        wait(self._start(self._waiting()))

    def cut(self, start: float, end: float) -> Tokens | None:
        frames = [each for each in self._frames if start <= each.time < end or each.time == start]
        if not frames or end - frames[-1].time > STALE_SECONDS:
            return None
        times = np.array([frame.time - start for frame in frames], dtype=np.float32)
        pictures = [frame.picture for frame in frames]
        moved = np.array([frame.flow for frame in frames])
        if self._spec.scope == "window":
            return self._encode_together(times, pictures, moved)
        tokens = [token.result() for token in self._start(pictures)]
        return Tokens(times, np.array(tokens, np.float32), moved)

    def forget_before(self, time: float) -> None:
        while self._frames and self._frames[0].time < time:
            self._frames.popleft()

    def purge(self) -> None:
        self._frames.clear()
        self._photo = None
        self._newest_time = -math.inf

    def _prepared(self, frame: VideoFrame, last: _Frame | None) -> _Frame | None:
        """None for a blank picture."""
        pixels = _square(frame.rgb, self._spec.size)
        grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
        thumbnail = _square(grey, THUMBNAIL_SIZE).astype(np.float32)
        if is_blank(thumbnail):
            return None
        picture = _Picture(frame.start, thumbnail, _colours(pixels), pixels)
        small, moved = _square(grey, flow.SIZE), np.zeros(flow.WIDTH, np.float32)
        if last:
            if not self._is_worth_encoding(last.picture, picture):
                picture = last.picture
            if frame.start - last.time <= STALE_SECONDS:
                moved = self._flow.between(last.grey, small)
        else:
            self._scene_began = frame.start
        return _Frame(frame.start, picture, small, moved)

    def _is_worth_encoding(self, last: _Picture, new: _Picture) -> bool:
        if self._spec.every_frame or self._spec.scope == "window":
            return True
        age = new.time - last.time
        if age < NEW_SCENE_SECONDS:
            return False
        if age >= STILL_SECONDS:
            return True
        changes = np.sort(np.abs(new.thumbnail - last.thumbnail), axis=None)
        if changes[-len(changes) // 20 :].mean() < LEAST_CHANGE:
            return False
        if age >= USUAL_SECONDS + NEW_SCENE_SECONDS:
            self._scene_began = new.time
            return True
        is_cut = np.abs(new.colours - last.colours).sum() / 2 >= CUT_DISTANCE
        if is_cut and new.time - self._cut_at >= CUTS_APART_SECONDS:
            self._cut_at = new.time
            return True
        return age >= min(last.time - self._scene_began + NEW_SCENE_SECONDS, USUAL_SECONDS)

    def _start(self, pictures: list[_Picture]) -> list[Future[Floats]]:
        """Each picture's token, for which it is encoded if it has not been."""
        for picture in pictures:
            if picture.token is None and self._spec.scope == "frame":
                picture.token = self._encoders.start_frame(picture.pixels)
                self.encoded_frames += 1
        return [picture.token for picture in pictures if picture.token]

    def _waiting(self) -> list[_Picture]:
        if self._spec.scope == "window":
            return []
        return list(dict.fromkeys(f.picture for f in self._frames if f.picture.token is None))

    def _encode_together(self, times: Floats, pictures: list[_Picture], moved: Floats) -> Tokens:
        chosen = np.linspace(0, len(pictures) - 1, self._spec.frames).round().astype(int)
        values = self._encoders.encode_frames([pictures[index].pixels for index in chosen])
        self.encoded_frames += len(chosen)
        spread = np.linspace(times[0], times[-1], len(values), dtype=np.float32)
        by_token = np.array([part.sum(axis=0) for part in np.array_split(moved, len(values))])
        return Tokens(spread, values, by_token)


def is_blank(grey: np.ndarray) -> bool:
    """Whether a picture has nothing in it but shading."""
    thumbnail = _square(grey, THUMBNAIL_SIZE).astype(np.float32)
    shading = cv2.GaussianBlur(thumbnail, (0, 0), 1.5, borderType=cv2.BORDER_REPLICATE)
    return bool(np.abs(thumbnail - shading).max() < BLANK_DETAIL)


def _colours(pixels: Pixels) -> Floats:
    """The share of the picture in each of 64 colours."""
    counts = cv2.calcHist([pixels[::4, ::4]], [0, 1, 2], None, [4] * 3, [0, 256] * 3)
    return (counts / counts.sum()).astype(np.float32)


def _square(picture: np.ndarray, size: int) -> np.ndarray:
    # Always a new array: a caller may reuse its own for the next frame.
    shrinking = min(picture.shape[:2]) >= size
    method = cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR
    return cv2.resize(picture, (size, size), interpolation=method)
