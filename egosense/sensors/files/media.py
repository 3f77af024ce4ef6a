"""What a media file holds, and whether all of it is there."""

from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any

import av
import numpy as np
from av.container import InputContainer
from av.stream import Disposition

from egosense.errors import InputError
from egosense.sensors.began import UNDATED, Began
from egosense.sensors.files.audio import AudioTrack
from egosense.sensors.files.container import only_stream, open_container, time_zero, unreadable
from egosense.sensors.files.photo import check_picture_size
from egosense.sensors.files.stills import SPARSE_RATE, Stills
from egosense.sensors.files.tags import tagged_start
from egosense.sensors.files.tracks import Pictures
from egosense.sensors.files.video import VideoTrack
from egosense.sensors.zips import Stored

# These state their length, so ending before it means that the file was cut.
_STATES_LENGTH = ("mov", "matroska", "avi", "flac")
_TAIL_SECONDS = 2.0
_FEW_FRAMES = 16
# Some IMUs save their readings as WAV.
_LEAST_SOUND_RATE = 2000


@dataclass(frozen=True, slots=True)
class Media:
    video: VideoTrack | None
    audio: AudioTrack | None
    telemetry_index: int | None
    # The length that it states, where it was cut short of that.
    cut_from: float | None = None
    began: Began = UNDATED

    @property
    def duration(self) -> float:
        return max(track.end for track in (self.video, self.audio) if track)

    @property
    def length(self) -> float:
        """Where a chapter that follows it begins. Sound is padded past the last picture."""
        return self.cut_from or (self.video.end if self.video else self.duration)


def probe(path: Stored, *, may_be_cut: bool = False) -> Media:
    with open_container(path) as container:
        pictures = [
            stream
            for stream in container.streams.video
            if stream.codec_context and not stream.disposition & Disposition.attached_pic
        ]
        sounds = [stream for stream in container.streams.audio if stream.codec_context]
        video = _default([stream for stream in pictures if stream.codec_context.width])
        audio = _default([stream for stream in sounds if stream.codec_context.rate])
        if audio and not video and audio.codec_context.rate < _LEAST_SOUND_RATE:
            raise InputError(
                f"{path} has {audio.codec_context.rate} samples a second, too few for sound. If "
                "it holds an IMU's readings, export them as CSV."
            )
        if not (video or audio):
            raise unreadable(path, "holds no video or sound that can be decoded")
        if video:
            check_picture_size(path, video.codec_context.width, video.codec_context.height)
        streams = [stream for stream in (video, audio) if stream]
        spans, cut_from = _spans(path, container, streams)
        if cut_from and not may_be_cut:
            raise _cut_short(path, cut_from)
        telemetry = (
            stream.index
            for stream in container.streams.data
            if "GoPro MET" in stream.metadata.get("handler_name", "")
        )
        return Media(
            video and _video_track(path, video, *spans[video.index]),
            audio and AudioTrack(path, audio.index, *spans[audio.index], audio.codec_context.rate),
            next(telemetry, None),
            cut_from,
            tagged_start(container.metadata, cut_from or max(end for _, end in spans.values())),
        )


def without_pauses(video: VideoTrack) -> Pictures:
    """Each frame of a sparse time-lapse stands until the next."""
    # The rate that such a file states is often that of playing it.
    if _is_sparse(_frame_times(video, _FEW_FRAMES)) and _is_sparse(times := _frame_times(video)):
        return Stills(video, tuple(times))
    return video


def _is_sparse(times: list[float]) -> bool:
    return len(times) > 1 and float(np.median(np.diff(times))) > 1 / SPARSE_RATE


def _frame_times(video: VideoTrack, count: int | None = None) -> list[float]:
    stamps = set()
    with open_container(video.path) as container, suppress(av.FFmpegError):
        stream, zero = only_stream(container, video.stream_index), time_zero(container)
        for packet in islice(container.demux(stream), count):
            if packet.pts is not None:
                stamps.add(max(0.0, float(packet.pts * stream.time_base) - zero))
    return sorted(stamps)


def _default(streams: list[Any]) -> Any:
    """The one that a player would choose."""
    return max(streams, key=lambda one: bool(one.disposition & Disposition.default), default=None)


def _video_track(path: Stored, stream: Any, start: float, end: float) -> VideoTrack:
    rate = float(stream.average_rate or stream.guessed_rate or 25)
    codec = stream.codec_context
    return VideoTrack(
        path, stream.index, start, end, rate, codec.width, codec.height, codec.color_trc
    )


def _spans(
    path: Stored, container: InputContainer, streams: list[Any]
) -> tuple[dict[int, tuple[float, float]], float | None]:
    """Each stream's start and end, and `Media.cut_from`."""
    zero = time_zero(container)
    whole = (container.duration or 0) / av.time_base
    starts = {s.index: max(0.0, float((s.start_time or 0) * s.time_base) - zero) for s in streams}
    stated = {
        s.index: starts[s.index] + float(s.duration * s.time_base) if s.duration else whole
        for s in streams
    }
    length = max(stated.values())
    found = _last_packets(container, streams, length - _TAIL_SECONDS)
    reached = max(found.values(), default=zero) - zero
    if reached <= 0:
        if length:
            raise _cut_short(path, length)
        raise InputError(f"{path} holds no video or sound. Check the file.")
    states_length = length > 0 and container.format.name.startswith(_STATES_LENGTH)
    is_cut = states_length and reached < length - 1
    if is_cut or (not states_length and abs(reached - length) > 0.25):
        stated = {index: found.get(index, reached + zero) - zero for index in stated}
    spans = {index: (starts[index], round(end, 6)) for index, end in stated.items()}
    return spans, length if is_cut else None


def _cut_short(path: Stored, length: float) -> InputError:
    return InputError(
        f"{path} is cut short: it ends before its stated {length:.1f} s. Copy it again."
    )


def _last_packets(container: InputContainer, streams: list[Any], near: float) -> dict[int, float]:
    """Where each stream really ends, without decoding anything."""
    ends: dict[int, float] = {}
    # A length that was only estimated can lie past the end; then read from the beginning.
    for start in (near, 0) if near > 0 else (None,):
        with suppress(av.FFmpegError):
            if start is not None:
                container.seek(int((start + time_zero(container)) * av.time_base))
            for packet in container.demux(streams):
                if packet.size and not packet.is_corrupt:
                    index, stamp = packet.stream_index, packet.pts
                    # An Ogg's last packet can have a negative length, which FFmpeg wraps around.
                    ticks = packet.duration or 0
                    length = float((ticks if ticks < 2**31 else 0) * packet.time_base)
                    begins = ends.get(index, 0) if stamp is None else stamp * packet.time_base
                    ends[index] = max(ends.get(index, 0), float(begins) + length)
        if ends:
            break
    return ends
