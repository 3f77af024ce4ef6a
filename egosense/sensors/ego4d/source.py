"""An Ego4D video or clip as a source, with its parent's IMU and its annotations."""

from dataclasses import replace
from pathlib import Path

from egosense.errors import InputError
from egosense.sensors.ego4d.metadata import VideoInfo
from egosense.sensors.ego4d.moments import readable
from egosense.sensors.ego4d.tree import CLIP_FOLDERS, Tree, imu_advice, video_advice
from egosense.sensors.files.media import probe
from egosense.sensors.files.tracks import Annotation, JoinedPictures, JoinedSound, Source
from egosense.sensors.imu.log import read_log
from egosense.sensors.options import SourceOptions


def open_uid(name: str, tree: Tree, options: SourceOptions) -> Source:
    uid = name.strip().lower().removesuffix(".mp4")
    if path := tree.video_file(uid) or tree.clip_file(uid):
        return open_file(name, path, tree, options)
    clip = tree.clips.get(uid)
    if clip and (path := tree.video_file(clip.video_uid)):
        return _cut(open_file(name, path, tree, options), clip.video_start_sec, clip.video_end_sec)
    if clip or uid in tree.videos:
        video_uid, _ = tree.parent_of(uid)
        advice = [*video_advice(tree, "--video_uids", video_uid), *imu_advice(tree, [video_uid])]
        raise InputError("\n".join([f"{uid} has not been downloaded. Run:", *advice]))
    raise InputError(
        f"{name!r} is neither a file nor the id of a video or clip in {tree.root}. "
        "`egosense ego4d list` shows the ids that are on disk."
    )


def open_file(name: str, path: Path, tree: Tree, options: SourceOptions) -> Source:
    if not path.stat().st_size:
        raise InputError(f"{path} is empty. Download it again.")
    media, stored = probe(path), path.resolve() if path.is_symlink() else path
    source = Source(name, path, media.duration, media.video, media.audio, files=(path,))
    source = replace(source, began=media.began)
    # The file may be a link under another name.
    known = (
        file.stem for file in (path, stored) if file.stem in tree.videos or file.stem in tree.clips
    )
    own_uid = next(known, path.stem)
    uid, offset = tree.parent_of(own_uid)
    if own_uid not in tree.clips and path.parent.name in CLIP_FOLDERS:
        return source.with_warning(
            "ego4d.json does not place this clip in its video, so it has no IMU; "
            "delete ego4d.json and download it again"
        )
    video = tree.videos.get(uid)
    if video is None:
        video = VideoInfo(uid)
        source = source.with_warning("not in ego4d.json, so stereo and redaction are unknown")
    if media.video:
        blanks = tuple((start - offset, end - offset) for start, end in video.redacted)
        pictures = replace(media.video, is_stereo=bool(video.is_stereo), blanks=blanks)
        source = replace(source, video=pictures)
    labels = (label for _, clip in tree.moments.get(uid, ()) for label in clip.labels)
    annotations = (
        Annotation(one.video_start_time - offset, one.video_end_time - offset, readable(one.label))
        for one in labels
    )
    source = replace(source, annotations=tuple(annotations))
    return source if options.imu else _with_imu(source, video, offset, tree, options)


def _with_imu(
    source: Source, video: VideoInfo, offset: float, tree: Tree, options: SourceOptions
) -> Source:
    path = tree.imu_file(video.video_uid)
    if path is None:
        missing = "its IMU has not been downloaded (--datasets imu gets every video's)"
        return source.with_warning(missing) if video.has_imu else source
    try:
        track = read_log(path, options)
    except InputError as error:
        return source.with_warning(f"its IMU is left out: {error}")
    track = replace(track, origin=offset - (options.imu_offset or 0.0))
    if next(track.blocks(0, source.duration), None) is None:
        return source.with_warning("its video's IMU has no readings in this span")
    return replace(source, imu=track, files=(*source.files, path))


def _cut(whole: Source, start: float, end: float) -> Source:
    """A clip that is on disk only as part of its video."""
    start, end = whole.span(start, end)
    return replace(
        whole,
        duration=end - start,
        video=whole.video and JoinedPictures(((-start, whole.video),)),
        audio=whole.audio and JoinedSound(((-start, whole.audio),)),
        imu=whole.imu and replace(whole.imu, origin=whole.imu.origin + start),
        annotations=tuple(
            Annotation(note.start - start, note.end - start, note.label)
            for note in whole.annotations
        ),
        offset=start,
        began=whole.began.shifted(start),
    )
