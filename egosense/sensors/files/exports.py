"""A device's own folder or zip, whose video, sound and motion are one recording."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from egosense.errors import InputError
from egosense.sensors.began import UNDATED, Began, in_name, in_text, surest
from egosense.sensors.files.formats import MEDIA_SUFFIXES
from egosense.sensors.files.media import probe, without_pauses
from egosense.sensors.files.photo import PHOTO_SUFFIXES
from egosense.sensors.files.stills import stills_of, timed_photos
from egosense.sensors.files.tracks import JoinedPictures, JoinedSound, Pictures, Sound, Source
from egosense.sensors.imu.apps import records
from egosense.sensors.imu.log import NotAnImuLog, read_log
from egosense.sensors.imu.log_files import LogFile
from egosense.sensors.options import SourceOptions
from egosense.sensors.zips import Stored, entries, name_of

# Pupil Labs lists the time of each frame in this, for Invisible and Neon alike.
_FRAME_TIMES = "world_timestamps.csv"
_SENSOR_LOGGER_TABLES = {"metadata.csv", "accelerometer.csv", "totalacceleration.csv"}
_SENSOR_LOGGER_MEDIA = re.compile(r"(.*/)?(microphone|camera/1\d{12})\.\w+", re.IGNORECASE)


def files_of(path: Path) -> Sequence[Stored]:
    if not path.is_dir():
        return list(entries(path))
    return sorted(file for found in ("[!.]*", "Camera/[!.]*") for file in path.glob(found))


def exported_media(files: Sequence[Stored]) -> list[Stored]:
    """The videos, sounds and photos, if these are the files of a device's export."""
    names = {name_of(file).name.lower() for file in files}
    if _FRAME_TIMES in names or _is_pupils_native(files):
        return [file for file in files if name_of(file).suffix.lower() == ".mp4"]
    return [
        file
        for file in files
        if names & _SENSOR_LOGGER_TABLES
        and name_of(file).suffix.lower() in (*MEDIA_SUFFIXES, *PHOTO_SUFFIXES)
        and _SENSOR_LOGGER_MEDIA.fullmatch(name_of(file).as_posix())
    ]


def first_frame(video: Path) -> Began:
    """When a video that was taken out of its export began."""
    listed = video.with_name(_FRAME_TIMES)
    return _first_time([listed], _FRAME_TIMES, "timestamp") if listed.is_file() else UNDATED


def open_export(name: str, path: Path, options: SourceOptions) -> Source | None:
    files = files_of(path)
    if not (stored := exported_media(files)):
        return None
    if _is_pupils_native(files):
        raise InputError(
            f"{path} is a Pupil Labs recording in its native format, which egosense does not "
            'read. From Pupil Cloud, download its "Timeseries Data + Scene Video".'
        )
    filmed = _first_time(files, _FRAME_TIMES, "timestamp")
    if filmed.is_known and len(stored) > 1:
        raise InputError(
            f"{path} holds several videos, such as {name_of(stored[0]).name} and "
            f"{name_of(stored[1]).name}. Keep each recording's own in a folder of its own."
        )
    try:
        imu = None if options.imu else read_log(path, options)
    except NotAnImuLog:
        imu = None
    except InputError as error:
        raise InputError(f"{error} To go without its IMU, give --imu none.") from None
    moved = surest(imu.began.shifted(imu.start) if imu and imu.began else None)
    began = surest(filmed, _first_time(files, "Metadata.csv", "recording_epoch_time"), moved)
    photos = [file for file in stored if name_of(file).suffix.lower() in PHOTO_SUFFIXES]
    pictures: list[tuple[float, Pictures]] = []
    sounds: list[tuple[float, Sound]] = []
    warnings = []

    def place(own: Began) -> float:
        return round(own.time - began.time, 6) if own.is_known and began.is_known else 0.0

    if timed := timed_photos(photos):
        taken, stills = stills_of(timed)
        pictures.append((place(taken), stills))
    for file in (file for file in stored if file not in photos):
        try:
            media = probe(file, may_be_cut=True)
        except InputError as error:
            warnings.append(f"a file is left out: {error}")
            continue
        at = 0.0 if filmed.is_known else place(surest(in_name(Path(name_of(file).name))))
        pictures += [(at, without_pauses(media.video))] if media.video else []
        if media.audio and not media.video:
            sounds.insert(0, (at, media.audio))
        elif media.audio:
            sounds.append((at, media.audio))
        warnings += [f"{name_of(file).name} is cut short"] if media.cut_from else []
    if any(name_of(file).stem.lower() == "microphone" for file in stored):
        # It runs throughout, so a camera's own sound would be heard twice.
        sounds = sounds[:1]
    if imu:
        offset = place(moved) if options.imu_offset is None else options.imu_offset
        imu = replace(imu, origin=imu.start - offset)
    video = JoinedPictures(tuple(sorted(pictures, key=lambda part: part[0]))) if pictures else None
    audio = JoinedSound(tuple(sounds)) if sounds else None
    if not (ends := [track.end for track in (video, audio, imu) if track]):
        raise InputError(f"Nothing in {path} can be read: {warnings[0] if warnings else 'no log'}")
    source = Source(name, path, max(ends), video, audio, imu, files=(path,), began=began)
    return replace(source, warnings=tuple(warnings))


def _is_pupils_native(files: Sequence[Stored]) -> bool:
    return any(name_of(file).name.endswith(" ps1.time") for file in files)


def _first_time(files: Sequence[Stored], table: str, column: str) -> Began:
    named = (file for file in files if name_of(file).name.lower() == table.lower())
    rows = (row for file in named for row in records(LogFile(file), column)[:1])
    return surest(*(in_text(row.get(column, ""), table) for row in rows))
