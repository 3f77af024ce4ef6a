"""Upright pictures from a video file, at the rate and size that the model asks for."""

import math
import struct
from collections import deque
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from egosense.sensors.chunks import Pixels, VideoFrame
from egosense.sensors.files import hdr
from egosense.sensors.files.container import opened_at
from egosense.sensors.files.skimming import Skimmer, Skipped
from egosense.sensors.zips import Stored

# Containers round time stamps to the millisecond.
_STAMP_ROUNDING = 0.001
# A finer picture, such as Ego4D's of 540 lines, costs as much to decode as to recognise.
_WEBCAM_LINES = 480
# The most that H.264 and H.265 hold back.
_REORDERED_FRAMES = 16
# swscale's BILINEAR, ACCURATE_RND and FULL_CHR_H_INT. PyAV names the last two only from 18 on.
_BILINEAR = 0x2
_ANTIALIASED = _BILINEAR | 0x40000 | 0x2000


@dataclass(frozen=True, slots=True)
class VideoTrack:
    path: Stored
    stream_index: int
    start: float
    end: float
    rate: float
    width: int
    height: int
    # FFmpeg's number for its transfer function.
    transfer: int = 0
    # Two views side by side, of which the left is used.
    is_stereo: bool = False
    # Spans that hold no real picture.
    blanks: tuple[tuple[float, float], ...] = ()
    # Up to this long before a key frame need not be decoded.
    skip_seconds: float = 0.0

    def skimmed(self, seconds: float) -> "VideoTrack":
        is_large = min(self.width, self.height) > _WEBCAM_LINES
        return replace(self, skip_seconds=seconds) if is_large else self

    def frames(self, start: float, end: float, *, rate: float, size: int) -> Iterator[VideoFrame]:
        """The first picture after each tick, 1 / `rate` apart from zero, so seeks change none."""
        reformatter = VideoReformatter()
        if self.rate < 1.5 * rate:
            # Already about as sparse: jitter must not put two frames on one tick and lose one.
            rate *= 2
        tick = math.floor(start * rate)
        time = -1 / self.rate
        matrix: tuple[int, ...] = ()
        shown = None

        def decoded_late(skipped: Skipped, stand_in: Pixels) -> Pixels:
            if (frame := skipped.decode()) is None:
                return stand_in
            return _as_shown(self._picture(frame, VideoReformatter(), size), matrix)

        with (
            opened_at(self.path, self.stream_index, tick / rate) as reader,
            closing(Skimmer(reader, self.skip_seconds, _Unneeded(rate))) as skimmer,
        ):
            for stamp, frame in skimmer.frames():
                time = time + 1 / self.rate if stamp is None else stamp
                if time >= end:
                    return
                is_skipped = isinstance(frame, Skipped)
                # A key frame that follows skipped ones is shown, though its tick has been.
                is_awaited = shown and shown.decode and not is_skipped and time > shown.start
                if (time + _STAMP_ROUNDING) * rate < tick and not is_awaited:
                    continue
                tick = math.floor((time + _STAMP_ROUNDING) * rate) + 1
                if time < start or any(low <= time < high for low, high in self.blanks):
                    shown = None
                elif not is_skipped:
                    matrix = matrix or _display_matrix(frame)
                    picture = _as_shown(self._picture(frame, reformatter, size), matrix)
                    aspect = frame.width / frame.height / (2 if self.is_stereo else 1)
                    is_sideways = abs(matrix[1]) > abs(matrix[0])
                    skimmer.see(time, picture)
                    yield (
                        shown := VideoFrame(time, picture, 1 / aspect if is_sideways else aspect)
                    )
                elif shown:
                    decode = partial(decoded_late, frame, shown.rgb)
                    yield (shown := replace(shown, start=time, decode=decode))

    def _picture(self, frame: av.VideoFrame, reformatter: VideoReformatter, size: int) -> Pixels:
        width = 2 * size if self.is_stereo else size
        is_hdr = self.transfer in (hdr.PQ, hdr.HLG)
        # With FULL_CHR_H_INT, swscale garbles 16-bit RGB.
        form, flags = ("rgb48le", _BILINEAR) if is_hdr else ("rgb24", _ANTIALIASED)
        # More threads take twice the CPU time.
        scaled = reformatter.reformat(frame, width, size, form, interpolation=flags, threads=1)
        rgb: Any = scaled.to_ndarray()[:, :size]
        return hdr.tone_mapped(rgb, self.transfer) if is_hdr else rgb


def _display_matrix(frame: av.VideoFrame) -> tuple[int, ...]:
    """a, b, c and d, where the pixel stored at (x, y) is shown at (ax + cy, bx + dy)."""
    stored = frame.side_data.get("DISPLAYMATRIX")
    return (1, 0, 0, 1) if stored is None else struct.unpack_from("=2i4x2i", bytes(stored))


def _as_shown(picture: Pixels, matrix: tuple[int, ...]) -> Pixels:
    """Any of the four quarter turns, mirrored or not."""
    a, b, c, d = matrix
    if abs(b) > abs(a):
        picture, a, d = picture.swapaxes(0, 1), c, b
    return np.ascontiguousarray(picture[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1])


class _Unneeded:
    """Given frames' times in decoding order, says whether the tick has an earlier frame."""

    def __init__(self, rate: float) -> None:
        self._rate = rate
        self._recent: deque[float] = deque(maxlen=_REORDERED_FRAMES)

    def __call__(self, time: float) -> bool:
        began = math.floor((time + _STAMP_ROUNDING) * self._rate) / self._rate
        has_earlier = any(began <= other < time for other in self._recent)
        self._recent.append(time)
        return has_earlier
