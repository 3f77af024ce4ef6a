"""Adding recordings to the journal, by replaying them into a `JournalWriter`."""

import hashlib
import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Literal

from filelock import FileLock
from msgspec import Struct, structs

from egosense.errors import InputError
from egosense.journal import tables
from egosense.journal.context import JournalContext
from egosense.journal.records import ALWAYS, Recording, utc_text
from egosense.journal.sources import clock_time, described, expanded
from egosense.journal.store import JournalStore
from egosense.journal.times import When, parse_start
from egosense.journal.writer import JournalWriter
from egosense.library.catalog import Catalog
from egosense.runtime.recognizer import RecognizerOptions
from egosense.runtime.replay import replay_source, watched
from egosense.sensors.files.tracks import Source
from egosense.sensors.opening import open_source
from egosense.sensors.options import SourceOptions

Outcome = Literal["added", "resumed", "moved", "already there", "failed"]


class Added(Struct, tag="added", frozen=True, omit_defaults=True):
    source: str
    outcome: Outcome
    seconds: float | None = None
    utc: str | None = None
    # Why it failed, or what was assumed.
    note: str = ""


def add_recordings(
    journal: JournalContext,
    arguments: Sequence[str],
    *,
    at: When = None,
    reading: SourceOptions,
    names: Sequence[str] | None = None,
) -> Iterator[Added]:
    """Goes on past those that are bad. Under one `at`, each begins where the last one ended."""
    catalog = cache(lambda: Catalog(journal.model, journal.library, names))
    began = parse_start(at)
    for argument in dict.fromkeys(each for given in arguments for each in expanded(given, reading)):
        try:
            source = open_source(argument, reading)
            # Two commands at once would both add it. "journal.lock" is a serving dashboard's.
            with FileLock(journal.folder / "adding.lock"):
                yield _add(journal, catalog, source, began)
            began = None if began is None else began + source.duration
        except InputError as error:
            yield Added(argument, "failed", note=str(error))


def _add(
    journal: JournalContext, catalog: Callable[[], Catalog], source: Source, at: float | None
) -> Added:
    began, note = clock_time(source) if at is None else at, ""
    if began is None:
        began = min(source.path.stat().st_mtime, time.time()) - source.duration
        note = "It states no time, so it ends when its file was last changed. --at sets another."
    known, new = journal.store.recordings(), described(source, began)
    recording = _reconciled(journal.store, known.values(), new, is_timed=at is not None)
    read_until = journal.store.read_until(recording.id)
    shown = source.duration, utc_text(recording.began)
    if read_until == math.inf:
        if abs(known[recording.id].began - recording.began) >= 1:
            return Added(source.name, "moved", *shown, "It was in the journal at another time.")
        other = f"It is the same as {recording.source}." * (recording.source != source.name)
        return Added(source.name, "already there", *shown, other)
    writer = JournalWriter(journal.folder, journal.model, recording, after=read_until or -math.inf)
    options = RecognizerOptions(listener=writer)
    start = max((read_until or 0) - options.windowing.seconds, 0)
    results = replay_source(catalog(), source, options=options, start=start)
    for _ in watched(results, source.name, source.duration):
        pass
    with journal.store.database.writing() as db:
        db.execute("UPDATE recordings SET read_until = ? WHERE id = ?", (math.inf, recording.id))
    if not journal.store.blocks_at(recording.whole):
        note = "No sensor is usable in it: a blank picture and digital silence count as missing."
    return Added(source.name, "resumed" if read_until else "added", *shown, note)


def _reconciled(
    store: JournalStore, known: Iterable[Recording], new: Recording, *, is_timed: bool
) -> Recording:
    """The record under which to add a source, which the journal may already have.

    An earlier version of the file is erased, as is one that was read with other options. One that
    has a new path, or is given a new time, is updated.
    """
    same, copies = None, []
    for old in known:
        is_rewritten = (
            old.path == new.path and old.offset == new.offset and old.digest != new.digest
        )
        if is_rewritten and abs(old.began - new.began) < 1:
            # As when a file that was cut short has since been copied whole.
            store.erase(ALWAYS, old.id)
        elif old.digest == new.digest:
            copies.append(old)
    # A copy is another recording only if it is given another time.
    for old in sorted(copies, key=lambda old: old.path == new.path):
        if old.path == new.path or not is_timed or abs(old.began - new.began) < 1:
            same = old
    if same is None:
        key = hashlib.sha256(f"{new.digest} {new.path}".encode()).hexdigest()[:10]
        return structs.replace(new, id=key) if copies else new
    new = structs.replace(new, id=same.id, began=new.began if is_timed else same.began)
    if same.path != new.path and Path(same.path).exists():
        return same
    if (same.reading, same.sensors) != (new.reading, new.sensors):
        store.erase(ALWAYS, same.id)
    elif (same.path, same.began) == (new.path, new.began):
        return same
    else:
        with store.database.writing() as db:
            tables.save_recording(db, new)
            for table in ("blocks", "events", "excerpts"):
                db.execute(f"UPDATE {table} SET zero = ? WHERE recording = ?", (new.began, new.id))
    return new
