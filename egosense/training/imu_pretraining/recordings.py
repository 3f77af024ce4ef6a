"""The recordings that pretraining learns from, and random windows of them."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from egosense.errors import InputError
from egosense.models.encoders.imu import CHANNELS, PATCH
from egosense.runtime.bundle import ImuSpec
from egosense.runtime.windows.imu import ImuBuffer
from egosense.sensors.chunks import ImuChunk
from egosense.sensors.files.manifest import ManifestRow
from egosense.sensors.files.source import open_source
from egosense.training.progress import with_progress

WINDOW_PATCHES = 20
WINDOW_SAMPLES = WINDOW_PATCHES * PATCH


@dataclass(frozen=True, slots=True)
class Recording:
    label: str
    group: str
    split: str
    # (samples, 7), resampled as the runtime does it.
    samples: Tensor

    def windows(self, hop_patches: int = 10) -> Tensor:
        """(windows, samples, 7): every whole window."""
        return self.samples.unfold(0, WINDOW_SAMPLES, hop_patches * PATCH).mT


def read_recordings(rows: Sequence[ManifestRow]) -> list[Recording]:
    return [_read(row) for row in with_progress(rows, "Reading", len(rows))]


def random_windows(recordings: Sequence[Recording], patches: int) -> Tensor:
    """(recordings, samples, 7): one window from each, by torch's seed."""
    length = patches * PATCH
    shares = torch.rand(len(recordings)).tolist()
    return torch.stack(
        [
            recording.samples.narrow(0, int(share * (len(recording.samples) - length)), length)
            for recording, share in zip(recordings, shares, strict=True)
        ]
    )


def _read(row: ManifestRow) -> Recording:
    source = open_source(str(row.path))
    start, end = source.span(row.start, row.end)
    buffer = ImuBuffer(ImuSpec())
    for chunk in source.chunks(sensors=("imu",), start=start, end=end):
        if isinstance(chunk, ImuChunk):
            buffer.push(chunk)
    tokens = buffer.cut(start, end)
    if tokens is None or len(tokens.values) < WINDOW_PATCHES:
        raise InputError(f"Row {row.row}: {row.path} has under 5 s of motion. Remove the row.")
    samples = torch.from_numpy(tokens.values).reshape(-1, CHANNELS)
    return Recording(row.label, row.group, row.split, samples)
