"""A file inside a zip, read in place."""

import zipfile
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO

from egosense.errors import InputError


@dataclass(frozen=True, slots=True)
class Zipped:
    archive: Path
    entry: PurePosixPath

    def __str__(self) -> str:
        return f"{self.entry} in {self.archive}"

    def open(self, mode: str = "rb") -> IO[bytes]:
        # The archive's file stays open until its entry is closed.
        with zipfile.ZipFile(self.archive) as archive:
            return archive.open(str(self.entry))


Stored = Path | Zipped


def name_of(file: Stored) -> Path | PurePosixPath:
    return file.entry if isinstance(file, Zipped) else file


def entries(path: Path) -> dict[Zipped, int]:
    """Each file and its size, without the "._name" files that macOS leaves beside them."""
    try:
        with zipfile.ZipFile(path) as archive:
            infos = sorted(archive.infolist(), key=lambda info: info.filename)
    except (zipfile.BadZipFile, NotImplementedError) as error:
        raise InputError(f"{path} is damaged or cut short ({error}). Copy it again.") from None
    if any(info.flag_bits & 1 for info in infos):
        raise InputError(f"{path} needs a password. Unpack it, and name the folder.")
    files = ((PurePosixPath(info.filename), info.file_size) for info in infos if not info.is_dir())
    return {Zipped(path, name): size for name, size in files if not name.name.startswith(".")}
