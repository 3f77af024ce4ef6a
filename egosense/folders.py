"""Where the user's data and the rebuildable files live."""

import os
from pathlib import Path

import platformdirs


def home_folder() -> Path:
    """The user's own work: library and settings."""
    return _private(os.environ.get("EGOSENSE_HOME") or platformdirs.user_data_dir("egosense"))


def cache_folder() -> Path:
    """What can be rebuilt: the default bundle, engines and features."""
    return _private(os.environ.get("EGOSENSE_CACHE") or platformdirs.user_cache_dir("egosense"))


def aligned_folder() -> Path:
    """The bundle that `align` has made the user's default, if it exists."""
    return home_folder() / "bundle"


def _private(name: str) -> Path:
    folder = Path(name).expanduser().absolute()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder
