"""The real command on ten times the recording, and with ten times the activities."""

import itertools
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import av
import numpy as np
import psutil

from egosense.sensors.chunks import ImuChunk
from egosense.sensors.ego4d.moments import moment_names
from egosense.sensors.files.source import open_source

SHORT_LOOPS = 3
FEW_ACTIVITIES = 40


def measure_scaling(data: Path, _threads: int) -> Iterator[str]:
    names = moment_names()
    places = ("at home", "at work", "outdoors", "at night")
    activities = [f"{name} {place}" for place, name in itertools.product(places, names)]
    yield "| Recording | Activities | Seconds | CPU seconds | Peak MB |"
    yield "|---|---|---|---|---|"
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        short, long = (
            _looped(data / "gopro" / "max.mp4", folder, loops)
            for loops in (SHORT_LOOPS, 10 * SHORT_LOOPS)
        )
        few, many = activities[:FEW_ACTIVITIES], activities[: 10 * FEW_ACTIVITIES]
        # Words are embedded once and cached, which is not what is being timed.
        _replay(short, many, folder)
        for recording, chosen in ((short, few), (long, few), (short, many)):
            seconds, cpu_seconds, peak_mb = _replay(recording, chosen, folder)
            yield (
                f"| {open_source(str(recording)).duration:.0f} s | {len(chosen)} | {seconds:.1f} "
                f"| {cpu_seconds:.1f} | {peak_mb:.0f} |"
            )


def _replay(recording: Path, activities: list[str], folder: Path) -> tuple[float, float, float]:
    listed = folder / "activities.txt"
    listed.write_text("\n".join(activities))
    command = [sys.executable, "-m", "egosense", "replay", str(recording), "--json"]
    began, peak, cpu_seconds = time.perf_counter(), 0, 0.0
    child = psutil.Popen(
        [*command, "--activities-file", str(listed)],
        env=os.environ | {"EGOSENSE_HOME": str(folder / "home")},
        stdout=subprocess.DEVNULL,
    )
    # Sampled, since the system's own peak for a child includes what its parent held.
    with suppress(psutil.NoSuchProcess):
        while child.poll() is None:
            peak, cpu_seconds = max(peak, child.memory_info().rss), sum(child.cpu_times()[:2])
            time.sleep(0.05)
    if child.wait():
        raise RuntimeError(f"Could not replay {recording}.")
    return time.perf_counter() - began, cpu_seconds, peak / 1e6


def _looped(original: Path, folder: Path, loops: int) -> Path:
    """Picture and sound repeated without encoding them again, and the motion in a log beside."""
    source, path = open_source(str(original)), folder / f"looped{loops}.mp4"
    period = np.ceil(source.duration * 10) / 10
    with av.open(original) as container, av.open(path, "w") as output:
        streams = [container.streams.video[0], container.streams.audio[0]]
        copies = {stream.index: output.add_stream_from_template(stream) for stream in streams}
        for loop in range(loops):
            container.seek(0)
            for packet in container.demux(streams):
                if packet.dts is not None and packet.pts is not None:
                    shift = round(loop * period / packet.time_base)
                    packet.dts, packet.pts = packet.dts + shift, packet.pts + shift
                    packet.stream = copies[packet.stream.index]
                    output.mux(packet)
    chunks = [chunk for chunk in source.chunks(sensors=("imu",)) if isinstance(chunk, ImuChunk)]
    once = np.vstack(
        [np.column_stack([c.times, c.accel, c.gyro]) for c in chunks if c.gyro is not None]
    )
    rows = np.vstack([once + np.pad([loop * period], (0, 6)) for loop in range(loops)])
    header = "time (s),ax (m/s^2),ay (m/s^2),az (m/s^2),gx (rad/s),gy (rad/s),gz (rad/s)"
    np.savetxt(path.with_suffix(".csv"), rows, "%.4f", ",", header=header, comments="")
    return path
