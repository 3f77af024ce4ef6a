"""The aligned bundle that is the user's default, and the way back from it."""

import shutil
from pathlib import Path

from egosense.errors import InputError
from egosense.folders import aligned_folder, home_folder


def previous_folder() -> Path:
    return home_folder() / "bundle.previous"


def undo_alignment() -> bool:
    """Goes back one alignment. False means that the stock bundle is the default again."""
    installed, previous = aligned_folder(), previous_folder()
    if not installed.exists() and not previous.exists():
        raise InputError("There is no alignment to undo: the stock bundle is the default.")
    discarded = home_folder() / "bundle.discarded"
    shutil.rmtree(discarded, ignore_errors=True)
    # Renamed first, so that an interruption leaves no half-deleted default.
    if installed.exists():
        installed.rename(discarded)
    if previous.exists():
        previous.rename(installed)
    shutil.rmtree(discarded, ignore_errors=True)
    return installed.exists()
