"""Recordings as the journal knows them: when each began, and how to find it again."""

import hashlib
from contextlib import suppress
from dataclasses import asdict
from functools import lru_cache
from pathlib import Path

from egosense.errors import InputError
from egosense.journal.records import Recording
from egosense.sensors.files.tracks import Source
from egosense.sensors.opening import open_source
from egosense.sensors.options import NO_IMU, SourceOptions

# A long file's digest is of this many samples of it, each of a megabyte.
DIGEST_SAMPLES = 64


def described(source: Source, began: float) -> Recording:
    path, options = source.path.absolute(), asdict(source.options)
    is_ego4d_id = source.options.ego4d and not Path(source.name).exists()
    sizes = _sizes(source)
    digest = _digest(tuple(sizes.items()), source.offset, tuple(source.fingerprint))
    reading = {
        name: str(value if value == NO_IMU else value.absolute())
        if isinstance(value, Path)
        else value
        for name, value in options.items()
        if value is not None
    }
    return Recording(
        id=digest[:10],
        # JSON cannot hold a name's undecodable bytes.
        source=source.name.encode(errors="replace").decode(),
        address=source.name if is_ego4d_id else str(path).encode(errors="replace").decode(),
        reading=reading,
        path=str(path).encode(errors="replace").decode(),
        size=sum(sizes.values()),
        offset=source.offset,
        digest=digest,
        began=began,
        seconds=source.duration,
        sensors=source.sensors,
    )


def reopened(recording: Recording) -> Source | None:
    """None for a live run, and for a file that is gone or is no longer the same."""
    with suppress(InputError, OSError):
        if recording.address:
            # A pattern names files in its folder.
            path = Path(recording.path)
            stamp = (path if path.exists() else path.parent).stat().st_mtime_ns
            source = _opened(recording.address, tuple(recording.reading.items()), stamp)
            return source if described(source, 0).digest == recording.digest else None
    return None


def begins_with(source: Source, digest: str, size: int) -> bool:
    """Whether it is the recording of that digest and size, with or without more at its end."""
    sizes, left = [], size
    for file, whole in _sizes(source).items():
        if left:
            sizes.append((file, min(whole, left)))
            left -= sizes[-1][1]
    return not left and _digest(tuple(sizes), source.offset, tuple(source.fingerprint)) == digest


@lru_cache(maxsize=4)
def _opened(address: str, reading: tuple, _modified: int) -> Source:
    options: dict = {name: Path(v) if name in ("imu", "ego4d") else v for name, v in reading}
    return open_source(address, SourceOptions(**options), warn=False)


def _sizes(source: Source) -> dict[Path, int]:
    """The files that make it what it is: a log beside a video is not among them."""
    own = [source.path] if source.path in source.files else source.files
    files = (file for path in own for file in (path, *sorted(path.rglob("[!.]*"))))
    return {file.absolute(): file.stat().st_size for file in files if file.is_file()}


@lru_cache(maxsize=32)
def _digest(sizes: tuple[tuple[Path, int], ...], offset: float, _fingerprint: object) -> str:
    """Of the content, so that a copy or a move is not another recording."""
    digest = hashlib.sha256(repr(offset).encode())
    for file, size in sizes:
        digest.update(str(size).encode())
        with file.open("rb") as content:
            for position in range(0, size, max(size // DIGEST_SAMPLES, 1 << 20)):
                content.seek(position)
                digest.update(content.read(min(1 << 20, size - position)))
    return digest.hexdigest()
