"""Runs the real `egosense run` on virtual devices. It needs Linux, PulseAudio and Chromium."""

import argparse
import os
from pathlib import Path

from benchmarks.live import faults, recognition, watchers
from benchmarks.live.wearable import open_wearable

# Each with its seconds a phase.
PARTS = {
    "moving": (recognition.moving, 300),
    "resting": (recognition.resting, 40),
    "starting": (recognition.starting, 0),
    "page": (watchers.page, 30),
    "crowd": (watchers.crowd, 60),
    "faults": (faults.faults, 0),
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.live", description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the public recordings")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--seconds", type=float, help="each phase's length, for a quick look")
    arguments = parser.parse_args()
    with open_wearable(arguments.data) as wearable:
        print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f} before starting")
        for name in arguments.only:
            part, seconds = PARTS[name]
            for line in part(wearable, arguments.seconds or seconds):
                print(line, flush=True)


main()
