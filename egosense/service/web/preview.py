"""Chunks made small enough to look at: a JPEG, spectrogram columns and thinned traces."""

import io
import math
from collections import deque
from collections.abc import Collection

import msgspec
import numpy as np
from PIL import Image

from egosense.sensors.chunks import AudioChunk, Chunk, Floats, ImuChunk, VideoFrame

WAITING_CHUNKS = 64
LARGEST_PICTURE = (480, 480)
COLUMN_SECONDS = 0.05
BAND_EDGES_HZ = np.geomspace(80, 8000, 46)
QUIETEST_DB, LOUDEST_DB = -95.0, -20.0
TRACE_RATE = 40


class Preview:
    """For one viewer. The loop only appends to `chunks`, and `drain` works on the web thread."""

    def __init__(self) -> None:
        self.chunks: deque[Chunk] = deque(maxlen=WAITING_CHUNKS)
        self._sound = np.empty(0, np.float32)

    def drain(self, sensors: Collection[str]) -> list[bytes | str]:
        """What has arrived from those sensors since the last call."""
        arrived = [self.chunks.popleft() for _ in range(len(self.chunks))]
        arrived = [chunk for chunk in arrived if chunk.sensor in sensors]
        frames = [chunk for chunk in arrived if isinstance(chunk, VideoFrame)]
        sound = [chunk for chunk in arrived if isinstance(chunk, AudioChunk)]
        motion = [chunk for chunk in arrived if isinstance(chunk, ImuChunk)]
        if "audio" not in sensors:
            self._sound = np.empty(0, np.float32)
        messages: list[bytes | str] = [_jpeg(frame) for frame in frames[-1:]]
        if sound:
            messages += self._spectrogram(sound)
        if motion:
            messages.append(_traces(motion))
        return messages

    def _spectrogram(self, chunks: list[AudioChunk]) -> list[str]:
        rate = chunks[-1].rate
        step = max(2, round(rate * COLUMN_SECONDS))
        samples = np.concatenate([self._sound, *(chunk.samples for chunk in chunks)])
        whole = len(samples) - len(samples) % step
        self._sound = samples[whole:]
        if not whole:
            return []
        power = np.abs(np.fft.rfft(samples[:whole].reshape(-1, step) * np.hanning(step))) ** 2
        edges = np.minimum((BAND_EDGES_HZ * step / rate).astype(int), power.shape[1] - 1)
        bands = np.maximum.reduceat(power, edges, axis=1)[:, :-1] * (4 / step) ** 2
        loudness = np.interp(_decibels(bands), (QUIETEST_DB, LOUDEST_DB), (0, 255)).astype(int)
        level = float(_decibels(np.mean(samples**2)))
        return [_json(sensor="audio", level_db=round(level, 1), columns=loudness.tolist())]


def _jpeg(frame: VideoFrame) -> bytes:
    picture, file = Image.fromarray(frame.rgb), io.BytesIO()
    if frame.aspect:
        stretch = min(max(frame.aspect, 1 / 8), 8) ** 0.5
        sides = picture.height * stretch, picture.height / stretch
        picture = picture.resize((math.ceil(sides[0]), math.ceil(sides[1])))
    picture.thumbnail(LARGEST_PICTURE)
    picture.save(file, "JPEG", quality=80)
    return file.getvalue()


def _traces(chunks: list[ImuChunk]) -> str:
    times = np.concatenate([chunk.times for chunk in chunks])
    _, kept = np.unique(np.floor(times * TRACE_RATE), return_index=True)

    def thinned(readings: list[Floats]) -> object:
        return np.concatenate(readings)[kept].astype(float).round(2).tolist()

    gyros = [chunk.gyro for chunk in chunks if chunk.gyro is not None]
    return _json(
        sensor="imu",
        times=times[kept].round(3).tolist(),
        accel=thinned([chunk.accel for chunk in chunks]),
        gyro=thinned(gyros) if len(gyros) == len(chunks) else None,
    )


def _decibels(power: np.ndarray | np.floating) -> np.ndarray:
    return 10 * np.log10(power + 1e-12)


def _json(**fields: object) -> str:
    return msgspec.json.encode(fields).decode()
