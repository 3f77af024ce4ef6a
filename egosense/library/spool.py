"""Takes that wait on disk, so that any number can enter the library in one transaction."""

import io
import os
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any

from egosense.errors import InputError
from egosense.library.records import Take
from egosense.runtime.windows.packing import pack_windows, unpack_windows
from egosense.runtime.windows.tokens import EncodedWindow


class Spool:
    """An unnamed temporary file, so that nothing is left if the process is killed."""

    def __init__(self, folder: Path | None) -> None:
        """`folder` is on a real disk, as /tmp often is not. With None, takes stay in memory."""
        self._folder = folder

    def __enter__(self) -> "Spool":
        folder = self._folder
        self._file = tempfile.TemporaryFile(dir=folder, buffering=0) if folder else io.BytesIO()
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def keep(self, take: Take) -> Take:
        """The same take, with its windows read from the disk whenever they are used."""
        windows, nearby, copies = map(self._keep, (take.windows, take.nearby, take.copies))
        return replace(take, windows=windows, nearby=nearby, copies=copies)

    def _keep(self, windows: Sequence[EncodedWindow]) -> Sequence[EncodedWindow]:
        start = self._file.seek(0, os.SEEK_END)
        left = memoryview(pack_windows(windows))
        try:
            while left:
                left = left[self._file.write(left) :]
        except OSError as error:
            raise InputError(
                f"Cannot write in {self._folder}: {error.strerror}. Nothing was taught."
            ) from error
        size = self._file.tell() - start
        return _Windows(self._file, start, size, len(windows))


@dataclass(frozen=True, slots=True)
class _Windows(Sequence[EncodedWindow]):
    file: IO[bytes]
    start: int
    size: int
    length: int

    def __len__(self) -> int:
        return self.length

    def __iter__(self) -> Iterator[EncodedWindow]:
        self.file.seek(self.start)
        return iter(unpack_windows(self.file.read(self.size)))

    def __getitem__(self, index: Any) -> Any:
        return list(self)[index]
