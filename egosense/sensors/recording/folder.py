"""The files of a recorded folder, and reading them back as a source.

Each unbroken segment of video or sound is a file, named after the second at which it begins.
"""

from pathlib import Path

import msgspec

from egosense.errors import InputError
from egosense.sensors.began import in_text, surest
from egosense.sensors.files.media import Media, probe
from egosense.sensors.files.tracks import JoinedPictures, JoinedSound, Source, Switch
from egosense.sensors.imu.log import read_log
from egosense.sensors.options import SourceOptions

INDEX_NAME = "recording.json"
IMU_NAME = "imu.csv"
FORMAT = 1
_SUFFIXES = {"video": ".mkv", "audio": ".wav"}


class RecordingIndex(msgspec.Struct):
    format: int
    # UTC, in ISO 8601.
    started: str
    switches: list[Switch] = []
    # Absent if the recorder was killed.
    duration: float | None = None


def is_recording(folder: Path) -> bool:
    return (folder / INDEX_NAME).is_file()


def segment_path(folder: Path, sensor: str, start: float) -> Path:
    return folder / f"{sensor}-{start:010.3f}{_SUFFIXES[sensor]}"


def _segments(folder: Path, sensor: str) -> list[tuple[float, Path]]:
    files = folder.glob(f"{sensor}-*{_SUFFIXES[sensor]}")
    starts = ((file.stem.removeprefix(f"{sensor}-"), file) for file in files)
    return sorted((float(at), file) for at, file in starts if at.replace(".", "", 1).isdecimal())


def open_recording(name: str, folder: Path) -> Source:
    """A file that a kill or a full disk left unreadable is skipped, with a warning."""
    index = _read_index(folder / INDEX_NAME)
    warnings: list[str] = []
    found: list[tuple[float, Media]] = []
    for start, path in (*_segments(folder, "video"), *_segments(folder, "audio")):
        try:
            found.append((start, probe(path, may_be_cut=True)))
        except InputError:
            warnings.append(f"{path.name} is too short or damaged, and was left out")
    pictures = tuple((start, media.video) for start, media in found if media.video)
    sounds = tuple((start, media.audio) for start, media in found if media.audio)
    video = JoinedPictures(pictures) if pictures else None
    audio = JoinedSound(sounds) if sounds else None
    imu = None
    if (folder / IMU_NAME).exists():
        try:
            imu = read_log(folder / IMU_NAME, SourceOptions())
        except InputError as error:
            warnings.append(f"its IMU is left out: {error}")
    ends = [track.end for track in (video, audio, imu) if track]
    if not ends:
        raise InputError(f"Nothing was recorded in {name}. Record again, with a sensor on.")
    return Source(
        name,
        folder,
        index.duration or max(ends),
        video,
        audio,
        imu,
        switches=tuple(index.switches),
        files=(folder,),
        warnings=tuple(warnings),
        began=surest(in_text(index.started, INDEX_NAME)),
    )


def _read_index(path: Path) -> RecordingIndex:
    try:
        index = msgspec.json.decode(path.read_bytes(), type=RecordingIndex)
    except (msgspec.MsgspecError, ValueError) as error:
        raise InputError(
            f"{path} is damaged ({error}). Restore it, or replay the files beside it one by one."
        ) from None
    if index.format > FORMAT:
        raise InputError(f"{path.parent} was recorded by a newer egosense. Upgrade to read it.")
    return index
