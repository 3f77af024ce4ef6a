"""The public recordings that the calibration is fitted on: training rows only."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soxr
from rich.console import Console
from rich.progress import track

from egosense.runtime.windows.audio import AudioBuffer
from egosense.runtime.windows.cache import TokenCache
from egosense.runtime.windows.encoders import Encoders
from egosense.runtime.windows.tokens import EncodedWindow, Tokens
from egosense.sensors.chunks import AudioChunk, Floats
from egosense.sensors.files.manifest import ManifestRow, read_manifest
from egosense.sensors.opening import open_source

RATE = 16_000
WINDOW = 5 * RATE
# Enough for a mean, at a fraction of the time to encode.
PHOTOS_PER_CLASS = 3
NOISY_COPIES = 2
PEOPLE = 12
# The built-in list as it was when `first_person` was labelled.
LABELLED_AGAINST = (
    *("brushing teeth", "carrying a box", "chopping vegetables", "cleaning", "climbing stairs"),
    *("cooking", "cycling", "doing laundry", "drawing", "drinking", "driving", "eating"),
    *("exercising", "folding clothes", "gardening", "ironing", "kneading dough", "knitting"),
    *("making coffee", "painting a wall", "petting an animal", "phoning", "playing a ball game"),
    *("playing a board game", "playing cards", "playing guitar", "playing piano"),
    *("playing video games", "reading", "running", "shopping", "sitting at a computer", "sweeping"),
    *("talking with someone", "typing", "using a phone", "using tools", "vacuuming", "walking"),
    *("washing dishes", "washing hands", "watching television", "waving", "writing"),
)


@dataclass(frozen=True, slots=True)
class EncodedClip:
    label: str
    group: str
    windows: Sequence[EncodedWindow]


def is_for_fitting(group: str) -> bool:
    """Kitchen20 comes with no split. A third of its recordings fit; the others measure."""
    return zlib.crc32(group.encode()) % 3 == 0


def training_rows(data: Path, name: str) -> list[ManifestRow]:
    rows = read_manifest(data / name / "manifest.csv")
    if name == "kitchen":
        return [row for row in rows if is_for_fitting(row.group)]
    if name in ("pocket", "wrist", "glasses"):
        # Enough people for a few numbers.
        people = sorted({row.group for row in rows if row.split == "train"})[:PEOPLE]
        rows = [row for row in rows if row.group in people]
    if name == "cifar_fs":
        rows = [r for i, r in enumerate(rows) if i % 25 < PHOTOS_PER_CLASS]
    # These two have no training split, and docs/benchmarks.md says where that matters.
    return [row for row in rows if row.split == "train" or name in ("ambient", "first_person")]


def read_clips(rows: Sequence[ManifestRow], encoders: Encoders) -> list[EncodedClip]:
    cache = TokenCache(encoders)
    clips = [
        EncodedClip(
            row.label,
            row.group,
            cache.windows(open_source(str(row.path), warn=False), row.start, row.end),
        )
        for row in track(rows, "Encoding", console=Console(stderr=True), transient=True)
    ]
    return [clip for clip in clips if clip.windows]


def read_in_rooms(rows: Sequence[ManifestRow], encoders: Encoders) -> list[EncodedClip]:
    """Each sound as it is, and then shifted, softened and over a room's noise: a window each."""
    random, clips = np.random.default_rng(0), []
    for row in track(rows, "Encoding", console=Console(stderr=True), transient=True):
        sound = read_sound(row.path)[:WINDOW]
        copies = [sound, *(_in_a_room(sound, random) for _ in range(NOISY_COPIES))]
        if all(tokens := [encode_sound(copy, encoders) for copy in copies]):
            windows = [EncodedWindow(0, 5, {"audio": each}) for each in tokens if each]
            clips.append(EncodedClip(row.label, row.group, windows))
    return clips


def read_sound(path: Path) -> Floats:
    chunks = [
        c for c in open_source(str(path)).chunks(sensors=("audio",)) if isinstance(c, AudioChunk)
    ]
    return soxr.resample(np.concatenate([c.samples for c in chunks]), chunks[0].rate, RATE)


def encode_sound(sound: Floats, encoders: Encoders) -> Tokens | None:
    buffer = AudioBuffer(encoders)
    buffer.push(AudioChunk(0, RATE, sound))
    return buffer.cut(0, len(sound) / RATE)


def room_noise(random: np.random.Generator) -> Floats:
    """From white to brown, and from a good microphone's level to a poor one's."""
    hertz = np.fft.rfftfreq(WINDOW, 1 / RATE).clip(50)
    noise = np.fft.irfft(np.fft.rfft(random.normal(size=WINDOW)) / hertz ** random.uniform(0, 1))
    return (noise / noise.std() * 10 ** (random.uniform(-68, -42) / 20)).astype(np.float32)


def _in_a_room(sound: Floats, random: np.random.Generator) -> Floats:
    placed = np.roll(np.pad(sound, (0, WINDOW - len(sound))), random.integers(2 * RATE))
    return placed * np.float32(10 ** (random.uniform(-12, 3) / 20)) + room_noise(random)
