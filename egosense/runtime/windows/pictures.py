"""Which of a camera's frames are worth encoding, at each level of attention."""

import math
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import cv2
import numpy as np

from egosense.runtime.windows import flow
from egosense.runtime.windows.state import STALE_SECONDS
from egosense.sensors.chunks import Floats, Pixels, VideoFrame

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
# With less of its own flow than this, the camera is at rest.
SHAKE = 0.01


class Attention(IntEnum):
    # Every other one of a moving scene's usual pictures.
    STEADY = 0
    DOUBTFUL = 1
    # Every frame in which something moves before a camera that does not, as in a gesture.
    CLOSE = 2


@dataclass(slots=True, eq=False)
class Picture:
    """A frame that may be encoded. Frames that are not encoded borrow its token."""

    time: float
    pixels: Callable[[], Pixels]
    # Of the last decoded frame, if this one was not.
    thumbnail: Floats
    colours: Floats
    is_decoded: bool = True
    token: Future[Floats] | None = None
    is_used: bool = False
    is_dropped: bool = False


class Frame(NamedTuple):
    time: float
    own: Picture
    # For each level of attention, the newest picture that it encodes.
    latest: tuple[Picture, ...]
    grey: Pixels
    # Since the decoded frame before.
    flow: Floats


class PictureChooser:
    """It goes by the frames alone, so that a file's can be encoded before their windows are due."""

    def __init__(self, size: int, *, takes_all: bool) -> None:
        self._size, self._takes_all = size, takes_all
        self._flow = flow.FlowHistogram()
        self._scene_began = self._cut_at = -math.inf

    def next(self, frame: VideoFrame, last: Frame | None) -> Frame | None:
        """None for a blank picture."""
        if frame.decode and last and frame.start - last.time <= STALE_SECONDS:
            return self._undecoded(frame.start, frame.decode, last)
        pixels = _square(frame.rgb, self._size)
        grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
        thumbnail = _square(grey, THUMBNAIL_SIZE).astype(np.float32)
        if is_blank(thumbnail):
            return None
        picture = Picture(frame.start, lambda: pixels, thumbnail, _colours(pixels))
        small, moved = _square(grey, flow.SIZE), np.zeros(flow.WIDTH, np.float32)
        if not last:
            self._scene_began = frame.start
            return Frame(frame.start, picture, (picture,) * len(Attention), small, moved)
        if frame.start - last.time <= STALE_SECONDS:
            moved = self._flow.between(last.grey, small)
            moved = moved if last.own.is_decoded else flow.across_a_gap(moved)
        least = self._least_attention(last.latest, picture)
        is_gesture = flow.of_the_camera(moved) < SHAKE and _differ(last.latest[-1], picture)
        least = Attention.CLOSE if least is None and is_gesture else least
        return Frame(frame.start, picture, _with(picture, least, last.latest), small, moved)

    def _undecoded(self, time: float, decode: Callable[[], Pixels], last: Frame) -> Frame:
        """It is taken to move as the last did. Only doubt has it decoded, once between two keys."""
        picture = Picture(time, decode, last.own.thumbnail, last.own.colours, is_decoded=False)
        steady, usual, _ = last.latest
        is_due = usual is steady and usual.time + USUAL_SECONDS <= time
        latest = _with(picture, Attention.DOUBTFUL if is_due else None, last.latest)
        return last._replace(time=time, own=picture, latest=latest)

    def _least_attention(self, latest: tuple[Picture, ...], new: Picture) -> Attention | None:
        """The least attention that encodes it, as a picture of the scene."""
        steady, last, _ = latest
        age = new.time - last.time
        if self._takes_all or age >= STILL_SECONDS or not last.is_decoded:
            return Attention.STEADY
        if age < NEW_SCENE_SECONDS or not _differ(last, new):
            # What a scene settles on is seen for long, so it is not left to doubt.
            is_settled = last is not steady and age >= USUAL_SECONDS
            return Attention.STEADY if is_settled else None
        if age >= USUAL_SECONDS + NEW_SCENE_SECONDS:
            self._scene_began = new.time
            return Attention.STEADY
        is_cut = np.abs(new.colours - last.colours).sum() / 2 >= CUT_DISTANCE
        if is_cut and new.time - self._cut_at >= CUTS_APART_SECONDS:
            self._cut_at = new.time
            return Attention.STEADY
        if age < min(last.time - self._scene_began + NEW_SCENE_SECONDS, USUAL_SECONDS):
            return None
        return Attention.DOUBTFUL if last is steady else Attention.STEADY


def _with(
    new: Picture, least: Attention | None, latest: tuple[Picture, ...]
) -> tuple[Picture, ...]:
    return latest if least is None else (*latest[:least], *[new] * (len(latest) - least))


def _differ(one: Picture, other: Picture) -> bool:
    changes = np.sort(np.abs(one.thumbnail - other.thumbnail), axis=None)
    return bool(changes[-len(changes) // 20 :].mean() >= LEAST_CHANGE)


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
