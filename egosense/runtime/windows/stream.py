"""The one path from chunks to encoded windows, for live use, replay, teaching and training."""

import math
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain

import numpy as np

from egosense.runtime.threads import single_threaded
from egosense.runtime.windows.audio import AudioBuffer
from egosense.runtime.windows.encoders import Encoders
from egosense.runtime.windows.imu import ImuBuffer
from egosense.runtime.windows.pictures import Attention
from egosense.runtime.windows.schedule import Span, covering_spans
from egosense.runtime.windows.state import OFF, SensorState
from egosense.runtime.windows.tokens import EncodedWindow, Tokens
from egosense.runtime.windows.video import VideoBuffer
from egosense.sensors.chunks import AudioChunk, Chunk, ImuChunk, VideoFrame
from egosense.sensors.files.tracks import Source
from egosense.sensors.names import SENSORS, Sensor

CHUNKS_READ_AHEAD = 64
# Across a longer gap between windows, seeking costs less than decoding, though it lands early.
SEEK_SECONDS = 5.0


class WindowStream:
    """Buffers the sensors that are on, and cuts windows from them."""

    def __init__(
        self,
        encoders: Encoders,
        sensors: Iterable[Sensor] = SENSORS,
        attention: Attention = Attention.DOUBTFUL,
        *,
        seconds: float = 0.0,
    ) -> None:
        """`seconds` is how much will come, where that is known."""
        manifest = encoders.bundle.manifest
        self.video = VideoBuffer(manifest.video, encoders.frames_for(seconds), attention)
        self.audio = AudioBuffer(encoders)
        self.imu = ImuBuffer(manifest.imu)
        # Chunks that held NaN or infinity.
        self.rejected: Counter[Sensor] = Counter()
        self._on_since = dict.fromkeys(sensors, -np.inf)

    def push(self, chunk: Chunk) -> None:
        if chunk.end < self._on_since.get(chunk.sensor, np.inf):
            return
        if not _is_finite(chunk):
            self.rejected[chunk.sensor] += 1
        elif isinstance(chunk, VideoFrame):
            self.video.push(chunk)
        elif isinstance(chunk, AudioChunk):
            self.audio.push(chunk)
        else:
            self.imu.push(chunk)

    def switch(self, sensor: Sensor, *, on: bool, at: float) -> None:
        if on:
            self._on_since.setdefault(sensor, at)
        else:
            self._on_since.pop(sensor, None)
            self._buffer(sensor).purge()

    def state(self, sensor: Sensor, now: float) -> SensorState:
        return self._buffer(sensor).state(now) if sensor in self._on_since else OFF

    def cut(self, start: float, end: float) -> EncodedWindow:
        """Windows are asked for in order: what lies before `start` is forgotten."""
        return self.cut_all([(start, end)])[0]

    @single_threaded()
    def cut_all(self, spans: Sequence[Span]) -> list[EncodedWindow]:
        """The sound of several is encoded on all the threads."""
        present: list[dict[Sensor, Tokens]] = [{} for _ in spans]
        for sensor in (sensor for sensor in SENSORS if sensor in self._on_since):
            buffer, found = self._buffer(sensor), list[Tokens | Callable[[], Tokens] | None]()
            sinces = [max(start, self._on_since[sensor]) for start, _ in spans]
            for (start, end), since in zip(spans, sinces, strict=True):
                buffer.forget_before(start)
                if isinstance(buffer, AudioBuffer):
                    found.append(buffer.begin(since, end, meanwhile=len(spans) > 1))
                else:
                    found.append(buffer.cut(since, end))
            for own, tokens, (start, _), since in zip(present, found, spans, sinces, strict=True):
                if tokens is not None:
                    own[sensor] = (tokens() if callable(tokens) else tokens).delayed(since - start)
        return [EncodedWindow(*span, own) for span, own in zip(spans, present, strict=True)]

    def forget_before(self, time: float) -> None:
        for sensor in SENSORS:
            self._buffer(sensor).forget_before(time)

    def _buffer(self, sensor: Sensor) -> VideoBuffer | AudioBuffer | ImuBuffer:
        return getattr(self, sensor)


def read_chunks(
    encoders: Encoders,
    source: Source,
    *,
    sensors: Sequence[Sensor],
    start: float,
    end: float | None,
    in_blocks: bool = False,
) -> Iterator[Chunk]:
    """A source's chunks, with frames at the rate and size that the bundle asks for."""
    video = encoders.bundle.manifest.video
    chunks = source.chunks(
        sensors=tuple(sensors),
        start=start,
        end=end,
        frame_rate=video.rate,
        frame_size=video.size,
        in_blocks=in_blocks,
    )
    return _read_ahead(chunks) if "video" in sensors and source.video else chunks


def _read_ahead(chunks: Iterator[Chunk]) -> Iterator[Chunk]:
    """Decode on another thread while the encoders run."""

    def read() -> Chunk | None:
        return next(chunks, None)

    reader = ThreadPoolExecutor(1, "decoder")
    try:
        coming = deque(reader.submit(read) for _ in range(CHUNKS_READ_AHEAD))
        while (chunk := coming.popleft().result()) is not None:
            coming.append(reader.submit(read))
            yield chunk
    finally:
        reader.shutdown(wait=False, cancel_futures=True)


def encode_span(
    encoders: Encoders,
    source: Source,
    *,
    start: float | None = None,
    end: float | None = None,
    sensors: Sequence[Sensor] = SENSORS,
    seconds: float = 5.0,
    hop_seconds: float = 2.5,
    at_most: int | None = None,
    attention: Attention = Attention.DOUBTFUL,
) -> Iterator[EncodedWindow]:
    """Whole windows that cover a span. Those with no usable sensor are left out."""
    start = start or 0.0
    stop = source.duration if end is None else min(end, source.duration)
    spans = covering_spans(start, stop, seconds=seconds, hop_seconds=hop_seconds, at_most=at_most)
    parts: Sequence[tuple[float, float | None]] = [(start, end)]
    gap = spans[1][0] - spans[0][1] if spans[1:] else 0
    if gap > SEEK_SECONDS and "video" in sensors and source.video:
        parts = spans
    chunks = chain.from_iterable(
        read_chunks(encoders, source, sensors=sensors, start=first, end=last, in_blocks=True)
        for first, last in parts
    )
    windows = encode_chunks(
        WindowStream(encoders, sensors, attention, seconds=stop - start), chunks, spans
    )
    return (window for window in windows if window.tokens)


def encode_chunks(
    stream: WindowStream, chunks: Iterable[Chunk], spans: Iterable[Span]
) -> Iterator[EncodedWindow]:
    waiting = deque(spans)
    for chunk in chunks:
        while waiting and waiting[0][1] <= chunk.start and waiting[0][0] < chunk.start:
            yield stream.cut(*waiting.popleft())
        if not waiting:
            return
        if chunk.end >= waiting[0][0]:
            stream.push(chunk)
            stream.video.start_encoding()
    for span in waiting:
        yield stream.cut(*span)


def _is_finite(chunk: Chunk) -> bool:
    arrays: list[np.ndarray | None] = []
    if isinstance(chunk, AudioChunk):
        arrays.append(chunk.samples)
    elif isinstance(chunk, ImuChunk):
        arrays += [chunk.times, chunk.accel, chunk.gyro]
    finite = (np.isfinite(values).all() for values in arrays if values is not None)
    return math.isfinite(chunk.start) and all(finite)
