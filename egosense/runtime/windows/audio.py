"""Recent sound, cut into windows and encoded."""

import math
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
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
    spectra: Floats
    by_encoder: list[Floats]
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
        if not (whole := joined(self._chunks, start, end)):
            return None
        samples, rate = whole.samples, whole.rate
        # Digital silence at either end is padding or a mute, not part of the sound.
        first = _silent_lead(samples)
        sound = samples[first : len(samples) - _silent_lead(samples[::-1])]
        if len(sound) < MIN_SECONDS * rate or _is_silent(sound):
            return None
        return self._tokens(sound, rate, start=start, began=whole.start + first / rate)

    def forget_before(self, time: float) -> None:
        while self._chunks and self._chunks[0].end < time:
            self._chunks.popleft()

    def purge(self) -> None:
        self._chunks.clear()
        self._newest_time = self._heard_at = -math.inf
        self._last, self._pieces = None, {}

    def _tokens(self, sound: Floats, rate: int, *, start: float, began: float) -> Tokens:
        """`start` is the window's, and `began` the sound's."""
        seconds, pooled = len(sound) / rate, self._spec.pooled_seconds
        if pooled is None:
            values, *others = self._encoders.encode_sound(sound, rate, None)
        else:
            values, *others = self._reuse_or_encode(
                sound, rate, max(round(seconds / pooled), 1), began
            )
        times = began - start + (np.arange(len(values)) + 0.5) * seconds / len(values)
        levels = [[decibels(part)] for part in np.array_split(sound, len(values))]
        descriptors = np.hstack([levels, *others], dtype=np.float32)
        return Tokens(times.astype(np.float32), values, descriptors)

    def _reuse_or_encode(self, sound: Floats, rate: int, count: int, began: float) -> list[Floats]:
        """The last encoded window's tokens, if each piece of this one is like a piece of that."""
        last, spectra = self._last, self._spectra(sound, rate, count, began)
        if last and last.reuses < MOST_REUSES and len(last.spectra) == count:
            differences = np.abs(spectra[:, None] - last.spectra).max(axis=2)
            if differences.min(axis=1).max() <= SAME_DECIBELS:
                last.reuses += 1
                return [rows[differences.argmin(axis=1)] for rows in last.by_encoder]
        self._last = _Encoded(spectra, self._encoders.encode_sound(sound, rate, count))
        return self._last.by_encoder

    def _spectra(self, sound: Floats, rate: int, count: int, began: float) -> Floats:
        """Of `count` equal pieces. The last window had most of them, and those are kept."""
        pieces = sound[: len(sound) // count * count].reshape(count, -1)
        edges = began + np.arange(count + 1) * pieces.shape[1] / rate
        spans, known = list(pairwise((edges / SAME_PIECE_SECONDS).round().tolist())), self._pieces
        if new := [number for number, span in enumerate(spans) if span not in known]:
            known |= zip([spans[n] for n in new], _band_levels(pieces[new], rate), strict=True)
        self._pieces = {span: known[span] for span in spans}
        return np.array([known[span] for span in spans])


def joined(chunks: Iterable[AudioChunk], start: float, end: float) -> AudioChunk | None:
    """A span's sound as one chunk. None if it is too short, or stops well before the end."""
    chunks = [chunk for chunk in chunks if chunk.end > start and chunk.start < end]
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
