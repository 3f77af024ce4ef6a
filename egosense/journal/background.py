"""A bounded sample of the journal, as the scorer's unlabelled background."""

import logging
import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from egosense.errors import InputError
from egosense.journal.store import Block, JournalStore, windows_of
from egosense.journal.tables import BLOCK_WINDOWS
from egosense.library.records import Place
from egosense.library.samples import peak_level, spread
from egosense.runtime.embedding.model import Model
from egosense.runtime.scoring.activity import Sample
from egosense.runtime.scoring.scorer import Length
from egosense.runtime.scoring.vectors import Vectors
from egosense.runtime.windows.stretches import stretches_of
from egosense.runtime.windows.tokens import EncodedWindow
from egosense.sensors.names import SENSORS

log = logging.getLogger(__name__)

# The sample's size for each sensor. It comes from few blocks, since a block is read whole.
MOST_WINDOWS, MOST_BLOCKS = 192, 64


class JournalBackground:
    """It is drawn again when a recording is added or a span forgotten, not as a run writes."""

    def __init__(self, model: Model, folder: Path | None) -> None:
        """With no folder, it is empty."""
        self._model, self._store = model, JournalStore(folder) if folder else None
        self._lock = threading.Lock()
        self._drawn_at: int | None = None
        self._drawn: dict[Length, list[tuple[Place, Sample]]] = {}

    def revision(self) -> int | None:
        try:
            return self._store.revision() if self._store else None
        except InputError:
            return None

    def samples(self, length: Length, answered: Sequence[Place]) -> list[Sample]:
        """Without the windows that the user has answered for. An unreadable journal gives none."""
        with self._lock:
            if (revision := self.revision()) != self._drawn_at:
                self._drawn_at, self._drawn = revision, {}
            if length not in self._drawn:
                try:
                    self._drawn[length] = list(self._draw(self._store, length))
                except InputError as error:
                    log.warning("Going on without the journal as background. %s", error)
            drawn = self._drawn.setdefault(length, [])
        return [each for at, each in drawn if all(at.shared_seconds(p) <= 0 for p in answered)]

    def _draw(self, store: JournalStore | None, length: Length) -> Iterator[tuple[Place, Sample]]:
        """A sample carries the diary's activity at its place, and is left out of that one's fit."""
        if store is None:
            return
        for block, rows in _chosen(store.usable(self._model.bundle)).items():
            spans = windows_of([block]).tolist()
            for row, vectors in self._vectors(store, block, rows, length):
                place = Place(block.recording, *spans[row][1:])
                activity_id = store.activity_at(place)
                yield place, Sample(vectors, "unlabelled", f"journal {block.id}", activity_id)

    def _vectors(
        self, store: JournalStore, block: Block, rows: set[int], length: Length
    ) -> list[tuple[int, Vectors]]:
        spaces = self._model.spaces
        if length is None and block.spaces == spaces.identity:
            stored = next(store.batches([block])).windows()
            return [(row, stored[row]) for row in sorted(rows) if stored[row]]
        windows = enumerate(store.windows(block.id, block.sensors_for(self._model.bundle)))
        return [
            (row, spaces.embed(_loudest_part(w, length).tokens))
            for row, w in windows
            if row in rows
        ]


def _chosen(blocks: Sequence[Block]) -> dict[Block, set[int]]:
    """Evenly spread for each sensor: by block, the positions of its windows."""
    chosen = defaultdict(set)
    for sensor in SENSORS:
        own = [block for block in blocks if sensor in block.sensors]
        if len(windows_of(own)) > BLOCK_WINDOWS * MOST_BLOCKS:
            own = spread(own, MOST_BLOCKS)
        owners = windows_of(own)["block"]
        for row in spread(range(len(owners)), MOST_WINDOWS):
            chosen[own[owners[row]]].add(row - int(np.searchsorted(owners, owners[row])))
    return chosen


def _loudest_part(window: EncodedWindow, length: Length) -> EncodedWindow:
    """A momentary activity is confused with other bursts, and not with the quiet between them."""
    return max(stretches_of(window, length), key=peak_level, default=window) if length else window
