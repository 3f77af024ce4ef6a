"""Going by a worn camera's key frames, which cost a fifteenth of decoding all."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import av
import numpy as np

from egosense.sensors.chunks import Pixels
from egosense.sensors.files.container import StreamReader

# Key frames that come more often than this are not all needed.
KEYS_APART_SECONDS = 0.9
# The camera has moved if half of the picture changed by this many levels within a second or so.
MOVED_LEVELS = 8
# A head keeps still for a while. After this long, it may be a camera that was put down.
WORN_SECONDS = 120.0


@dataclass(frozen=True, slots=True)
class Skipped:
    """A frame that was not decoded. Any thread can do so later, even once the file is closed."""

    codec: str
    extradata: bytes | None
    packets: Sequence[av.Packet]
    index: int

    def decode(self) -> Any:
        """None if it is damaged."""
        context: Any = av.CodecContext.create(self.codec, "r")
        context.extradata, context.thread_count = self.extradata, 1
        with suppress(av.FFmpegError):
            for packet in [*self.packets[: self.index + 1], None]:
                for frame in context.decode(packet):
                    if frame.pts == self.packets[self.index].pts:
                        return frame
        return None


class Skimmer:
    """A camera at rest is decoded whole: a gesture before it can begin and end between two keys."""

    def __init__(self, seconds: float) -> None:
        """Up to `seconds` before a key frame may be skipped."""
        self._seconds = seconds
        self._seen: tuple[float, np.ndarray] | None = None
        self._moved_at = -math.inf

    def see(self, time: float, picture: Pixels) -> None:
        """Tell it of each picture that was made of its frames."""
        if self._seconds and (not self._seen or time - self._seen[0] >= KEYS_APART_SECONDS / 2):
            sample = picture[4::8, 4::8, 1].astype(int)
            if self._seen and np.median(np.abs(sample - self._seen[1])) >= MOVED_LEVELS:
                self._moved_at = time
            self._seen = time, sample

    def frames(
        self, reader: StreamReader, is_unneeded: Callable[[float], bool]
    ) -> Iterator[tuple[float | None, Any]]:
        """Times and frames, in order. Some may be `Skipped`."""
        held: list[av.Packet] = []
        began = -math.inf
        for packet in reader.packets:
            time = reader.time_of(packet)
            if packet.is_keyframe and time is not None and time - began >= KEYS_APART_SECONDS:
                yield from self._skim(reader, held, time, is_unneeded)
                held, began = [], time
                if time - self._moved_at < WORN_SECONDS:
                    held.append(packet)
                    continue
            if held and time is not None and time - began < 2 * self._seconds:
                held.append(packet)
            else:
                # Too little of so long a run could be skipped, and the last has no key to end it.
                yield from reader.decode([*held, packet], is_unneeded)
                held = []

    def _skim(
        self,
        reader: StreamReader,
        packets: Sequence[av.Packet],
        end: float,
        is_unneeded: Callable[[float], bool],
    ) -> Iterator[tuple[float | None, Any]]:
        """`packets` run from one key frame to the next, at `end`."""
        if not packets:
            return
        times = [reader.time_of(packet) or 0.0 for packet in packets]
        count = max(sum(time < end - self._seconds for time in times), 1)
        # `None` brings out the frames that the decoder holds back, after which it must be reset.
        shown = -math.inf
        for time, frame in reader.decode([*packets[:count], None], is_unneeded):
            shown = max(shown, time or 0.0)
            yield time, frame
        reader.codec.flush_buffers()
        if shown < times[0]:
            # A stream that is refreshed a strip at a time has key frames that give no picture.
            self._seconds, self._moved_at = 0.0, -math.inf
            yield from reader.decode(packets, is_unneeded)
            return
        codec = reader.codec
        for time, index in sorted((time, n) for n, time in enumerate(times) if time > shown):
            yield time, Skipped(codec.name, codec.extradata, packets, index)
