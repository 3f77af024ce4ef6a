"""Axivity's logs: the device's own .cwa, and the WAV that its software makes of one."""

import re
from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from egosense.errors import InputError
from egosense.sensors.began import Began, in_text, surest
from egosense.sensors.imu import units
from egosense.sensors.imu.track import Batch, ImuTrack, track_of

_HEADER_BYTES, _PACKET_BYTES = 1024, 512
# About 20 minutes at 100 Hz.
_BATCH_PACKETS = 1000
_CHANNEL = re.compile(r"Channel-(\d+): *(Accel|Gyro)-[XYZ]\s+Scale-\1: *([\d.]+)")


def read_cwa(path: Path) -> ImuTrack:
    try:
        from cwa_reader_rs import blocks, read_cwa_file
    except ImportError:
        raise InputError(
            f"{path} is an Axivity log. To read it, run: pip install 'egosense[axivity]'"
        ) from None
    others = {
        f"include_{name}": False for name in ("magnetometer", "temperature", "light", "battery")
    }
    faults: set[str] = set()

    def batches() -> Iterator[Batch]:
        # The library refuses a file with any flaw, so it is given a sound part at a time.
        with TemporaryDirectory() as folder:
            for content, skipped in _sound_parts(path, faults):
                (part := Path(folder, "part.cwa")).write_bytes(content)
                rows = read_cwa_file(str(part), cut=blocks(skipped), **others)
                times = rows.index.to_numpy("datetime64[us]").astype(np.int64) / 1e6
                accel, gyro = (rows.filter(like=name).to_numpy() for name in ("acc_", "gyro_"))
                yield times, accel, gyro if gyro.size else None

    try:
        track = track_of(batches(), units.G, units.DEGREES_PER_S, "format: Axivity CWA")
    except (ValueError, RuntimeError) as error:
        raise InputError(
            f"{path} is damaged ({error}). Download it from the device again."
        ) from None
    if track is None:
        raise InputError(f"{path} holds no readings. Download it from the device again.")
    # Its clock was set to local time, and follows no change of the clocks.
    local = datetime(1970, 1, 1) + timedelta(seconds=track.start)
    epoch = Began(local.timestamp(), "local", "its packets' times")
    return track.dated(surest(epoch), assumed=sorted(faults))


def _sound_parts(path: Path, faults: set[str]) -> Iterator[tuple[bytes, int]]:
    """Each run of whole packets as a file, and how many at its start were in the part before.

    A packet's samples are timed from the packet before it.
    """
    with path.open("rb") as file:
        header, before = file.read(_HEADER_BYTES), b""
        while content := file.read(_BATCH_PACKETS * _PACKET_BYTES):
            count, rest = divmod(len(content), _PACKET_BYTES)
            if rest:
                faults.add("it is cut short, and is read as far as it goes")
            packets = np.frombuffer(content, "<u2", count * 256).reshape(-1, 256)
            # A packet begins with "AX", and its 16-bit words add up to zero.
            is_sound = (packets[:, 0] == 0x5841) & (packets.sum(axis=1, dtype=np.uint16) == 0)
            for sound, rows in groupby(range(count), key=is_sound.__getitem__):
                run = packets[list(rows)].tobytes()
                if sound:
                    yield header + before + run, len(before) // _PACKET_BYTES
                elif run.strip(b"\0\xff"):
                    faults.add("left out some damaged packets")
                before = run[-_PACKET_BYTES:] if sound else b""


def wav_channels(tags: Mapping[str, str]) -> dict[str, list[tuple[int, float]]]:
    """For "Accel" and "Gyro", each axis's channel and its reading at full scale."""
    found: dict[str, list[tuple[int, float]]] = {}
    for number, kind, scale in _CHANNEL.findall(tags.get("comment", "")):
        found.setdefault(kind, []).append((int(number) - 1, float(scale)))
    return {kind: axes for kind, axes in found.items() if len(axes) == 3}


def read_wav(tags: Mapping[str, str], rate: int, pieces: Iterator[np.ndarray]) -> ImuTrack | None:
    """`pieces` are 16-bit (samples, channels)."""
    channels = wav_channels(tags)

    def scaled(piece: np.ndarray, kind: str) -> np.ndarray:
        columns, scales = zip(*channels[kind], strict=True)
        return piece[:, columns] * np.divide(scales, 2**15)

    def batches() -> Iterator[Batch]:
        count = 0
        for piece in pieces:
            times = (count + np.arange(len(piece))) / rate
            yield (
                times,
                scaled(piece, "Accel"),
                scaled(piece, "Gyro") if "Gyro" in channels else None,
            )
            count += len(piece)

    track = track_of(batches(), units.G, units.DEGREES_PER_S, "format: Axivity WAV")
    return track and track.dated(surest(in_text(tags["comment"], "its comment")))
