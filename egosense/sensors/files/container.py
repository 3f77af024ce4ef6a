"""Opening a media file with PyAV, with its failures explained."""

import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer
from av.stream import Discard

from egosense.errors import InputError
from egosense.sensors.files.formats import MEDIA_SUFFIXES, NotARecording
from egosense.sensors.zips import Stored, name_of

# A smaller picture takes next to no time to decode.
LARGE_HEIGHT = 600
# Cameras write tags in any encoding. PyAV 19, which needs Python 3.12, accepts them by itself and
# no longer has this option.
_ANY_TAGS: dict[str, Any] = (
    {} if int(av.__version__.split(".")[0]) >= 19 else {"metadata_errors": "replace"}
)


@contextmanager
def open_container(path: Stored, **options: str) -> Iterator[InputContainer]:
    try:
        with ExitStack() as stack:
            # Absolute, so that a colon in the name is never taken for a protocol.
            file = (
                str(path.absolute()) if isinstance(path, Path) else stack.enter_context(path.open())
            )
            yield stack.enter_context(av.open(file, "r", options=options, **_ANY_TAGS))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the file.") from None
    except (zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path} is damaged or cut short ({error}). Copy it again.") from None
    except av.FFmpegError as error:
        raise unreadable(
            path, f"is not a media file, or is damaged or cut short ({error.strerror})"
        ) from None


def unreadable(path: Stored, fault: str) -> InputError:
    """Only a file that is named like a video or a sound is blamed for not being one."""
    if name_of(path).suffix.lower() in MEDIA_SUFFIXES:
        return InputError(f"{path} {fault}. Copy it again, or check that it plays.")
    return NotARecording(
        f"{path} is not in a format that egosense reads. Give a video, a sound or a photo, or "
        "export an IMU's log as CSV."
    )


def only_stream(container: InputContainer, index: int) -> Any:
    """One stream, with the others' bytes left unread."""
    for stream in container.streams:
        if stream.index != index:
            stream.discard = Discard.all
    return container.streams[index]


def time_zero(container: InputContainer) -> float:
    """Where the file's own time stamps begin. A transport stream's can begin anywhere."""
    return max(0, container.start_time or 0) / av.time_base


def decode_from(path: Stored, index: int, start: float) -> Iterator[tuple[float | None, Any]]:
    """One stream's frames and their times, from the last key frame before `start`."""
    with opened_at(path, index, start) as reader:
        yield from reader.decode(reader.packets)


@contextmanager
def opened_at(path: Stored, index: int, start: float) -> Iterator["StreamReader"]:
    with open_container(path) as container:
        stream, zero = only_stream(container, index), time_zero(container)
        if stream.type == "video" and stream.codec_context.height > LARGE_HEIGHT:
            stream.codec_context.thread_type = "AUTO"
        if start > 0:
            # A transport stream has no index, and lands wherever it is asked to.
            early = 10 if container.format.name == "mpegts" else 0
            container.seek(int((start - early + zero) / stream.time_base), stream=stream)
        yield StreamReader(container.demux(stream), stream.codec_context, stream.time_base, zero)


@dataclass(slots=True)
class StreamReader:
    packets: Iterator[av.Packet]
    codec: Any
    time_base: Fraction
    zero: float
    _decoded: int = 0
    _failed: int = 0

    def time_of(self, item: Any) -> float | None:
        """Of a packet or a frame."""
        base = self.time_base
        return (
            None if item.pts is None else item.pts * base.numerator / base.denominator - self.zero
        )

    def decode(
        self,
        packets: Iterable[av.Packet | None],
        is_unneeded: Callable[[float], bool] | None = None,
    ) -> Iterator[tuple[float | None, Any]]:
        """A picture whose time `is_unneeded` is left out, unless others are predicted from it."""
        for packet in packets:
            if is_unneeded:
                time = None if packet is None else self.time_of(packet)
                unneeded = time is not None and is_unneeded(time)
                self.codec.skip_frame = "NONREF" if unneeded else "DEFAULT"
            try:
                frames = self.codec.decode(packet)
            except av.InvalidDataError:
                # One damaged packet is a glitch; a file of them is not a recording.
                self._failed += 1
                if self._failed > 25 + self._decoded // 10:
                    raise
                continue
            for frame in frames:
                self._decoded += 1
                yield self.time_of(frame), frame
