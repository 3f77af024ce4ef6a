"""From what a user names to a `Source`."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from itertools import accumulate
from pathlib import Path, PurePath

from egosense.errors import InputError
from egosense.sensors.began import of_file, surest
from egosense.sensors.ego4d import source as ego4d
from egosense.sensors.ego4d.tree import open_tree, tree_holding
from egosense.sensors.files import gopro
from egosense.sensors.files.aria import open_vrs
from egosense.sensors.files.audio import motion_in_wav
from egosense.sensors.files.chapters import chapter_start, takes
from egosense.sensors.files.exports import first_frame, open_export
from egosense.sensors.files.folders import recordings_in
from egosense.sensors.files.formats import MEDIA_SUFFIXES, NotARecording, refuse_if_not_read
from egosense.sensors.files.media import probe, without_pauses
from egosense.sensors.files.photo import PHOTO_SUFFIXES, open_photo
from egosense.sensors.files.sidecars import sidecars, with_log
from egosense.sensors.files.stills import open_photo_stream
from egosense.sensors.files.tracks import JoinedPictures, JoinedSound, Source
from egosense.sensors.imu.log import DEVICE_FORMATS, NotAnImuLog, read_log, sheets_of
from egosense.sensors.imu.log_files import is_log_name
from egosense.sensors.imu.track import ImuTrack
from egosense.sensors.options import NO_IMU, SourceOptions
from egosense.sensors.phone.kept import KEPT_SUFFIX, open_kept
from egosense.sensors.recording.folder import is_recording, open_recording
from egosense.sensors.zips import entries
from egosense.text import counted

log = logging.getLogger(__name__)

# Files that are a recording by their name alone, other than photos.
RECORDING_SUFFIXES = (*MEDIA_SUFFIXES, *DEVICE_FORMATS, ".vrs", KEPT_SUFFIX)
_NO_OPTIONS = SourceOptions()


def open_source(
    argument: str, options: SourceOptions = _NO_OPTIONS, *, warn: bool = True
) -> Source:
    """A video, a sound, a photo, an IMU log, a folder that is one recording, or an Ego4D id.

    A pattern such as card/GH??0042.MP4 names the chapters of a take, or timed photos.
    """
    if options.imu_offset is not None and not abs(options.imu_offset) < 86_400:
        raise InputError("--imu-offset must be a number of seconds, under a day.")
    try:
        source = _open(argument, Path(argument), options)
        if options.imu:
            source = _with_named_log(source, options.imu, options)
        stated = surest(source.began, source.imu.began if source.imu else None)
        file = source.path if source.path.exists() else source.files[-1]
        began = of_file(stated, file, source.duration)
    except OSError as error:
        raise InputError(f"Cannot read {argument}: {error.strerror}. Check the path.") from None
    warnings = (*source.warnings, *(source.imu.assumed if source.imu else ()))
    for warning in warnings if warn else ():
        _warn_once(f"{argument}: {warning}")
    return replace(source, warnings=warnings, options=options, began=began)


def _open(name: str, path: Path, options: SourceOptions) -> Source:
    if options.ego4d and name == path.name and not path.exists():
        return ego4d.open_uid(name, open_tree(options.ego4d), options)
    if not path.exists() and (source := _open_matches(name, path, options)):
        return source
    _check_file(name, path)
    if (path / "ego4d.json").is_file():
        raise InputError(
            f"{name} is a whole Ego4D download. Give one video's file, or its id with --ego4d; "
            "`egosense ego4d list` shows them."
        )
    if is_recording(path):
        return open_recording(name, path)
    if path.suffix.lower() in PHOTO_SUFFIXES:
        photo = open_photo(path)
        return Source(name, path, 0.0, photo, is_photo=True, files=(path,), began=photo.began)
    if path.is_dir():
        return open_export(name, path, options) or _open_folder(name, path, options)
    if path.suffix.lower() == ".zip":
        return open_export(name, path, options) or _open_zip(name, path, options)
    if (
        is_log_name(path.name)
        or path.suffix.lower() in (".gpmf", ".json", *DEVICE_FORMATS)
        or motion_in_wav(path)
    ):
        return _open_log(name, path, options)
    if path.suffix.lower() == ".vrs":
        return open_vrs(name, path)
    if path.suffix == KEPT_SUFFIX:
        return open_kept(name, path)
    if tree := tree_holding(path):
        return ego4d.open_file(name, path, tree, options)
    return _open_take(name, path, [path], options)


def _open_matches(name: str, pattern: Path, options: SourceOptions) -> Source | None:
    if not set("*?") & set(pattern.name) or "**" in pattern.name:
        return None
    files = sorted(file for file in pattern.parent.glob(pattern.name) if file.name[0] != ".")
    if chapters := takes(files).get(pattern):
        return _open_take(name, pattern, chapters, options)
    photos = [file for file in files if file.suffix.lower() in PHOTO_SUFFIXES]
    return open_photo_stream(name, pattern, photos)


def _open_folder(name: str, folder: Path, options: SourceOptions) -> Source:
    """Its log, or else its timed photos, or else its only video, sound or device's file."""
    files = [file for file in recordings_in(folder) if file.is_file()]
    photos = [file for file in files if file.suffix.lower() in PHOTO_SUFFIXES]
    others = list(takes(file for file in files if file.suffix.lower() in RECORDING_SUFFIXES))
    logs = (file for file in files if is_log_name(file.name) and file.suffix.lower() != ".zip")
    if any(sheets_of(file, options) for file in logs):
        return _without(_open_log(name, folder, options), [*others, *photos])
    if stream := open_photo_stream(name, folder, photos):
        return _without(stream, others)
    if len(others) == 1:
        return _without(_open(name, others[0], options), photos)
    if photos or others:
        raise InputError(
            f"{name} holds several recordings, or photos that are not timed within a month. "
            f"Name its files, as in {folder / '*'}."
        )
    for file in files:
        with suppress(NotARecording):
            refuse_if_not_read(file)
    return _open_log(name, folder, options)


def _open_zip(name: str, path: Path, options: SourceOptions) -> Source:
    names = (file.entry for file in entries(path))
    media = [one for one in names if one.suffix.lower() in (*MEDIA_SUFFIXES, *PHOTO_SUFFIXES)]
    return _without(_open_log(name, path, options), media)


def _without(source: Source, files: Sequence[PurePath]) -> Source:
    if not files:
        return source
    others = f" and {counted(len(files) - 1, 'other')}" if files[1:] else ""
    return source.with_warning(f"it does not include {files[0].name}{others} beside it")


def _open_log(name: str, path: Path, options: SourceOptions) -> Source:
    track = _read_imu(path, options)
    track = replace(track, origin=track.start - (options.imu_offset or 0.0))
    return Source(name, path, max(0.0, track.end), imu=track, files=(path,))


def _check_file(name: str, path: Path) -> None:
    if not name or not path.exists():
        raise InputError(f"{name!r} does not exist. Check the path.")
    if not path.is_dir() and not path.is_file():
        raise InputError(f"{name} is not a file. For a live device, use `egosense run`.")
    if path.is_file() and not path.stat().st_size:
        raise InputError(f"{name} is empty. Copy or export it again.")
    if path.is_file():
        refuse_if_not_read(path)


def _open_take(name: str, path: Path, files: list[Path], options: SourceOptions) -> Source:
    """A video or a sound, in one file or in chapters, with the IMU beside it or inside it."""
    chapters = [probe(file, may_be_cut=True) for file in files]
    starts = list(accumulate((media.length for media in chapters[:-1]), initial=0.0))
    placed = list(zip(starts, chapters, strict=True))
    pictures = tuple((at, without_pauses(media.video)) for at, media in placed if media.video)
    sounds = tuple((at, media.audio) for at, media in placed if media.audio)
    video = (JoinedPictures(pictures) if files[1:] else pictures[0][1]) if pictures else None
    audio = (JoinedSound(sounds) if files[1:] else sounds[0][1]) if sounds else None
    duration = max(track.end for track in (video, audio) if track)
    began = surest(first_frame(files[0]), chapter_start(files[0], chapters[0].began))
    source = Source(name, path, duration, video, audio, files=tuple(files), began=began)
    if lost := sum(media.cut_from - media.duration for media in chapters if media.cut_from):
        whole = starts[-1] + (chapters[-1].cut_from or chapters[-1].duration)
        source = replace(source, cut_from=whole).with_warning(
            f"it is cut short, so only {whole - lost:.1f} of its {whole:.1f} s are "
            "read; copy it again for the rest"
        )
    if options.imu:
        return source
    for sidecar in sidecars(files[0]):
        try:
            return with_log(source, sidecar, read_log(sidecar, options), options)
        except NotAnImuLog:
            # Labels, notes and saved results share a video's stem too.
            source = source.with_warning(
                f"{sidecar.name} names no IMU columns, so it was not used (see --imu-columns)"
            )
        except InputError as error:
            raise InputError(f"{error} To go without it, give --imu none.") from None
    telemetry = [
        (at, file, media.telemetry_index)
        for (at, media), file in zip(placed, files, strict=True)
        if media.telemetry_index is not None
    ]
    if not telemetry:
        return source
    if track := gopro.read_track(telemetry):
        return replace(source, imu=replace(track, origin=-(options.imu_offset or 0.0)))
    return source.with_warning("its GoPro telemetry holds no motion")


def _with_named_log(source: Source, path: Path, options: SourceOptions) -> Source:
    if path == NO_IMU:
        return replace(source, imu=None)
    if source.is_photo or not (source.video or source.audio):
        raise InputError(f"{source.name} is not a video or a sound, so it takes no --imu.")
    _check_file(str(path), path)
    return with_log(source, path, _read_imu(path, options), options)


def _read_imu(path: Path, options: SourceOptions) -> ImuTrack:
    if path.suffix.lower() == ".gpmf":
        return gopro.read_bare(path)
    return motion_in_wav(path) or read_log(path, options)


@lru_cache(maxsize=1024)
def _warn_once(message: str) -> None:
    log.warning("%s", message)
