"""The journal on one clock: whatever covers the same minutes is one spell, and counts once."""

import math
from bisect import bisect
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import numpy as np

from egosense.journal import spans
from egosense.journal.moments import TokenReader
from egosense.journal.records import Period, Recording
from egosense.journal.store import BATCH_BLOCKS, Block, JournalStore, windows_of
from egosense.library.records import Place
from egosense.runtime.embedding.model import Model
from egosense.runtime.scoring.vectors import SENSOR_OF, Vectors, sensors_in
from egosense.runtime.windows.tokens import EncodedWindow, Tokens
from egosense.sensors.names import SENSORS, Sensor

# A longer recording is taken in parts, which bounds the memory and the work after any change.
LONGEST_SPELL_SECONDS = 6 * 3600.0


class Joined(NamedTuple):
    """A window's vectors, and for each of SENSORS the block that gave it."""

    vectors: Vectors
    origins: list[Block | None]


@dataclass(frozen=True, slots=True)
class Spell:
    """Unbroken time in one recording, with the sensors that others add to it.

    watch   | ------------------    |
    camera  |     ====         ==== |
    spells  | [---====---------=][] |
    """

    blocks: Sequence[Block]
    # In the recording's seconds. It leaves out what a longer recording covers.
    start: float
    end: float
    # The blocks of shorter recordings in the same time, best first.
    others: Sequence[Block]

    @property
    def zero(self) -> float:
        return self.blocks[0].zero

    @property
    def period(self) -> Period:
        return Period(self.zero + self.start, self.zero + self.end)

    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """Its windows' starts and ends, cut so that none overlaps another."""
        windows = windows_of(self.blocks)
        ends = windows["end"][self._is_inside(windows)].clip(max=self.end)
        ends[-1:] = self.end
        return np.append(self.start, ends[:-1]), ends

    def windows(
        self, store: JournalStore, rows: np.ndarray | None = None
    ) -> Iterator[list[Joined]]:
        """In batches. `rows` chooses among them, in order."""
        every = windows_of(self.blocks)
        chosen = np.flatnonzero(self._is_inside(every))[slice(None) if rows is None else rows]
        numbers = np.unique(every["block"][chosen])
        for first in range(0, len(numbers), BATCH_BLOCKS):
            batch = numbers[first : first + BATCH_BLOCKS]
            loaded = np.flatnonzero(np.isin(every["block"], batch))
            vectors = next(store.batches([self.blocks[number] for number in batch])).windows()
            own = np.flatnonzero(np.isin(loaded, chosen))
            joined = [Joined({}, [None] * len(SENSORS)) for _ in own]
            for window, row in zip(joined, own, strict=True):
                window.vectors.update(vectors[row])
                for sensor in sensors_in(vectors[row]):
                    window.origins[SENSORS.index(sensor)] = self.blocks[every["block"][loaded[row]]]
            middles = self.zero + (every["start"] + every["end"])[loaded[own]] / 2
            self._borrow(store, joined, middles)
            yield joined

    def cut(self, reader: TokenReader, start: float, end: float) -> EncodedWindow:
        """The tokens of a span, each sensor's from the first recording that has it."""
        start, tokens = max(start, self.start), dict[Sensor, Tokens]()
        near = [
            b
            for b in self.others
            if b.period[0] < self.zero + end and b.period[1] > self.zero + start
        ]
        for key, zero in dict.fromkeys((b.recording, b.zero) for b in [self.blocks[0], *near]):
            shift = self.zero - zero
            window = reader.cut(Place(key, start + shift, end + shift))
            for sensor, own in window.tokens.items():
                tokens.setdefault(sensor, own.delayed(window.start - shift - start))
        return EncodedWindow(start, end, tokens)

    def _is_inside(self, windows: np.ndarray) -> np.ndarray:
        middles = (windows["start"] + windows["end"]) / 2
        return (middles >= self.start) & (middles <= self.end)

    def _borrow(self, store: JournalStore, joined: Sequence[Joined], middles: np.ndarray) -> None:
        for block in self.others:
            if not (rows := range(*np.searchsorted(middles, block.period))):
                continue
            lent, ends = next(store.batches([block])).windows(), windows_of([block])["end"]
            for row in rows:
                vectors = lent[
                    min(int(np.searchsorted(ends, middles[row] - block.zero)), len(lent) - 1)
                ]
                for sensor in set(sensors_in(vectors)) - set(sensors_in(joined[row].vectors)):
                    own = {s: v for s, v in vectors.items() if SENSOR_OF.get(s) == sensor}
                    joined[row].vectors.update(own)
                    joined[row].origins[SENSORS.index(sensor)] = block


def spells_in(store: JournalStore, model: Model, period: Period) -> list[Spell]:
    """Those that reach into the period, whole, so that they do not depend on what was asked for."""
    reach = LONGEST_SPELL_SECONDS + 600
    near = store.usable(model.bundle, Period(period.since - reach, period.until + reach))
    by_recording = {key: list(own) for key, own in groupby(near, lambda block: block.recording)}
    recordings = sorted(map(store.recording, by_recording), key=_precedence)
    # By the hour, the blocks that are on the shared clock and have not had their turn.
    waiting: dict[int, dict[int, Block]] = defaultdict(dict)
    for block in (b for each in recordings if each.is_timed for b in by_recording[each.id]):
        waiting[int(block.period.since // 3600)][block.id] = block
    rank, covered = (
        {each.id: place for place, each in enumerate(recordings)},
        list[tuple[float, float]](),
    )
    spells = []
    for recording in recordings:
        blocks = by_recording[recording.id]
        for block in blocks:
            waiting[int(block.period.since // 3600)].pop(block.id, None)
        for run in _unbroken(blocks):
            zero, whole = run[0].zero, (run[0].period.since, run[-1].period.until)
            first = max(bisect(covered, (whole[0], math.inf)) - 1, 0)
            taken = covered[first : bisect(covered, (whole[1], math.inf))] * recording.is_timed
            for since, until in spans.without([whole], taken):
                hours = (
                    range(int(since // 3600) - 1, int(until // 3600) + 1)
                    if recording.is_timed
                    else ()
                )
                others = [
                    b
                    for h in hours
                    for b in waiting[h].values()
                    if b.period[0] < until and b.period[1] > since
                ]
                others.sort(key=lambda block: (rank[block.recording], block.start))
                spell = Spell(run, round(since - zero, 3), round(until - zero, 3), others)
                is_asked = since < period.until and (until > period.since or since >= period.since)
                if is_asked and spell._is_inside(windows_of(run)).any():
                    spells.append(spell)
        if recording.is_timed:
            covered = spans.union([*covered, *(block.period for block in blocks)])
    if spells:
        periods = [spell.period for spell in spells]
        store.readable(
            model, Period(min(p.since for p in periods), max(p.until for p in periods) + 1e-3)
        )
    return sorted(spells, key=lambda spell: spell.period)


def _precedence(recording: Recording) -> tuple[float, str]:
    """A live run, and then the longest, so that an entry is cut at few edges."""
    return -math.inf if recording.is_live else -recording.seconds, recording.id


def _unbroken(blocks: Sequence[Block]) -> Iterator[list[Block]]:
    """Runs of one recording's blocks, with no gap and no jump of the clock."""
    for _, own in groupby(blocks, lambda block: (block.zero, block.start // LONGEST_SPELL_SECONDS)):
        run: list[Block] = []
        for block in own:
            if run and block.start > run[-1].end + spans.TOUCHING_SECONDS:
                yield run
                run = []
            run.append(block)
        yield run
