"""The `wear` folder, which `run --learn` filled in version 0.1, moves into the journal."""

import logging
import math
import shutil
from pathlib import Path

from egosense.journal import tables
from egosense.journal.database import overwrite
from egosense.journal.records import Recording
from egosense.library.database import Database
from egosense.runtime.windows.packing import unpack_windows

log = logging.getLogger(__name__)


def migrate_wear(database: Database) -> None:
    """The folder goes only once all of it is in, so a kill loses or repeats nothing.

    It has a subfolder for each set of encoders, and there a file a minute, named by its time.
    """
    folder = database.path.parent
    if not (folder / "wear").exists():
        return
    log.info("Moving what `run --learn` kept into the journal, once.")
    run, zero, reached = Recording(id=""), 0.0, math.inf
    for path in sorted(folder.glob("wear/*/*.windows"), key=lambda path: path.name):
        try:
            windows, written = unpack_windows(path.read_bytes()), int(path.stem) / 1e9
            start, end = windows[0].start, windows[-1].end
        except (FileNotFoundError, ValueError, IndexError) as error:
            log.warning("%s is damaged, and is left out: %s", path, error)
            continue
        # A file does not say which run it is from. A new run's seconds begin again at 0.
        if start < reached or abs(written - end - zero) > 60:
            run, zero = Recording(id=f"{int(path.stem):x}"), written - end
        reached = end
        with database.writing() as db:
            query = "SELECT 1 FROM blocks WHERE recording = ? AND end = ?"
            if not db.execute(query, (run.id, end)).fetchone():
                tables.save_recording(db, run)
                tables.save_windows(db, run.id, zero, windows, path.parent.name)
    remove_wear(folder)


def remove_wear(folder: Path) -> int:
    size = sum(path.stat().st_size for path in folder.glob("wear/*/*.windows"))
    if (folder / "wear").exists():
        # Renamed first: a folder that is half deleted would be migrated under other ids.
        shutil.rmtree(folder / "wear.gone", ignore_errors=True)
        gone = (folder / "wear").rename(folder / "wear.gone")
        for path in gone.glob("*/*.windows"):
            overwrite(path)
            path.unlink()
        gone.unlink() if gone.is_symlink() else shutil.rmtree(gone)
    return size
