"""ActiGraph's .gt3x: a zip of info.txt and a log of one packet a second."""

import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import islice
from pathlib import Path
from typing import IO

import numpy as np

from egosense.errors import InputError
from egosense.sensors.began import Began, surest
from egosense.sensors.imu import units
from egosense.sensors.imu.track import Batch, ImuTrack, track_of

# A separator, the packet's type, its second in local time, and its payload's length.
_HEADER = struct.Struct("<BBIH")
_SEPARATOR, _PACKED_ACTIVITY, _ACTIVITY = 0x1E, 0x00, 0x1A
# Counts in one g, by how the serial number begins, for firmware that does not state them.
_SCALES = {"NEO": 341.0, "CLE": 341.0, "MOS": 256.0}
_BATCH_SECONDS = 600


def read_gt3x(path: Path) -> ImuTrack:
    faults: list[str] = []
    try:
        with zipfile.ZipFile(path) as archive:
            lines = archive.read("info.txt").decode("utf-8-sig", "replace").splitlines()
            info = {key: value.strip() for key, _, value in (one.partition(":") for one in lines)}
            rate = float(info["Sample Rate"])
            stated = info.get("Acceleration Scale", "").replace(",", ".")
            counts = float(stated or _SCALES[info["Serial Number"][:3]])
            unit = replace(units.G, name=f"g/{counts:g}", scale=units.G.scale / counts)
            with archive.open("log.bin") as log:
                batches = _batches(_seconds(log, faults), rate)
                track = track_of(batches, unit, None, "format: ActiGraph GT3X")
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise InputError(f"{path} is damaged or cut short ({error}). Copy it again.") from None
    except (KeyError, ValueError, ZeroDivisionError) as error:
        raise InputError(
            f"{path} is a kind of GT3X that egosense does not read ({error}). In ActiLife, export "
            "it as RAW CSV."
        ) from None
    if track is None:
        raise InputError(f"{path} holds no raw acceleration. Download it from the device again.")
    first = datetime(1970, 1, 1) + timedelta(seconds=track.start)
    with suppress(KeyError, ValueError):
        first = datetime.fromisoformat(f"{first}{info['TimeZone']:+>9}")
    began = Began(first.timestamp(), "exact" if first.tzinfo else "local", "its packets' times")
    return track.dated(surest(began), assumed=list(dict.fromkeys(faults)))


def _batches(seconds: Iterator[tuple[int, np.ndarray]], rate: float) -> Iterator[Batch]:
    while batch := list(islice(seconds, _BATCH_SECONDS)):
        times = [second + np.arange(len(counts)) / rate for second, counts in batch]
        yield np.concatenate(times), np.concatenate([counts for _, counts in batch]), None


def _seconds(log: IO[bytes], faults: list[str]) -> Iterator[tuple[int, np.ndarray]]:
    """Each second's counts on x, y and z. The device writes none while it lies idle."""
    while first := log.read(1):
        # Zeros pad the flash memory's pages.
        if first[0] != _SEPARATOR:
            faults += ["left out some damaged packets"] if first[0] and not faults else []
            continue
        header = first + log.read(_HEADER.size - 1)
        _, kind, second, size = _HEADER.unpack(header.ljust(_HEADER.size, b"\0"))
        body = log.read(size + 1)
        if len(body) <= size:
            faults.append("it is cut short, and is read as far as it goes")
        # With its checksum, a packet's bytes XOR to all ones.
        elif np.bitwise_xor.reduce(np.frombuffer(header + body, np.uint8)) != 0xFF:
            faults.append("left out some damaged packets")
        elif kind == _ACTIVITY:
            yield second, np.frombuffer(body, "<i2", size // 6 * 3).reshape(-1, 3)
        elif kind == _PACKED_ACTIVITY:
            yield second, _unpacked(body[:size])


def _unpacked(payload: bytes) -> np.ndarray:
    """From 12-bit two's complement in the order y, x, z."""
    a, b, c = (
        np.frombuffer(payload + bytes(-len(payload) % 3), np.uint8).reshape(-1, 3).T.astype(int)
    )
    values = np.column_stack([a << 4 | b >> 4, (b & 0xF) << 8 | c]).ravel()
    rows = values[: len(payload) * 8 // 36 * 3].reshape(-1, 3)
    return ((rows ^ 0x800) - 0x800)[:, [1, 0, 2]]
