"""Copying a library to a file, and merging such a file into a library."""

import sqlite3
from contextlib import closing
from pathlib import Path

import msgspec
from msgspec.structs import replace

from egosense.drafts import draft_of
from egosense.errors import InputError
from egosense.library import tables
from egosense.library.database import Database
from egosense.library.records import StoredActivity, clean_descriptions, clean_text
from egosense.library.store import LibraryStore
from egosense.runtime.windows.packing import unpack_windows


def export_library(
    library: LibraryStore, target: Path, *, overwrite: bool = False, with_paths: bool = False
) -> None:
    """Paths name the user and their files, so they stay behind unless asked for."""
    if library.folder and target.exists() and target.samefile(library.database.path):
        raise InputError(f"{target} is the library itself. Export to another file.")
    if target.exists() and target.stat().st_size and not overwrite:
        raise InputError(f"{target} exists. Choose another name, or add --force to replace it.")
    try:
        with draft_of(target) as draft:
            draft.touch(mode=0o600)
            with library.database.reading() as db, closing(sqlite3.connect(draft)) as copy:
                db.backup(copy)
                if not with_paths:
                    _remove_paths(copy)
    except OSError as error:
        raise InputError(f"Cannot write {target}: {error.strerror}. Choose another.") from error


def _remove_paths(db: sqlite3.Connection) -> None:
    db.execute("PRAGMA foreign_keys = ON")
    with db:
        examples = tables.all_examples(db)
        # Without its place, an answer that was changed since would count again.
        stored = {key for (key,) in db.execute("SELECT id FROM examples")}
        tables.delete_examples(db, stored - {example.id for example in examples})
        for example in examples:
            record = msgspec.json.encode(replace(example, origin=None, place=None)).decode()
            db.execute("UPDATE examples SET record = ? WHERE id = ?", (record, example.id))
    # The old records would otherwise linger in the unused parts of pages.
    db.execute("VACUUM")


def import_library(library: LibraryStore, source: Path) -> tuple[int, int]:
    """Add what the library lacks, and say how many activities and examples that was.

    Activities of one name are joined, keeping the library's rules. Importing twice adds nothing.
    """
    if not source.is_file():
        raise InputError(f"There is no file {source}. Give one written by `activities export`.")
    if library.folder and source.samefile(library.database.path):
        return 0, 0
    try:
        other = Database(source, tables.LIBRARY, create=False)
        with other.reading() as theirs, library.database.writing() as ours:
            return _merge(theirs, ours)
    except (ValueError, KeyError, msgspec.MsgspecError) as error:
        raise InputError(f"{source} is damaged ({error}). Nothing was imported.") from error


def _merge(theirs: sqlite3.Connection, ours: sqlite3.Connection) -> tuple[int, int]:
    number = tables.current_revision(ours)
    count_before = len(tables.all_activities(ours))
    ids = {item.id: _merge_activity(ours, item, number) for item in tables.all_activities(theirs)}
    known = {key for (key,) in ours.execute("SELECT id FROM examples")}
    new = [example for example in tables.all_examples(theirs) if example.id not in known]
    for example in new:
        activity_id = example.activity_id and ids[example.activity_id]
        tables.save_example(ours, replace(example, activity_id=activity_id), lesson=number)
        for row in theirs.execute("SELECT * FROM tokens WHERE example_id = ?", (example.id,)):
            # Raises if they are damaged.
            unpack_windows(row[-1])
            ours.execute("INSERT INTO tokens VALUES (?, ?, ?, ?)", row)
    return len(tables.all_activities(ours)) - count_before, len(new)


def _merge_activity(db: sqlite3.Connection, incoming: StoredActivity, number: int) -> str:
    own = tables.find_activity(db, clean_text(incoming.name))
    incoming = replace(incoming, track=incoming.track and tables.known_track(db, incoming.track))
    if own is None:
        added = replace(
            incoming, id=tables.free_id(db, incoming.name, incoming.id), before_teaching=None
        )
        tables.save_activity(db, added, lesson=number)
        return added.id
    joined = replace(
        own,
        descriptions=clean_descriptions(own.descriptions + incoming.descriptions),
        defined=own.defined or incoming.defined,
        track=own.track or incoming.track,
        events=incoming.events if own.events is None else own.events,
    )
    if joined != own:
        tables.save_activity(db, joined)
    return own.id
