"""Time and memory of `egosense train`: on utd from nothing, and on many cached samples."""

import argparse
import csv
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import av
import numpy as np

from egosense.api.bundles import default_bundle
from egosense.runtime.backends.choose import open_backend
from egosense.runtime.bundle import Bundle
from egosense.runtime.windows import flow
from egosense.runtime.windows.cache import TokenCache
from egosense.runtime.windows.encoders import Encoders
from egosense.runtime.windows.packing import pack_windows
from egosense.runtime.windows.tokens import EncodedWindow, Tokens
from egosense.sensors.names import Sensor
from egosense.sensors.opening import open_source

CLASSES, GROUPS = 65, 200
TOKENS: dict[Sensor, int] = {"video": 20, "audio": 10, "imu": 20}
# Memory does not depend on the number of steps.
BRIEF = "[stages]\n" + "".join(
    f"{stage} = {{ steps = 10, epochs = 0, checks = 1 }}\n"
    for stage in ("unimodal", "multimodal", "meta", "words")
)


def measure(title: str, manifest: Path, *options: str) -> None:
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "egosense", "train", str(manifest), "--out", out, *options]
        began = time.monotonic()
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=sys.stderr).pid, 0)
    if status:
        sys.exit(f"{title}: train failed")
    print(
        f"{title}: {time.monotonic() - began:.0f} s, {usage.ru_utime + usage.ru_stime:.0f} s of "
        f"processor time, {usage.ru_maxrss / 1024:.0f} MB at most",
        flush=True,
    )


def write_recording(path: Path) -> None:
    """Ten seconds with all three sensors. Only its length is ever read."""
    with av.open(str(path), "w") as file:
        video: Any = file.add_stream("mjpeg", rate=4, width=32, height=32, pix_fmt="yuvj420p")
        audio: Any = file.add_stream("pcm_s16le", rate=8000, layout="mono")
        for _ in range(40):
            file.mux(video.encode(av.VideoFrame(32, 32, "yuvj420p")))
        sound = av.AudioFrame.from_ndarray(np.zeros((1, 80_000), np.int16), "s16", "mono")
        sound.sample_rate = 8000
        file.mux(audio.encode(sound))
    rows = [f"{step / 50},0,1,0" for step in range(500)]
    path.with_suffix(".csv").write_text("\n".join(["time (s),ax (g),ay (g),az (g)", *rows]))


def write_cached_samples(folder: Path, base: Bundle, count: int) -> Path:
    """A manifest whose rows are all in the cache, as links to one made-up window for each class."""
    write_recording(recording := folder / "recording.mkv")
    cache = TokenCache(Encoders(base, open_backend("onnxruntime")))
    source = open_source(str(recording))
    rng = np.random.default_rng(0)
    for label in range(CLASSES):
        tokens = {
            sensor: Tokens(
                np.linspace(0, 5, length, dtype=np.float32),
                rng.standard_normal((length, base.encoder(sensor).width), np.float32),
                rng.random((length, flow.WIDTH), np.float32) if sensor == "video" else None,
            )
            for sensor, length in TOKENS.items()
        }
        (folder / f"{label}.window").write_bytes(pack_windows([EncodedWindow(0, 5, tokens)]))
    with (manifest := folder / "manifest.csv").open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["path", "label", "group", "start", "end"])
        for number in range(count):
            label, start, end = number % CLASSES, number % 1000 / 1000, 5 + number // 1000 / 1000
            cache.entry(source, start, end).hardlink_to(folder / f"{label}.window")
            writer.writerow(
                [recording, f"activity {label}", number // CLASSES % GROUPS, start, end]
            )
    return manifest


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="Without it, utd is left out.")
    parser.add_argument("--samples", type=int, nargs="*", default=[15_000, 150_000])
    options = parser.parse_args()
    base = default_bundle()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["EGOSENSE_CACHE"] = scratch
        starting = ("--bundle", str(base.folder))
        if options.data:
            measure("utd, nothing cached", options.data / "utd" / "manifest.csv", *starting)
        (settings := Path(scratch) / "brief.toml").write_text(BRIEF)
        for count in options.samples:
            (folder := Path(scratch) / str(count)).mkdir()
            manifest = write_cached_samples(folder, base, count)
            measure(f"{count} cached samples", manifest, *starting, "--config", str(settings))


if __name__ == "__main__":
    main()
