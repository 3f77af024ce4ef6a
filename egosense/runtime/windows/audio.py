"""Recent sound, cut into windows and encoded."""

import math
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import cv2
import numpy as np
import soxr

from egosense.runtime.sounds import spectrum
from egosense.runtime.sounds.mel import RATE, packed_power
from egosense.runtime.windows.encoders import Encoders
from egosense.runtime.windows.schedule import Span
from egosense.runtime.windows.state import LIVE, STALE, STALE_SECONDS, WARMING_UP, SensorState
from egosense.runtime.windows.tokens import Tokens
from egosense.sensors.chunks import AudioChunk, Chunk, Floats

MUTED = SensorState("unusable", "the sound is digital silence: is the microphone muted?")

# Just over the last bit of 16-bit sound. The quietest real room is louder.
SILENT_LEVEL = 1.5 / 32_768
MIN_SECONDS = 0.1
_GLANCE = 256
# Two pieces of sound are the same if they are this close in every band.
SAME_DECIBELS = 4.0
BAND_EDGES_HERTZ = np.geomspace(100, 5500, 12)
# A piece whose edges have moved by about this much since the last window is not measured again.
SAME_PIECE_SECONDS = 0.05
# After this many windows have reused its tokens, even a steady sound is encoded again.
MOST_REUSES = 3
YAMNET_WIDTH = 1024


@dataclass(slots=True)
class _Encoded:
    # A row for each token.
    spectra: Floats | None
    by_encoder: Future[list[Floats]]
    reuses: int = 0


class AudioBuffer:
    def __init__(self, encoders: Encoders) -> None:
        self._encoders = encoders
        self._spec = encoders.bundle.manifest.audio
        self._chunks: deque[AudioChunk] = deque()
        self._newest_time = -math.inf
        self._heard_at = -math.inf
        self._last: _Encoded | None = None
        self._pieces: dict[tuple[float, float], Floats] = {}

    def push(self, chunk: AudioChunk) -> None:
        if not len(chunk.samples) or chunk.end <= self._newest_time:
            return
        self._chunks.append(AudioChunk(chunk.start, chunk.rate, chunk.samples.astype(np.float32)))
        self._newest_time = chunk.end
        if not _is_silent(chunk.samples):
            self._heard_at = chunk.end

    def state(self, now: float) -> SensorState:
        if self._newest_time == -math.inf:
            return WARMING_UP
        if now - self._newest_time > STALE_SECONDS:
            return STALE
        return MUTED if now - self._heard_at > STALE_SECONDS else LIVE

    def cut(self, start: float, end: float) -> Tokens | None:
        pending = self.begin(start, end, meanwhile=False)
        return pending and pending()

    def begin(self, start: float, end: float, *, meanwhile: bool) -> Callable[[], Tokens] | None:
        """What gives a window's tokens. `meanwhile`, they are encoded on another thread."""
        if not (whole := joined(self._chunks, start, end)):
            return None
        samples, rate = whole.samples, whole.rate
        # Digital silence at either end is padding or a mute, not part of the sound.
        first = _silent_lead(samples)
        sound = samples[first : len(samples) - _silent_lead(samples[::-1])]
        if len(sound) < MIN_SECONDS * rate or _is_silent(sound):
            return None
        began, pooled = whole.start + first / rate, self._spec.pooled_seconds
        count = None if pooled is None else max(round(len(sound) / rate / pooled), 1)
        spectra = self._spectra(sound, rate, count, began) if count else None
        if (rows := self._like_the_last(spectra)) is None:
            encode = self._encoders.start_sound if meanwhile else self._encode_now
            self._last = _Encoded(spectra, encode(sound, rate, count))
        assert self._last
        return partial(_tokens, self._last.by_encoder, rows, sound, rate, began - start)

    def forget_before(self, time: float) -> None:
        while self._chunks and self._chunks[0].end < time:
            self._chunks.popleft()

    def purge(self) -> None:
        self._chunks.clear()
        self._newest_time = self._heard_at = -math.inf
        self._last, self._pieces = None, {}

    def _like_the_last(self, spectra: Floats | None) -> np.ndarray | None:
        """If each piece is like a piece of the last encoded window, the rows of those."""
        last = self._last
        if spectra is None or not last or last.spectra is None or len(last.spectra) != len(spectra):
            return None
        differences = np.abs(spectra[:, None] - last.spectra).max(axis=2)
        if last.reuses >= MOST_REUSES or differences.min(axis=1).max() > SAME_DECIBELS:
            return None
        last.reuses += 1
        return differences.argmin(axis=1)

    def _encode_now(self, sound: Floats, rate: int, count: int | None) -> Future[list[Floats]]:
        done: Future[list[Floats]] = Future()
        done.set_result(self._encoders.encode_sound(sound, rate, count))
        return done

    def _spectra(self, sound: Floats, rate: int, count: int, began: float) -> Floats:
        """Of `count` equal pieces. The last window had most of them, and those are kept."""
        pieces = sound[: len(sound) // count * count].reshape(count, -1)
        edges = began + np.arange(count + 1) * pieces.shape[1] / rate
        spans, known = list(pairwise((edges / SAME_PIECE_SECONDS).round().tolist())), self._pieces
        if new := [number for number, span in enumerate(spans) if span not in known]:
            known |= zip([spans[n] for n in new], _band_levels(pieces[new], rate), strict=True)
        self._pieces = {span: known[span] for span in spans}
        return np.array([known[span] for span in spans])


def _tokens(
    encoded: Future[list[Floats]], rows: np.ndarray | None, sound: Floats, rate: int, offset: float
) -> Tokens:
    values, *others = (own if rows is None else own[rows] for own in encoded.result())
    times = offset + (np.arange(len(values)) + 0.5) * len(sound) / rate / len(values)
    levels = [[decibels(part)] for part in np.array_split(sound, len(values))]
    return Tokens(times.astype(np.float32), values, np.hstack([levels, *others], dtype=np.float32))


def joined(chunks: Iterable[AudioChunk], start: float, end: float) -> AudioChunk | None:
    """A span's sound as one chunk. None if it is too short, or stops well before the end."""
    chunks = [chunk for chunk in chunks if chunk.start < end and chunk.end > start]
    if not chunks or end - chunks[-1].end > STALE_SECONDS:
        return None
    # A device that was replaced may have another rate.
    rate = chunks[-1].rate
    chunks = [chunk for chunk in chunks if chunk.rate == rate]
    # Whole chunks are joined, not placed by their stamps, whose jitter would add clicks.
    whole = np.concatenate([chunk.samples for chunk in chunks])
    early = max(round((start - chunks[0].start) * rate), 0)
    late = max(round((chunks[-1].end - end) * rate), 0)
    samples = whole[early : len(whole) - late][-round((end - start) * rate) :]
    if len(samples) < MIN_SECONDS * rate:
        return None
    return AudioChunk(max(chunks[0].start, start), rate, samples)


def sound_in(chunks: Iterable[Chunk], span: Span) -> Floats | None:
    """At 16 kHz, from the span's start. None if the chunks do not cover it."""
    whole = joined((chunk for chunk in chunks if isinstance(chunk, AudioChunk)), *span)
    if not whole or whole.start - span[0] > STALE_SECONDS:
        return None
    padded = np.pad(whole.samples, (round((whole.start - span[0]) * whole.rate), 0))
    return soxr.resample(padded.astype(np.float32), whole.rate, RATE)


def rows_by_space(tokens: Tokens) -> dict[str, Floats]:
    """The reverse of how `AudioBuffer` lays them out. Stored sound may lack all but the first."""
    rows = {"audio": tokens.values}
    if tokens.descriptors is not None:
        others = tokens.descriptors[:, 1:]
        width = 0 if others.shape[1] == YAMNET_WIDTH else spectrum.WIDTH
        rows |= {"spectrum": others[:, :width], "yamnet": others[:, width:]}
    return {space: own for space, own in rows.items() if own.shape[1]}


def decibels(samples: Floats) -> float:
    """The level, relative to full scale."""
    deviation = cv2.meanStdDev(samples)[1].item()
    return 10 * math.log10(deviation**2 + SILENT_LEVEL**2)


def _band_levels(pieces: Floats, rate: int) -> Floats:
    """In dB, for each row."""
    size = cv2.getOptimalDFTSize(pieces.shape[1])
    firsts = np.append(0, 2 * BAND_EDGES_HERTZ * size / rate).astype(int).clip(0, size - 1)
    padded = cv2.copyMakeBorder(pieces, 0, 0, 0, size - pieces.shape[1], cv2.BORDER_CONSTANT)
    power = np.add.reduceat(packed_power(np.asarray(padded, np.float32)), firsts, axis=1)
    return 10 * np.log10(power / size**2 + SILENT_LEVEL**2)


def _is_silent(samples: Floats) -> bool:
    # Real sound shows itself in the first few samples, which spares a pass over the rest.
    return all(np.ptp(part) <= 2 * SILENT_LEVEL for part in (samples[:_GLANCE], samples))


def _silent_lead(samples: Floats) -> int:
    """How many samples of digital silence come first."""
    for part in (samples[:_GLANCE], samples):
        if (is_heard := np.abs(part) > SILENT_LEVEL).any():
            return int(is_heard.argmax())
    return len(samples)
