"""From a manifest's rows to samples: a quick survey first, then the encoding.

A row is cut into pieces of at most 20 s, and each piece is one entry of the feature cache.
"""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np
from accelerate import Accelerator
from accelerate.utils import gather_object

from egosense.errors import InputError
from egosense.folders import cache_folder
from egosense.library.takes import checked_span
from egosense.prefetch import prefetched
from egosense.progress import with_progress
from egosense.runtime.windows.cache import TokenCache, read_entry
from egosense.runtime.windows.encoders import Encoders
from egosense.runtime.windows.schedule import Windowing, covering_spans
from egosense.runtime.windows.stream import encode_span
from egosense.runtime.windows.tokens import EncodedWindow
from egosense.sensors.files.manifest import ManifestRow
from egosense.sensors.files.tracks import Source
from egosense.sensors.names import SENSORS, Subset
from egosense.sensors.opening import open_source
from egosense.sensors.options import SourceOptions
from egosense.training.data.checks import PROBLEMS_SHOWN, refuse
from egosense.training.data.samples import NO_LABEL, SAMPLE, Samples

log = logging.getLogger(__name__)

WINDOW_SECONDS = Windowing().seconds
# An entry is read whole for one window, and is all that an interruption can lose.
LONGEST_PIECE_SECONDS = 20.0

# An end of None is the source's.
Piece = tuple[float, float | None]

# `end` is NaN for the source's own. `path` counts the survey's paths.
_PIECE = np.dtype([("sample", SAMPLE), ("path", np.int32), ("start", float), ("end", float)])


class TokenStore:
    """Where a sample's tokens come from: the feature cache, or else the recording itself.

    Without `cached`, each read decodes anew, since frames for fine-tuning are too large to keep.
    """

    def __init__(
        self,
        encoders: Encoders,
        reading: SourceOptions,
        *,
        sensors: Subset,
        hop_seconds: float,
        cached: bool,
    ) -> None:
        self.encoders, self.sensors = encoders, sensors
        # Opening reads a whole IMU log, and neighbouring rows often share one.
        self.open = lru_cache(maxsize=4)(lambda path: open_source(str(path), reading))
        self._hop_seconds, self._cached = hop_seconds, cached
        self._cache = TokenCache(encoders, sensors=sensors, hop_seconds=hop_seconds)
        self._folder = cache_folder() / "features"
        self._places: dict[bytes, tuple[Path, Piece]] = {}

    def pieces(self, source: Source, start: float, end: float | None) -> dict[bytes, Piece]:
        """A span's pieces, each by a key of 16 bytes that changes whenever its tokens could."""
        stop = source.duration if end is None else min(end, source.duration)
        count = max(1, -int((start - stop) // LONGEST_PIECE_SECONDS))
        starts = [start, *(round(start + (stop - start) * i / count, 3) for i in range(1, count))]
        pieces: list[Piece] = list(zip(starts, [*starts[1:], end], strict=True))
        if not self._cached and not source.is_photo:
            hop = self._hop_seconds
            pieces = [*covering_spans(start, stop, seconds=WINDOW_SECONDS, hop_seconds=hop)]
        keyed = {bytes.fromhex(self._cache.entry(source, *piece).name): piece for piece in pieces}
        if not self._cached:
            self._places |= {key: (source.path, piece) for key, piece in keyed.items()}
        return keyed

    def fetch(self, key: bytes, path: Path, piece: Piece) -> list[EncodedWindow]:
        if not self._cached:
            source, (start, end) = self.open(path), piece
            return [*encode_span(self.encoders, source, start=start, end=end, sensors=self.sensors)]
        with suppress(FileNotFoundError, ValueError):
            return read_entry(self._folder / key.hex())
        return self._cache.windows(self.open(path), *piece)

    def read(self, key: bytes, window: int) -> EncodedWindow:
        """One window of a piece that some process has fetched."""
        if not self._cached:
            return self.fetch(key, *self._places[key])[window]
        try:
            return read_entry(self._folder / key.hex())[window]
        except FileNotFoundError as error:
            raise InputError(
                f"Features have gone from {self._folder}. Run the command again. Machines that "
                "train together must share that folder: set EGOSENSE_CACHE."
            ) from error


@dataclass(frozen=True, slots=True)
class Survey:
    """What is to be encoded, as arrays. The manifest's rows would take many times the memory."""

    # A sample for each piece, with the sensors that its file has.
    outline: Samples
    pieces: np.ndarray
    paths: tuple[str, ...]
    group_names: tuple[str, ...]
    # Row number to cause.
    unreadable: dict[int, str]

    def paths_by_row(self) -> dict[int, str]:
        paths = (self.paths[number] for number in self.pieces["path"])
        return dict(zip(self.outline.rows.tolist(), paths, strict=True))


def survey(
    manifest: Path, rows: Iterable[ManifestRow], store: TokenStore, splits: Sequence[str]
) -> Survey:
    """Opens every row's recording and checks its span. Only rows of `splits` will be encoded."""
    counts = Counter((row.label, row.split) for row in rows)
    labels = {name: i for i, name in enumerate(sorted({label for label, _ in counts} - {""}))}
    split_names = tuple(sorted({split for _, split in counts}))
    groups: dict[str, int] = {}
    paths: dict[str, int] = {}
    pieces, outside, unreadable = bytearray(), [], {}
    for row in with_progress(rows, "Checking recordings", counts.total()):
        try:
            source = store.open(row.path)
        except InputError as error:
            if row.split in splits:
                unreadable[row.row] = str(error)
            continue
        try:
            checked_span(source, row.start, row.end)
        except InputError as error:
            outside.append(f"row {row.row}: {error}")
            continue
        present = [sensor in source.sensors and sensor in store.sensors for sensor in SENSORS]
        if row.split not in splits or not any(present):
            continue
        label = NO_LABEL if row.split == "unlabelled" else labels.get(row.label, NO_LABEL)
        group, split = groups.setdefault(row.group, len(groups)), split_names.index(row.split)
        path = paths.setdefault(str(row.path), len(paths))
        for key, (start, end) in store.pieces(source, row.start, row.end).items():
            sample = key, 0, row.row, label, group, split, present
            pieces += np.array((sample, path, start, end or np.nan), _PIECE).tobytes()
    refuse(manifest, outside)
    table = np.frombuffer(pieces, _PIECE)
    outline = Samples(table["sample"], store.read, tuple(labels), split_names)
    return Survey(outline, table, tuple(paths), tuple(groups), unreadable)


def extract(found: Survey, store: TokenStore, accelerator: Accelerator) -> Samples:
    """Each process encodes its share. An unreadable recording is skipped and counted."""
    # Loaded first, so that a model's error is not reported as an unreadable row.
    store.encoders.load(found.outline.sensors)
    share = range(accelerator.process_index, len(found.pieces), accelerator.num_processes)
    windows, unreadable = bytearray(), {}

    def fetch(number: int) -> list[EncodedWindow]:
        sample, path, start, end = found.pieces[number]
        piece = (float(start), None if np.isnan(end) else float(end))
        try:
            return store.fetch(sample["key"].tobytes(), Path(found.paths[path]), piece)
        except InputError as error:
            unreadable[int(sample["row"])] = str(error)
            return []

    fetched = prefetched(fetch, share, store.encoders.recordings_at_once)
    for number, encoded in zip(share, with_progress(fetched, "Encoding", len(share)), strict=True):
        for index, window in enumerate(encoded):
            present = [sensor in window.tokens for sensor in SENSORS]
            windows += np.array([number, index, *present], np.int32).tobytes()
    parts = gather_object([(windows, unreadable)])
    numbers = np.frombuffer(b"".join(part for part, _ in parts), np.int32).reshape(-1, 5)
    numbers = numbers[np.argsort(numbers[:, 0], kind="stable")]
    table = found.pieces["sample"][numbers[:, 0]]
    table["window"], table["present"] = numbers[:, 1], numbers[:, 2:]
    empty = np.setdiff1d(found.outline.rows, table["row"]).tolist()
    skipped = dict.fromkeys(empty, "It is blank, silent or frozen throughout.") | found.unreadable
    skipped |= {row: cause for _, part in parts for row, cause in part.items()}
    if skipped and accelerator.is_main_process:
        for row in sorted(skipped)[:PROBLEMS_SHOWN]:
            log.warning("Row %d is skipped: %s", row, skipped[row])
        log.warning("Unreadable rows skipped: %d.", len(skipped))
    return replace(found.outline, table=table)
