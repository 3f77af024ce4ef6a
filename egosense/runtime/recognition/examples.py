"""The library's examples as vectors in one model's spaces."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import msgspec
import numpy as np

from egosense.errors import InputError
from egosense.runtime.library.library import Library
from egosense.runtime.library.records import Example
from egosense.runtime.recognition.activity import mean_vectors
from egosense.runtime.recognition.model import Model
from egosense.runtime.recognition.takes import take_from_source
from egosense.runtime.recognition.vectors import Vectors
from egosense.runtime.windows.tokens import EncodedWindow
from egosense.sensors.names import Sensor

log = logging.getLogger(__name__)


class _Derived(msgspec.Struct, array_like=True):
    windows: list[dict[str, bytes]]
    # Sensors whose tokens are from another encoder.
    outdated: list[Sensor]


class ExampleVectors:
    """Derived once, then kept in the library beside their tokens."""

    def __init__(self, model: Model, library: Library) -> None:
        self._model = model
        self._library = library
        self._loaded: dict[str, _Derived] = {}

    def load(self, examples: Sequence[Example]) -> None:
        """Hold these examples in memory, and no others."""
        held = self._loaded | self._stored({item.id for item in examples} - self._loaded.keys())
        fresh = {item.id: self._derive(item) for item in examples if item.id not in held}
        # Outdated examples are tried again next time, when their files may be back.
        self._store({key: derived for key, derived in fresh.items() if not derived.outdated})
        self._loaded = {item.id: held.get(item.id) or fresh[item.id] for item in examples}

    def of(self, example_ids: Sequence[str]) -> list[Vectors]:
        """Each example's one mean, or each window of a counter-example or of background."""
        return [
            {space: np.frombuffer(data, np.float32) for space, data in window.items()}
            for example_id in example_ids
            for window in self._loaded[example_id].windows
        ]

    def outdated(self, example: Example) -> list[Sensor]:
        """The sensors for which a loaded example must be taught again."""
        return self._loaded[example.id].outdated

    def _stored(self, example_ids: set[str]) -> dict[str, _Derived]:
        query = "SELECT vectors FROM vectors WHERE example_id = ? AND spaces = ?"
        with self._library.database.reading() as db:
            return {
                key: msgspec.msgpack.decode(data, type=_Derived)
                for key in example_ids
                for (data,) in db.execute(query, (key, self._model.spaces.identity))
            }

    def _store(self, fresh: dict[str, _Derived]) -> None:
        if not fresh:
            return
        identity = self._model.spaces.identity
        # This only saves time, so a full or read-only disk must not stop recognition.
        with suppress(InputError), self._library.database.writing(is_change=False) as db:
            db.executemany(
                "INSERT OR REPLACE INTO vectors SELECT id, ?, ? FROM examples WHERE id = ?",
                [(identity, msgspec.msgpack.encode(item), key) for key, item in fresh.items()],
            )

    def _derive(self, example: Example) -> _Derived:
        encoders = self._model.bundle.encoder_identities()
        windows = self._library.windows(example.id, encoders)
        if _absent(example, windows) and (again := self._encode_again(example)):
            self._library.add_tokens(example.id, again, encoders)
            windows = self._library.windows(example.id, encoders)
        vectors = [self._model.spaces.embed(window.tokens) for window in windows]
        if example.kind == "example":
            vectors = [mean_vectors(vectors)]
        packed = [{space: row.tobytes() for space, row in window.items()} for window in vectors]
        return _Derived(packed, _absent(example, windows))

    def _encode_again(self, example: Example) -> Sequence[EncodedWindow]:
        # The file readers would add a tenth of a second to every live start.
        from egosense.sensors.files.source import open_source

        origin = example.origin
        with suppress(OSError, InputError):
            if origin and Path(origin.path).stat().st_size == origin.size:
                log.info("Encoding %s again, for this bundle's encoders.", origin.path)
                source = open_source(origin.path)
                return take_from_source(
                    self._model, source, start=origin.start, end=origin.end, sensors=example.sensors
                ).windows
        return ()


def _absent(example: Example, windows: Sequence[EncodedWindow]) -> list[Sensor]:
    return [name for name in example.sensors if not any(name in w.tokens for w in windows)]
