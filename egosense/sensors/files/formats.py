"""Telling a file of a kind that is not read from one that is damaged, or is no recording."""

import gzip
import re
import zlib
from contextlib import suppress
from pathlib import Path

from egosense.errors import InputError

MEDIA_SUFFIXES = (
    *(".mp4", ".mov", ".m4v", ".mkv", ".webm", ".avi", ".mts", ".m2ts", ".ts", ".mpg", ".mpeg"),
    *(".3gp", ".wmv", ".flv", ".360", ".insv", ".h264", ".wav", ".flac", ".mp3", ".m4a", ".aac"),
    *(".ogg", ".oga", ".opus", ".wma", ".amr", ".aif", ".aiff", ".caf"),
)
_AS_CSV = "Export the log as CSV, or as a zip of CSV files."
_OWN_TOOLS = "Write its time and acceleration to a CSV with"
# By suffix, what a file is and how to export it.
_NOT_READ = {
    r"xlsx?|ods|numbers": ("a spreadsheet, not a CSV", _AS_CSV),
    r"sqlite3?": ("a database, not a CSV", _AS_CSV),
    r"agd": ("ActiGraph's counts", "Give the .gt3x file."),
    r"fit": ("a FIT activity", f"{_OWN_TOOLS} Garmin's FIT SDK."),
    r"mat": ("MATLAB's data", f"{_OWN_TOOLS} writetimetable."),
    r"bag|mcap|db3": ("a ROS bag", f"{_OWN_TOOLS} rostopic echo -p, or PlotJuggler."),
    r"edf|bdf|xdf": ("a file of biosignals", f"{_OWN_TOOLS} MNE or pyxdf."),
    r"h5|hdf5|npy|npz|parquet|feather|avro|pkl": ("a file of arrays", f"{_OWN_TOOLS} pandas."),
    r"mtb": ("an Xsens log", "In MT Manager, export it as text."),
    r"dng|cr[23]|nef|arw|gpr|orf|raf|rw2": ("a raw photo", "Export it as JPEG."),
    r"7z|rar|tar|tgz|xz|bz2|zst": ("an archive", "Unpack it, and name what it held."),
}
# The same, by how the file begins.
_SIGNATURES = {
    rb'"Meas"\s*:|"Array(Acc|Gyro)"': (
        "a Movesense log",
        "Convert its times, ArrayAcc and ArrayGyro to a CSV with a row for each sample.",
    ),
    rb'"ts"\s*:\s*\d+.*"(ac|gy|gp|gidx)"\s*:|"timestamp".*"data".*"(accelerometer|gaze2d)"': (
        "a Tobii Glasses log",
        "In Tobii Pro Lab, export its accelerometer and gyroscope as TSV.",
    ),
    rb'"sensor"\s*:.*"seconds_elapsed"': ("Sensor Logger's JSON", _AS_CSV),
    rb"\ADevice Identity": ("a GENEActiv log", "In GENEActiv's software, convert it to CSV."),
}
_HEAD_BYTES = 4096


class NotARecording(InputError):
    """Such as a note or a manifest. In a folder of recordings, it is no error."""


def refuse_if_not_read(path: Path) -> None:
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    kinds = [kind for form, kind in _NOT_READ.items() if re.fullmatch(form, suffix[1:])]
    head = b"" if kinds or suffix in MEDIA_SUFFIXES else _head(path)
    kinds += [kind for form, kind in _SIGNATURES.items() if re.search(form, head, re.DOTALL)]
    if kinds:
        # Whatever is in a spreadsheet, it is more often labels than a log.
        error = NotARecording if "spreadsheet" in kinds[0][0] else InputError
        raise error(f"{path} is {kinds[0][0]}, which egosense does not read. {kinds[0][1]}")
    if suffix in (".json", ".jsonl") and not re.search(rb'"(protected|payload)"', head):
        raise NotARecording(f"{path} is JSON of a kind that egosense does not read. {_AS_CSV}")


def _head(path: Path) -> bytes:
    opened = gzip.open if path.suffix.lower() == ".gz" else open
    # Its reader says what is wrong with a damaged one.
    with suppress(gzip.BadGzipFile, EOFError, zlib.error), opened(path, "rb") as file:
        return file.read(_HEAD_BYTES).replace(b"\0", b"")
    return b""
