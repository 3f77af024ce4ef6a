"""The recordings in a user's folder: all of them, or the one that a label file's row names."""

import os
import re
from collections import defaultdict
from functools import cached_property
from itertools import islice
from pathlib import Path, PureWindowsPath

from egosense.errors import InputError
from egosense.sensors.imu.log_files import is_log_name
from egosense.sensors.table import column_key

_LITTER = {"thumbs.db", "desktop.ini", "__macosx"}

# People's, Raven's and BirdNET's.
_LABELS_ENDING = re.compile(
    r"(?i)([-_. ](labels?|annotations?)|\.Table\.\d+\.selections|\.BirdNET\.selection\.table)$"
)
_MAX_FOLDERS = 2000
_NOT_RECORDINGS = (
    ".json",
    ".eaf",
    ".pfsx",
    ".textgrid",
    ".boris",
    ".aup3",
    ".srt",
    ".vtt",
    ".xml",
    ".thm",
    ".lrv",
)


def children(folder: Path) -> list[Path]:
    names = (path for path in folder.iterdir() if not path.name.startswith("."))
    return sorted(path for path in names if path.name.lower() not in _LITTER)


def recordings_in(folder: Path) -> list[Path]:
    paths = children(folder)
    media = {path.stem for path in paths if path.is_file() and not is_log_name(path.name)}
    # A log with a video's stem is that video's IMU, not another recording.
    return [path for path in paths if not (is_log_name(path.name) and _stem(path.name) in media)]


class RecordingFinder:
    """Finds the file that a row names by its path, its id, or a path on another machine.

    `column` is the header of the column that names the files, if the label file has one.
    """

    def __init__(self, manifest: Path, column: str | None) -> None:
        self._manifest = manifest.absolute()
        self._folder = self._manifest.parent
        self._column = column and column_key(column)

    def named(self, cell: str) -> Path:
        if self._column is None:
            return self._with_same_stem
        if not cell:
            raise InputError(f'No path. Fill the column "{self._column}", or remove the row.')
        # A manifest written on Windows names the same files elsewhere.
        written = os.path.expanduser(cell.replace("\\", "/"))  # noqa: PTH111
        path = Path(os.path.normpath(self._folder / written))
        if self._column == "path" or path.exists():
            return path
        # egosense's events name a source as it was typed.
        if self._column == "source" and Path(written).exists():
            return Path(os.path.normpath(Path(written).absolute()))
        if "/" not in written or Path(written).is_absolute() or PureWindowsPath(written).drive:
            # Label Studio puts eight random digits before the name of an upload.
            name = (
                path.name if path.name in self._by_name else re.sub(r"^[\da-f]{8}-", "", path.name)
            )
            return self._only(name, self._by_name.get(name, [])) or path
        return path

    @cached_property
    def _with_same_stem(self) -> Path:
        stem = _LABELS_ENDING.sub("", self._manifest.stem)
        beside = [path for path in self._folder.iterdir() if _stem(path.name) == stem]
        if found := self._only(stem, beside):
            return found
        raise InputError(
            f'No column is named "path", and no recording beside it is named {stem}. '
            "Add that column, or give this file its recording's name."
        )

    @cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        """The files in and below the manifest's folder, by name and by stem."""
        found = defaultdict(list)
        for folder, _, names in islice(os.walk(self._folder), _MAX_FOLDERS):
            for name in names:
                for key in {name, _stem(name)}:
                    found[key].append(Path(folder, name))
        return found

    def _only(self, name: str, paths: list[Path]) -> Path | None:
        paths = [path for path in paths if path.suffix.lower() not in _NOT_RECORDINGS]
        paths = sorted(path for path in paths if path != self._manifest)
        # A log with a video's stem is that video's IMU.
        paths = [path for path in paths if path.is_file() and not is_log_name(path.name)] or paths
        if len(paths) > 1:
            raise InputError(
                f'{name} could be {paths[0]} or {paths[1]}. Say which in a column "path".'
            )
        return next(iter(paths), None)


def _stem(name: str) -> str:
    return Path(re.sub(r"(?i)\.gz$", "", name)).stem
