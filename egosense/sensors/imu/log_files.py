"""The text files of a log, whether it is one file, a folder or a zip, and their lines."""

import gzip
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path, PurePath
from typing import IO, cast

import msgspec

from egosense.errors import InputError
from egosense.sensors import table
from egosense.sensors.zips import Stored, entries, name_of
from egosense.text import open_text

TEXT_SUFFIXES = (".csv", ".csv.gz", ".gcsv", ".tsv", ".tsv.gz", ".txt", ".txt.gz", ".log", ".dat")
MAX_UNPACKED_BYTES = 4 << 30
MAX_FILES = 200
MAX_JSON_CHARACTERS = 64 << 20
# The encoding is chosen on this much: the header is within it, and the rest is numbers.
_SAMPLE_BYTES = 1 << 16
# Enough for any header, and 400 rows to tell the clock and the number format from.
_HEAD_LINES = table.MAX_LINES_ABOVE_HEADER + 400


@dataclass(frozen=True, slots=True)
class LogFile:
    stored: Stored

    @property
    def path(self) -> Path:
        """The zip, for a file in one."""
        return self.stored if isinstance(self.stored, Path) else self.stored.archive

    @property
    def name(self) -> str:
        return name_of(self.stored).name

    def __str__(self) -> str:
        return str(self.stored)

    def lines(self) -> Iterator[str]:
        """Edge Impulse's JSON comes as the lines of a CSV."""
        if self._is_gzip:
            self._check_unpacked_size()
        return chain.from_iterable(self._line_blocks())

    def head(self) -> list[str]:
        return list(islice(chain.from_iterable(self._line_blocks()), _HEAD_LINES))

    @property
    def _is_gzip(self) -> bool:
        return self.name.lower().endswith(".gz")

    def _line_blocks(self) -> Iterator[Iterable[str]]:
        with self._unpacked() as stream, open_text(stream, sample_bytes=_SAMPLE_BYTES) as text:
            if self.name.lower().endswith(".json"):
                yield _edge_impulse(text.read(MAX_JSON_CHARACTERS + 1), self)
                return
            yield from table.line_blocks(text, str(self))

    def _check_unpacked_size(self) -> None:
        """A gzip does not state it past 4 GiB, but unpacking is far quicker than parsing."""
        with self._unpacked() as stream:
            while stream.read(1 << 16):
                if stream.tell() > MAX_UNPACKED_BYTES:
                    raise _too_large(self.path)

    @contextmanager
    def _unpacked(self) -> Iterator[IO[bytes]]:
        with _explained(str(self)), self.stored.open("rb") as stream:
            yield cast(IO[bytes], gzip.GzipFile(fileobj=stream)) if self._is_gzip else stream


def is_log_name(name: str) -> bool:
    return name.lower().endswith((*TEXT_SUFFIXES, ".zip"))


def list_files(path: Path) -> list[LogFile]:
    with _explained(str(path)):
        if path.is_dir():
            paths = [*path.iterdir(), *path.glob("meta/*")]
            files = [LogFile(file) for file in sorted(paths) if _is_text(file) and file.is_file()]
            files = files or [LogFile(file) for file in sorted(path.glob("[!.]*.json"))]
        elif path.suffix.lower() == ".zip":
            files = _zip_files(path)
        else:
            return [LogFile(path)]
    if len(files) > MAX_FILES:
        raise InputError(f"{path} holds over {MAX_FILES} text files. Name one log at a time.")
    return files


def _zip_files(path: Path) -> list[LogFile]:
    sizes = {file: size for file, size in entries(path).items() if _is_text(file.entry)}
    if sum(sizes.values()) > MAX_UNPACKED_BYTES:
        raise _too_large(path)
    return [LogFile(file) for file in sizes]


def _too_large(path: Path) -> InputError:
    limit = f"{MAX_UNPACKED_BYTES >> 30} GiB"
    return InputError(f"{path} unpacks to over {limit}. Unpack it yourself, and name what it held.")


def _is_text(path: PurePath) -> bool:
    # macOS leaves "._name" files beside the real ones.
    return path.name.lower().endswith(TEXT_SUFFIXES) and not path.name.startswith(".")


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, NotImplementedError) as bad:
        raise InputError(f"{name} is damaged or cut short ({bad}). Copy it again.") from None
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror}. Check the path.") from None


class _Sensor(msgspec.Struct):
    name: str
    units: str = ""


class _Payload(msgspec.Struct):
    interval_ms: float
    sensors: list[_Sensor]
    values: list[msgspec.Raw]


class _EdgeImpulse(msgspec.Struct):
    payload: _Payload


def _edge_impulse(text: str, file: LogFile) -> Iterator[str]:
    if len(text) > MAX_JSON_CHARACTERS:
        raise InputError(f"{file} is over {MAX_JSON_CHARACTERS >> 20} MiB. Export it as CSV.")
    try:
        log = msgspec.json.decode(text, type=_EdgeImpulse, strict=False).payload
    except msgspec.DecodeError as error:
        raise InputError(
            f"{file} is not a whole sample in Edge Impulse's JSON ({error}). "
            "Export the log as CSV, or as a zip of CSV files."
        ) from None
    names = (f"{sensor.name} ({sensor.units})".replace(",", " ") for sensor in log.sensors)
    yield ",".join(["time (ms)", *names]) + "\n"
    for index, row in enumerate(log.values):
        yield f"{index * log.interval_ms},{''.join(str(row, 'utf-8').split()).strip('[]')}\n"
