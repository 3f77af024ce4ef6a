"""The recordings that pretraining learns from."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from egosense.errors import InputError
from egosense.models.encoders.imu import CHANNELS, PATCH
from egosense.progress import with_progress
from egosense.runtime.bundle import ImuSpec
from egosense.runtime.embedding.motion import MAX_PATCHES
from egosense.runtime.windows.imu import ImuBuffer
from egosense.sensors.chunks import ImuChunk
from egosense.sensors.files.manifest import ManifestRow, read_manifest
from egosense.sensors.opening import open_source
from egosense.sensors.table import read_rows
from tools.imu_pretraining.labels import classes_of

WINDOW_SAMPLES = MAX_PATCHES * PATCH
# Each data set's folder, and where its sensor sits unless the manifest has a `place` column.
PLACES = {"wrist": "wrist", "pocket": "pocket", "sports": "chest", "glasses": "head"}
# Every other split, "test" above all, is never opened.
_SPLITS = ("train", "extra")


@dataclass(frozen=True, slots=True)
class ImuRecording:
    data_set: str
    person: str
    classes: tuple[str, ...]
    # (samples, 7), resampled as the runtime does it.
    samples: Tensor

    def windows(self) -> Tensor:
        """(windows, samples, 7), each overlapping the last by half."""
        return self.samples.unfold(0, WINDOW_SAMPLES, WINDOW_SAMPLES // 2).mT

    def spread_windows(self, count: int) -> Tensor:
        windows = self.windows()
        return windows[torch.linspace(0, len(windows) - 1, count).round().long()]


def read_recordings(data: Path) -> list[ImuRecording]:
    manifests = {name: read_manifest(data / name / "manifest.csv") for name in PLACES}
    # WISDM's watch and phone were worn by the same people.
    tested = {row.group for rows in manifests.values() for row in rows if row.split == "test"}
    used = []
    for name, rows in manifests.items():
        cells = dict(read_rows(data / name / "manifest.csv", required="path"))
        for row in rows:
            if row.split not in _SPLITS:
                continue
            if row.group in tested:
                raise InputError(
                    f"Row {row.row} of {name}: {row.group!r} is also a test wearer. "
                    "Keep it to one split."
                )
            used.append((name, cells[row.row].get("place") or PLACES[name], row))
    return [
        ImuRecording(name, row.group, classes_of(row.label, place), _read_samples(row))
        for name, place, row in with_progress(used, "Reading", len(used))
    ]


def _read_samples(row: ManifestRow) -> Tensor:
    source = open_source(str(row.path))
    start, end = source.span(row.start, row.end)
    buffer = ImuBuffer(ImuSpec())
    for chunk in source.chunks(sensors=("imu",), start=start, end=end):
        if isinstance(chunk, ImuChunk):
            buffer.push(chunk)
    tokens = buffer.cut(start, end)
    if tokens is None or len(tokens.values) < MAX_PATCHES:
        raise InputError(f"Row {row.row}: {row.path} has under 5 s of motion. Remove the row.")
    return torch.from_numpy(tokens.values).reshape(-1, CHANNELS)


def set_aside(recordings: Sequence[ImuRecording]) -> tuple[list[ImuRecording], list[ImuRecording]]:
    """Those to learn from, and those of one person in five, to calibrate on."""
    # Few wearers did all the activities with glasses, and a head is rarely named wrongly.
    people = sorted({r.person for r in recordings if r.data_set != "glasses"})[2::5]
    if not people:
        raise InputError("Calibration needs a person to set aside. Give at least three groups.")
    return (
        [recording for recording in recordings if recording.person not in people],
        [recording for recording in recordings if recording.person in people],
    )
