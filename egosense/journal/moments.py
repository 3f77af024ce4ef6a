"""From stored windows to moments: a span's tokens, an activity's scores, and the best few."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from egosense.errors import InputError, NotFound
from egosense.journal.context import JournalContext
from egosense.journal.records import Moment, Period, id_of, utc_text
from egosense.journal.store import Block, JournalStore, windows_of
from egosense.library.catalog import Catalog
from egosense.library.records import Place
from egosense.runtime.bundle import Bundle
from egosense.runtime.interpreter import judge_window
from egosense.runtime.threads import single_threaded
from egosense.runtime.windows.segments import STEP_SECONDS
from egosense.runtime.windows.tokens import EncodedWindow, Tokens
from egosense.sensors.names import SENSORS, Sensor

MOST_RESULTS = 1000
# A brief activity is scored on segments of a window, whose vectors are not stored. So whole windows
# are ranked first, and then at least this many of the best are scored again by their segments.
LEAST_RESCORED = 150
# Added to the log-odds of the rest, which then keep their order below all that were rescored.
NOT_RESCORED = -20.0


class TokenReader:
    """Any span's tokens, from the stored windows joined end to end."""

    def __init__(
        self, store: JournalStore, bundle: Bundle, sensors: Sequence[Sensor] = SENSORS
    ) -> None:
        self._store, self._bundle, self._sensors = store, bundle, sensors
        self._windows = lru_cache(64)(store.windows)

    def cut(self, place: Place) -> EncodedWindow:
        """Shorter than asked where the journal ends, and with no tokens where it has none."""
        start, end = place.start, place.end
        windows = [
            window
            for block in self._store.blocks_at(place)
            if (read := tuple(s for s in block.sensors_for(self._bundle) if s in self._sensors))
            for window in self._windows(block.id, read)
            if (window.end > start and window.start < end) or window.start == window.end
        ]
        if not windows:
            return EncodedWindow(start, end, {})
        first, tokens = windows[0].start, {}
        for sensor in SENSORS:
            parts: list[Tokens] = []
            for window in (window for window in windows if sensor in window.tokens):
                own = window.tokens[sensor].delayed(window.start - first)
                # A recording's last window overlaps the one before.
                parts.append(own[own.times > parts[-1].times[-1] + 0.1] if parts else own)
                parts = [part for part in parts if len(part.times)]
            if parts:
                tokens[sensor] = _joined(parts)
        return EncodedWindow(first, windows[-1].end, tokens).clipped(start, end)


@dataclass
class WindowIndex:
    """The windows of some blocks, a row each, in the order of their batches."""

    journal: JournalContext
    blocks: Sequence[Block]

    @classmethod
    def of(cls, journal: JournalContext, period: Period) -> "WindowIndex":
        return cls(journal, journal.store.readable(journal.model, period))

    @cached_property
    def windows(self) -> np.ndarray:
        return windows_of(self.blocks)

    @cached_property
    def follows(self) -> np.ndarray:
        """Whether each row goes straight on from the one before."""
        windows, same = self.windows, self._recordings[1:] == self._recordings[:-1]
        return np.append(False, same & (windows["start"][1:] <= windows["end"][:-1] + 1e-3))

    def block(self, row: int) -> Block:
        return self.blocks[self.windows["block"][row]]

    def place(self, row: int) -> Place:
        _, start, end = self.windows[row].tolist()
        return Place(self.block(row).recording, start, end)

    def moment(self, row: int, score: float | np.ndarray, least: float = 0.0) -> Moment:
        """`least` is the score at which it is a match."""
        place, score = self.place(row), round(float(score), 6)
        source, utc = self._sources[place.recording], utc_text(self.block(row).zero + place.start)
        return Moment(id_of(place), source, place.start, place.end, score, utc, score >= least)

    def within(self, period: Period) -> np.ndarray:
        zeros = np.array([block.zero for block in self.blocks])[self.windows["block"]]
        middles = zeros + (self.windows["start"] + self.windows["end"]) / 2
        return (middles >= period.since) & (middles < period.until)

    def touching(self, places: Sequence[Place], edge: float = 0.01) -> np.ndarray:
        """The rows that any of these reaches into, by more than `edge` seconds."""
        found = np.zeros(len(self.windows), bool)
        for place in places:
            if (code := self._codes.get(place.recording)) is not None:
                own = slice(*np.searchsorted(self._recordings, [code, code + 1]))
                starts, ends = self.windows["start"][own], self.windows["end"][own]
                found[own] |= (starts < place.end - edge) & (ends > place.start + edge)
                found[own] |= starts == ends
        return found

    def gather(self, measure: Callable, spaces: Sequence[str] | None = None) -> np.ndarray:
        """A number for each window. `measure` computes them for one `VectorBatch` at a time."""
        batches = self.journal.store.batches(self.blocks, spaces)
        return np.concatenate([np.zeros(0), *map(measure, batches)])

    def peaks(self, scores: np.ndarray, count: int) -> list[int]:
        """The best rows with a finite score, by non-maximum suppression.

        A row suppresses the unbroken run around it that scores within one standard deviation. If
        that leaves too few, a second pass suppresses only the rows that overlap it.
        """
        if not 1 <= count <= MOST_RESULTS:
            raise InputError(f"Ask for 1 to {MOST_RESULTS} moments, not {count}.")
        rows = np.flatnonzero(np.isfinite(scores))
        if not len(rows):
            return []
        order, chosen = rows[np.argsort(-scores[rows], kind="stable")], list[int]()
        for drop in (scores[rows].std(), -math.inf):
            taken = {near for row in chosen for near in self._around(row, scores, math.inf)}
            for row in map(int, order):
                if len(chosen) == count:
                    break
                if row not in taken:
                    chosen.append(row)
                    taken.update(self._around(row, scores, scores[row] - drop))
        return sorted(chosen, key=lambda row: -scores[row])

    def _around(self, row: int, scores: np.ndarray, floor: float) -> Iterator[int]:
        """The row, and its neighbours for as long as they reach `floor` or overlap it."""
        yield row
        place = self.place(row)
        for step in (-1, 1):
            near = row + step
            while 0 <= near < len(scores) and self.follows[max(near, near - step)]:
                if not (scores[near] >= floor or self.place(near).shared_seconds(place) > 0):
                    break
                yield near
                near += step

    @cached_property
    def _codes(self) -> dict[str, int]:
        keys = dict.fromkeys(block.recording for block in self.blocks)
        return {key: code for code, key in enumerate(keys)}

    @cached_property
    def _recordings(self) -> np.ndarray:
        codes = np.array([self._codes[block.recording] for block in self.blocks], int)
        return codes[self.windows["block"]]

    @cached_property
    def _sources(self) -> dict[str, str]:
        return {key: each.source for key, each in self.journal.store.recordings().items()}


@single_threaded()
def score_windows(index: WindowIndex, catalog: Catalog, *, most_rescored: int) -> np.ndarray:
    """To rank them by: the first activity's log-odds for each row, or NaN."""
    scorer, model = catalog.scorer, catalog.model
    log_odds = index.gather(lambda batch: scorer.log_odds(batch.windows())[:, 0])
    if not (length := scorer.activities[0].brief_seconds):
        return log_odds
    judged = np.flatnonzero(~np.isnan(log_odds))
    best = np.sort(judged[np.argsort(-log_odds[judged])[: max(most_rescored, LEAST_RESCORED)]])
    (able,) = catalog.judging_sensors().values()
    reader = TokenReader(
        index.journal.store, model.bundle, SENSORS if model.spaces.shared else able
    )
    log_odds[judged] = np.minimum(log_odds[judged], 0) + NOT_RESCORED
    for row in best.tolist():
        # With the segments that reach in from the window before.
        own = index.place(row)
        window = reader.cut(Place(own.recording, own.start - length + STEP_SECONDS, own.end))
        log_odds[row] = judge_window(catalog, window).log_odds[0]
    return log_odds


def require_place(journal: JournalContext, place: Place) -> None:
    if not journal.store.blocks_at(place):
        raise NotFound(f"The journal has no moment {id_of(place)}. It may have been forgotten.")


def _joined(parts: Sequence[Tokens]) -> Tokens:
    own = [part.descriptors for part in parts if part.descriptors is not None]
    times, values = np.concatenate([p.times for p in parts]), np.vstack([p.values for p in parts])
    return Tokens(times, values, np.vstack(own) if own else None)
