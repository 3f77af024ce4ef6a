"""The recordings that a folder stands for."""

from collections.abc import Iterator
from pathlib import Path

from egosense.errors import InputError
from egosense.sensors.files.chapters import takes
from egosense.sensors.files.exports import exported_media, files_of
from egosense.sensors.files.folders import children, recordings_in
from egosense.sensors.files.formats import NotARecording, refuse_if_not_read
from egosense.sensors.files.manifest import is_label_file
from egosense.sensors.files.photo import PHOTO_SUFFIXES
from egosense.sensors.files.stills import open_photo_stream
from egosense.sensors.imu.log import holds_numbers, read_log, sheets_of
from egosense.sensors.imu.log_files import is_log_name
from egosense.sensors.opening import RECORDING_SUFFIXES, open_source
from egosense.sensors.options import SourceOptions
from egosense.sensors.recording.folder import is_recording

# What cameras write beside their videos, which FFmpeg would open as videos.
_PREVIEWS = (".lrv", ".lrf", ".thm")


def recordings_under(
    argument: str, options: SourceOptions, *, join_photos: bool = True
) -> list[str]:
    """What `open_source` takes for each recording in and under a folder, or else the argument."""
    if not (argument and Path(argument).is_dir()):
        return [argument]
    found = _found(Path(argument), options, join_photos)
    return [argument if path == Path(argument) else str(path) for path in found] or [argument]


def is_manifest(path: Path, options: SourceOptions) -> bool:
    """An IMU log may have a column of labels too."""
    return path.is_file() and _is_note(path, options) and is_label_file(path)


def _found(folder: Path, options: SourceOptions, join_photos: bool) -> Iterator[Path]:
    if is_recording(folder) or (folder / "ego4d.json").exists() or exported_media(files_of(folder)):
        yield folder
        return
    inside = recordings_in(folder)
    files = [path for path in inside if not path.is_dir() and not _is_note(path, options)]
    logs = [path for path in files if is_log_name(path.name) and path.suffix.lower() != ".zip"]
    photos = [path for path in files if path.suffix.lower() in PHOTO_SUFFIXES]
    has_sidecars = len(inside) < len(children(folder))
    is_export = logs and (logs[1:] or logs == files) and not has_sidecars
    joined: dict[Path, set[Path]] = {}
    if is_export and _is_one_export(folder, options):
        joined[folder] = {*logs, folder / "meta"}
    if join_photos and (stream := open_photo_stream(str(folder), folder, photos)):
        joined[folder if photos == files else folder / "*"] = set(stream.files)
    yield from joined
    taken = set().union(*joined.values())
    yield from sorted(takes(path for path in files if path not in taken))
    stems = {path.stem for path in files}
    for path in inside:
        # A folder with a video's name holds that video's log.
        if path.is_dir() and not (path in taken or path.is_symlink() or path.name in stems):
            yield from _found(path, options, join_photos)


def _is_note(path: Path, options: SourceOptions) -> bool:
    """A damaged recording is no note: opening it says what is wrong."""
    if path.suffix.lower() in (*RECORDING_SUFFIXES, *PHOTO_SUFFIXES):
        return False
    try:
        if path.suffix.lower() in _PREVIEWS or not path.stat().st_size:
            return True
        refuse_if_not_read(path)
        if path.suffix.lower() == ".zip" and exported_media(files_of(path)):
            return False
        if is_log_name(path.name) or path.suffix.lower() == ".json":
            is_table = path.suffix.lower() != ".zip" and holds_numbers(path)
            return not (sheets_of(path, options) or (is_table and not is_label_file(path)))
        open_source(str(path), options, warn=False)
    except (InputError, OSError) as error:
        return isinstance(error, NotARecording)
    return False


def _is_one_export(folder: Path, options: SourceOptions) -> bool:
    """An app exports one recording as a file for each sensor. Two whole IMUs are two of them."""
    try:
        sheets = sheets_of(folder, options)
        whole = [one for one in sheets if len({axes.dimension for axes in one.layout.axes}) > 1]
        # Sensor Logger adds a whole IMU for a watch, and another for headphones.
        is_apps = any((folder / name).exists() for name in ("Metadata.csv", "meta"))
        return (is_apps or len(whole) < 2) and bool(read_log(folder, options))
    except InputError:
        return False
