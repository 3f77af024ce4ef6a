"""Where a sample's tokens come from: the feature cache, or the recording itself."""

import hashlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Protocol

from egosense.errors import InputError
from egosense.folders import cache_folder
from egosense.runtime.windows.cache import TokenCache, read_entry
from egosense.runtime.windows.encoders import Encoders
from egosense.runtime.windows.schedule import Windowing, covering_spans
from egosense.runtime.windows.stream import encode_span
from egosense.runtime.windows.tokens import EncodedWindow
from egosense.sensors.files.options import SourceOptions
from egosense.sensors.files.source import open_source
from egosense.sensors.files.tracks import Source
from egosense.sensors.names import Sensor

WINDOW_SECONDS = Windowing().seconds
# An entry is read whole for one window, and is all that an interruption can lose.
LONGEST_PIECE_SECONDS = 20.0

# An end of None is the source's.
Piece = tuple[float, float | None]
Opener = Callable[[Path], Source]


def source_opener(options: SourceOptions) -> Opener:
    """Opening reads a whole IMU log, and neighbouring rows often share one."""
    return lru_cache(maxsize=4)(lambda path: open_source(str(path), options))


class Store(Protocol):
    encoders: Encoders
    sensors: Sequence[Sensor]
    hop_seconds: float

    def pieces(self, source: Source, start: float, end: float | None) -> list[Piece]: ...

    def key(self, source: Source, piece: Piece) -> bytes:
        """16 bytes that change whenever the piece's tokens could."""

    def holds(self, key: bytes) -> bool:
        """Whether `fetch` has nothing left to encode."""

    def fetch(self, key: bytes, path: Path, piece: Piece) -> list[EncodedWindow]: ...

    def read(self, key: bytes, window: int) -> EncodedWindow:
        """One window of a piece that some process has fetched."""


class CachedStore:
    """For frozen encoders: each piece is encoded once."""

    def __init__(
        self, encoders: Encoders, opener: Opener, *, sensors: Sequence[Sensor], hop_seconds: float
    ) -> None:
        self.encoders, self.sensors, self.hop_seconds = encoders, sensors, hop_seconds
        self._open = opener
        self._cache = TokenCache(encoders, sensors=sensors, hop_seconds=hop_seconds)
        self._folder = cache_folder() / "features"

    def pieces(self, source: Source, start: float, end: float | None) -> list[Piece]:
        length = (source.duration if end is None else min(end, source.duration)) - start
        count = max(1, -int(-length // LONGEST_PIECE_SECONDS))
        starts = [start, *(round(start + length * step / count, 3) for step in range(1, count))]
        return list(zip(starts, [*starts[1:], end], strict=True))

    def key(self, source: Source, piece: Piece) -> bytes:
        return bytes.fromhex(self._cache.entry(source, *piece).name)

    def holds(self, key: bytes) -> bool:
        return (self._folder / key.hex()).exists()

    def fetch(self, key: bytes, path: Path, piece: Piece) -> list[EncodedWindow]:
        with suppress(FileNotFoundError, ValueError):
            return read_entry(self._folder / key.hex())
        return self._cache.windows(self._open(path), *piece)

    def read(self, key: bytes, window: int) -> EncodedWindow:
        try:
            return read_entry(self._folder / key.hex())[window]
        except FileNotFoundError as error:
            raise InputError(
                f"Features have gone from {self._folder}. Run the command again. Machines that "
                "train together must share that folder: set EGOSENSE_CACHE."
            ) from error


class DecodedStore:
    """For encoders being fine-tuned: frames are too large to keep, so each read decodes anew."""

    def __init__(
        self, encoders: Encoders, opener: Opener, *, sensors: Sequence[Sensor], hop_seconds: float
    ) -> None:
        self.encoders, self.sensors, self.hop_seconds = encoders, sensors, hop_seconds
        self._open = opener
        self._places: dict[bytes, tuple[Path, Piece]] = {}

    def pieces(self, source: Source, start: float, end: float | None) -> list[Piece]:
        if source.is_photo:
            return [(0.0, None)]
        stop = source.duration if end is None else min(end, source.duration)
        return [*covering_spans(start, stop, seconds=WINDOW_SECONDS, hop_seconds=self.hop_seconds)]

    def key(self, source: Source, piece: Piece) -> bytes:
        key = hashlib.sha256(repr((source.fingerprint, piece)).encode()).digest()[:16]
        self._places[key] = source.path, piece
        return key

    def holds(self, key: bytes) -> bool:
        return False

    def fetch(self, key: bytes, path: Path, piece: Piece) -> list[EncodedWindow]:
        start, end = piece
        source = self._open(path)
        return list(encode_span(self.encoders, source, start=start, end=end, sensors=self.sensors))

    def read(self, key: bytes, window: int) -> EncodedWindow:
        return self.fetch(key, *self._places[key])[window]
