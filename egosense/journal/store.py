"""The journal's one file. Reads are short transactions, so that a live run never waits long."""

import logging
import math
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from egosense.errors import InputError, NotFound
from egosense.journal import codec, tables
from egosense.journal.database import JournalDatabase
from egosense.journal.encoders import by_sensor, readable_sensors
from egosense.journal.migration import migrate_wear, remove_wear
from egosense.journal.records import ALWAYS, Event, Excerpt, Period, Recording
from egosense.journal.settings import FILE_NAME
from egosense.journal.steps import Movement
from egosense.library.records import Place
from egosense.runtime.bundle import Bundle
from egosense.runtime.embedding.model import Model
from egosense.runtime.scoring.vectors import Vectors
from egosense.runtime.windows.schedule import MAX_WINDOW_SECONDS
from egosense.runtime.windows.tokens import EncodedWindow
from egosense.sensors.chunks import Floats
from egosense.sensors.names import SENSORS, Sensor
from egosense.wording import duration

log = logging.getLogger(__name__)

BATCH_BLOCKS = 100
LONGEST_BLOCK_SECONDS = tables.BLOCK_WINDOWS * MAX_WINDOW_SECONDS + 1
# Blocks erased in one transaction, whose rollback file needs as much room as they free.
ERASED_BLOCKS = 30
# With less than this under its limit, the journal is full.
ROOM_BYTES = 2_000_000
# A stored window: its block, as a position in the list that was read, and its span.
WINDOW = np.dtype([("block", "i4"), ("start", "f8"), ("end", "f8")])


class Block(NamedTuple):
    """A row of the table `blocks`: up to `BLOCK_WINDOWS` windows that follow each other."""

    id: int
    recording: str
    zero: float
    start: float
    end: float
    # Each window's start and end, as two doubles.
    spans: bytes
    sensors: str
    encoders: str | None
    spaces: str | None

    @property
    def period(self) -> Period:
        return Period(self.zero + self.start, self.zero + self.end)

    def sensors_for(self, bundle: Bundle) -> tuple[Sensor, ...]:
        """The sensors whose features are still here, and were made by this bundle's encoders."""
        return tuple(s for s in readable_sensors(self.encoders, bundle) if s in self.sensors)

    def has(self, place: Place, period: Period) -> bool:
        """Whether some of the place lies both in this block and in the period."""
        start = max(self.start, place.start, period.since - self.zero)
        end = min(self.end, place.end, period.until - self.zero)
        is_photo = start == end == place.start == place.end
        return place.recording == self.recording and (start < end or is_photo)


@dataclass(frozen=True, slots=True)
class VectorBatch:
    """Some blocks' vectors, a row for each window. A row of zeros is a missing one."""

    count: int
    vectors: dict[str, Floats]

    def windows(self) -> list[Vectors]:
        windows: list[Vectors] = [{} for _ in range(self.count)]
        for space, rows in self.vectors.items():
            for row in np.flatnonzero(rows.any(axis=1)).tolist():
                windows[row][space] = rows[row]
        return windows


class JournalStore:
    def __init__(self, folder: Path) -> None:
        self.path = folder / FILE_NAME

    @cached_property
    def database(self) -> JournalDatabase:
        """This creates the file. The methods that only read avoid it while there is none."""
        database = JournalDatabase(self.path)
        migrate_wear(database)
        return database

    def revision(self) -> int | None:
        return self.database.revision() if self.path.exists() else None

    def recordings(self) -> dict[str, Recording]:
        return {recording.id: recording for recording in self._recordings("1")}

    def recording(self, key: str) -> Recording:
        for found in self._recordings("id = ?", key):
            return found
        raise NotFound(f"The journal has no recording {key}. It may have been forgotten.")

    def namesakes(self, recording: Recording) -> list[Recording]:
        """Those with its content or its path."""
        where = "json_extract(record, '$.digest') = ? OR json_extract(record, '$.path') = ?"
        return self._recordings(where, recording.digest, recording.path)

    def has_recording(self, key: str) -> bool:
        return bool(self._recordings("id = ?", key))

    def recording_count(self) -> int:
        return sum(count for (count,) in self.select("SELECT count(*) FROM recordings"))

    def read_until(self, recording: str) -> float | None:
        """How far `journal add` has come with it."""
        rows = self.select("SELECT read_until FROM recordings WHERE id = ?", (recording,))
        return rows[0][0] if rows else None

    def events(self, period: Period = ALWAYS) -> list[Event]:
        query = f"SELECT * FROM events WHERE {tables.IN_PERIOD}"
        return [Event(*row) for row in self.select(query, period._asdict())]

    def activity_names(self) -> dict[str, str]:
        return dict(self.select("SELECT DISTINCT activity_id, activity FROM events"))

    def blocks(self, period: Period = ALWAYS) -> list[Block]:
        """Each recording's in order, whether or not their features are still here."""
        query = f"SELECT * FROM blocks WHERE {tables.IN_PERIOD} ORDER BY recording, start"
        return [Block(*row) for row in self.select(query, period._asdict())]

    def blocks_at(self, place: Place) -> list[Block]:
        # The upper bound on `end` spares the index every later block of a long run.
        query = f"""SELECT * FROM blocks WHERE recording = ?1 AND start <= ?3
            AND end BETWEEN ?2 AND ?3 + {LONGEST_BLOCK_SECONDS} ORDER BY end"""
        return [Block(*row) for row in self.select(query, msgspec.structs.astuple(place))]

    def windows(self, block: int, sensors: Sequence[Sensor] = SENSORS) -> list[EncodedWindow]:
        try:
            return tables.unpacked(self.packed(block), sensors)
        except (zlib.error, ValueError) as error:
            raise InputError(f"{self.path} is damaged ({error}). Forget that day.") from error

    def packed(self, block: int) -> list[tuple]:
        with self.database.reading() as db:
            return tables.read_packed(db, block)

    def movements(self, blocks: Sequence[Block]) -> dict[int, Movement]:
        """By block, for those that had an IMU. Format 1 had none, so they are made when needed."""
        query = """SELECT id, steps, deviation FROM blocks LEFT JOIN movements ON block = id
            WHERE id BETWEEN ? AND ? AND sensors LIKE '%imu' AND (encoders NOT NULL OR block)"""
        ids = {block.id for block in blocks}
        bounds = min(ids, default=0), max(ids, default=0)
        rows = [row for row in self.select(query, bounds) if row[0] in ids]
        if missing := [block for block, steps, _ in rows if steps is None]:
            for first in range(0, len(missing), BATCH_BLOCKS):
                with self.database.writing(is_change=False) as db:
                    for block in missing[first : first + BATCH_BLOCKS]:
                        if windows := tables.unpacked(tables.read_packed(db, block), ["imu"]):
                            tables.save_movement(db, block, windows)
            rows = [row for row in self.select(query, bounds) if row[0] in ids]
        return {
            block: Movement(np.frombuffer(steps, "<f8"), deviation)
            for block, steps, deviation in rows
            if steps is not None
        }

    def excerpts(self, place: Place, sensor: Sensor) -> list[Excerpt]:
        rows = self.select(
            "SELECT sensor, zero, start, end, data FROM excerpts"
            " WHERE recording = ? AND end >= ? AND start <= ? AND sensor = ? ORDER BY start",
            (*msgspec.structs.astuple(place), sensor),
        )
        return [Excerpt(*row) for row in rows]

    def usable(self, bundle: Bundle, period: Period = ALWAYS) -> list[Block]:
        """The blocks with features for this bundle, with only the `sensors` that it reads."""
        blocks = ((block, block.sensors_for(bundle)) for block in self.blocks(period))
        return [block._replace(sensors=" ".join(own)) for block, own in blocks if own]

    def readable(self, model: Model, period: Period = ALWAYS) -> list[Block]:
        """The usable blocks, with their vectors brought up to date."""
        bundle, blocks = model.bundle, self.usable(model.bundle, period)
        self._warn_of_other_encoders(bundle, period)
        stale = [block for block in blocks if block.spaces != model.spaces.identity]
        for done, block in enumerate(stale):
            if done % 1000 == 0 and len(stale) > 100:
                log.info("Indexing the journal for this bundle: %d of %d min.", done, len(stale))
            with self.database.writing(is_change=False) as db:
                packed = tables.read_packed(db, block.id)
                if windows := tables.unpacked(packed, block.sensors_for(bundle)):
                    tables.save_vectors(db, block.id, windows, model.spaces)
        for stored in {block.encoders or "" for block in blocks}:
            if (known := by_sensor(stored, bundle)) != stored:
                with self.database.writing(is_change=False) as db:
                    db.execute("UPDATE blocks SET encoders = ? WHERE encoders = ?", (known, stored))
        return blocks

    def without_sound_names(self, model: Model, period: Period) -> list[Block]:
        """The blocks with sound that YAMNet has not heard, since it was not there."""
        heard = [block for block in self.readable(model, period) if "audio" in block.sensors]
        query = f"""SELECT id FROM blocks WHERE {tables.IN_PERIOD} AND EXISTS
            (SELECT 1 FROM vectors WHERE block = id AND space = 'sound_classes')"""
        named = {block for (block,) in self.select(query, period._asdict())}
        return [block for block in heard if block.id not in named]

    def _warn_of_other_encoders(self, bundle: Bundle, period: Period) -> None:
        left_out: dict[str, float] = defaultdict(float)
        query = f"""SELECT encoders, sensors, sum(end - start) FROM blocks
            WHERE encoders IS NOT NULL AND {tables.IN_PERIOD} GROUP BY encoders, sensors"""
        for encoders, sensors, seconds in self.select(query, period._asdict()):
            for sensor in set(sensors.split()).difference(readable_sensors(encoders, bundle)):
                left_out[sensor] += seconds
        for sensor, seconds in sorted(left_out.items()):
            log.warning(
                "%s of %s was kept with another encoder, and is left out. Adding its recordings "
                "again reads them with this one.",
                duration(seconds),
                sensor,
            )

    def batches(
        self, blocks: Sequence[Block], spaces: Collection[str] | None = None
    ) -> Iterator[VectorBatch]:
        """The vectors of these blocks' windows, in order."""
        for first in range(0, len(blocks), BATCH_BLOCKS):
            counts = {b.id: len(b.spans) // 16 for b in blocks[first : first + BATCH_BLOCKS]}
            query = f"SELECT space, block, data FROM vectors WHERE block IN ({_marks(counts)})"
            query += "" if spaces is None else f" AND space IN ({_marks(spaces)})"
            found: dict[str, dict[int, bytes]] = defaultdict(dict)
            for space, block, data in self.select(query, (*counts, *(spaces or ()))):
                found[space][block] = data
            total, vectors = sum(counts.values()), {}
            for space, own in found.items():
                size = next(len(data) // counts[block] for block, data in own.items())
                parts = (own.get(block) or bytes(size * count) for block, count in counts.items())
                vectors[space] = codec.unpack_vectors(b"".join(parts), total)
            yield VectorBatch(total, vectors)

    def forgotten(self) -> list[Period]:
        """Each period that the user forgot, which ends no later than the time of forgetting."""
        with suppress(InputError):
            return [Period(*row) for row in self.select("SELECT since, until FROM forgotten")]
        return []

    def erase(self, period: Period, recording: str | None = None) -> None:
        erased = ERASED_BLOCKS
        while erased == ERASED_BLOCKS:
            with self.database.erasing() as db:
                erased = tables.erase(db, period, recording, at_most=ERASED_BLOCKS)

    def forget_live_features(self) -> int:
        """Deletes the features of live runs, and keeps their diary. Returns the bytes freed."""
        before, recordings = remove_wear(self.path.parent) + self.size(), self.recordings()
        for block in self.blocks():
            if block.encoders and not recordings[block.recording].address:
                with self.database.writing() as db:
                    tables.drop_features(db, block.id)
        return before - self.size()

    def trim(self, limit_bytes: int, *, sparing: Period | None = None) -> bool:
        """False if it has stopped short, because features of that period would have gone next."""
        while self.size() > limit_bytes:
            with self.database.writing(is_change=False) as db:
                if (fits := tables.trim(db, limit_bytes, sparing=sparing)) is not None:
                    return fits
        return True

    def room_since(self, limit_bytes: int) -> float:
        """Features from before this time would be the first that the limit removes."""
        query = f"SELECT zero + end FROM blocks {tables.OLDEST_FEATURES} LIMIT 1"
        is_full = self.size() + min(ROOM_BYTES, limit_bytes / 2) > limit_bytes
        oldest = self.select(query) if is_full else []
        return oldest[0][0] if oldest else -math.inf

    def size(self) -> int:
        return self.path.stat().st_size if self.path.exists() else 0

    def _recordings(self, where: str, *values: str) -> list[Recording]:
        rows = self.select(f"SELECT record FROM recordings WHERE {where}", values)
        return [msgspec.json.decode(record, type=Recording) for (record,) in rows]

    def select(self, query: str, values: Sequence | dict = ()) -> list[tuple]:
        if not (self.path.exists() or self.path.with_name("wear").exists()):
            return []
        with self.database.reading() as db:
            return db.execute(query, values).fetchall()


def windows_of(blocks: Sequence[Block]) -> np.ndarray:
    """A row of `WINDOW` for each row of the blocks' batches."""
    spans = np.frombuffer(b"".join(block.spans for block in blocks), "<f8").reshape(-1, 2)
    windows = np.zeros(len(spans), WINDOW)
    windows["block"] = np.repeat(range(len(blocks)), [len(b.spans) // 16 for b in blocks])
    windows["start"], windows["end"] = spans.T
    return windows


def _marks(values: Collection) -> str:
    return ", ".join("?" * len(values))
