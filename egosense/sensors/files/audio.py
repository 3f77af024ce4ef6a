"""Mono sound from a media file, at its own rate."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from egosense.sensors.chunks import AudioChunk, Floats
from egosense.sensors.files.container import decode_from, open_container
from egosense.sensors.imu import axivity
from egosense.sensors.imu.track import ImuTrack
from egosense.sensors.zips import Stored

CHUNK_SECONDS = 0.25
# A decoder needs some sound before its output is exact.
_WARM_UP_SECONDS = 0.5
# Time stamps wobble by a codec's block; more than that is a real gap.
_GAP_SECONDS = 0.1
# The mean of two unrelated channels keeps half of their power. With under this, they cancel.
_CANCELLED_POWER = 0.05


@dataclass(frozen=True, slots=True)
class AudioTrack:
    path: Stored
    stream_index: int
    start: float
    end: float
    rate: int

    def chunks(self, start: float, end: float) -> Iterator[AudioChunk]:
        # Codecs pad the last block past the stream's end.
        end = min(end, self.end)
        for block in self._blocks(start - _WARM_UP_SECONDS):
            if block.start >= end:
                return
            first = max(0, round((start - block.start) * block.rate))
            last = min(len(block.samples), round((end - block.start) * block.rate))
            length = max(1, int(CHUNK_SECONDS * block.rate))
            for at in range(first, last, length):
                samples = block.samples[at : min(at + length, last)]
                yield AudioChunk(block.start + at / block.rate, block.rate, samples)

    def _blocks(self, start: float) -> Iterator[AudioChunk]:
        """Unbroken sound, timed by counting samples, about a chunk at a time."""
        held: list[np.ndarray] = []
        anchor, rate, sent, count = 0.0, 0, 0, 0
        for stamp, frame in decode_from(self.path, self.stream_index, start):
            expected = anchor + count / rate if rate else 0.0
            time = expected if stamp is None else stamp
            breaks = frame.sample_rate != rate or time - expected > _GAP_SECONDS
            stored = frame.to_ndarray()
            channels = stored if frame.format.is_planar else stored.reshape(frame.samples, -1).T
            is_full = count + frame.samples - sent > CHUNK_SECONDS * rate
            if held and (breaks or is_full or len(channels) != len(held[-1])):
                yield AudioChunk(anchor + sent / rate, rate, mono(np.hstack(held)))
                held, sent = [], count
            if breaks:
                anchor, rate, sent, count = time, frame.sample_rate, 0, 0
            held.append(channels)
            count += frame.samples
        if held:
            yield AudioChunk(anchor + sent / rate, rate, mono(np.hstack(held)))


def mono(stored: np.ndarray) -> Floats:
    """From (channels, samples), as the codec gives them."""
    samples = stored.astype(np.float32, order="C")
    if stored.dtype.kind == "f":
        samples = samples if np.isfinite(samples).all() else np.nan_to_num(samples)
    else:
        full_scale = 2.0 ** (8 * stored.itemsize - 1)
        samples = samples / full_scale - (stored.dtype.kind == "u")
    mixed = samples.mean(axis=0) if len(samples) > 1 else samples[0]
    if len(samples) > 1:
        powers = np.einsum("ij,ij->i", samples, samples)
        if mixed @ mixed < _CANCELLED_POWER * powers.mean():
            # A channel is inverted, as by a balanced microphone in a stereo socket.
            lead = samples[np.argmax(powers >= powers.max() / 4)]
            mixed = np.sign(samples @ lead) @ samples / len(samples)
    return mixed.clip(-1, 1)


def motion_in_wav(path: Path) -> ImuTrack | None:
    """An Axivity's readings, if that is what a WAV holds."""
    is_wav = path.suffix.lower() == ".wav" and path.is_file()
    return _wav_track(path, path.stat().st_mtime_ns) if is_wav else None


@lru_cache(maxsize=8)
def _wav_track(path: Path, _version: int) -> ImuTrack | None:
    with open_container(path) as container:
        if "Accel" not in axivity.wav_channels(container.metadata):
            return None
        pieces = (
            frame.to_ndarray().reshape(frame.samples, -1) for frame in container.decode(audio=0)
        )
        rate = container.streams.audio[0].codec_context.rate
        return axivity.read_wav(container.metadata, rate, pieces)
