"""Copying a library to a file, and merging such a file into a library."""

import sqlite3
from pathlib import Path

import msgspec
from msgspec.structs import replace

from egosense.drafts import draft_of
from egosense.errors import InputError
from egosense.library import migration, tables
from egosense.library.changes import NewChange, fields_of
from egosense.library.database import Database
from egosense.library.records import StoredActivity, clean_descriptions, clean_text
from egosense.library.store import LibraryStore
from egosense.runtime.windows.packing import unpack_windows


def export_library(
    library: LibraryStore, target: Path, *, overwrite: bool = False, with_paths: bool = False
) -> None:
    """The history stays behind. So do paths, which name the user, unless they are asked for."""
    if library.folder and target.exists() and target.samefile(library.database.path):
        raise InputError(f"{target} is the library itself. Export to another file.")
    if target.exists() and target.stat().st_size and not overwrite:
        raise InputError(f"{target} exists. Choose another name, or add --force to replace it.")
    try:
        with draft_of(target) as draft:
            draft.touch(mode=0o600)
            with library.database.reading() as db, LibraryStore(draft).changing("imported") as copy:
                _merge(db, copy, with_paths=with_paths)
    except OSError as error:
        raise InputError(f"Cannot write {target}: {error.strerror}. Choose another.") from error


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
        with other.reading() as theirs, library.changing("imported") as ours:
            return _merge(theirs, ours, with_paths=True)
    except (ValueError, KeyError, msgspec.MsgspecError) as error:
        raise InputError(f"{source} is damaged ({error}). Nothing was imported.") from error


def _merge(theirs: sqlite3.Connection, ours: NewChange, *, with_paths: bool) -> tuple[int, int]:
    count_before = len(tables.all_activities(ours.db))
    known = {example.id for example in tables.stored_examples(ours.db)}
    new = [example for example in tables.all_examples(theirs) if example.id not in known]
    taught = {example.activity_id for example in new}
    is_old, incoming = migration.is_needed(theirs), tables.all_activities(theirs)
    ids = {
        item.id: _merge_activity(ours, item, has_examples=item.id in taught)
        for item in (map(migration.with_its_events, incoming) if is_old else incoming)
    }
    old_sets = migration.label_sets(theirs) if is_old else {}
    for example in new:
        copy = replace(
            example if with_paths else replace(example, origin=None, place=None, digest=None),
            activity_id=example.activity_id and ids[example.activity_id],
            label_set=example.label_set or old_sets.get(example.id),
            change=ours.number,
        )
        tables.save_example(ours.db, copy)
        for row in theirs.execute("SELECT * FROM tokens WHERE example_id = ?", (example.id,)):
            # Raises if they are damaged.
            unpack_windows(row[-1])
            ours.db.execute("INSERT INTO tokens VALUES (?, ?, ?, ?)", row)
    return len(tables.all_activities(ours.db)) - count_before, len(new)


def _merge_activity(change: NewChange, incoming: StoredActivity, *, has_examples: bool) -> str:
    own = tables.find_activity(change.db, clean_text(incoming.name))
    if own is None:
        new_id = tables.free_id(change.db, incoming.name, incoming.id)
        blank = StoredActivity(id=new_id, name=incoming.name, defined=False)
        return change.edit(blank, **fields_of(incoming)).id
    joined = {
        "descriptions": clean_descriptions(own.descriptions + incoming.descriptions),
        "defined": own.defined or incoming.defined,
        "track": own.track or incoming.track,
        "events": incoming.events if own.events is None else own.events,
    }
    new = {key: value for key, value in joined.items() if value != getattr(own, key)}
    return change.edit(own, **new).id if new or has_examples else own.id
