"""Small pictures and short sounds, which the journal keeps only with `--pictures`.

Every run imports this and most keep neither, so PyAV and Pillow (11 MB) are imported on first use.
"""

import io
import math
from collections import deque
from collections.abc import Iterator, Sequence

import numpy as np
import soxr

from egosense.journal.records import Excerpt
from egosense.sensors.chunks import AudioChunk, Chunk, Floats, Pixels, VideoFrame
from egosense.sensors.names import Sensor

PICTURE_EVERY_SECONDS = 2.0
PICTURE_SIZE, PICTURE_QUALITY = 192, 60
SOUND_RATE, SOUND_BITS_PER_SECOND, SOUND_SECONDS = 16_000, 16_000, 5.0
MOST_CHUNKS = 4096


class ExcerptBuffer:
    """Holds sound and thumbnails until the window that they belong to is stored."""

    def __init__(self) -> None:
        self._chunks: deque[Chunk] = deque(maxlen=MOST_CHUNKS)
        self._next_picture = -math.inf

    def see(self, chunk: Chunk) -> None:
        if isinstance(chunk, AudioChunk):
            self._chunks.append(AudioChunk(chunk.start, chunk.rate, chunk.samples.copy()))
        elif isinstance(chunk, VideoFrame) and chunk.start >= self._next_picture:
            from PIL import Image

            picture = Image.fromarray(chunk.rgb)
            picture.thumbnail((PICTURE_SIZE, PICTURE_SIZE))
            self._chunks.append(VideoFrame(chunk.start, np.array(picture)))
            self._next_picture = chunk.start + PICTURE_EVERY_SECONDS

    def take(self, until: float) -> list[Chunk]:
        taken = [chunk for chunk in self._chunks if chunk.start <= until]
        self._chunks = deque((c for c in self._chunks if c.start > until), MOST_CHUNKS)
        return taken

    def purge(self, sensor: Sensor) -> None:
        self._chunks = deque((c for c in self._chunks if c.sensor != sensor), MOST_CHUNKS)


def excerpts_of(chunks: Sequence[Chunk], zero: float) -> Iterator[Excerpt]:
    sounds: list[list[AudioChunk]] = []
    for chunk in chunks:
        if isinstance(chunk, VideoFrame):
            yield Excerpt("video", zero, chunk.start, chunk.start, jpeg(chunk.rgb))
        elif isinstance(chunk, AudioChunk):
            if not (sounds and _continues(sounds[-1], chunk)):
                sounds.append([])
            sounds[-1].append(chunk)
    for run in sounds:
        yield Excerpt("audio", zero, run[0].start, run[-1].end, _opus(joined_sound(run)))


def jpeg(rgb: Pixels, quality: int = PICTURE_QUALITY) -> bytes:
    from PIL import Image

    Image.fromarray(rgb).save(file := io.BytesIO(), "JPEG", quality=quality, optimize=True)
    return file.getvalue()


def joined_sound(chunks: Sequence[AudioChunk]) -> Floats:
    """At `SOUND_RATE`."""
    samples = np.concatenate([chunk.samples for chunk in chunks], dtype=np.float32)
    return soxr.resample(np.nan_to_num(samples), chunks[0].rate, SOUND_RATE)


def sound_of(excerpt: Excerpt) -> AudioChunk:
    import av

    with av.open(io.BytesIO(excerpt.data), "r") as file:
        frames = list(file.decode(audio=0))
    samples = np.concatenate([frame.to_ndarray()[0] for frame in frames], dtype=np.float32)
    return AudioChunk(excerpt.start, frames[0].rate, samples)


def _continues(run: Sequence[AudioChunk], chunk: AudioChunk) -> bool:
    is_next = chunk.rate == run[0].rate and abs(chunk.start - run[-1].end) < 0.1
    return is_next and chunk.start - run[0].start < SOUND_SECONDS


def _opus(samples: Floats) -> bytes:
    import av

    with av.open(data := io.BytesIO(), "w", "ogg") as file:
        options = {"b": str(SOUND_BITS_PER_SECOND), "compression_level": "2"}
        stream = file.add_stream("libopus", SOUND_RATE, options, layout="mono")
        frame = av.AudioFrame.from_ndarray(samples.clip(-1, 1)[None], "flt", "mono")
        frame.rate = SOUND_RATE
        file.mux([*stream.encode(frame), *stream.encode(None)])
    return data.getvalue()
