"""Files on their way from a browser to the journal, which arrive in parts.

The sender has them until they are added, so whatever is here can be discarded at any time.
"""

import hashlib
import os
import shutil
import time
from bisect import bisect
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path, PureWindowsPath

from egosense.errors import InputError, NotFound

# An hour from an action camera at 120 Mbit/s is 54 GB.
MOST_BYTES, MOST_FILES = 64 * 10**9, 20_000
LARGEST_PART_BYTES = 4 << 20
# So that the journal can still be written.
SPARE_BYTES = 200 * 10**6
ABANDONED_SECONDS = 24 * 3600
_FOLDER = "uploads"


@dataclass(frozen=True, slots=True)
class SentFile:
    # With "/" after each folder.
    name: str
    size: int
    # In Unix time. It dates a recording that states no time.
    modified: int


class Upload:
    """Its bytes are those of its files, one after another."""

    def __init__(self, home: Path, sender: str, files: Sequence[SentFile]) -> None:
        """The same files from the same sender are the same upload, also after a restart."""
        _check(files)
        self.id = hashlib.sha256(ascii((sender, files)).encode()).hexdigest()[:24]
        self.folder = home / _FOLDER / self.id
        self._files = [file for file in files if file.size]
        self._ends = list(accumulate(file.size for file in self._files))
        self.size, self.received = self._ends[-1], 0

    def open(self) -> None:
        """Finds how much has arrived, and sees that the rest has room."""
        self.received = 0
        for file in self._files:
            size = 0
            with suppress(OSError):
                size = (self.folder / file.name).stat().st_size
            self.received += min(size, file.size)
            if size < file.size:
                break
        needed = self.size - self.received + SPARE_BYTES
        if (free := shutil.disk_usage(self.folder.parent.parent).free) < needed:
            raise InputError(
                f"This needs {needed / 1e9:,.1f} GB on the computer's disk, which has "
                f"{free / 1e9:,.1f} GB free. Make room, and send it again."
            )
        self.folder.parent.mkdir(mode=0o700, exist_ok=True)
        self.folder.mkdir(exist_ok=True)

    def write(self, offset: int, part: bytes) -> None:
        """A part that is not the next one is passed over: `received` says which is."""
        if offset != self.received:
            return
        if offset + len(part) > self.size:
            raise InputError("That part runs past the end of the upload.")
        try:
            os.utime(self.folder)
            while part:
                index = bisect(self._ends, self.received)
                left = self._ends[index] - self.received
                self._append(self._files[index], part[:left], left)
                self.received += len(part[:left])
                part = part[left:]
        except FileNotFoundError:
            raise NotFound("That upload was discarded. Begin it again.") from None
        except OSError as error:
            raise InputError(f"The computer cannot store it: {error.strerror}.") from None

    def discard(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def _append(self, file: SentFile, data: bytes, left: int) -> None:
        path = self.folder / file.name
        if left == file.size:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch()
        with path.open("r+b") as stored:
            stored.seek(file.size - left)
            stored.write(data)
        os.utime(path, (file.modified, file.modified))


def discard_uploads(home: Path, *, idle_seconds: float | None = None) -> None:
    for folder in (home / _FOLDER).glob("*"):
        with suppress(OSError):
            if idle_seconds is None or time.time() - folder.stat().st_mtime > idle_seconds:
                shutil.rmtree(folder)


def _check(files: Sequence[SentFile]) -> None:
    for file in files:
        parts = file.name.replace("\\", "/").split("/")
        is_inside = not ({"", ".", ".."} & set(parts) or PureWindowsPath(file.name).drive)
        is_text = "\0" not in file.name and file.name == file.name.encode(errors="replace").decode()
        if not (is_inside and is_text and file.size >= 0 and 0 <= file.modified < 2**33):
            raise InputError(f"{file.name!a} has a name, size or time that no file can have.")
    if len({file.name.casefold() for file in files}) < len(files):
        raise InputError("Two of these files have the same name. Send them one at a time.")
    size = sum(file.size for file in files)
    if size > MOST_BYTES or len(files) > MOST_FILES:
        raise InputError(
            f"Send at most {MOST_BYTES / 1e9:.0f} GB in {MOST_FILES:,} files at a time. This is "
            f"{size / 1e9:,.1f} GB in {len(files):,}."
        )
    if not size:
        raise InputError("There is nothing in it. Copy or export it again.")
