"""What a download holds, with which sensors, and what is wrong with it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path

from egosense.errors import InputError
from egosense.sensors.ego4d.metadata import overlap
from egosense.sensors.ego4d.source import open_file
from egosense.sensors.ego4d.tree import Tree
from egosense.sensors.names import SENSORS, Sensor
from egosense.sensors.options import SourceOptions
from egosense.text import counted

# A download this small gets `--check` without asking, which takes a few seconds.
_QUICK_FILES, _QUICK_SECONDS = 200, 4 * 3600


@dataclass
class DownloadedFile:
    id: str
    # The downloader's name for it, such as "full_scale".
    dataset: str
    path: Path
    duration: float | None = None
    # Empty when the file is unusable.
    sensors: list[Sensor] = field(default_factory=list)
    annotated: bool = False
    notes: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        length = timedelta(seconds=round(self.duration)) if self.duration else "?"
        sensors = "+".join(self.sensors) or "unusable"
        notes = "; ".join(["annotated"] * self.annotated + self.notes)
        return f"{self.id}  {self.dataset:<11}  {length!s:>8}  {sensors:<15}  {notes}".rstrip()


def list_entries(tree: Tree) -> list[DownloadedFile]:
    """From the metadata and the files' sizes alone."""
    return [_described(path, tree) for path in tree.media_files()]


def totals(entries: list[DownloadedFile]) -> str:
    complete = sum(len(entry.sensors) == len(SENSORS) for entry in entries)
    unusable = sum(not entry.sensors for entry in entries)
    files = counted(len(entries), "file")
    return f"{files}: {complete:,} with all three sensors, {unusable:,} unusable."


def is_quick_to_check(entries: list[DownloadedFile]) -> bool:
    seconds = sum(entry.duration or 0 for entry in entries if "imu" in entry.sensors)
    return len(entries) <= _QUICK_FILES and seconds <= _QUICK_SECONDS


def checked(entries: list[DownloadedFile], tree: Tree) -> Iterator[DownloadedFile]:
    """Opens each file and reads its IMU, which finds what the metadata cannot tell."""
    for entry in entries:
        try:
            source = open_file(entry.id, entry.path, tree, SourceOptions())
        except InputError as error:
            entry.sensors, entry.notes = [], [str(error)]
        else:
            entry.duration, entry.sensors = source.duration, list(source.sensors)
            entry.notes = [*source.warnings, *(source.imu.assumed if source.imu else ())]
            if source.audio and source.audio.start > 0.5:
                entry.notes.append(f"sound begins at {source.audio.start:.1f} s")
            _note_picture(entry, tree)
        yield entry


def _described(path: Path, tree: Tree) -> DownloadedFile:
    entry = DownloadedFile(path.stem, path.parent.name, path)
    uid, offset = tree.parent_of(entry.id)
    video = tree.videos.get(uid)
    if not path.is_file() or not path.stat().st_size:
        entry.notes.append("empty: download it again")
    elif video is None:
        entry.sensors.append("video")
        entry.notes.append("not in ego4d.json, which may be from an older version")
    else:
        clip = tree.clips.get(entry.id)
        entry.duration = clip.video_end_sec - offset if clip else video.duration_sec
        entry.annotated = any(
            clip is None or clip.clip_uid == own.clip_uid
            for _, own in tree.moments.get(video.video_uid, ())
        )
        entry.sensors += ["video", "audio"] if video.has_audio else ["video"]
        imu = tree.imu_file(video.video_uid)
        if imu and imu.stat().st_size:
            entry.sensors.append("imu")
        elif imu or video.has_imu:
            entry.notes.append("its IMU has not been downloaded")
        _note_picture(entry, tree)
    return entry


def _note_picture(entry: DownloadedFile, tree: Tree) -> None:
    uid, offset = tree.parent_of(entry.id)
    video = tree.videos.get(uid)
    if video is None or not entry.duration:
        return
    if video.is_stereo:
        entry.notes.append("stereo: the left view is used")
    if seconds := overlap(video.redacted, offset, offset + entry.duration):
        entry.notes.append(f"{seconds:.0f} s redacted")
        if seconds > entry.duration - 0.5 and "video" in entry.sensors:
            entry.sensors.remove("video")
