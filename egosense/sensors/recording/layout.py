"""The files of a recorded folder.

Each unbroken stretch of video or sound is a file, named after the second at which it begins.
"""

from pathlib import Path

import msgspec

from egosense.sensors.files.tracks import Switch

INDEX_NAME = "recording.json"
IMU_NAME = "imu.csv"
FORMAT = 1
_SUFFIXES = {"video": ".mkv", "audio": ".wav"}


class Index(msgspec.Struct):
    format: int
    # UTC, in ISO 8601.
    started: str
    switches: list[Switch] = []
    # Absent if the recorder was killed.
    duration: float | None = None


def is_recording(folder: Path) -> bool:
    return (folder / INDEX_NAME).is_file()


def stretch_path(folder: Path, sensor: str, start: float) -> Path:
    return folder / f"{sensor}-{start:010.3f}{_SUFFIXES[sensor]}"


def stretches(folder: Path, sensor: str) -> list[tuple[float, Path]]:
    files = folder.glob(f"{sensor}-*{_SUFFIXES[sensor]}")
    starts = ((file.stem.removeprefix(f"{sensor}-"), file) for file in files)
    return sorted((float(at), file) for at, file in starts if at.replace(".", "", 1).isdecimal())
