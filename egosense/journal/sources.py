"""Recordings as the journal knows them: when each began, and how to find it again."""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict
from functools import lru_cache
from pathlib import Path

from egosense.errors import InputError
from egosense.journal.records import Recording
from egosense.sensors.files.folders import recordings_in
from egosense.sensors.files.tracks import Source
from egosense.sensors.imu.log_files import is_log_name
from egosense.sensors.opening import open_source
from egosense.sensors.options import NO_IMU, SourceOptions
from egosense.sensors.recording.folder import is_recording

# A long file's digest is of this many samples of it, each of a megabyte.
DIGEST_SAMPLES = 64
# What cameras write beside their videos.
_COMPANIONS = (".lrv", ".thm", ".srt", ".vtt", ".xml", ".xmp", ".aae", ".md", ".html", ".jsonl")


def expanded(argument: str, reading: SourceOptions) -> Iterator[str]:
    """A folder stands for the recordings in it and under it, unless it is one itself."""
    folder = Path(argument)
    if (
        not (argument and folder.is_dir())
        or is_recording(folder)
        or (folder / "ego4d.json").exists()
    ):
        yield argument
        return
    inside = [path for path in recordings_in(folder) if path.suffix.lower() not in _COMPANIONS]
    if not inside or (_holds_only_logs(inside) and _is_one_export(argument, reading)):
        yield argument
        return
    stems = {path.stem for path in inside if path.is_file()}
    for path in inside:
        if not (path.is_dir() and (path.is_symlink() or path.name in stems)):
            yield from expanded(str(path), reading)


def described(source: Source, began: float) -> Recording:
    path, options = source.path.absolute(), asdict(source.options)
    is_ego4d_id = source.options.ego4d and not Path(source.name).exists()
    digest = _digest(path, source.offset, tuple(source.fingerprint))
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
        size=path.stat().st_size,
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
            stamp = Path(recording.path).stat().st_mtime_ns
            source = _opened(recording.address, tuple(recording.reading.items()), stamp)
            return source if described(source, 0).digest == recording.digest else None
    return None


def begins_with(source: Source, digest: str, size: int) -> bool:
    """Whether it is the file of that digest and size, with or without more at its end."""
    if not source.path.is_file() or source.path.stat().st_size < size:
        return False
    return _sampled_digest({source.path: size}, source.offset) == digest


def clock_time(source: Source) -> float | None:
    return None if source.began.certainty == "guessed" else source.began.time


def _holds_only_logs(paths: list[Path]) -> bool:
    return all(is_log_name(p.name) or p.name == "meta" or p.suffix == ".json" for p in paths)


def _is_one_export(folder: str, reading: SourceOptions) -> bool:
    """An app exports one recording as a file for each sensor. Two gyroscopes mean two of them."""
    logs = 0
    for path in recordings_in(Path(folder)):
        with suppress(InputError):
            track = open_source(str(path), reading, warn=False).imu
            logs += bool(track and track.gyro)
        if logs > 1:
            return False
    try:
        return bool(open_source(folder, reading, warn=False))
    except InputError:
        return False


@lru_cache(maxsize=4)
def _opened(address: str, reading: tuple, _modified: int) -> Source:
    options: dict = {name: Path(v) if name in ("imu", "ego4d") else v for name, v in reading}
    return open_source(address, SourceOptions(**options), warn=False)


@lru_cache(maxsize=256)
def _digest(path: Path, offset: float, _fingerprint: tuple[str, ...]) -> str:
    """Of the content, so that a copy or a move is not another recording."""
    files = (each for each in (path, *sorted(path.rglob("[!.]*"))) if each.is_file())
    return _sampled_digest({file: file.stat().st_size for file in files}, offset)


def _sampled_digest(sizes: dict[Path, int], offset: float) -> str:
    digest = hashlib.sha256(repr(offset).encode())
    for file, size in sizes.items():
        digest.update(str(size).encode())
        with file.open("rb") as content:
            for position in range(0, size, max(size // DIGEST_SAMPLES, 1 << 20)):
                content.seek(position)
                digest.update(content.read(min(1 << 20, size - position)))
    return digest.hexdigest()
