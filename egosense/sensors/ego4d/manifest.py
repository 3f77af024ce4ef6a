"""A manifest of the samples that are on disk, and the ids of the videos that are not."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from egosense.errors import InputError
from egosense.overwriting import begins_with, check_replaceable, has_content, replace_text
from egosense.sensors.ego4d.metadata import Clip, VideoInfo, union
from egosense.sensors.ego4d.moments import MomentClass
from egosense.sensors.ego4d.samples import (
    SAMPLE_SECONDS,
    SampleClip,
    labelled_samples,
    majority_set,
    never_recorded,
    parts_on_disk,
    unlabelled_samples,
)
from egosense.sensors.ego4d.tree import Tree, download_command, imu_advice, video_advice
from egosense.sensors.names import Sensor
from egosense.sensors.table import csv_text
from egosense.text import counted

MANIFEST_NAME, IDS_NAME = "manifest.csv", "to_download.txt"
# The header, and then either nothing or a row with one of this module's groups.
_OPENING = rb"path,label,start,end,group,split\r\n($|[^\n]*,(participant|video) [^,]+,\w+\r)"


def check_folder(folder: Path, *, force: bool) -> None:
    """Called before the work, since the user may have a manifest of their own there."""
    if folder.is_dir():
        manifest = folder / MANIFEST_NAME
        check_replaceable(manifest, force=force, opening=_OPENING)
        # Ids look the same whoever listed them, so the manifest beside them decides.
        is_own = has_content(manifest) and begins_with(manifest, _OPENING)
        check_replaceable(folder / IDS_NAME, force=force, opening=rb"." if is_own else None)


class Ego4dRow(NamedTuple):
    path: Path
    label: str
    start: float
    end: float
    group: str
    split: str


@dataclass
class Selection:
    """The samples chosen so far. Call `add_videos` with `video_ids`, and then `write`."""

    tree: Tree
    label_map: Mapping[str, MomentClass]
    sensors: tuple[Sensor, ...]
    by_participant: bool = True
    unlabelled_hours: float = 167.0
    rows: list[Ego4dRow] = field(default_factory=list)
    to_download: set[str] = field(default_factory=set)
    # How many samples were left out, for each reason.
    left_out: Counter[str] = field(default_factory=Counter)

    def __post_init__(self) -> None:
        if not self.tree.moments:
            raise InputError(
                f"{self.tree.root} has no Moments annotations. Run: "
                f"{download_command(self.tree, 'annotations')}"
            )
        self._unlabelled_left = round(self.unlabelled_hours * 3600 / SAMPLE_SECONDS)
        self._test_groups: set[str] = set()
        self._clips: dict[str, list[Clip]] = {}
        for clip in self.tree.clips.values():
            self._clips.setdefault(clip.video_uid, []).append(clip)

    def video_ids(self) -> list[str]:
        """Test videos come first, so that the unlabelled quota goes only to other wearers."""
        moments = self.tree.moments
        tested = {uid for uid in moments if any(split == "val" for split, _ in moments[uid])}
        return sorted({*self.tree.videos, *moments}, key=lambda uid: (uid not in tested, uid))

    def add_videos(self, uids: Iterable[str]) -> None:
        for uid in uids:
            for row in self._rows(self.tree.videos.get(uid) or VideoInfo(uid)):
                if row.split == "test":
                    self._test_groups.add(row.group)
                if row.split != "unlabelled":
                    self.rows.append(row)
                elif row.group not in self._test_groups and self._unlabelled_left > 0:
                    self._unlabelled_left -= 1
                    self.rows.append(row)
        self._drop(
            "from a wearer who is in the test split",
            lambda row: row.split in ("train", "unlabelled") and row.group in self._test_groups,
        )
        # Training needs a support example and a query example of each class.
        counts = Counter(row.label for row in self.rows if row.split == "train")
        self._drop(
            "the only training sample of its class",
            lambda row: row.split == "train" and counts[row.label] == 1,
        )

    def write(self, folder: Path) -> None:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            replace_text(folder / MANIFEST_NAME, csv_text([Ego4dRow._fields, *self.rows]))
            replace_text(folder / IDS_NAME, "".join(f"{uid}\n" for uid in sorted(self.to_download)))
        except OSError as error:
            raise InputError(f"Cannot write to {folder}: {error.strerror}. Change --out.") from None

    def report(self, folder: Path) -> Iterator[str]:
        yield f"Wrote {counted(len(self.rows), 'sample')} to {folder / MANIFEST_NAME}"
        for split, count in Counter(row.split for row in self.rows).items():
            labels = {row.label for row in self.rows if row.split == split} - {""}
            classes = f" in {counted(len(labels), 'class', 'classes')}" if labels else ""
            yield f"  {split}: {count:,}{classes}"
        yield from (f"Left out {count:,}: {why}" for why, count in (+self.left_out).most_common())
        if self.to_download:
            yield f"To get the other {counted(len(self.to_download), 'annotated video')}, run:"
            yield from video_advice(self.tree, "--video_uid_file", str(folder / IDS_NAME))
            if "imu" in self.sensors:
                yield from imu_advice(self.tree, self.to_download)

    def _rows(self, video: VideoInfo) -> list[Ego4dRow]:
        annotated = self.tree.moments.get(video.video_uid, [])
        rows = []
        for split, clip in sorted(annotated, key=lambda pair: pair[0] != "val"):
            found = list(labelled_samples(clip, self.label_map, self.left_out))
            found = majority_set(found, self.left_out)
            usable = self._on_disk(video, [clip], found, self.left_out)
            name = "novel" if found and found[0].is_novel else {"val": "test"}.get(split, split)
            rows += [Ego4dRow(*place, self._group(video), name) for place in usable]
        if self._unlabelled_left > 0:
            taken = union([(clip.video_start_sec, clip.video_end_sec) for _, clip in annotated])
            found = list(unlabelled_samples((0, video.duration_sec or 0), taken))
            usable = self._on_disk(video, self._clips.get(video.video_uid, []), found, Counter())
            rows += [Ego4dRow(*place, self._group(video), "unlabelled") for place in usable]
        return rows

    def _on_disk(
        self, video: VideoInfo, clips: list[Clip], wanted: list[SampleClip], left_out: Counter[str]
    ) -> Iterator[tuple[Path, str, float, float]]:
        """The samples that a file holds with every chosen sensor, in that file's own time."""
        if not wanted:
            return
        if lacking := never_recorded(self.tree, video, self.sensors):
            left_out[f"recorded without {lacking}"] += len(wanted)
            return
        parts = parts_on_disk(self.tree, video, clips, self.sensors)
        if not parts:
            left_out["not downloaded"] += len(wanted)
            self.to_download |= {video.video_uid} if wanted[0].label else set()
            return
        for sample in wanted:
            if part := next((one for one in parts if one.covers(sample.start, self.sensors)), None):
                start = round(sample.start - part.offset, 3)
                yield part.source.path, sample.label, start, round(start + SAMPLE_SECONDS, 3)
            else:
                left_out["a sensor has a gap, or the picture is redacted"] += 1

    def _drop(self, reason: str, applies: Callable[[Ego4dRow], bool]) -> None:
        self.left_out[reason] += sum(map(applies, self.rows))
        self.rows = [row for row in self.rows if not applies(row)]

    def _group(self, video: VideoInfo) -> str:
        if self.by_participant and video.fb_participant_id is not None:
            return f"participant {video.fb_participant_id}"
        return f"video {video.video_uid}"
