"""5 s samples with one clear label, as MMG-Ego4D makes them, and whether a download holds them."""

import logging
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from egosense.errors import InputError
from egosense.sensors.ego4d.metadata import Clip, Span, VideoInfo, overlap, union
from egosense.sensors.ego4d.moments import MomentClass, moment_key
from egosense.sensors.ego4d.source import open_file
from egosense.sensors.ego4d.tree import Tree
from egosense.sensors.files.tracks import Source
from egosense.sensors.names import Sensor
from egosense.sensors.options import NO_IMU, SourceOptions

SAMPLE_SECONDS = 5.0
# A shorter activity would fill under half of its sample.
_MIN_ACTIVITY_SECONDS = SAMPLE_SECONDS / 2
# Annotators' boundaries differ by about this much.
_MAX_OTHER_SECONDS = 0.5

log = logging.getLogger(__name__)

_MIN_COVERAGE = 0.9


@dataclass(frozen=True, slots=True)
class SampleClip:
    # In the whole video's time.
    start: float
    label: str = ""
    is_novel: bool = False


def labelled_samples(
    clip: Clip, label_map: Mapping[str, MomentClass], left_out: Counter[str]
) -> Iterator[SampleClip]:
    """Those in which no other label is active. `left_out` counts the rest, by reason."""
    spans: dict[tuple[str, str], list[Span]] = {}
    for label in clip.labels:
        entry = label_map.get(moment_key(label.label), MomentClass("", label.label, "unknown"))
        start = max(label.video_start_time, clip.video_start_sec)
        end = min(label.video_end_time, clip.video_end_sec)
        if entry.set != "ignore" and start < end:
            spans.setdefault((entry.label, entry.set), []).append((start, end))
    merged = {key: union(own) for key, own in spans.items()}
    for (name, kind), own in merged.items():
        others = union(
            [span for key, theirs in merged.items() if key[0] != name for span in theirs]
        )
        for start in (start for span in own for start in _starts(span, clip)):
            if kind == "unknown":
                left_out["not in the label map"] += 1
            elif overlap(others, start, start + SAMPLE_SECONDS) > _MAX_OTHER_SECONDS:
                left_out["more than one label"] += 1
            else:
                yield SampleClip(start, name, kind == "novel")


def majority_set(samples: list[SampleClip], left_out: Counter[str]) -> list[SampleClip]:
    """A clip gives base samples or novel ones, whichever it has more of."""
    is_novel = 2 * sum(sample.is_novel for sample in samples) >= len(samples)
    kept = [sample for sample in samples if sample.is_novel == is_novel]
    left_out["base and novel in one clip"] += len(samples) - len(kept)
    return kept


def unlabelled_samples(span: Span, annotated: list[Span]) -> Iterator[SampleClip]:
    for index in range(int((span[1] - span[0] + 1e-6) / SAMPLE_SECONDS)):
        start = span[0] + index * SAMPLE_SECONDS
        if not overlap(annotated, start, start + SAMPLE_SECONDS):
            yield SampleClip(start)


def _starts(activity: Span, clip: Clip) -> list[float]:
    """Samples side by side, centred on the activity and inside the clip."""
    start, end = activity
    latest = clip.video_end_sec - SAMPLE_SECONDS
    if end - start < _MIN_ACTIVITY_SECONDS or latest < clip.video_start_sec:
        return []
    count = max(1, int((end - start + 1e-6) / SAMPLE_SECONDS))
    first = min(max((start + end - count * SAMPLE_SECONDS) / 2, clip.video_start_sec), latest)
    return [first + index * SAMPLE_SECONDS for index in range(count)]


@dataclass(frozen=True, slots=True)
class VideoPart:
    """A file on disk: a whole video, or a clip of it."""

    source: Source
    # The whole video's time at the file's zero.
    offset: float
    redacted: list[Span]

    def covers(self, start: float, sensors: tuple[Sensor, ...]) -> bool:
        """`start` is in the whole video's time."""
        if "video" in sensors and overlap(self.redacted, start, start + SAMPLE_SECONDS):
            return False
        start = round(start - self.offset, 3)
        end, needed = start + SAMPLE_SECONDS, _MIN_COVERAGE * SAMPLE_SECONDS
        inside = start >= 0 and end <= self.source.duration + 0.05
        return inside and all(self._seconds(sensor, start, end) >= needed for sensor in sensors)

    def _seconds(self, sensor: Sensor, start: float, end: float) -> float:
        if sensor == "imu" and (imu := self.source.imu):
            return sum(len(block.times) for block in imu.blocks(start, end)) / imu.rate
        track = getattr(self.source, sensor)
        return overlap([(track.start, track.end)], start, end) if track else 0.0


def never_recorded(tree: Tree, video: VideoInfo, sensors: tuple[Sensor, ...]) -> Sensor | None:
    """A sensor that no download of this video would bring."""
    if video.video_uid not in tree.videos:
        return None
    if "imu" in sensors and not (video.has_imu or tree.imu_file(video.video_uid)):
        return "imu"
    return "audio" if "audio" in sensors and not video.has_audio else None


def parts_on_disk(
    tree: Tree, video: VideoInfo, clips: list[Clip], sensors: tuple[Sensor, ...]
) -> list[VideoPart]:
    """The whole video if it opens, else those of these clips that do."""
    if "imu" in sensors and not tree.imu_file(video.video_uid):
        return []
    options = SourceOptions(imu=None if "imu" in sensors else NO_IMU)
    parts = []
    for uid in (video.video_uid, *(clip.clip_uid for clip in clips)):
        path = tree.video_file(uid) or tree.clip_file(uid)
        try:
            source = path and open_file(uid, path, tree, options)
        except InputError as error:
            log.warning("%s", error)
            continue
        if source:
            parts.append(VideoPart(source, tree.parent_of(uid)[1], video.redacted))
            if uid == video.video_uid:
                break
    return parts
