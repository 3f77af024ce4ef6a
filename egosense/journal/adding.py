"""Adding recordings to the journal, by replaying what it lacks of them into a `JournalWriter`."""

import hashlib
import math
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Literal

from filelock import FileLock
from msgspec import Struct, structs

from egosense.errors import InputError
from egosense.journal import spans, tables
from egosense.journal.context import JournalContext
from egosense.journal.decoding import rewrite_diary
from egosense.journal.forgetting import forgotten_of
from egosense.journal.records import ALWAYS, Period, Recording, utc_text
from egosense.journal.settings import read_settings
from egosense.journal.sources import begins_with, described, reopened
from egosense.journal.store import Block, JournalStore
from egosense.journal.writer import LEAST_NEW_SECONDS, JournalWriter
from egosense.library.catalog import Catalog
from egosense.runtime.recognizer import RecognizerOptions
from egosense.runtime.replay import replay_source, watched
from egosense.runtime.windows.schedule import Span, Windowing
from egosense.sensors.files.tracks import Source
from egosense.sensors.listing import recordings_under
from egosense.sensors.opening import open_source
from egosense.sensors.options import SourceOptions
from egosense.wording import duration

Outcome = Literal[
    "added", "resumed", "extended", "restored", "moved", "already there", "forgotten", "failed"
]
# What a path that cannot name a file raises: one with a null byte is a ValueError.
_BAD_PATH = (OSError, ValueError)


class Added(Struct, tag="added", frozen=True, omit_defaults=True):
    source: str
    outcome: Outcome
    seconds: float | None = None
    utc: str | None = None
    # Why it failed, or what was assumed or left out.
    note: str = ""


def add_recordings(
    journal: JournalContext,
    arguments: Sequence[str],
    *,
    began: float | None = None,
    reading: SourceOptions,
    names: Sequence[str] | None = None,
    restore: bool = False,
    within: Path | None = None,
) -> Iterator[Added]:
    """Goes on past those that are bad. From `began`, each begins where the last one ended."""
    catalog = cache(lambda: Catalog(journal.model, journal.library, names))

    def shown(text: str) -> str:
        if within:
            text = text.replace(f"{within}{os.sep}", "").replace(str(within), "The upload")
        return _as_text(text)

    for argument, source in _sources(arguments, reading):
        try:
            if isinstance(source, Exception):
                raise source
            # Two commands at once would both add it. "journal.lock" is a serving dashboard's.
            with FileLock(journal.folder / "adding.lock"):
                named = replace(source, name=shown(source.name)) if within else source
                added = _add(journal, catalog, named, began, restore=restore)
            began = None if began is None else began + source.duration
        except InputError as error:
            added = Added(argument, "failed", note=str(error))
        except OSError as error:
            added = Added(argument, "failed", note=f"Cannot add {argument}: {error.strerror}.")
        yield structs.replace(added, source=shown(added.source), note=shown(added.note))


def hear_again(journal: JournalContext, names: Sequence[str] | None) -> str:
    """Reads the files whose sound YAMNet has not heard, and says what that has left out."""
    store, catalog = journal.store, cache(lambda: Catalog(journal.model, journal.library, names))
    for key in {block.recording for block in store.without_sound_names(journal.model, ALWAYS)}:
        if source := reopened(recording := store.recording(key)):
            with FileLock(journal.folder / "adding.lock"):
                _add(journal, catalog, replace(source, name=recording.source), None, restore=False)
    if not (left := store.without_sound_names(journal.model, ALWAYS)):
        return "Sounds can now be found by name."
    length = duration(spans.seconds_in(block.period for block in left))
    return f"Sounds can now be found by name, except in {length} with no file to read again."


def _sources(
    arguments: Sequence[str], reading: SourceOptions
) -> Iterator[tuple[str, Source | InputError]]:
    """Each recording once, or why it cannot be opened."""
    seen = set()
    for given in arguments:
        try:
            inside = recordings_under(os.path.expanduser(given), reading)  # noqa: PTH111
        except (InputError, *_BAD_PATH):
            inside = [given]
        for argument in (each for each in inside if each not in seen):
            seen.add(argument)
            try:
                yield argument, open_source(argument, reading, warn=False)
            except InputError as error:
                yield argument, error
            except _BAD_PATH as error:
                cause = getattr(error, "strerror", None) or error
                yield argument, InputError(f"Cannot read {argument[:200]!r}: {cause}.")


def _add(
    journal: JournalContext,
    catalog: Callable[[], Catalog],
    source: Source,
    at: float | None,
    *,
    restore: bool,
) -> Added:
    store, new = journal.store, described(source, source.began.time if at is None else at)
    new = structs.replace(new, is_began_known=at is not None or source.began.is_known)
    old, recording = _reconciled(store, new, source, is_timed=at is not None)
    read_until, blocks = store.read_until(recording.id), store.blocks_at(recording.whole)
    forgotten, lacking = forgotten_of(store, recording, source), _lacking(journal, blocks)
    whole = [(0.0, recording.seconds)]
    unread = [] if read_until == math.inf else [(read_until or 0.0, recording.seconds)]
    unread += spans.within(whole, forgotten) * restore
    left_out = [] if restore else spans.without(spans.within(whole, forgotten), _spans(blocks))
    sound = set(blocks).difference(lacking)
    new_parts = _worth_reading(spans.without(unread, [*_spans(blocks), *left_out]), recording)
    for span in new_parts:
        _read(catalog(), source, span, JournalWriter(journal.folder, catalog(), recording))
    old_parts = _worth_reading(spans.without(_spans(lacking), _spans(sound)), recording)
    for span in old_parts:
        writer = JournalWriter(journal.folder, catalog(), recording, replacing=lacking)
        _read(catalog(), source, span, writer)
    has_moved = old and (old.began, old.is_timed) != (recording.began, recording.is_timed)
    if unread or old_parts or has_moved:
        # Where it was, other devices' recordings are on their own again.
        for began in {recording.began, (old or recording).began}:
            period = Period(began, began + recording.seconds + 1e-3)
            rewrite_diary(store, catalog(), period, whole_spells=True)
        with store.database.writing() as db:
            query = "UPDATE recordings SET read_until = ? WHERE id = ?"
            db.execute(query, (math.inf, recording.id))
            if restore:
                db.execute("DELETE FROM forgotten_parts WHERE digest = ?", (recording.digest,))

    notes, outcome = [], _outcome(old, recording, read_until, new_parts, old_parts, left_out)
    if outcome == "added" and at is None and source.began.note:
        notes.append(f"{source.began.note} Add it again with its time to move it.")
    elif outcome == "moved" and old:
        notes.append(f"It was in the journal at {utc_text(old.began)}.")
    elif outcome == "already there" and recording.source != new.source:
        notes.append(f"It is the same as {recording.source}.")
    if new_parts:
        notes += [f"Warning: {warning}." for warning in source.warnings]
    if left_out and outcome != "already there":
        what = "It" if outcome == "forgotten" else f"{duration(spans.seconds_in(left_out))} of it"
        notes.append(f"{what} was forgotten, and is left out. --restore brings it back.")
    if outcome != "forgotten":
        notes.append(_shortfall(store.blocks_at(recording.whole)))
    note = " ".join(filter(None, notes))
    return Added(source.name, outcome, source.duration, utc_text(recording.began), note)


def _outcome(
    old: Recording | None,
    recording: Recording,
    read_until: float | None,
    new_parts: Sequence[Span],
    old_parts: Sequence[Span],
    left_out: Sequence[Span],
) -> Outcome:
    if old is None or read_until is None:
        return "forgotten" if left_out and not new_parts else "added"
    if abs(old.began - recording.began) >= 1:
        return "moved"
    if old.digest != recording.digest:
        return "extended"
    if read_until != math.inf:
        return "resumed"
    return "restored" if new_parts or old_parts else "already there"


def _read(catalog: Catalog, source: Source, span: Span, writer: JournalWriter) -> None:
    start, end = span[0], span[1] if span[1] < source.duration else None
    # The journal keeps windows that tile it, and no others are needed.
    tiling = Windowing(hop_seconds=Windowing().seconds)
    options = RecognizerOptions(windowing=tiling, listener=writer, windows_only=True)
    results = replay_source(catalog, source, options=options, start=start, end=end)
    try:
        for _ in watched(results, source.name, source.duration):
            pass
    except (InputError, KeyboardInterrupt):
        # What was read of it is in the diary all the same.
        with suppress(InputError):
            writer.decode()
        raise


def _lacking(journal: JournalContext, blocks: Sequence[Block]) -> list[Block]:
    """Those with other encoders' features, and those with none that the limit has room for."""
    kept_since = journal.store.room_since(read_settings(journal.folder).limit_bytes)
    unheard = set()
    if blocks and journal.model.sound_classes:
        period = Period(blocks[0].period.since, blocks[-1].period.until)
        unheard = {block.id for block in journal.store.without_sound_names(journal.model, period)}
    return [
        block
        for block in blocks
        if block.id in unheard
        or (
            len(block.sensors_for(journal.model.bundle)) < len(block.sensors.split())
            and (block.encoders or block.zero + block.start >= kept_since)
        )
    ]


def _worth_reading(parts: Sequence[Span], recording: Recording) -> list[Span]:
    least = min(LEAST_NEW_SECONDS, recording.seconds)
    return [(start, end) for start, end in parts if end - start >= least]


def _shortfall(blocks: Sequence[Block]) -> str:
    if not blocks:
        return "No sensor is usable in it: a blank picture and digital silence count as missing."
    if bare := [block for block in blocks if not block.encoders]:
        return (
            f"The journal is at its limit, so {duration(spans.seconds_in(_spans(bare)))} of it is "
            "only in the diary. Raise the limit and add it again, to search and review it."
        )
    return ""


def _reconciled(
    store: JournalStore, new: Recording, source: Source, *, is_timed: bool
) -> tuple[Recording | None, Recording]:
    """The record that the journal has of this source, if any, and the one to add it under.

    A copy, a moved file and a log that has grown are the recording that they were. Any other file
    is a new one, whatever its path and time. One that is read with other options starts afresh.
    """
    known = store.namesakes(new)
    copies = [old for old in known if old.digest == new.digest]
    # A copy is another recording only if it is given another time.
    same = [old for old in copies if old.path == new.path] or [
        old for old in copies if not is_timed or abs(old.began - new.began) < 1
    ]
    same = same or [
        old
        for old in known
        if (old.path, old.offset) == (new.path, new.offset)
        and begins_with(source, old.digest, old.size)
    ]
    if not same:
        while store.has_recording(new.id):
            key = hashlib.sha256(f"{new.id} {new.path}".encode()).hexdigest()[:10]
            new = structs.replace(new, id=key)
        return None, new
    old = same[-1]
    if old.path != new.path and Path(old.path).exists():
        return old, old
    sizes = (*old.earlier_sizes, old.size) if old.size != new.size else old.earlier_sizes
    began = new.began if is_timed else old.began
    is_known = is_timed or old.is_timed or (new.is_timed and abs(old.began - new.began) < 1)
    new = structs.replace(new, id=old.id, began=began, is_began_known=is_known, earlier_sizes=sizes)
    if (old.reading, old.sensors) != (new.reading, new.sensors):
        store.erase(ALWAYS, old.id)
    elif all(getattr(old, f) == getattr(new, f) for f in ("path", "began", "is_timed", "digest")):
        return old, old
    else:
        with store.database.writing() as db:
            tables.save_recording(db, new)
            for table in ("blocks", "events", "excerpts"):
                db.execute(f"UPDATE {table} SET zero = ? WHERE recording = ?", (new.began, new.id))
            if old.digest != new.digest:
                query = "UPDATE recordings SET read_until = min(read_until, ?) WHERE id = ?"
                db.execute(query, (old.seconds, new.id))
    return old, new


def _spans(blocks: Sequence[Block] | set[Block]) -> list[Span]:
    return [(block.start, block.end) for block in blocks]


def _as_text(name: str) -> str:
    """JSON cannot hold a name's undecodable bytes."""
    return name.encode(errors="replace").decode()
