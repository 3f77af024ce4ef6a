"""Speed against PyTorch, ONNX Runtime and OpenVINO. Run it on an idle machine."""

import argparse
import os
from pathlib import Path

import psutil

from benchmarks.speed import commands, encoders

PARTS = {
    "frame": encoders.compare_frames,
    "sound": encoders.compare_sounds,
    "replay": commands.against_peers,
    "video": commands.large_video,
    "hour": commands.an_hour,
    "worn": commands.a_days_video,
    "day": commands.a_days_signals,
    "teaching": commands.teaching,
    "scaling": commands.scaling,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the public recordings")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--threads", type=int, default=2)
    arguments = parser.parse_args()
    for name in arguments.only:
        print(f"\n{name}: {os.cpu_count()} cores, {psutil.cpu_percent(1):.0f}% busy beforehand")
        for line in PARTS[name](arguments.data, arguments.threads):
            print(line, flush=True)


main()
