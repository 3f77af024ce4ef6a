"""Going by a worn camera's key frames, which cost a fifteenth of decoding all."""

import math
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import av
import numpy as np

from egosense.sensors.chunks import Pixels
from egosense.sensors.files.container import StreamReader

# Key frames that come more often than this are not all needed.
KEYS_APART_SECONDS = 0.9
# This many are decoded at once. One thread would keep a GPU, or four cores, waiting.
KEYS_AHEAD = 4
# The camera has moved if half of the picture changed by this many levels within a second or so.
MOVED_LEVELS = 8
# A head keeps still for a while. After this long, it may be a camera that was put down.
WORN_SECONDS = 120.0
# What a container tells a decoder, which the packets may not.
_CODEC_PARAMETERS = (
    *("extradata", "width", "height", "bits_per_coded_sample"),
    *("pix_fmt", "color_range", "colorspace"),
)

Frames = Iterator[tuple[float | None, Any]]


@dataclass(frozen=True, slots=True)
class Skipped:
    """A frame that was not decoded. Any thread can do so later, even once the file is closed."""

    codec: str
    parameters: Mapping[str, Any]
    # From the key frame before it, up to its own.
    packets: Sequence[av.Packet]

    def decode(self) -> Any:
        """None if it is damaged."""
        context: Any = av.CodecContext.create(self.codec, "r")
        context.thread_count = 1
        for name, value in self.parameters.items():
            setattr(context, name, value)
        with suppress(av.FFmpegError):
            for packet in [*self.packets, None]:
                for frame in context.decode(packet):
                    if frame.pts == self.packets[-1].pts:
                        return frame
        return None


@dataclass(frozen=True, slots=True)
class _Group:
    """The packets from one key frame to the next."""

    packets: Sequence[av.Packet]
    times: Sequence[float]
    # How many lie too long before the next key frame to be skipped.
    needed: int
    key_frame: Future[Any]


class Skimmer:
    """A camera at rest is decoded whole: a gesture before it can begin and end between two keys."""

    def __init__(
        self, reader: StreamReader, seconds: float, is_unneeded: Callable[[float], bool]
    ) -> None:
        """Up to `seconds` before a key frame may be skipped."""
        self._reader, self._seconds, self._is_unneeded = reader, seconds, is_unneeded
        named = {name: getattr(reader.codec, name) for name in _CODEC_PARAMETERS if seconds}
        self._parameters = {name: value for name, value in named.items() if value}
        self._seen: tuple[float, np.ndarray] | None = None
        self._moved_at = -math.inf
        self._ahead: deque[_Group] = deque()
        self._pool = ThreadPoolExecutor(KEYS_AHEAD, "key frame")

    def see(self, time: float, picture: Pixels) -> None:
        """Tell it of each picture that was made of its frames."""
        if self._seconds and (not self._seen or time - self._seen[0] >= KEYS_APART_SECONDS / 2):
            sample = picture[4::8, 4::8, 1].astype(int)
            if self._seen and np.median(np.abs(sample - self._seen[1])) >= MOVED_LEVELS:
                self._moved_at = time
            self._seen = time, sample

    def frames(self) -> Frames:
        """Times and frames, in order. Some may be `Skipped`."""
        held: list[av.Packet] = []
        began = -math.inf
        for packet in self._reader.packets:
            time = self._reader.time_of(packet)
            if packet.is_keyframe and time is not None and time - began >= KEYS_APART_SECONDS:
                self._begin(held, time)
                # Before the camera is taken to be at rest, all that is ahead has its say.
                yield from self._finish(leaving=KEYS_AHEAD if self._is_worn(time) else 0)
                held, began = [], time
                if self._is_worn(time):
                    held.append(packet)
                    continue
            if held and time is not None and time - began < 2 * self._seconds:
                held.append(packet)
            else:
                # Too little of so long a group could be skipped, and the last has no key to end it.
                yield from self._finish()
                yield from self._decode([*held, packet])
                held = []

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)

    def _is_worn(self, time: float) -> bool:
        return time - self._moved_at < WORN_SECONDS

    def _begin(self, packets: Sequence[av.Packet], end: float) -> None:
        if packets:
            times = [self._reader.time_of(packet) or 0.0 for packet in packets]
            needed = sum(time < end - self._seconds for time in times)
            key_frame = self._pool.submit(self._skipped(packets[:1]).decode)
            self._ahead.append(_Group(packets, times, needed, key_frame))

    def _finish(self, leaving: int = 0) -> Frames:
        while len(self._ahead) > leaving:
            group = self._ahead.popleft()
            if self._seconds and group.key_frame.result() is not None:
                yield from self._skim(group)
            else:
                # A stream that is refreshed a strip at a time has key frames that give no picture.
                self._seconds, self._moved_at = 0.0, -math.inf
                yield from self._decode(group.packets)

    def _skim(self, group: _Group) -> Frames:
        shown, needed = group.times[0], group.packets[: group.needed] if group.needed > 1 else []
        # `None` brings out the frames that the decoder holds back, after which it must be reset.
        for time, frame in self._decode([*needed, None]):
            shown = max(shown, time or 0.0)
            yield time, frame
        self._reader.codec.flush_buffers()
        if not needed:
            yield group.times[0], group.key_frame.result()
        for time, index in sorted((time, n) for n, time in enumerate(group.times) if time > shown):
            yield time, self._skipped(group.packets[: index + 1])

    def _decode(self, packets: Sequence[av.Packet | None]) -> Frames:
        return self._reader.decode(packets, self._is_unneeded)

    def _skipped(self, packets: Sequence[av.Packet]) -> Skipped:
        return Skipped(self._reader.codec.name, self._parameters, packets)
