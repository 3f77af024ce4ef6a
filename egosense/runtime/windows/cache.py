"""Encoded spans kept on disk, so that training and benchmarks encode a recording once."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from egosense.drafts import draft_of
from egosense.folders import cache_folder
from egosense.runtime.windows.encoders import Encoders
from egosense.runtime.windows.packing import pack_windows, unpack_windows
from egosense.runtime.windows.pictures import Attention
from egosense.runtime.windows.stream import encode_span
from egosense.runtime.windows.tokens import EncodedWindow
from egosense.sensors.files.tracks import Source
from egosense.sensors.names import SENSORS, Sensor

# Raise this when the same recording would give other tokens.
PREPROCESSING_VERSION = 5


class TokenCache:
    def __init__(
        self,
        encoders: Encoders,
        *,
        sensors: Sequence[Sensor] = SENSORS,
        hop_seconds: float = 2.5,
        at_most: int | None = None,
        attention: Attention = Attention.DOUBTFUL,
    ) -> None:
        self._encoders = encoders
        self._sensors = sensors
        self._hop_seconds = hop_seconds
        self._at_most, self._attention = at_most, attention
        self._folder = cache_folder() / "features"
        self._folder.mkdir(exist_ok=True)

    def entry(self, source: Source, start: float | None = None, end: float | None = None) -> Path:
        """Where a span's windows are, or will be. `read_entry` opens it."""
        used = [sensor for sensor in source.sensors if sensor in self._sensors]
        key = [
            PREPROCESSING_VERSION,
            [self._encoders.bundle.encoder(sensor) for sensor in used],
            source.fingerprint,
            [start or 0.0, end, self._hop_seconds, self._at_most],
        ]
        if "video" in used:
            key.append(self._attention)
        if "audio" in used:
            key += [encoder.identity for encoder in self._encoders.sounds[1:]]
        return self._folder / hashlib.sha256(msgspec.json.encode(key)).hexdigest()[:32]

    def windows(
        self, source: Source, start: float | None = None, end: float | None = None
    ) -> list[EncodedWindow]:
        entry = self.entry(source, start, end)
        with suppress(FileNotFoundError, ValueError):
            return read_entry(entry)
        windows = encode_span(
            self._encoders,
            source,
            start=start,
            end=end,
            sensors=self._sensors,
            hop_seconds=self._hop_seconds,
            at_most=self._at_most,
            attention=self._attention,
        )
        data = pack_windows(list(windows))
        with draft_of(entry) as draft:
            draft.write_bytes(data)
        return unpack_windows(data)


def read_entry(entry: Path) -> list[EncodedWindow]:
    return unpack_windows(entry.read_bytes())
