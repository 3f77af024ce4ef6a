"""Fills the journal from a recognizer: a minute or more at a time, and events as they come."""

import logging
import math
import sqlite3
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from egosense.errors import InputError
from egosense.journal import tables
from egosense.journal.decoding import rewrite_diary
from egosense.journal.encoders import encoders_of
from egosense.journal.excerpts import ExcerptBuffer, excerpts_of
from egosense.journal.records import Event, Period, Recording
from egosense.journal.settings import read_settings
from egosense.journal.spells import LONGEST_SPELL_SECONDS
from egosense.journal.store import Block, JournalStore
from egosense.runtime.interpreter import Judging
from egosense.runtime.results import EventEnd, EventStart, Result
from egosense.runtime.windows.tokens import EncodedWindow
from egosense.sensors.chunks import Chunk
from egosense.sensors.names import Sensor

log = logging.getLogger(__name__)

# A last window that adds less than this is not worth its room.
LEAST_NEW_SECONDS = 0.5
CLOCK_JUMP_SECONDS = 2.0
# While the disk is stuck, no more than this many batches wait.
MOST_WAITING = 16
WARN_EVERY_SECONDS = 600.0
# A live spell is decoded again each time that it has grown by this share.
REDECODED_SHARE = 1 / 24
_NEVER = Period(math.inf, -math.inf)


@dataclass(slots=True)
class _Batch:
    zero: float
    windows: list[EncodedWindow] = field(default_factory=list)
    chunks: list[Chunk] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    # An event's end is decided late, so it may lie before what was stored of it.
    ends: list[EventEnd] = field(default_factory=list)


class JournalWriter:
    """Of the overlapping windows that it is offered, it keeps those that tile the recording."""

    # A transaction costs as much as a minute of motion does, so a long file's grow to this.
    most_batch_windows = 10 * tables.BLOCK_WINDOWS

    def __init__(
        self,
        folder: Path,
        judging: Judging,
        recording: Recording,
        *,
        replacing: Sequence[Block] = (),
    ) -> None:
        """`replacing` is for blocks that are read again. Their events stay as they are."""
        self._folder, self._judging, self._recording = folder, judging, recording
        # In Unix time, what has been stored and not yet decoded with hindsight.
        self._undecoded = _NEVER
        self._replacing = replacing
        self._began_at = time.time()
        self._failure: InputError | None = None
        self._settings = read_settings(folder)
        self._batch = _Batch(recording.began)
        self._batch_windows = tables.BLOCK_WINDOWS
        self._excerpts = ExcerptBuffer()
        self._newest: EncodedWindow | None = None
        self._kept_until = -math.inf
        # By id, the part of each open event that is not yet in a batch.
        self._open: dict[str, Event] = {}

    def see(self, chunk: Chunk) -> None:
        if self._settings.pictures and chunk.end >= self._kept_until:
            self._excerpts.see(chunk)

    def offer(self, window: EncodedWindow, results: Sequence[Result]) -> None:
        # This window would leave a gap after what is kept, so the one before it is kept.
        if (newest := self._newest) and window.start > max(self._kept_until, newest.start):
            self._keep(newest)
        self._newest = window
        self._note(results)
        if len(self._batch.windows) >= self._batch_windows:
            self._batch_windows = min(2 * self._batch_windows, self.most_batch_windows)
            self.flush()

    def purge(self, sensor: Sensor) -> None:
        """Only a live run drops what a sensor gave before it was switched off."""

    def close(self, results: Sequence[Result]) -> None:
        if self._newest and self._newest.end - self._kept_until >= LEAST_NEW_SECONDS:
            self._keep(self._newest)
        self._note(results)
        self.flush()

    def flush(self) -> None:
        batch, self._batch = self._batch, _Batch(self._batch.zero)
        batch.events += self._open_pieces()
        self._send(batch)

    def decode(self, *, brief: bool = True) -> None:
        """Hindsight gives the events of all that was stored since the last time."""
        if self._undecoded != _NEVER:
            store = JournalStore(self._folder)
            rewrite_diary(store, self._judging, self._undecoded, whole_spells=True, brief=brief)
            self._undecoded = _NEVER

    def _keep(self, window: EncodedWindow) -> None:
        if window.end > self._kept_until:
            self._batch.windows.append(window)
            self._batch.chunks += self._excerpts.take(window.end)
            self._kept_until = window.end

    def _note(self, results: Sequence[Result]) -> None:
        for result in results:
            if isinstance(result, EventStart):
                names = self._recording.id, result.id, result.activity_id, result.activity
                span = result.time, result.decided
                self._open[result.id] = Event(
                    *names, self._batch.zero, *span, result.score, result.track or None
                )
            elif isinstance(result, EventEnd) and (piece := self._open.pop(result.id, None)):
                self._batch.events.append(piece._replace(end=result.time, score=result.score))
                self._batch.ends.append(result)

    def _open_pieces(self) -> list[Event]:
        now = self._newest.end if self._newest else 0.0
        pieces = [piece._replace(end=now) for piece in self._open.values()]
        self._open = {piece.id: piece._replace(start=now) for piece in pieces}
        return pieces

    def _send(self, batch: _Batch) -> None:
        # After a batch that was lost, a later one would leave a hole that no resuming fills.
        if self._failure:
            raise self._failure
        store = JournalStore(self._folder)
        try:
            with store.database.writing(is_change=False) as db:
                self._write(db, batch)
                query = "UPDATE recordings SET read_until = max(coalesce(read_until, 0), ?)"
                db.execute(f"{query} WHERE id = ?", (self._kept_until, self._recording.id))
        except InputError as error:
            self._failure = error
            raise
        # What the limit removes stays in the diary, so it is decoded before it goes.
        self._note_undecoded([batch])
        if not store.trim(self._settings.limit_bytes, sparing=self._undecoded):
            self.decode()
            store.trim(self._settings.limit_bytes)

    def _note_undecoded(self, batches: Sequence[_Batch]) -> None:
        times = [b.zero + at for b in batches for w in b.windows for at in (w.start, w.end + 1e-3)]
        since, until = self._undecoded
        self._undecoded = Period(min([since, *times]), max([until, *times]))

    def _write(self, db: sqlite3.Connection, batch: _Batch) -> None:
        key, model = self._recording.id, self._judging.model
        tables.save_recording(db, self._recording)
        if self._replacing:
            self._drop_replaced(db, batch)
        encoders = encoders_of(model.bundle)
        tables.save_windows(db, key, batch.zero, batch.windows, encoders, model.spaces)
        db.executemany(
            "INSERT INTO excerpts VALUES (?, ?, ?, ?, ?, ?)",
            [(key, *excerpt) for excerpt in excerpts_of(batch.chunks, batch.zero)],
        )
        tables.save_events(db, batch.events)
        for end in batch.ends:
            own, values = "recording = ?1 AND id = ?2", (key, end.id, end.time)
            db.execute(f"DELETE FROM events WHERE {own} AND start > ?3", values)
            db.execute(f"UPDATE events SET end = min(end, ?3) WHERE {own}", values)
        # The user may have forgotten a part of this batch while it waited.
        rows: list[EncodedWindow | Event] = [*batch.windows, *batch.events]
        earliest = batch.zero + min((row.start for row in rows), default=math.inf)
        query = "SELECT since, until FROM forgotten WHERE at >= ? AND until > ?"
        for row in db.execute(query, (self._began_at, earliest)).fetchall():
            tables.erase(db, Period(*row), key)

    def _drop_replaced(self, db: sqlite3.Connection, batch: _Batch) -> None:
        batch.events, batch.ends = [], []
        if batch.windows:
            start, end = batch.windows[0].start, batch.windows[-1].end + LEAST_NEW_SECONDS
            read = [(block.id,) for block in self._replacing if start <= block.end <= end]
            db.executemany("DELETE FROM blocks WHERE id = ?", read)
        if batch.chunks:
            first, last = min(c.start for c in batch.chunks), max(c.start for c in batch.chunks)
            tables.drop_excerpts(db, self._recording.id, first, last + 1e-3)


class LiveJournalWriter(JournalWriter):
    """For a live run: it obeys the saved switch, writes on a thread, and survives a full disk."""

    most_batch_windows = tables.BLOCK_WINDOWS

    def __init__(
        self, folder: Path, judging: Judging, run: str, zero: Callable[[], float], *, learn: bool
    ) -> None:
        """`zero` gives the Unix time of the run's second 0. `learn` is on until the next switch."""
        super().__init__(folder, judging, Recording(id=run))
        self._zero = zero
        # `run --learn` lasts for as long as the saved settings stay as they were at the start.
        self._learning_under = self._settings if learn else None
        self._waiting: deque[_Batch] = deque(maxlen=MOST_WAITING)
        self._lock = threading.Lock()
        self._writer = ThreadPoolExecutor(1, "journal")
        self._on_since = self._warned_at = -math.inf
        # Done once all that was flushed is on the disk.
        self.written: Future[None] = self._writer.submit(lambda: None)

    @property
    def is_on(self) -> bool:
        return self._settings.on or self._settings == self._learning_under

    @property
    def is_learning(self) -> bool:
        return read_settings(self._folder) == self._learning_under

    def offer(self, window: EncodedWindow, results: Sequence[Result]) -> None:
        self._obey_switch()
        if abs((zero := self._zero()) - self._batch.zero) > CLOCK_JUMP_SECONDS:
            self.flush()
            self._batch.zero = zero
            self._open = {key: piece._replace(zero=zero) for key, piece in self._open.items()}
        super().offer(window, results)
        if not self.is_on:
            self._drop_all(window.end)
        elif any(isinstance(result, EventStart | EventEnd) for result in results):
            # So that the diary is current, whoever reads it.
            events, ends = self._batch.events + self._open_pieces(), self._batch.ends
            self._batch.events, self._batch.ends = [], []
            self._send(_Batch(self._batch.zero, events=events, ends=ends))

    def purge(self, sensor: Sensor) -> None:
        """Off means off: nothing of this sensor that was still waiting is stored."""
        self._newest = self._newest and self._newest.without(sensor)
        self._excerpts.purge(sensor)
        with self._lock:
            for batch in (self._batch, *self._waiting):
                batch.windows = [window.without(sensor) for window in batch.windows]
                batch.chunks = [chunk for chunk in batch.chunks if chunk.sensor != sensor]

    def flush(self) -> None:
        self._obey_switch()
        super().flush()

    def close(self, results: Sequence[Result]) -> None:
        super().close(results)
        self.written = self._writer.submit(self._write_waiting, is_last=True)
        self.written.result()

    def _obey_switch(self) -> None:
        self._settings = read_settings(self._folder)
        if not self._settings.pictures:
            self._excerpts, self._batch.chunks = ExcerptBuffer(), []

    def _drop_all(self, now: float) -> None:
        """Open events are still followed, so that switching on takes them up from that moment."""
        self._batch, self._newest, self._kept_until = _Batch(self._batch.zero), None, now
        self._open = {key: piece._replace(start=now) for key, piece in self._open.items()}
        self._on_since = now
        with self._lock:
            self._waiting.clear()

    def _send(self, batch: _Batch) -> None:
        # A window, or an event's onset, can reach back before the switch.
        since = self._on_since
        batch.windows = [w.clipped(since, w.end) if w.start < since else w for w in batch.windows]
        events = (e._replace(start=max(e.start, since)) for e in batch.events)
        batch.events = [event for event in events if event.end > event.start]
        if self.is_on and (batch.events or batch.ends or any(w.tokens for w in batch.windows)):
            self._waiting.append(batch)
            self.written = self._writer.submit(self._write_waiting)

    def _write_waiting(self, *, is_last: bool = False) -> None:
        if not (self._waiting or self._undecoded.until > self._undecoded.since):
            return
        try:
            store = JournalStore(self._folder)
            with store.database.writing(is_change=False) as db:
                # Taken only once the database is locked, so that `purge` applies until then.
                with self._lock:
                    batches = [self._waiting.popleft() for _ in range(len(self._waiting))]
                for batch in batches:
                    self._write(db, batch)
            self._decode_if_due(batches, is_last=is_last)
            store.trim(self._settings.limit_bytes)
        except (InputError, OSError) as error:
            if time.monotonic() - self._warned_at > WARN_EVERY_SECONDS:
                self._warned_at = time.monotonic()
                log.warning("The journal is missing the last minute. %s", error)

    def _decode_if_due(self, batches: Sequence[_Batch], *, is_last: bool) -> None:
        """Hindsight replaces the live events. It redoes the whole spell, so ever less often."""
        self._note_undecoded(batches)
        since, until = self._undecoded
        spell_seconds = min(self._kept_until, LONGEST_SPELL_SECONDS)
        if until > since and (is_last or until - since >= spell_seconds * REDECODED_SHARE):
            # Brief events gain little from hindsight, and would be nine tenths of its cost.
            self.decode(brief=False)
