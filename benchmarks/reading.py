"""Memory and speed of reading long recordings, and of listing a large Ego4D download.

It makes its own files in a temporary folder, and measures each job in a fresh process.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

PIECE_SECONDS = 8
VIDEOS = 10_000
_READ = (
    "import sys; from egosense.sensors.opening import open_source\n"
    "start, end = map(float, sys.argv[2:])\n"
    "for chunk in open_source(sys.argv[1]).chunks(start=start, end=end): pass"
)
# From a small process of its own, since a child's peak memory starts at its parent's.
_MEASURE = """
import resource, subprocess, sys, time
began = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
"""


def write_piece(path: Path) -> None:
    """A nearly still 320 x 240 at 30 frames a second, and sound at 48 kHz."""
    random = np.random.default_rng(0)
    picture = random.integers(0, 255, (15, 20, 3), np.uint8).repeat(16, 0).repeat(16, 1)
    with av.open(str(path), "w") as container:
        video = container.add_stream("libx264", 30, {"preset": "ultrafast"})
        video.codec_context.width, video.codec_context.height = 320, 240
        audio = container.add_stream("aac", 48_000, layout="mono")
        for index in range(30 * PIECE_SECONDS):
            panned = np.roll(picture, index // 120, axis=1)
            container.mux(video.encode(av.VideoFrame.from_ndarray(panned)))
        noise = random.normal(0, 0.1, (1, 48_000 * PIECE_SECONDS)).astype(np.float32)
        sound = av.AudioFrame.from_ndarray(noise, "fltp", "mono")
        sound.sample_rate, sound.pts, sound.time_base = 48_000, 0, Fraction(1, 48_000)
        container.mux([*video.encode(None), *audio.encode(sound), *audio.encode(None)])


def write_recording(path: Path, piece: Path, seconds: int) -> Path:
    """The piece over and over, beside a 200 Hz IMU log."""
    with av.open(str(path), "w") as container:
        with av.open(str(piece)) as first:
            streams = [container.add_stream_from_template(stream) for stream in first.streams]
        for start in range(0, seconds, PIECE_SECONDS):
            with av.open(str(piece)) as source:
                for packet in source.demux():
                    if packet.pts is not None and packet.pts >= 0:
                        packet.pts = packet.dts = packet.pts + int(start / packet.time_base)
                        packet.stream = streams[packet.stream_index]
                        container.mux(packet)
    with path.with_suffix(".csv").open("w") as log:
        log.write("time (s),ax (g),ay (g),az (g),gx (deg/s),gy (deg/s),gz (deg/s)\n")
        values = np.random.default_rng(0).normal([0, 0, 1, 0, 0, 0], 0.1, (200, 6))
        rows = [",".join(f"{value:.6f}" for value in row) for row in values]
        log.writelines(f"{at / 200:.3f},{rows[at % 200]}\n" for at in range(seconds * 200))
    return path


def write_download(root: Path) -> Path:
    """Metadata of about the real size for each video, and a stand-in for each file."""
    for name in ("full_scale", "imu"):
        (root / "v2" / name).mkdir(parents=True)
    streams = {f"{kind}_{key}": 1.0 for kind in ("video", "audio") for key in "abcdefghij"}
    streams["audio_duration_sec"] = 1800.0
    component = {"redacted": False, "video_metadata": streams}
    video = {"duration_sec": 1800.0, "has_imu": True, "video_metadata": streams}
    videos = [
        video | {"video_uid": f"{index:036}", "video_components": [component] * 10}
        for index in range(VIDEOS)
    ]
    (root / "ego4d.json").write_text(json.dumps({"videos": videos, "clips": []}, indent=1))
    for index in range(VIDEOS):
        (root / "v2" / "full_scale" / f"{index:036}.mp4").write_bytes(b"0")
        (root / "v2" / "imu" / f"{index:036}.csv").write_bytes(b"0")
    return root


def measure(title: str, *arguments: object) -> None:
    command = [sys.executable, "-c", _MEASURE, sys.executable, *map(str, arguments)]
    seconds, cpu, peak = map(float, subprocess.check_output(command).split())
    megabytes = peak / (1 << 20 if sys.platform == "darwin" else 1 << 10)
    print(f"{title:<40}{seconds:7.1f} s{cpu:7.1f} s of CPU{megabytes:6.0f} MB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--memory", action="store_true", help="also read and replay: minutes")
    is_long = parser.parse_args().memory
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["EGOSENSE_HOME"] = str(folder / "home")
        write_piece(folder / "piece.mp4")
        short, long = (
            write_recording(folder / f"{seconds}.mp4", folder / "piece.mp4", seconds)
            for seconds in (360, 3600)
        )
        log = long.with_suffix(".csv")
        measure("load and read an hour of 200 Hz IMU", "-c", _READ, log, 0, "inf")
        measure("the same, 6 minutes", "-c", _READ, short.with_suffix(".csv"), 0, "inf")
        measure("open an hour, read 1 s at minute 50", "-c", _READ, long, 3000, 3001)
        root = write_download(folder / "ego4d")
        measure(f"ego4d list, {VIDEOS:,} videos", "-m", "egosense", "ego4d", "list", root)
        for title, path in (("6 minutes", short), ("an hour", long)) if is_long else ():
            measure(f"read {title} of three sensors", "-c", _READ, path, 0, "inf")
            measure(f"replay {title} of three sensors", "-m", "egosense", "replay", path)


if __name__ == "__main__":
    main()
