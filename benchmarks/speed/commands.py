"""Whole commands, with their start, as a user would time them."""

import importlib.util
import itertools
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
import psutil

import egosense
from benchmarks.speed import recordings
from benchmarks.speed.encoders import BASELINE, INPUTS, take_turns
from egosense.sensors.chunks import VideoFrame
from egosense.sensors.ego4d.moments import moment_names
from egosense.sensors.opening import open_source

HEADER = "| Work | Seconds | CPU seconds | Peak MB |\n|---|---|---|---|"
HOUR = 3600
VIDEO_SECONDS = 600
FORMATS = (("libx264", (1920, 1080)), ("libvpx-vp9", (960, 540)), ("libvpx-vp9", (1920, 1440)))
# A chest camera at 30 Mbit/s, and Ego4D's formats with libvpx's usual 128 frames between keys.
WORN_FORMATS = (
    ("libx264", (1920, 1080), 1.0, 0.48),
    ("libvpx-vp9", (1920, 1440), 128 / 30, 0.08),
    ("libvpx-vp9", (720, 540), 128 / 30, 0.08),
)
WORN_SECONDS = 256 / 30


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_mb: float

    def row(self, work: str) -> str:
        return f"| {work} | {self.seconds:.2f} | {self.cpu_seconds:.1f} | {self.peak_mb:.0f} |"


def against_peers(data: Path, threads: int) -> Iterator[str]:
    """A peer's time is its mean over a sample of the frames, times four frames a second."""
    path = data / "boxcarry" / "boxcarry.mp4"
    frames = [
        c.rgb[np.newaxis] for c in open_source(str(path)).chunks() if isinstance(c, VideoFrame)
    ]
    peers = [BASELINE, "ONNX Runtime fp32"]
    peers += ["OpenVINO int8"] * bool(importlib.util.find_spec("nncf"))
    with tempfile.TemporaryDirectory() as scratch:
        np.save(Path(scratch) / "inputs.npy", frames[:: len(frames) // INPUTS][:INPUTS])
        laps, _ = take_turns(peers, "video", threads, Path(scratch), INPUTS)
    ours = sorted(_command("replay", path, "--json") for _ in range(3))[1]
    yield HEADER
    yield ours.row("`replay` on boxcarry, the median of three")
    for name, own in laps.items():
        seconds = len(frames) * np.mean([lap.wall_ms for lap in own]) / 1000
        yield f"{name}: {seconds:.1f} s, or {seconds / ours.seconds:.1f} times as long"


def large_video(data: Path, _threads: int) -> Iterator[str]:
    yield HEADER
    with tempfile.TemporaryDirectory() as scratch:
        short, long = Path(scratch, "short.mp4"), Path(scratch, "long.mp4")
        for codec, size in FORMATS:
            recordings.enlarged_video(data / "gopro" / "hero7.mp4", short, codec, size)
            recordings.looped_video(short, long, VIDEO_SECONDS // 5)
            began = time.perf_counter()
            with av.open(long) as container:
                container.streams.video[0].codec_context.thread_type = "AUTO"
                count = sum(1 for _ in container.decode(video=0))
            decoding = f"decoding {count} frames takes {time.perf_counter() - began:.1f} s"
            yield _command("replay", long, "--json").row(f"{codec} at {size[1]}p: {decoding}")


def an_hour(data: Path, _threads: int) -> Iterator[str]:
    yield HEADER
    with tempfile.TemporaryDirectory() as scratch:
        for name, pattern in (("ambient", "*.ogg"), ("esc50", "clips/*")):
            originals = sorted((data / name).glob(pattern))
            sound = recordings.joined_sound(originals, Path(scratch, "hour.wav"), HOUR)
            yield _command("replay", sound, "--json").row(f"An hour of sound from {name}")
        log = min((data / "hapt" / "clips").iterdir())
        loops = round(HOUR / open_source(str(log)).duration)
        motion = recordings.looped_motion(log, Path(scratch, "motion.csv"), loops)
        minutes = open_source(str(motion)).duration / 60
        yield _command("replay", motion, "--json").row(f"{minutes:.0f} minutes of motion at 50 Hz")


def a_days_video(data: Path, _threads: int) -> Iterator[str]:
    """`journal add`, against decoding the same file on one thread."""
    yield HEADER
    with tempfile.TemporaryDirectory() as scratch:
        short, long = Path(scratch, "short.mp4"), Path(scratch, "long.mp4")
        for codec, size, key_seconds, bits in WORN_FORMATS:
            options = {"seconds": WORN_SECONDS, "key_seconds": key_seconds, "bits_a_pixel": bits}
            recordings.enlarged_video(data / "ego" / "fair.mp4", short, codec, size, **options)
            began = time.process_time()
            with av.open(short) as container:
                container.streams.video[0].codec_context.thread_count = 1
                seconds = sum(1 for _ in container.decode(video=0)) / 30
            decoding = time.process_time() - began
            for loops in (7, 70):
                cost = _command("journal", "add", recordings.looped_video(short, long, loops))
                share = f"{cost.cpu_seconds / decoding / loops:.2f} of decoding it"
                yield cost.row(f"{loops * seconds:.0f} s of {codec} at {size[1]}p: {share}")


def a_days_signals(data: Path, _threads: int) -> Iterator[str]:
    yield HEADER
    with tempfile.TemporaryDirectory() as scratch:
        for hours in (2.4, 6, 24):
            log = recordings.watch_log(data / "free_living", Path(scratch, "watch.csv"), hours)
            home = Path(scratch, f"{hours} hours")
            yield _command("journal", "add", log, home=home).row(f"Adding {hours} h of a watch")
            yield _command("diary", "--again", home=home).row("Working them out again")
        for minutes in (6, 60):
            originals = sorted((data / "esc50").glob("clips/*"))
            sound = recordings.joined_sound(originals, Path(scratch, "sound.wav"), 60 * minutes)
            yield _command("journal", "add", sound).row(f"Adding {minutes} minutes of sound")


def teaching(data: Path, _threads: int) -> Iterator[str]:
    """New names each time, since words are cached."""
    take, names = data / "ego" / "catania.mp4", (f"task {time.time()}" for _ in "abc")
    yield HEADER
    yield _command("teach", "cooking", take, "--end", 5).row("`teach`, 5 s of a file")
    yield _command("teach", next(names), take, "--end", 5).row("The same, under a new name")
    library = egosense.Library(":memory:")
    library.teach("cooking", take, end=1)
    for title, name in (("with the models loaded", "cooking"), ("under a new name", next(names))):
        began = time.perf_counter()
        library.teach(name, take, end=5)
        yield f"`Library.teach`, {title}: {time.perf_counter() - began:.2f} s"


def scaling(data: Path, _threads: int) -> Iterator[str]:
    """Ten times the recording, and ten times the activities."""
    places = ("at home", "at work", "outdoors", "at night")
    names = [f"{name} {place}" for place, name in itertools.product(places, moment_names())]
    yield HEADER
    with tempfile.TemporaryDirectory() as scratch:
        original, path = data / "gopro" / "max.mp4", Path(scratch, "looped.mp4")
        # Words are embedded once and cached, so the first run is not shown.
        for run, (loops, count) in enumerate(((1, 400), (3, 40), (30, 40), (3, 400))):
            recordings.looped_video(original, path, loops)
            recordings.looped_motion(original, path.with_suffix(".csv"), loops)
            (listed := Path(scratch, "activities.txt")).write_text("\n".join(names[:count]))
            cost = _command("replay", path, "--json", "--activities-file", listed)
            if run:
                seconds = open_source(str(path)).duration
                yield cost.row(f"{seconds:.0f} s of three sensors, {count} activities")


def _command(*arguments: object, home: Path | None = None) -> Cost:
    """By default in a fresh home, and so with the built-in activities."""
    with tempfile.TemporaryDirectory() as fresh:
        before, began, peak = sum(os.times()[2:4]), time.perf_counter(), 0
        child = psutil.Popen(
            [sys.executable, "-m", "egosense", *map(str, arguments)],
            env=os.environ | {"EGOSENSE_HOME": str(home or fresh)},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        # Sampled, since the system's own peak for a child includes what its parent held.
        with suppress(psutil.NoSuchProcess):
            while child.poll() is None:
                peak = max(peak, child.memory_info().rss)
                time.sleep(0.02)
        if child.wait():
            raise RuntimeError(f"egosense {arguments} failed.")
        return Cost(time.perf_counter() - began, sum(os.times()[2:4]) - before, peak / 1e6)
