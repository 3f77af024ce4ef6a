"""A recorded folder as a source."""

from pathlib import Path

import msgspec

from egosense.errors import InputError
from egosense.sensors.files.joined import JoinedPictures, JoinedSound
from egosense.sensors.files.media import Media, probe
from egosense.sensors.files.options import SourceOptions
from egosense.sensors.files.tracks import Source
from egosense.sensors.imu.log import read_log
from egosense.sensors.recording.layout import FORMAT, IMU_NAME, INDEX_NAME, Index, stretches


def open_recording(name: str, folder: Path) -> Source:
    """A file that a kill or a full disk left unreadable is skipped, with a warning."""
    index = _read_index(folder / INDEX_NAME)
    warnings: list[str] = []
    found: list[tuple[float, Media]] = []
    for start, path in (*stretches(folder, "video"), *stretches(folder, "audio")):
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
    )


def _read_index(path: Path) -> Index:
    try:
        index = msgspec.json.decode(path.read_bytes(), type=Index)
    except (msgspec.MsgspecError, ValueError) as error:
        raise InputError(
            f"{path} is damaged ({error}). Restore it, or replay the files beside it one by one."
        ) from None
    if index.format > FORMAT:
        raise InputError(f"{path.parent} was recorded by a newer egosense. Upgrade to read it.")
    return index
