"""An IMU log beside a video or a sound: finding it, and putting it on their clock."""

import math
from dataclasses import replace
from pathlib import Path

from egosense.errors import InputError
from egosense.sensors.began import in_name, surest
from egosense.sensors.files.tracks import Source
from egosense.sensors.imu.log_files import MAX_FILES, is_log_name
from egosense.sensors.imu.track import ImuTrack
from egosense.sensors.options import SourceOptions

_SIDECAR_SUFFIXES = (".gcsv", ".csv", ".csv.gz", ".tsv", ".zip", ".txt", "")


def sidecars(path: Path) -> list[Path]:
    suffixes = (spelling for suffix in _SIDECAR_SUFFIXES for spelling in (suffix, suffix.upper()))
    beside = dict.fromkeys(path.with_name(path.stem + suffix) for suffix in suffixes)
    return [file for file in beside if file != path and _may_be_log(file)]


def _may_be_log(path: Path) -> bool:
    if path.is_dir():
        return 0 < sum(is_log_name(file.name) for file in path.iterdir()) <= MAX_FILES
    return path.is_file() and path.stat().st_size > 0


def with_log(source: Source, path: Path, track: ImuTrack, options: SourceOptions) -> Source:
    offset = options.imu_offset
    if offset is None:
        offset = _log_offset(source, path, track)
    if offset is None:
        source = source.with_warning(
            f"{path.name} has a clock of its own, so its first sample was put at 0 s; "
            "if it began later or earlier, give --imu-offset SECONDS"
        )
    track = replace(track, origin=track.start - (offset or 0.0))
    # The same length, but for the last sample, is not worth a window of its own.
    longer = not math.isclose(track.end, source.duration, abs_tol=0.25)
    duration = max(source.duration, track.end) if longer else source.duration
    return replace(source, duration=duration, imu=track, files=(*source.files, path))


def _log_offset(source: Source, path: Path, track: ImuTrack) -> float | None:
    """Where in the source the log's first sample falls, if their clocks tell."""
    fits = abs(track.start) < 1 or (track.start > 0 and track.end < source.duration + 1)
    is_sidecar = f"{path.name}.".startswith(f"{source.files[0].stem}.")
    own = surest(source.began, in_name(source.path))
    first = surest(track.began and track.began.shifted(track.start), in_name(path))
    if own.is_known and first.is_known and not (fits and is_sidecar):
        offset = round(first.time - own.time, 6)
        if track.start - track.end < offset < source.duration:
            return offset
        if not is_sidecar:
            raise InputError(
                f"{source.name} and {path} share no moment. The first began at {own}, and the "
                f"log at {first}. If a clock was wrong, give the second of the recording at which "
                "the log starts, as in --imu-offset 0."
            )
    return track.start if fits else None
