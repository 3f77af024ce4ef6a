"""The public recordings that the default calibration is fitted on: training rows only."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from msgspec import structs
from rich.console import Console
from rich.progress import track

from egosense.runtime.recognition.model import Model
from egosense.runtime.windows.cache import TokenCache
from egosense.runtime.windows.encoders import Encoders
from egosense.runtime.windows.tokens import WindowTokens
from egosense.sensors.files.manifest import ManifestRow, read_manifest
from egosense.sensors.files.source import open_source

SETS = ("cifar_fs", "esc10", "glasses", "hapt", "kitchen", "ucf7", "utd")
# Enough for a few scalars, at a fraction of the time to encode.
PHOTOS_PER_CLASS = 8


@dataclass(frozen=True, slots=True)
class Clip:
    label: str
    group: str
    windows: Sequence[WindowTokens]


def is_for_fitting(group: str) -> bool:
    """Kitchen20 comes with no split. A third of its recordings fit; the others measure."""
    return zlib.crc32(group.encode()) % 3 == 0


def read_clips(data: Path, name: str, model: Model) -> list[Clip]:
    encoders = model.encoders
    rows = [row for row in read_manifest(data / name / "manifest.csv") if row.split == "train"]
    if name == "kitchen":
        rows = [row for row in rows if is_for_fitting(row.group)]
    elif name == "cifar_fs":
        rows = _first_of_each_class(rows)
    elif name == "utd":
        # Its actions are over in two seconds. These are also the features that `train` caches.
        manifest = encoders.bundle.manifest
        every = structs.replace(manifest, video=structs.replace(manifest.video, every_frame=True))
        encoders = Encoders(replace(encoders.bundle, manifest=every), model.backend)
    cache, clips = TokenCache(encoders), []
    for row in track(rows, name, console=Console(stderr=True), transient=True):
        if windows := cache.windows(open_source(str(row.path)), row.start, row.end):
            clips.append(Clip(row.label, row.group, [window.tokens for window in windows]))
    return clips


def _first_of_each_class(rows: Sequence[ManifestRow]) -> list[ManifestRow]:
    by_label: dict[str, list[ManifestRow]] = {}
    for row in rows:
        by_label.setdefault(row.label, []).append(row)
    return [row for own in by_label.values() for row in own[:PHOTOS_PER_CLASS]]
