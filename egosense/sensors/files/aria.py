"""Project Aria's VRS recordings, of both generations, through Meta's projectaria-tools."""

import math
import os
import re
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

import numpy as np
from PIL import Image

from egosense.errors import InputError
from egosense.sensors.began import Began, surest
from egosense.sensors.chunks import AudioChunk, Seconds, VideoFrame
from egosense.sensors.files.audio import mono
from egosense.sensors.files.tracks import Source
from egosense.sensors.imu import units
from egosense.sensors.imu.track import Batch, track_of

_BATCH_RECORDS = 4096
# A provider keeps its place in the file, and threads share it.
_LOCK = threading.RLock()


@dataclass(frozen=True)
class _Stream:
    path: Path
    provider: Any
    id: Any
    # Of each record, on the source's clock.
    times: Seconds

    @property
    def step(self) -> float:
        return float(np.median(np.diff(self.times))) if len(self.times) > 1 else 0.1


@dataclass(frozen=True)
class _Camera:
    stream: _Stream
    # Generation 1's camera lies on its side.
    is_sideways: bool

    @property
    def start(self) -> float:
        return float(self.stream.times[0])

    @property
    def end(self) -> float:
        return float(self.stream.times[-1]) + self.stream.step

    @property
    def rate(self) -> float:
        return 1 / self.stream.step

    def frames(self, start: float, end: float, *, rate: float, size: int) -> Iterator[VideoFrame]:
        """The first picture after each tick, as from a video."""
        times = self.stream.times
        for index in np.unique(np.floor(times * rate), return_index=True)[1].tolist():
            if not start <= times[index] < end:
                continue
            with _reading(self.stream.path):
                stored, _ = self.stream.provider.get_image_data_by_index(self.stream.id, index)
                if not stored.is_valid():
                    continue
                image = Image.fromarray(stored.to_numpy_array()).convert("RGB")
            image = image.transpose(Image.Transpose.ROTATE_270) if self.is_sideways else image
            scaled = image.resize((size, size), Image.Resampling.BILINEAR)
            yield VideoFrame(float(times[index]), np.array(scaled), image.width / image.height)


@dataclass(frozen=True)
class _Microphones:
    """A record's time is that of its last sample."""

    stream: _Stream
    rate: int
    channels: int

    @property
    def start(self) -> float:
        return float(self.stream.times[0]) - self.stream.step

    @property
    def end(self) -> float:
        return float(self.stream.times[-1])

    def chunks(self, start: float, end: float) -> Iterator[AudioChunk]:
        times, reached = self.stream.times, -math.inf
        for index in range(int(np.searchsorted(times, start)), len(times)):
            with _reading(self.stream.path):
                stored, _ = self.stream.provider.get_audio_data_by_index(self.stream.id, index)
            if not (values := stored.data):
                continue
            samples = mono(np.reshape(values, (-1, self.channels)).T / stored.max_amplitude)
            first = float(times[index]) - len(samples) / self.rate
            # Stamps wobble, so samples are counted until one is a record out.
            first = reached if abs(first - reached) < self.stream.step / 2 else first
            reached = first + len(samples) / self.rate
            if first >= end:
                return
            low, high = (
                max(0, round((at - first) * self.rate)) for at in (start, min(end, reached))
            )
            if low < high:
                yield AudioChunk(first + low / self.rate, self.rate, samples[low:high])


def open_vrs(name: str, path: Path) -> Source:
    return replace(_opened(path, path.stat().st_mtime_ns), name=name)


@lru_cache(maxsize=2)
def _opened(path: Path, _version: int) -> Source:
    with _reading(path), _library_log() as log:
        source = _source(path)
        # Its decoders announce themselves too, on first use.
        next(source.chunks(sensors=["video"]), None)
        log.seek(0)
        is_cut = re.search(rb"\[VRSIndexRecord\]\[(WARNING|ERROR)\]", log.read())
    return (
        source.with_warning("it is cut short, and is read as far as it goes") if is_cut else source
    )


def _source(path: Path) -> Source:
    try:
        from projectaria_tools.core.data_provider import create_vrs_data_provider
        from projectaria_tools.core.sensor_data import TimeDomain
    except ImportError:
        raise InputError(
            f"{path} is a Project Aria recording. To read it, run: pip install 'egosense[aria]'"
        ) from None
    if not (provider := create_vrs_data_provider(str(path))):
        raise RuntimeError("it cannot be opened")
    labels = ("camera-rgb", "mic", "imu-left", "imu-right")
    ids = {label: provider.get_stream_id_from_label(label) for label in labels}
    stamps = {
        label: np.array(provider.get_timestamps_ns(stream, TimeDomain.DEVICE_TIME)) / 1e9
        for label, stream in ids.items()
        if stream is not None and provider.get_num_data(stream) > 1
    }
    if not stamps:
        raise InputError(f"{path} has no colour camera, microphones or IMU. Give another.")
    zero = min(times[0] for times in stamps.values())
    camera, mic, left, right = (
        _Stream(path, provider, ids[label], stamps[label] - zero) if label in stamps else None
        for label in labels
    )
    is_first = provider.get_device_version().name == "Gen1"
    sound = mic and provider.get_audio_configuration(mic.id)
    metadata, moving = provider.get_metadata(), left or right
    understood = f"Project Aria's {'left' if left else 'right'} IMU, on its own axes"
    video = _Camera(camera, is_first) if camera else None
    audio = _Microphones(mic, sound.sample_rate, sound.num_channels) if mic and sound else None
    batches = _batches(moving) if moving else ()
    imu = track_of(batches, units.METRES_PER_S2, units.RADIANS_PER_S, understood)
    duration = max((track.end for track in (video, audio, imu) if track), default=0.0)
    began = surest(Began(getattr(metadata, "start_time_epoch_sec", 0), "exact", "its metadata"))
    return Source(str(path), path, duration, video, audio, imu, files=(path,), began=began)


def _batches(imu: _Stream) -> Iterator[Batch]:
    for first in range(0, len(imu.times), _BATCH_RECORDS):
        times = imu.times[first : first + _BATCH_RECORDS]
        read = (imu.provider.get_imu_data_by_index(imu.id, first + n) for n in range(len(times)))
        rows = np.array(
            [
                [*one.accel_msec2, *one.gyro_radsec]
                if one.accel_valid and one.gyro_valid
                else [np.nan] * 6
                for one in read
            ]
        )
        yield times, rows[:, :3], rows[:, 3:]


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        with _LOCK:
            yield
    except (RuntimeError, ValueError, IndexError) as error:
        raise InputError(f"{path} is damaged or cut short ({error}). Copy it again.") from None


@contextmanager
def _library_log() -> Iterator[IO[bytes]]:
    """Opening a file writes dozens of lines to standard error, with no setting against it."""
    with TemporaryFile() as log:
        sys.stderr.flush()
        kept = os.dup(2)
        os.dup2(log.fileno(), 2)
        try:
            yield log
        finally:
            os.dup2(kept, 2)
            os.close(kept)
